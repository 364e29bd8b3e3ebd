from contextlib import ExitStack, closing
from pathlib import Path

import genicam
import pytest

from sorter.camera.genicam import GenicamDevice
from sorter.config.camera import CameraSettings
from tests.camera.bench import SERIAL, Bench
from tests.camera.makes import SFNC


@pytest.fixture(autouse=True)
def no_installed_producers(monkeypatch):
    """A maker's producer would broadcast on the network, and might find a camera that is in use."""
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)


@pytest.fixture
def viky():
    if not (path := Path(genicam.__file__).parent / "viky.cti").is_file():
        pytest.skip("this version of genicam ships no viky.cti")
    return path


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def on_bench(tlsimu, stack, monkeypatch):
    """Opens a device on a bench. It is streaming, and takes frames only when the test exposes them."""
    monkeypatch.setattr("sorter.camera.genicam.RETRY_S", 0.01)

    def open_device(make=SFNC, **settings):
        bench = stack.enter_context(Bench(make))
        device = stack.enter_context(closing(GenicamDevice([tlsimu], CameraSettings(serial=SERIAL, **settings))))
        bench.free_hz = 0
        assert device.grab() is None
        return bench, device

    return open_device
