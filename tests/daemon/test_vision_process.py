"""What the real daemon's vision process gives besides verdicts."""

import os
import signal
import time
from types import SimpleNamespace

import cv2
import pytest

from tests.carriers import Film, carrier_line, piece
from tests.daemon.vision_loop import Belt, Vision
from tests.lines import make_line, sorter


def test_rejects_are_pictured_and_a_full_item_log_only_warns(line, tmp_path):
    with line.daemon("--start", "--item-log", "/dev/full") as daemon:
        line.run_to(400)
        os.killpg(daemon.pid, signal.SIGTERM)
        log = line.finish()[1]
    assert daemon.returncode == 0 and "No space left" in log
    pictures = [cv2.imread(str(path)) for path in tmp_path.rglob("*.jpg")]
    assert pictures and all(40 < max(picture.shape) <= 192 for picture in pictures)


def test_looks_at_a_turning_fruit_count_as_work_though_they_report_nothing(tmp_path, monkeypatch):
    looks = []
    monkeypatch.setattr("sorter.daemon.vision_reporter.time", SimpleNamespace(monotonic=lambda: len(looks) / 100))
    apples = [piece("rollers", cup) for cup in (3, 4, 5)]
    positions_mm = [0, *(apples[0].belt_mm + 32 * step for step in range(-7, 18))]
    film = Film("rollers", apples, positions_mm, lambda frame, raw: looks.append(frame), empty=1)
    with Vision(carrier_line(tmp_path, "rollers"), film).running() as vision:
        vision.run_to(positions_mm[-1])
    assert len(vision.verdicts) == 3 and len(vision.stretches) < len(looks) - 2
    assert sum(stretch.work_s for stretch in vision.stretches) == pytest.approx(len(looks) / 100)


def test_a_lamp_that_fails_is_named_and_its_belt_is_not_vouched_for(tmp_path):
    belt = Belt(600, 20)
    belt.spoil = lambda frame, raw: raw // 16 if frame.belt_mm > 200 else raw
    with Vision(make_line(tmp_path), belt).running() as vision:
        vision.run_to(400)
        time.sleep(0.25)  # Its alarms go out five times a second.
        vision.run_to(500)
    assert "dark-view" in [alarm.code for alarm in vision.alarms] and 150 < vision.stretches[-1].to_mm < 250
    assert all(0 < each.to_mm - each.frame_mm <= 48.01 for each in vision.stretches)


def test_a_line_that_cannot_keep_up_is_refused_with_the_remedy(tmp_path, recorded):
    config = make_line(tmp_path, camera={"path": str(recorded[0]), "exposure_us": 80_000})
    assert "Lower line.speed_mm_s to 20" in sorter("run", config.source.path, "--start", status=1).stderr
