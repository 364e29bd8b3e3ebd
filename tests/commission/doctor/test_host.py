"""The computer, on files laid out as a Jetson's are."""

import os
import sys
from dataclasses import asdict
from types import SimpleNamespace

from sorter.commission.doctor import host
from tests.commission.doctor.rigs import failed, said
from tests.engine.cores import jetson
from tests.lines import make_line

MODES = "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n"
CPU, GPU, ZONE = "sys/devices/system/cpu/cpufreq/policy0", "sys/class/devfreq/17000000.gpu", "sys/class/thermal"
JETSON = {
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1",
    "etc/nvpmodel.conf": f"# < POWER_MODEL ID=9 NAME=MAXN_SUPER >\n{MODES}",
    "var/lib/nvpmodel/status": "pmode:0002 fmode:quiet",
    f"{CPU}/scaling_governor": "schedutil",
    f"{CPU}/scaling_min_freq": "1728000",
    f"{CPU}/scaling_max_freq": "1728000",
    f"{GPU}/min_freq": "1020000000",
    f"{GPU}/max_freq": "1020000000",
    f"{ZONE}/thermal_zone0/temp": "51000",
}


def on(tmp_path, files, **tables):
    for name, text in files.items():
        (path := tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return [asdict(each) for each in host.computer(make_line(tmp_path, **tables), tmp_path / "root")]


def test_a_computer_that_is_no_jetson_is_a_warning(tmp_path):
    checks = on(tmp_path, {})
    assert "warn: This computer is no Jetson" in said(checks, "JetPack") and not failed(checks)
    assert said(checks, "heat").startswith("warn")


def test_a_well_set_jetson_passes(tmp_path):
    checks = on(tmp_path, JETSON)
    assert all(said(checks, name).startswith("ok") for name in ("JetPack", "power mode", "clocks", "heat"))


def test_each_thing_that_slows_a_jetson_is_named(tmp_path):
    changes = {
        "etc/nv_tegra_release": "# R35 (release), REVISION: 6.0",
        "var/lib/nvpmodel/status": "pmode:0000",
        f"{GPU}/min_freq": "306000000",
        f"{ZONE}/thermal_zone0/temp": "98000",
    }
    checks = on(tmp_path, JETSON | changes)
    assert "Flash JetPack 6.1" in said(checks, "JetPack") and "98 °C" in said(checks, "heat")
    assert "It is 15W" in said(checks, "power mode") and "nvpmodel -m 2" in said(checks, "power mode")
    assert said(checks, "clocks").startswith("warn: The GPU may slow down")


def test_a_tensorrt_that_is_too_old_is_named_beside_the_other_checks(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", SimpleNamespace(__version__="8.6.2"))
    monkeypatch.delitem(sys.modules, "sorter.engine.tensorrt.library", raising=False)
    assert said(on(tmp_path, JETSON), "TensorRT").startswith("warn: TensorRT 8.6.2 is too old. Install 10.3")


def test_the_release_that_zeroes_serial_bytes_is_named_only_where_that_port_is_used(tmp_path):
    files = JETSON | {"etc/nv_tegra_release": "# R36 (release), REVISION: 5.0"}
    assert said(on(tmp_path, files), "JetPack").startswith("ok")
    header = {"valves": {"port": "ttyTHS1", "baud": 115200, "parity": "none"}}
    assert "zero the bytes" in said(on(tmp_path, files, bus=header), "JetPack")


def test_a_data_folder_that_cannot_be_made_fails_and_none_is_left_behind(tmp_path):
    policy = os.sched_getscheduler(0)
    checks = [asdict(each) for each in host.as_this_user(make_line(tmp_path))]
    assert not failed(checks) and not (tmp_path / "data").exists() and os.sched_getscheduler(0) == policy
    checks = [asdict(each) for each in host.as_this_user(make_line(tmp_path, line={"data_dir": "line.toml/data"}))]
    assert failed(checks) == {"permissions"}


def test_cores_that_are_off_fail_where_they_crash_onnx_runtime(tmp_path, monkeypatch):
    jetson(tmp_path, monkeypatch, "1.23.2", "0-3")
    checks = on(tmp_path, JETSON)
    assert failed(checks) == {"cores"} and "nvpmodel -m" in said(checks, "cores")
