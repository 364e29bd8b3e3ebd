"""Inputs, signals, and a belt that no drive on the bus turns."""

import dis
import sys

import pytest

from sorter.control.machine import Phase
from sorter.core.errors import InputError
from sorter.devices.modbus import rtu
from sorter.devices.profiles import load_profiles
from tests.control.panel import PANEL, with_panel
from tests.control.simulation import NO_DRIVE, NO_ENCODER, Simulation, misses

SIGNALS = [PANEL | {"shows": shows, "coil": coil} for coil, shows in enumerate(("ready", "running", "fault"))]
AIR = PANEL | {"name": "air", "channel": 3}


def with_signals(folder, inputs=(AIR,), signals=SIGNALS, **tables):
    return with_panel(folder, inputs, signals, **tables)


def lit(line):
    line.run(0.05)
    return [signal["shows"] for signal in SIGNALS if line.rig.modules["motion", 5].coils[signal["coil"]]]


@pytest.mark.parametrize("inverted", [False, True])
def test_an_input_that_goes_off_stops_the_line_for_good_and_the_signals_follow(tmp_path, inverted):
    line = Simulation(with_signals(tmp_path, [AIR | {"inverted": inverted}]))
    pieces, inputs = line.strew(0, 1000, 200), line.rig.modules["motion", 5].inputs
    assert lit(line) == ["ready"]
    line.run_to(700)
    assert lit(line) == ["running"]
    inputs[3] = inverted
    line.run(0.2)
    assert 'input "air"' in str(line.machine.fault) and lit(line) == ["fault"]
    inputs[3] = not inverted
    line.machine.start()
    line.run(1)
    assert line.speed_mm_s == 0 and not misses([piece for piece in pieces if piece.passed])
    line.machine.reset()
    line.run(1)
    assert lit(line) == ["ready"] and line.speed_mm_s == 0
    line.machine.shut_down(line.now_s)
    assert lit(line) == [] and line.machine.at_rest


@pytest.mark.parametrize(
    ("profile", "frame"),
    [("icpdas-m7000", "05 01 0023 0001"), ("adam-4000", "05 01 0003 0001"), ("waveshare", "05 02 0003 0001")],
)
def test_an_input_is_read_where_its_modules_manual_puts_it(tmp_path, profile, frame):
    line = Simulation(with_signals(tmp_path, [AIR | {"profile": profile}], signals=[]))
    assert rtu.seal(bytes.fromhex(frame)) in line.ports["motion"].written and not line.codes
    line.rig.modules["motion", 5].inputs[3] = False
    line.run(0.2)
    assert line.codes == ["input-off"]


def test_the_line_does_not_start_with_an_input_off(tmp_path):
    line = Simulation(with_signals(tmp_path), prepare=lambda line: line.rig.modules["motion", 5].inputs.clear())
    assert lit(line) == [] and not line.machine.fault
    line.run_to(100)
    assert 'input "air"' in line.machine.start() and line.codes == ["input-off"] and line.belt_mm == 0


def test_an_input_that_cannot_be_read_is_not_taken_to_be_on(tmp_path):
    line = Simulation(with_signals(tmp_path, signals=[]))
    line.run_to(100)
    del line.rig.wires["motion"].devices[5]
    line.run(1.5)
    assert 'No contact with input "air"' in str(line.machine.fault) and line.speed_mm_s == 0


def test_with_no_encoder_a_belt_that_coasts_as_its_permit_drops_lets_no_reject_pass(tmp_path):
    line = Simulation(with_signals(tmp_path, signals=[PANEL | {"shows": "permit", "coil": 0}], encoder=NO_ENCODER))
    belt, inputs = line.rig.belt, line.rig.modules["motion", 5].inputs
    belt.motor_mm_s = lambda now_s, turning=belt.motor_mm_s: turning(now_s) * line.rig.drive.enabled
    pieces = line.strew(0, 600, 200)
    line.run_to(600)
    inputs[3] = False
    line.run(3)
    inputs[3] = True
    line.machine.reset()
    line.run(1)
    line.run_to(1100)
    assert all(piece.passed for piece in pieces) and not misses(pieces)


def test_a_signal_in_the_valves_register_stays_lit_through_pulses(tmp_path):
    signal = {"profile": "register", "bus": "valves", "unit": 1, "shows": "running", "coil": 15}
    line = Simulation(with_signals(tmp_path, [], [signal], outlet={"profile": "register", "lanes": 8}))
    pieces, coils = line.strew(0, 500, 50, outlets=("reject",)), line.rig.modules["valves", 1].coils
    line.run_to(100)
    line.run(3, until=lambda: not coils[15])
    assert coils[15] and not misses(pieces)


def test_with_no_drive_the_running_signal_can_work_the_belt(tmp_path):
    line = Simulation(with_signals(tmp_path, drive=NO_DRIVE))
    pieces = line.strew(0, 1000, 200)
    line.run_to(800)
    line.halt()
    assert line.speed_mm_s == 0 and not line.air_is_on
    line.run_to(1500)
    assert not misses(pieces) and not line.machine.fault


def test_a_belt_that_cannot_be_stopped_is_sorted_until_the_program_ends(tmp_path):
    line = Simulation(with_signals(tmp_path, [], [], drive=NO_DRIVE))
    pieces = line.strew(0, 1200, 200)
    line.machine.start()
    line.run(5)
    assert not line.air_is_on and not line.machine.fault
    line.rig.drive.switch(line.now_s, True)
    line.run(1)
    line.machine.stop(line.now_s)
    line.run(5)
    assert "Stop it by hand" in str(line.machine.fault) and not misses(pieces)
    line.machine.shut_down(line.now_s)
    line.run(0.05)
    assert line.machine.at_rest and line.machine.phase is Phase.STOPPED and not line.air_is_on


@pytest.mark.parametrize(
    ("inputs", "signals", "message"),
    [
        ([AIR | {"channel": 8}], [], "input.channel: .*no input 8"),
        ([AIR | {"profile": "register"}], [], "input.profile: .*has no inputs"),
        ([AIR | {"unit": 3}], [], "input.unit: the drive is unit 3"),
        ([], [SIGNALS[0], SIGNALS[1] | {"coil": 0}], "signal.coil: coil 0 belongs to the ready signal"),
    ],
)
def test_signals_that_do_not_fit_are_refused_by_key(tmp_path, inputs, signals, message):
    with pytest.raises(InputError, match=message):
        load_profiles(with_signals(tmp_path, inputs, signals))


@pytest.mark.parametrize("runs", [False, True])
def test_a_step_builds_no_list_or_dict_to_judge_its_inputs_and_signals(tmp_path, runs):
    line, ran = Simulation(with_signals(tmp_path)), set()
    line.run_to(50) if runs else line.run(0.1)

    def trace(frame, event, argument):
        if frame.f_code.co_filename.endswith(("machine.py", "interlocks.py")):
            ran.add((frame.f_code, frame.f_lineno if event == "line" else None))
            return trace
        return None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        line.machine.step(line.now_s)
    finally:
        sys.settrace(before)
    built = set()
    for code in {code for code, _ in ran}:
        starts, number = dict(dis.findlinestarts(code)), None
        for step in dis.get_instructions(code):
            number = starts.get(step.offset, number)
            if step.opname in ("BUILD_LIST", "BUILD_MAP", "BUILD_CONST_KEY_MAP") and (code, number) in ran:
                built.add(code.co_name)
    assert "first_off" in {code.co_name for code, _ in ran} and not built
