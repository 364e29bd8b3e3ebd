"""The technician's commands, on a line with valve boards."""

import time

import pytest

from sorter.commission.setup.devices import DEVICES
from sorter.control.safe import Beforehand, make_safe
from sorter.control.shots import AtTime
from sorter.core.errors import InputError
from sorter.devices.decode import Decoder
from sorter.devices.modbus.frames import Splitter
from sorter.devices.profiles import load_profiles
from sorter.recording.valve_activity import ValveState, acted_mm
from sorter.virtual.devices.modules import Coils
from sorter.virtual.product.piece import Piece
from tests.commission.calibrate.simulated_machine import SimulatedMachine, WiredLine, errors, hidden
from tests.commission.doctor.rigs import commissioned, examined, failed, said
from tests.commission.test_setup import run, sockets  # noqa: F401
from tests.devices.modbus.serving import plugged_in
from tests.lines import PATIENT, make_line, sorter, sorter_json, write_line
from tests.recording.test_valve_activity import Tapped
from tests.valve_board.lines import BUS, ONE_BOARD, TWO_BOARDS, belt, chute

SLOW = PATIENT | {"valves": BUS["valves"] | {"timeout_ms": 300}}


def test_setup_finds_two_boards_and_the_encoder_on_the_first(tmp_path):
    machine = belt(tmp_path / "machine", outlet=TWO_BOARDS, bus=SLOW)
    buses = {name: bus | {"port": str(machine.resolve(bus["port"]))} for name, bus in PATIENT.items()}
    with plugged_in(machine):
        config, _ = run(
            DEVICES, write_line(tmp_path / "new", bus=buses), "", "valve-board", "valve-board", "32", "", "yes", "yes"
        )
    assert (config.encoder.bus, config.encoder.unit, config.buses["valves"].baud) == ("valves", 1, 250_000)
    assert [(each.profile, each.unit) for each in config.outlets[0].spread()] == [
        ("valve-board", 1),
        ("valve-board", 2),
    ]


def test_the_doctor_tells_a_board_from_a_module_with_coils(tmp_path):
    rig = commissioned(belt(tmp_path, outlet=TWO_BOARDS, bus=SLOW))
    rig.wires["valves"].devices[2] = Coils(24)
    checks = examined(rig)
    assert "Its count is" in said(checks, 'outlet "reject" module 1')
    assert said(checks, 'outlet "reject" module 1 watchdog').startswith("ok")
    assert failed(checks) == {'outlet "reject" module 2'} and "is no valve board" in said(checks, *failed(checks))


def test_calibration_finds_the_delay_of_a_chute_through_real_control(tmp_path):
    stated = chute(tmp_path)
    true = hidden(stated, 7, distance_mm=350, response_ms=6, offset_mm=0, pitch_mm=None)
    found = SimulatedMachine(stated, true, line=WiredLine).calibrate()
    # At one speed, a valve's response is a distance.
    assert found.outlets[0].distance_mm == pytest.approx(350 - 3.5 * 6, abs=1) and errors(found, true).lanes_mm < 1


def test_a_pulse_by_hand_lasts_its_millisecond(tmp_path):
    config = belt(tmp_path)
    line, edges = WiredLine(config, config), []
    line.rig.modules["valves", 1].wired_to[5] = lambda now_s, on: edges.append(now_s)
    number = line.fire(AtTime("reject", (5,), 0.001))
    line.step(0.3)
    fired = line.fired(number)
    assert edges[1] - edges[0] == pytest.approx(0.001, abs=1e-5)
    assert [fired.on.host_s, fired.off.host_s] == pytest.approx(edges, abs=1e-4)


def test_an_outlet_test_walks_the_lanes_of_both_boards(tmp_path):
    config = belt(tmp_path, outlet=TWO_BOARDS, bus=SLOW)
    with plugged_in(config) as rig:
        opened = []
        for unit, coil in ((1, 15), (2, 0)):
            rig.modules["valves", unit].wired_to[coil] = lambda now_s, on, unit=unit: on and opened.append(unit)
        walk = "--lane", "15-16", "--pause-ms", 0, "--pulse-ms", 200, "--yes"
        pulses = sorter_json("outlet", "test", "--config", config.source.path, *walk)["pulses"]
    assert list(dict.fromkeys(opened)) == [1, 2] and [each["coil"] for each in pulses] == [15, 0]


def test_making_a_chute_safe_stops_the_feeder_and_purges_until_it_is_empty(tmp_path):
    config = chute(tmp_path, bus=SLOW, feeder={"stop_s": 0})
    with plugged_in(config) as rig:
        edges, feeder = [], rig.modules["motion", 4]
        feeder.write_coils(2, [True], time.monotonic())
        rig.modules["valves", 3].wired_to[20] = lambda now_s, on: edges.append((now_s, on))
        assert make_safe(config, load_profiles(config), Beforehand.MOVING) == []
    assert not feeder.coils[2] and not edges[-1][1] and edges[-1][0] - edges[0][0] > config.chute_empties_s


def test_why_tells_a_pulse_from_a_purge_and_from_no_air(tmp_path):
    line = Tapped(belt(tmp_path, 1000))
    line.unseen_mm = (700, 760)
    pieces = [line.put(Piece(*where, 5, to)) for *where, to in ((500, 90, "reject"), (500, 40, None), (730, 40, None))]
    line.run_to(1250)
    pulse, good, unseen = map(line.passage, pieces)
    assert (pulse.state, good.state, unseen.state) == (ValveState.PULSE, ValveState.NOTHING, ValveState.PURGE)
    assert (acted_mm(pulse.opening), acted_mm(pulse.closing)) == pytest.approx((496.5, 503.5), abs=0.5)


def test_the_monitor_finds_plans_on_the_wire_and_says_what_they_open(tmp_path):
    config = belt(tmp_path, 1000, {"first_coil": 2, "lanes": 12})
    line, traffic = Tapped(config), []
    line.machine.devices.tap(traffic.append)
    line.put(Piece(500, 84, 5, "reject"))
    line.run_to(950)
    sent = [(each.request, each.received) for each in traffic if each.bus == "valves" and each.request]
    heard = Splitter(0.02).hear(b"".join(b"".join(pair) for pair in sent), 0)
    assert [(each.request, each.received) for each in heard] == sent
    texts = {
        Decoder((config, load_profiles(config))).decode("valves", *pair).text.split(";")[0] for pair in sent[::-1][:80]
    }
    assert "plan: open 3, then 0-11" in texts


def test_check_states_what_the_bus_carries_and_refuses_an_encoder_that_is_too_fine(tmp_path):
    config = belt(tmp_path, encoder={"profile": "valve-board", "bus": "valves", "unit": 1, "counts_per_mm": 40})
    config.source.path.write_text(
        config.source.path.read_text()
        .replace('source = "recording"', 'source = "genicam"')
        .replace('path = "recording"', "")
    )
    checked = sorter("check", config.source.path, status=1)
    told = " ".join((checked.stdout + checked.stderr).split())
    assert "pulses a second" in told and "gives 60000 counts a second" in told and "their own bus" not in told


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"outlet": [ONE_BOARD | {"lanes": 4}, ONE_BOARD | {"lanes": 4, "name": "b", "first_coil": 4}]},
            "of one outlet",
        ),
        ({"outlet": ONE_BOARD | {"lanes": 25}}, "coil 24 does not exist"),
        ({"outlet": ONE_BOARD | {"watchdog": False}}, "means nothing to a valve board"),
        ({"outlet": ONE_BOARD, "bus": {"valves": BUS["valves"] | {"baud": 9600}}}, "too slow for a valve board"),
        ({"outlet": ONE_BOARD, "encoder": {"bus": "valves", "unit": 1}}, "the encoder is unit 1 on this bus too"),
    ],
)
def test_a_wiring_that_a_board_cannot_serve_is_refused(tmp_path, tables, message):
    with pytest.raises(InputError, match=message):
        load_profiles(make_line(tmp_path, **tables))
