import ctypes
from types import SimpleNamespace

import pytest

from sorter.core import host
from sorter.core.host import Disk, Heat


def zone(root, number, name, temp, trips=()):
    folder = root / f"thermal_zone{number}"
    folder.mkdir()
    (folder / "type").write_text(f"{name}\n")
    (folder / "temp").write_text(f"{temp}\n")
    for index, (kind, limit, cooler) in enumerate(trips):
        (folder / f"trip_point_{index}_type").write_text(f"{kind}\n")
        (folder / f"trip_point_{index}_temp").write_text(f"{limit}\n")
        (folder / f"cdev{index + 5}").mkdir()
        (folder / f"cdev{index + 5}/type").write_text(f"{cooler}\n")
        (folder / f"cdev{index + 5}_trip_point").write_text(f"{index}\n")
    return folder / "temp"


ORIN = [
    ("passive", 99_000, "cpufreq-cpu0"),
    ("critical", 104_500, ""),
    ("passive", 70_000, "hot-surface-alert"),
    ("active", 35_000, "pwm-fan"),
]


def test_heat_warns_near_the_trip_that_slows_the_computer_and_does_not_flicker(tmp_path):
    temp = zone(tmp_path, 0, "cpu-thermal", 0, ORIN)
    heat, warned = Heat(tmp_path), []
    for now_c in (75, 93, 94, 93, 92, 90, 93):
        temp.write_text(f"{now_c}000\n")
        warned.append(bool(heat.alarms()))
    assert warned == [False, False, True, True, True, False, False]


def test_each_zone_is_held_to_its_own_limit(tmp_path):
    zone(tmp_path, 0, "cpu-thermal", 90_000, ORIN)
    zone(tmp_path, 1, "board", 78_000, [("hot", 80_000, ""), ("passive", -274_000, ""), ("passive", 0, "")])
    (alarm,) = Heat(tmp_path).alarms()
    assert "board is at 78 °C" in alarm.fact and "80 °C" in alarm.fact and not alarm.stops


@pytest.mark.parametrize("reading", ["", "-256000", "x", "2147483647", None])
def test_a_zone_that_is_offline_hides_no_other(tmp_path, reading):
    offline = zone(tmp_path, 0, "gpu-thermal", reading, ORIN)
    if reading is None:
        offline.unlink()
    assert not Heat(tmp_path).alarms()
    zone(tmp_path, 1, "tj-thermal", 97_000)
    assert "tj-thermal" in Heat(tmp_path).alarms()[0].fact


def test_samples_give_way_before_the_disk_counts_as_filling(tmp_path, monkeypatch):
    disk, seen = Disk(tmp_path / "not-made-yet", 500e6), []
    for free_mb in (1100, 900, 499, 520, 0, 600):
        monkeypatch.setattr(host.shutil, "disk_usage", lambda _, mb=free_mb: SimpleNamespace(free=mb * 1e6, total=3e10))
        seen.append(([alarm.code for alarm in disk.alarms()], disk.spare_bytes() > 0))
    filling = (["disk-filling"], False)
    assert seen == [([], True), ([], False), filling, filling, (["disk-full"], False), ([], False)]


def test_the_clock_is_synchronised_when_the_kernel_says_so():
    timex, status, unsynchronised = (ctypes.c_int * 64)(), 10, 0x40
    ctypes.CDLL(None).ntp_adjtime(timex)
    assert host.clock_is_synchronised() == (not timex[status] & unsynchronised)
