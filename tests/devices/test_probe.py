"""Blocking reads and the search for devices, on the virtual line's pseudo-terminals."""

from contextlib import closing

import pytest

from sorter.devices.modbus import rtu
from sorter.devices.probe import Probe, settings
from sorter.virtual.rig.wire import SerialSetting
from tests.devices.modbus.serving import plugged_in
from tests.lines import PATIENT, make_line


@pytest.fixture
def config(tmp_path):
    return make_line(tmp_path, bus=PATIENT)


def search(config, bus_name, units, bus=None):
    with closing(Probe(config, bus_name, bus)) as probe:
        return probe.search(units, {})


def test_a_read_waits_for_its_reply(config):
    with plugged_in(config), closing(Probe(config, "motion")) as probe:
        assert probe.ask(rtu.read(3, rtu.READ_HOLDING, 0x0902, 1), tries=3).data == bytes((0, 3))


@pytest.mark.parametrize(("baud", "parity"), [(9600, "none"), (115200, "odd")])
def test_a_device_hears_only_its_own_setting(config, baud, parity):
    with plugged_in(config) as rig:
        rig.wires["motion"].settings[3] = SerialSetting(baud, parity == "odd")
        own = next(bus for bus in settings(config.buses["motion"]) if (bus.baud, bus.parity) == (baud, parity))
        assert [found.unit for found in search(config, "motion", [3, 2])] == [2]
        assert [found.unit for found in search(config, "motion", [2, 3], own)] == [3]
