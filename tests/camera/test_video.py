from contextlib import closing

import cv2
import numpy as np
import PIL.Image
import pytest

from sorter.camera.video import Video
from tests.lines import make_line, sorter, sorter_json


def film(path, codec):
    """30 frames at 30 a second. The top of each shows its number."""
    writer, noise = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, (160, 128)), np.random.default_rng(0)
    for number in range(30):
        frame = noise.integers(256, size=(128, 160, 3), dtype=np.uint8)
        frame[:16] = 8 * number
        writer.write(frame)
    writer.release()
    return path


def damage(path):
    content = bytearray(path.read_bytes())
    fifth = len(content) // 5
    content[2 * fifth : 3 * fifth] = bytes(fifth)
    path.write_bytes(content)
    return path


def played(path):
    """Each frame's position and the level at its top, and the warnings."""
    with closing(Video(path, make_line(path.parent).camera, 300)) as video:
        frames = []
        for frame in video.frames():
            frames.append((frame.belt_mm, int(video.pixels(frame)[2, 2, 0])))
            video.release(frame)
        return frames, video.warnings


def test_frames_lie_where_their_timestamps_say_through_a_gap_and_a_change_of_rate(tmp_path):
    first, *rest = (PIL.Image.new("L", (32, 32), 20 * number) for number in range(7))
    first.save(tmp_path / "in.gif", save_all=True, append_images=rest, duration=[40, 40, 200, 40, 80, 80, 80])
    frames, _ = played(tmp_path / "in.gif")
    assert [belt_mm for belt_mm, _ in frames] == pytest.approx([0, 12, 24, 84, 96, 120, 144])


@pytest.mark.parametrize(("name", "codec"), [("in.mkv", "FFV1"), ("in.mp4", "mp4v"), ("in.avi", "MJPG")])
def test_a_sound_video_has_even_steps_and_a_damaged_one_is_read_to_its_end_with_a_warning(tmp_path, name, codec):
    whole, warnings = played(film(tmp_path / name, codec))
    assert [belt_mm for belt_mm, _ in whole] == pytest.approx(range(0, 300, 10)) and not warnings
    frames, [warning] = played(damage(tmp_path / name))
    assert f"only {len(frames)} of its 30 frames" in warning and frames[-1][1] == whole[-1][1]


def test_replay_and_detect_tell_of_the_damage(tmp_path):
    video = damage(film(tmp_path / "in.avi", "MJPG"))
    assert "of its 30 frames" in sorter_json("replay", make_line(tmp_path).source.path, video)["warnings"][0]
    assert "of its 30 frames" in sorter("detect", "drawn-corn", video, "--size", 160).stderr
