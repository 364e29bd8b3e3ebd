"""`sorter doctor` and `sorter camera focus` as a technician calls them, with a daemon and without."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import cv2
import numpy as np
import pytest

from sorter.cli.camera import focus
from sorter.cli.doctor import doctor
from sorter.commission.doctor.examine import examine
from sorter.commission.doctor.focus import from_daemon
from sorter.core.errors import InputError
from sorter.engine.shipped import shipped_models
from sorter.virtual.practice.planted_faults import PLANTED_FAULTS
from tests.camera.bench import SERIAL, Bench
from tests.camera.conftest import no_installed_producers  # noqa: F401
from tests.camera.makes import SFNC
from tests.commission.doctor.causes import named
from tests.commission.doctor.rigs import failed, said
from tests.daemon.conftest import line, recorded  # noqa: F401
from tests.lines import sorter, write_line


def test_a_healthy_line_passes_and_nothing_has_moved(line):  # noqa: F811
    report = json.loads(line.command("doctor", line.config.source.path, "--json").stdout)
    assert report["ok"] and all(each.keys() == {"name", "status", "detail", "fix"} for each in report["checks"])
    passed = {each["name"] for each in report["checks"] if each["status"] == "ok"}
    assert passed >= {"camera focus", "camera colours", "encoder", "drive", 'outlet "reject"', "engine"}
    assert line.safe and line.belt_mm == 0 and not line.rig.drive.parameter_writes


def test_failures_come_last_within_80_columns_and_end_with_status_1(tmp_path):
    lines = sorter("doctor", write_line(tmp_path), status=1).stdout.splitlines()
    statuses = [each[:4] for each in lines[:-2] if each[0] != " "]
    assert max(map(len, lines)) <= 80 and statuses[-3:] == ["fail"] * 3 and "3 failed" in lines[-1]


def test_a_bad_line_file_is_bad_input(tmp_path):
    (path := write_line(tmp_path)).write_text(path.read_text().replace("baud", "buad", 1))
    with pytest.raises(InputError, match="buad"):
        doctor(path, as_json=True)


def test_beside_a_daemon_it_reports_what_that_sees_and_sorting_goes_on(line):  # noqa: F811
    def examined():
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(examine, line.config.source.path)
            line.serve(result.done)
        return [asdict(each) for each in result.result()]

    folder = line.config.source.path.parent
    shutil.copy(shipped_models()["drawn-corn"] / "model.onnx", folder)
    (recipe := folder / "corn.toml").write_text(recipe.read_text().replace('"drawn-corn"', '"model.onnx"'))
    with line.daemon("--start"):
        line.run_to(20)
        checks = examined()
        assert not failed(checks), checks
        for name in ("daemon", "encoder", "drive watchdog", "engine", "camera exposure"):
            assert said(checks, name).startswith("ok"), checks
        assert said(checks, "real-time priority") and "ms as a rule" in said(checks, "bus motion round trip")
        assert line.status()["state"] == "running"
        with ThreadPoolExecutor(1) as pool:
            sight = pool.submit(lambda: next(from_daemon(line.config.source.path, line.config)))
            line.serve(sight.done)
        assert sight.result().rgb.shape == (480, 640, 3)

        shutil.copy(shipped_models()["drawn-corn"] / "float.onnx", folder / "model.onnx")
        line.config.source.path.write_text(line.config.source.path.read_text() + "[[")
        for fault in ("drive-trip", "echo-and-dead-device"):
            PLANTED_FAULTS[fault].switch(line.rig, True, time.monotonic())
        line.status(lambda status: status["fault"])
        checks = examined()
        assert named(checks) >= {"drive-trip", "echo-and-dead-device"}, checks
        assert "engine is stale" in said(checks, "engine") and "next start would fail" in said(checks, "line file")


def test_focus_follows_the_lens_of_a_camera(tlsimu, capsys):
    stripes = np.tile(np.repeat(np.uint8([60, 200]), 40), (96, 2))
    region = {"Width": stripes.shape[1], "Height": stripes.shape[0], "PixelFormat": "Mono8"}
    for sigma_px in (1, 3):
        with Bench(SFNC) as bench:
            for name, value in region.items():
                bench.registers[name] = value
            bench.scene = cv2.GaussianBlur(stripes, (0, 0), sigma_px)
            focus(serial=SERIAL, producer=tlsimu, as_json=True)
        reading = json.loads(capsys.readouterr().out)
        assert reading["blur_px"] == pytest.approx(sigma_px, abs=0.3) and reading["sharp"] == (sigma_px == 1)


def test_focus_refuses_a_recording(tmp_path):
    with pytest.raises(InputError, match="has no lens"):
        focus(config=write_line(tmp_path))
