"""The rig's feeder, permits, air and sensors."""

import pytest
import tomlkit

from sorter.config.line import load_line
from sorter.devices.modbus import rtu
from sorter.virtual.belt import Belt
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.rig import Rig
from tests.lines import write_line

PANEL = {"profile": "coils", "bus": "motion", "unit": 9}


def make_rig(folder, **tables):
    path = write_line(folder)
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | tables))
    return Rig(load_line(path), 288, Belt(ramp_mm_s2=1e9, slip=0))


def run_at_300_mm_s(rig):
    rig.drive.write_register(0x2001, 1000, 0)
    rig.drive.write_register(0x2000, 2, 0)


@pytest.mark.parametrize("unit", [9, 10])
def test_the_feed_is_the_feeders_coil_times_its_level(tmp_path, unit):
    level = {"unit": unit, "address": 3, "zero": 4000, "full": 20_000}
    rig = make_rig(tmp_path, feeder=PANEL | {"coil": 2, "distance_mm": 200, "level": level})
    rig.wires["motion"].hear(rtu.seal(bytes((unit, 6, 0, 3)) + (8000).to_bytes(2, "big")), 0)
    assert rig.advance(1) and rig.feed_share == 0
    rig.modules["motion", 9].write_coils(2, [True], 1)
    assert rig.feed_share == 0.25 and make_rig(tmp_path).feed_share == 1


def test_the_belt_moves_only_with_the_permit_and_a_beating_heart(tmp_path):
    rig = make_rig(tmp_path, signal=[PANEL | {"coil": 0, "shows": "permit"}, PANEL | {"coil": 1, "shows": "heartbeat"}])
    run_at_300_mm_s(rig)
    for time_s, coils in ((1, [True, False]), (2, [True, True]), (4, [True, False]), (4.5, [False, True])):
        rig.advance(time_s)
        rig.modules["motion", 9].write_coils(0, coils, time_s)
    assert [rig.belt.at(time_s)[1] for time_s in (0.5, 1.5, 2.9, 3.1, 4.1, 4.6)] == [0, 0, 300, 0, 300, 0]


@pytest.mark.parametrize("air", [True, False])
def test_only_air_removes_a_piece_and_the_inputs_show_it(tmp_path, air):
    confirm = PANEL | {"name": "chute", "channel": 1, "means": "confirm", "outlet": "reject"}
    rig = make_rig(tmp_path, input=[PANEL | {"name": "air", "channel": 0, "means": "air"}, confirm])
    run_at_300_mm_s(rig)
    rig.put(piece := Piece(200, 4, 4, "reject"))
    rig.set_air(air, 0)
    rig.modules["valves", 1].write_coils(0, [True], 0)
    seen = []
    for time_s in (1.99, 2.01, 2.05, 2.07):
        rig.advance(time_s)
        seen.append(rig.modules["motion", 9].inputs[1])
    assert piece.passed and bool(piece.landed_in) == rig.modules["motion", 9].inputs[0] == air
    assert seen == [False, air, air, False]
