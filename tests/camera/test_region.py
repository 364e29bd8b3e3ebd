"""camera.region, from each kind of source."""

from contextlib import closing

import cv2
import numpy as np
import pytest

from sorter.camera.recording_writer import FrameHeader
from sorter.camera.sources import camera_format, open_stored
from sorter.commission.manual.record import RecordingJob, writing
from sorter.core.errors import InputError
from tests.camera.makes import SFNC
from tests.camera.test_genicam import ORANGE, sensor_view
from tests.lines import make_line

NOISE = np.random.default_rng(0).integers(256, size=(48, 64), dtype=np.uint8)


def region(x_px, y_px, width_px=32, height_px=20):
    return {"x_px": x_px, "y_px": y_px, "width_px": width_px, "height_px": height_px}


def save(folder, frame):
    folder.mkdir()
    cv2.imwrite(str(folder / "0.png"), frame)
    (folder / "frames.csv").write_text("file,time_s,belt_mm\n0.png,0,0\n")
    return folder


def first_frame(path, **camera):
    """Its format and its pixels."""
    config = make_line(path.parent, camera={"source": "recording", "path": path.name} | camera)
    with closing(open_stored(path, config.camera, config.line)) as stored:
        raw = stored.pixels(next(stored.frames()))
        assert raw.flags.c_contiguous and camera_format(config.camera, config.line) == stored.format
        return stored.format, raw


@pytest.mark.parametrize(("x_px", "y_px"), [(4, 6), (5, 6), (4, 7), (5, 7)])
def test_a_bayer_recording_keeps_its_colours_at_any_offset(tmp_path, x_px, y_px):
    folder = save(tmp_path / "frames", sensor_view("BayerGB8"))
    format, raw = first_frame(folder, pixel_format="BayerGB8", region=region(x_px, y_px))
    assert raw.shape == (20, 32) and (format.as_rgb(raw) == ORANGE).all()


def test_a_video_is_cut_to_the_region(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "in.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 30, (64, 48))
    video.write(cv2.cvtColor(NOISE, cv2.COLOR_GRAY2BGR))
    video.release()
    assert (first_frame(tmp_path / "in.avi", region=region(5, 9))[1][..., 0] == NOISE[9:29, 5:37]).all()
    with pytest.raises(InputError, match=r"line.toml:\d+: camera.region: reaches outside .* x 0 to 64 px"):
        first_frame(tmp_path / "in.avi", region=region(33, 9))


def test_frames_that_a_camera_cut_are_not_cut_again(tmp_path):
    folder = save(tmp_path / "frames", NOISE)
    assert (first_frame(folder, region=region(200, 100, 64, 48))[1] == NOISE).all()


def test_a_recording_of_a_region_is_cut_further_in_the_full_frames_pixels(tmp_path):
    config, take = make_line(tmp_path, camera={"region": region(200, 100, 64, 48)}), RecordingJob(tmp_path / "frames")
    with writing(take, [config]) as ((writer,), _):
        writer.add_frame(FrameHeader(0, 0, False, 0, "Mono8", 64, 48), NOISE.tobytes())
    assert (first_frame(take.folder, region=region(210, 105))[1] == NOISE[5:25, 10:42]).all()
    with pytest.raises(InputError, match="x 200 to 264 px and y 100 to 148 px"):
        first_frame(take.folder, region=region(10, 5))


@pytest.mark.parametrize(("x_px", "window"), [(13, (8, 48)), (1401, (1400, 48))])
def test_a_camera_sends_a_window_in_its_own_steps_and_the_rest_is_cut_off(on_bench, x_px, window):
    coarse = {"OffsetX": ("integer", 0, (0, 1424, 8)), "Width": ("integer", 64, (16, 1456, 16))}
    bench, device = on_bench(SFNC | coarse, region=region(x_px, 3), pixel_format="BayerRG8")
    assert [bench.registers[name] for name in ("OffsetX", "Width", "OffsetY", "Height")] == [*window, 2, 21]
    scene = sensor_view("BayerRG8", 22, 48)[:21]
    bench.expose(scene)
    raw = device.pixels(device.grab().number)
    assert (raw == scene[1:, x_px - window[0] :][:, :32]).all() and (device.format.as_rgb(raw) == ORANGE).all()
