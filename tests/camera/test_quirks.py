"""A real producer, with the faults that makers' producers are reported to have."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from sorter.camera.genicam import GenicamDevice
from sorter.config.camera import CameraSettings
from sorter.core.errors import Fault
from tests.camera.bench import next_frame


@pytest.fixture
def open_with(viky, tmp_path, monkeypatch):
    if not shutil.which("gcc"):
        pytest.skip("install gcc")
    shutil.copy(viky, tmp_path / "libsound.so")
    source, producer = Path(__file__).with_name("quirky_producer.c"), tmp_path / "quirky.cti"
    linking = ["-Wl,--no-as-needed", f"-L{tmp_path}", "-l:libsound.so", f"-Wl,-rpath,{tmp_path}", "-ldl"]
    subprocess.run(
        ["gcc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", source, "-o", producer, *linking], check=True
    )

    def open_device(quirks):
        monkeypatch.setenv("QUIRK", quirks)
        return GenicamDevice([producer], CameraSettings(serial="1", buffers=4))

    return open_device


@pytest.mark.parametrize("quirks", ["bad-text", "no-events", "no-module-xml", "bad-text no-events no-module-xml"])
def test_what_is_never_used_does_not_keep_a_camera_from_opening(open_with, quirks):
    with closing(open_with(quirks)) as device:
        assert device.pixels(next_frame(device).number).any()


@pytest.mark.parametrize(
    ("quirks", "remedy"),
    [("taken", "Close any other program"), ("taken bad-text", "Close any other"), ("no-camera-xml", "newest SDK")],
)
def test_a_camera_that_cannot_be_opened_gets_the_remedy_for_its_cause(open_with, quirks, remedy):
    with pytest.raises(Fault, match=f"Camera 1 cannot be opened: .*{remedy}"):
        open_with(quirks)
    open_with("").close()
