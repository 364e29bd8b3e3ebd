import re
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.devices.profiles import load_profiles
from sorter.engine.absent import ABSENT
from sorter.pipeline.budget import timing
from sorter.vision.grid import Grid
from tests.control.simulation import DRIVE_KEYS, NO_DRIVE, NO_ENCODER
from tests.lines import make_line, sorter_json

DEPLOY = Path(__file__).parents[3] / "deploy"


@pytest.fixture
def work_out(tmp_path, monkeypatch):
    """With an engine that takes a millisecond for a canvas."""
    monkeypatch.setattr(timing, "time", SimpleNamespace(monotonic=count(step=0.001).__next__))

    def work_out(canvas_px=(1088, 1440), sees=True, **tables):
        config = make_line(tmp_path, **tables)
        canvas = SimpleNamespace(pixels=np.zeros((*canvas_px, 3), np.uint8), run=lambda rows: np.zeros((6, 1), "f4"))
        grid = Grid(config, Format("BayerRG8", 1440, 1080)) if sees else None
        return timing.work_out(
            config, load_profiles(config), grid, SimpleNamespace(canvas=lambda *size: canvas, model=ABSENT)
        )

    return work_out


def test_a_small_fixed_canvas_takes_the_time_of_the_tiles_that_cover_a_frame(work_out):
    assert work_out().view.whole_frame_s == pytest.approx(0.001)
    assert work_out(canvas_px=(640, 640)).view.whole_frame_s == pytest.approx(0.006)


@pytest.mark.parametrize(
    ("camera", "step_mm"),
    [
        ({}, 95),
        ({"trigger": "free"}, 378 / 16),
        ({"trigger": "free", "frame_rate_hz": 50}, 2 * 950 / 50),
        ({"trigger": "software", "trigger_every_mm": 30}, 30),
    ],
)
def test_fruit_takes_a_look_for_each_frame_that_vision_would_look_at(work_out, camera, step_mm):
    camera, outlet = {"source": "genicam", "path": None} | camera, {"pitches": None, "distance_mm": 900}
    result = work_out(model="drawn-apples", camera=camera, outlet=outlet)
    assert f"enough for {1000 * step_mm:.0f} mm/s" in result.facts[1]


def test_a_computer_that_is_too_slow_is_refused_with_the_speed_that_it_allows(work_out):
    refusal = work_out(canvas_px=(128, 128), line={"speed_mm_s": 4000}, vision={"verdict_ms": 1}).too_fast[-1]
    named_mm_s = re.findall(r"vision keeps up only to (\d+) mm/s.*\nLower line.speed_mm_s to (\d+)", refusal)[0]
    assert named_mm_s[0] == named_mm_s[1]


def test_with_no_view_the_devices_are_still_checked_and_the_rest_is_said_to_be_left(work_out):
    result = work_out(sees=False, drive={"mm_s_per_hz": 0.1})
    assert result.view is None and "size is unknown" in result.warnings[0]
    assert "reaches only 59 mm/s" in result.too_fast[0] and "shortest pulse" in result.facts[0]


@pytest.mark.parametrize(
    ("tables", "kind", "message"),
    [
        ({}, "facts", "lanes of 9.0 mm, and its shortest pulse is 3.0 mm"),
        ({}, "facts", "Unconfirmed for the Delta MS300"),
        ({"outlet": {"profile": "waveshare-timed", "lanes": 8}}, "facts", "shortest pulse is 30.0 mm"),
        ({"outlet": {"release_ms": 20}}, "facts", "shortest pulse is 9.0 mm"),
        ({"encoder": NO_ENCODER}, "facts", "wrong by 1 % puts an item 5.1 mm off"),
        ({"outlet": {"pitch_mm": 8}}, "warnings", "reach from 0 to 256 mm of a view that is 288"),
        ({"drive": NO_DRIVE}, "failures", "cannot stop the belt"),
        (
            {"drive": NO_DRIVE | {"accept_unstoppable": True}},
            "warnings",
            "cannot stop the belt: after any failure, 300",
        ),
        ({}, "warnings", "if this computer fails, 600 mm of belt passes unsorted before the belt stands"),
        ({}, "warnings", "lose contact, 390 mm of belt passes unsorted, and open ones stay open"),
        ({}, "warnings", "a loss of air or a stuck valve goes unnoticed, for 300 mm of belt a second"),
        ({"drive": {"watchdog": False}}, "warnings", "nothing stops the belt, and 300 mm of belt a second"),
        ({"drive": {"watchdog": False}}, "warnings", "if this bus is cut, 300 mm of belt a second"),
        ({"encoder": NO_ENCODER}, "warnings", "a jam or slip goes unnoticed"),
        ({"line": {"most_open_valves": 8}}, "warnings", "a purge opens all 32 valves and not 8"),
        (
            {"camera": {"exposure_us": 8000}},
            "too_fast",
            "smears items over 12 px, and 8 px are allowed.\nLower line.speed_mm_s to 200",
        ),
        ({"camera": {"frame_rate_hz": 1}}, "too_fast", "needs 1.74 frames a second, and the camera gives 1."),
        ({"outlet": {"scan_ms": 20}}, "facts", "shortest pulse is 9.0 mm"),
        ({"outlet": {"scan_ms": 150}}, "too_fast", "moves 45 mm between two scans"),
        ({"outlet": {"recovery_ms": 90}}, "too_fast", "Lower line.speed_mm_s to 150"),
        ({"outlet": {"response_ms": 1900}}, "too_fast", "Lower line.speed_mm_s to 234, or move the outlet 132 mm"),
        ({"outlet": {"response_ms": 1900}}, "too_fast", "is 400 mm from the image's centre line, and needs 532 mm"),
        ({"camera": {"exposure_us": 5340}}, "too_fast", "smears items over 9 px, and 8 px are allowed"),
        ({}, "facts", "drive 17970 mm/s"),
        ({"camera": {"exposure_us": 80_000}}, "failures", "Lower line.speed_mm_s to 20"),
        ({"outlet": {"offset_mm": 300}}, "failures", "nothing beside them can be ejected"),
        ({"encoder": {"profile": "briter", "wraps_at": 1024}}, "failures", "wraps every 51 mm"),
        (
            {"encoder": NO_ENCODER | {"error_percent": 0.2}, "drive": DRIVE_KEYS["abb-acs355"]},
            "failures",
            "rounds this speed by up to 0.5 %",
        ),
    ],
)
def test_what_the_devices_can_do_is_stated(work_out, tables, kind, message):
    assert any(message in line for line in getattr(work_out(**tables), kind))


@pytest.mark.parametrize("name", ["four-modules", "no-encoder"])
def test_the_example_lines_pass_their_check(name):
    assert sorter_json("check", DEPLOY / f"{name}.toml")["ok"]
