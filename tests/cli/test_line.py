import cv2
import numpy as np
import pytest

from tests.lines import sorter, sorter_json, write_line
from tests.vision.scenes import Scene


def test_init_writes_a_line_that_passes_check_and_overwrites_nothing(tmp_path):
    sorter("init", tmp_path / "new")
    checked = sorter_json("check", tmp_path / "new/line.toml")
    assert checked["ok"] and sum("will not start" in warning for warning in checked["warnings"]) == 2
    refusal = sorter("run", tmp_path / "new/line.toml", "--start", status=1).stderr
    assert "has only been guessed" in refusal and "has no camera" in refusal
    (tmp_path / "new/line.toml").write_text("mine")
    assert "exists already" in sorter("init", tmp_path / "new", status=2).stderr
    assert (tmp_path / "new/line.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"outlet": {"distance_mm": 60}}, "inside the camera's view"),
        ({"outlet": {"distance_mm": 120, "response_ms": 200}, "line": {"speed_mm_s": 900}}, "Lower line.speed_mm_s"),
        ({"outlet": {"max_open_s": 0.5}}, "a cold start purges 292 mm"),
        ({"drive": {"mm_s_per_hz": 0.3}}, "the drive reaches only"),
        ({"bus": {"motion": {"port": "x", "baud": 2400, "parity": "none"}}}, "Raise the baud rate"),
    ],
)
def test_check_refuses_a_line_that_cannot_keep_up(tmp_path, changes, says):
    sorter("init", tmp_path)
    errors = sorter("check", write_line(tmp_path, **changes), status=1).stderr
    assert "line.toml:" in errors and says in errors


def test_replay_reads_a_video_at_the_lines_speed(tmp_path):
    scene = Scene()
    scene.strew(60, 300, 25, apart_mm=16)
    scene.positions_mm = np.arange(0, 400, 10)
    scene.convert("BGR8", "down")
    video = cv2.VideoWriter(str(tmp_path / "belt.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for frame in scene.frames():
        video.write(scene.pixels(frame))
    video.release()
    items = sorter_json("replay", write_line(tmp_path), tmp_path / "belt.avi")["items"]
    pieces = sorted(scene.pieces, key=lambda piece: piece.across_mm + piece.belt_mm / 7)
    items.sort(key=lambda item: item["across_mm"] + item["belt_mm"] / 7)
    assert [item["outlet"] for item in items] == [piece.belongs_in for piece in pieces]
    assert [item["belt_mm"] for item in items] == pytest.approx([piece.belt_mm for piece in pieces], abs=1.5)


@pytest.mark.parametrize("arguments", [("check", "none.toml"), ("check", "."), ("demo", "--rate", "nan")])
def test_bad_arguments_end_with_status_2(arguments):
    assert sorter(*arguments, status=2).stderr
