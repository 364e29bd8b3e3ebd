"""A tool's hold on the line, on real ports and the real clock."""

import os
import signal
import time
from dataclasses import replace

import pytest

from sorter.commission.manual.by_hand import by_hand
from sorter.control.manual import BeltRun, Ending
from sorter.control.shots import AtTime
from sorter.core.errors import Fault
from tests.devices.modbus.serving import plugged_in
from tests.lines import PATIENT, make_line


@pytest.fixture
def config(tmp_path):
    return make_line(tmp_path, bus=PATIENT, drive={"stop_s": 0.3})


def test_a_tool_learns_that_the_encoder_is_reversed_and_goes_on_with_that_put_right(config):
    wrong = replace(config, encoder=config.encoder.model_copy(update={"reversed": True}))
    with plugged_in(config) as rig:
        with by_hand(wrong) as line:
            line.run(BeltRun.over(30, 150))
            assert line.wait() is Ending.DISTANCE and line.belt_mm < -29
            assert line.counts == pytest.approx(20 * rig.belt.at(time.monotonic())[0], abs=2)
            line.change(config)
            line.run(BeltRun(150, 20))
            assert line.wait_until(lambda: line.belt_mm > 10, 10)
            assert line.fired(line.fire(AtTime("reject", (1, 2), 0.5))).on
        assert not rig.drive.running and not rig.drive.fault and not rig.air_is_on


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_line_is_made_safe_when_the_process_that_works_the_ports_is_ended(config, ending):
    with plugged_in(config) as rig, pytest.raises(Fault, match="has ended"), by_hand(config) as line:
        line.run(BeltRun(150, 20))
        line.fire(AtTime("reject", (1,), 4))
        assert line.wait_until(lambda: rig.air_is_on and rig.drive.running, 10)
        os.kill(line._process.pid, ending)
        line.sleep(10)
    assert not rig.drive.running and not rig.drive.fault and not rig.air_is_on
