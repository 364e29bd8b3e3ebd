"""The real control loop with valve boards. A test that takes `firmware` also runs on the real binary."""

import pytest

from sorter.control.machine import Phase
from sorter.devices.actuators.board_clock import BoardClock
from sorter.virtual.belt import Belt
from sorter.virtual.product.piece import Piece
from tests.control.simulation import NO_ENCODER, losses, misses
from tests.valve_board.lines import BUS, COUNTED_BY_IT, ONE_BOARD, TWO_BOARDS, BoardLine, belt, chute


def quick_chute(folder, firmware, **tables):
    """Started, and past the purge of its start."""
    line = BoardLine(chute(folder, outlet=ONE_BOARD, feeder={"stop_s": 0, "distance_mm": 100}, **tables), firmware)
    line.machine.start()
    line.run(0.12)
    return line


@pytest.mark.parametrize("by", ["clock", "count"])
def test_with_24_lanes_and_200_pulses_a_second_every_edge_is_on_time(tmp_path, firmware, by):
    if by == "clock":
        line = quick_chute(tmp_path, firmware)
    else:  # The count wraps among the pulses.
        config = belt(tmp_path, 1000, {"distance_mm": 200})
        line = BoardLine(config, firmware, belt=Belt(ramp_mm_s2=4000, slip=0), wraps_after_mm=700)
        line.run_to(200)
    (actuator,), track, speed_mm_s = line.machine.devices.actuators, line.machine.track, line.speed_mm_s
    pulses, add = [], actuator.timetable.add
    actuator.timetable.add = lambda pulse, *more: (pulses.append(pulse), add(pulse, *more))
    first_mm = line.belt_mm + 120
    pieces = [line.put(Piece(first_mm + n * speed_mm_s / 200, 6 + 12 * (7 * n % 24), 5, "reject")) for n in range(120)]
    line.run_past(pieces)

    def at_mm(time_s):
        """The belt starts on the edge of a count, and so is half a count further than control takes it to be."""
        return track.at(time_s).belt_mm if by == "clock" else line.rig.belt.at(time_s)[0] - 0.05

    found = [(1 << lane, at_mm(time_s) - actuator.distance_mm) for time_s, lane, _ in line.edges[-240:]]
    wanted = [(pulse.lanes, edge_mm) for pulse in pulses for edge_mm in (pulse.open_mm, pulse.close_mm)]
    errors_s = [(a[1] - b[1]) / speed_mm_s for a, b in zip(sorted(found), sorted(wanted), strict=True)]
    assert max(map(abs, errors_s)) < 100e-6
    assert not misses(pieces) and line.machine.counts.ejected == {"reject": 120} and not line.codes
    assert not firmware or line.wire.most_unread <= 2


def test_lost_corrupt_and_repeated_frames_let_no_reject_pass(tmp_path, firmware):
    line = quick_chute(tmp_path, firmware)
    pieces = line.feed(line.belt_mm + 150, 0.7, 1000, reject_share=0.2)
    line.wire.corrupt_share = 0.1
    line.run(0.3)
    line.wire.corrupt_share = 0
    line.run(0.05)  # After three failures running, rejects would count as missed.
    line.wire.cut = True
    line.run(0.03)
    line.wire.cut, write = False, line.ports["valves"].write
    line.run(0.1)
    older = line.ports["valves"].written[-1]
    line.ports["valves"].write = lambda _: (write(older), vars(line.ports["valves"]).pop("write"))
    line.run_past(pieces)
    counts, rejects = line.machine.counts, sum(bool(piece.belongs_in) for piece in pieces)
    assert not misses(pieces) and counts.ejected["reject"] + counts.missed == rejects and counts.missed < rejects / 10
    assert not line.machine.fault


def test_more_pulses_than_queue_and_bus_can_take_are_purged_and_not_passed(tmp_path, firmware):
    line = quick_chute(tmp_path, firmware, line={"speed_spread_percent": 0.1})
    purged_mm = line.machine.counts.purged_mm
    pieces = line.feed(line.belt_mm + 150, 0.25, 3000, reject_share=1)
    line.run_past(pieces)
    assert not misses(pieces) and not line.machine.counts.missed and line.machine.counts.purged_mm > purged_mm + 100


def test_a_board_that_resets_stops_the_line_and_what_passed_is_counted(tmp_path, firmware):
    line = quick_chute(tmp_path, firmware)
    pieces = line.feed(line.belt_mm + 150, 0.2, 1000, reject_share=0.3)
    line.run(0.2)
    line.board.reset(line.now_s)
    line.run_past(pieces)
    assert 0 < len(misses(pieces)) <= line.machine.counts.missed < 25 and line.codes == ["board-reset", "missed"]
    assert line.rig.feed_share == 0


def test_when_control_dies_the_queue_is_played_then_all_is_ejected_and_at_last_the_valves_close(tmp_path, firmware):
    config = chute(tmp_path, outlet=ONE_BOARD | {"max_open_s": 0.2}, feeder={"stop_s": 0, "distance_mm": 1})
    line = BoardLine(config, firmware)
    line.machine.start()
    line.run(0.12)
    pieces = line.feed(line.belt_mm + 150, 0.5, 500)
    line.run(0.2)
    line.machine.step = lambda now_s: now_s + 0.01
    died_s = line.now_s
    line.run(2, until=lambda: line.now_s > died_s + 0.5 and not line.air_is_on)
    assert not misses(pieces) and all(piece.landed_in for piece in pieces if piece.passed_s > died_s + 0.15)
    assert not line.air_is_on and line.now_s - died_s < 0.2 + config.drive.stop_s + 0.25


WIRINGS = {
    "by count and by clock": {},
    "counting down": {"encoder": COUNTED_BY_IT | {"reversed": True}},
    "another encoder": {"encoder": {}},
    "no encoder": {"encoder": NO_ENCODER},
    "115200 baud": {"bus": {"valves": BUS["valves"] | {"baud": 115_200}}},
    "slow valves, wired backwards": {"outlet": {"response_ms": 8, "release_ms": 10, "reversed": True, "first_coil": 3}},
}


@pytest.mark.parametrize("name", WIRINGS)
def test_two_boards_sort_through_a_stop_and_a_start_and_purge_what_was_not_seen(tmp_path, name):
    wiring = WIRINGS[name] | {"outlet": TWO_BOARDS | WIRINGS[name].get("outlet", {})}
    line = BoardLine(belt(tmp_path, 1000, **wiring))
    line.unseen_mm = (2300, 2400)
    seen, unseen = line.feed(200, 1.8, 300, reject_share=0.2), line.strew(2300, 2400, 20, outlets=[None])
    line.run_to(1000)
    line.halt()
    line.run(0.02)
    assert line.machine.at_rest and not line.air_is_on
    line.run_to(3000)
    counts = line.machine.counts
    assert not misses(seen) and all(piece.landed_in for piece in unseen) and len(losses(seen)) < 0.05 * len(seen)
    assert counts.ejected["reject"] == sum(bool(piece.belongs_in) for piece in seen) and not line.codes
    assert 400 < counts.purged_mm < 520 and not counts.leaked_mm


def test_a_silent_board_stops_the_line_and_no_more_passes_than_is_reported(tmp_path):
    line = BoardLine(belt(tmp_path, 1000, TWO_BOARDS))
    pieces = line.feed(200, 1.5, 300, reject_share=0.3)
    line.unseen_mm = (800, 850)
    line.run_to(1000)
    line.wire.devices.pop(2).reset(line.now_s)
    line.run(5, until=lambda: line.machine.at_rest)
    passed = [piece for piece in misses(pieces) if piece.passed and not 770 < piece.belt_mm < 880]
    assert 0 < len(passed) <= line.machine.counts.missed and line.machine.counts.leaked_mm >= 50
    assert line.codes == ["no-contact", "missed", "leak"] and not line.speed_mm_s


def test_a_reset_of_a_stopped_line_is_no_fault_and_a_latched_one_clears(tmp_path):
    line = BoardLine(belt(tmp_path, 1000, encoder={}))
    line.board.reset(line.now_s)
    line.run(0.3)
    line.run_to(600)
    assert not line.codes
    line.board.reset(line.now_s)
    line.run(3, until=lambda: line.machine.phase is Phase.STOPPED)
    assert line.machine.fault.code == "board-reset" and not line.machine.reset()
    line.run(1)
    pieces = line.feed(line.belt_mm + 200, 0.5, 300)
    line.run_to(pieces[-1].belt_mm + 450)
    assert not misses(pieces) and not line.codes


def test_a_blind_camera_is_purged_until_the_belt_stands_without_the_board_cutting_that_short(tmp_path):
    line = BoardLine(belt(tmp_path, 1000, {"max_open_s": 1}), belt=Belt(ramp_mm_s2=200))
    line.rig.belt.speeds_up_mm_s2, line.unseen_mm = 3000, (500, 1e9)
    pieces = line.feed(600, 4, 50)
    line.run_to(1e9)
    line.run(0.05)
    assert line.codes == ["long-purge"] and not line.air_is_on and line.belt_mm > 4000
    assert all(piece.landed_in for piece in pieces if piece.passed)


def test_a_board_keeps_to_its_share_of_the_air_and_counts_what_that_misses(tmp_path):
    line = BoardLine(belt(tmp_path, 1000, line={"most_open_valves": 3}))
    row = [line.put(Piece(600, 6 + 24 * n, 5, "reject")) for n in range(8)]
    line.run_to(1100)
    assert len(misses(row)) == line.machine.counts.missed == 5


@pytest.mark.parametrize("error", [-0.005, 0, 0.005])
def test_a_clock_is_followed_through_its_drift_its_wrap_and_requests_that_arrive_late(error):
    def ticks(host_s):
        return 2**32 + (host_s - 1005) * 250_000 * (1 + error)

    clock = BoardClock()
    for n in range(1000):
        host_s = 1000 + n / 100
        unwrapped = clock.read(round(ticks(host_s + n * 7 % 10 * 0.0004)) % 2**32, host_s)
    assert (clock.ticks(1010.1) - unwrapped - ticks(1010.1) + ticks(host_s + 0.0012)) / 250_000 == pytest.approx(
        0, abs=2e-5
    )
