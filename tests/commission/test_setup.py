"""`sorter setup`'s steps, from the example line file to one that describes a different machine."""

import io
import json
import os
import select

import numpy as np
import pytest

from sorter.commission.session import CalibrationSession, Options
from sorter.commission.setup.camera import CAMERA
from sorter.commission.setup.devices import DEVICES
from sorter.commission.technician import PROMPT, Technician
from sorter.config.line import load_line
from sorter.core.errors import Fault
from sorter.devices.probe import settings
from tests.camera import bench as camera_bench
from tests.camera.makes import HIKROBOT
from tests.devices.modbus.serving import plugged_in
from tests.lines import PATIENT, make_line, write_line


def run(step, path, *answers):
    """Returns the line file as it then is, and all that was said."""
    heard = io.StringIO()
    step.run(
        session := CalibrationSession(
            load_line(path), Technician(heard, io.StringIO("\n".join([*answers, ""]))), Options()
        )
    )
    json.dumps(session.changes)
    assert max(map(len, heard.getvalue().replace(str(path.parents[1]), "").splitlines())) <= 80
    return load_line(path), " ".join(heard.getvalue().split())


@pytest.fixture(autouse=True)
def sockets(tmp_path, monkeypatch):
    """Stands for the computer's own adapters, which a test must leave alone."""
    monkeypatch.setattr("sorter.commission.setup.devices.ADAPTERS", folder := tmp_path / "by-path")
    monkeypatch.setattr("sorter.commission.setup.devices.USUAL_UNITS", range(1, 6))
    monkeypatch.setattr("sorter.commission.bus.search.settings", lambda bus, bauds: settings(bus, (57_600,))[:2])
    folder.mkdir()
    return folder


def test_another_machine_is_found_with_its_ports_baud_rates_units_and_modules(tmp_path, sockets):
    modules = [{"unit": unit} for unit in (2, 4)]
    machine = make_line(
        tmp_path / "machine",
        bus={"valves": PATIENT["valves"] | {"baud": 57_600}, "motion": PATIENT["motion"]},
        drive={"profile": "inovance-md", "unit": 2, "full_scale": 50},
        encoder={"profile": "briter", "unit": 5, "wraps_at": 4096 * 16},
        outlet={"profile": "waveshare", "lanes": 16, "unit": None, "modules": modules},
    )
    path = write_line(tmp_path / "new", bus=PATIENT, drive={"profile": "name-your-drive"})
    for socket, name in enumerate(("motion", "valves")):
        (sockets / f"usb-{socket}").symlink_to(machine.resolve(f"{name}.tty"))
    parts = ("", "inovance-md", "1000", "50", "Briter", "4096", "16", "waveshare", "16", "")
    with plugged_in(machine) as rig:
        config, said = run(DEVICES, path, *parts, "yes", "", "yes")
    assert "That is not an answer" in said, "the drive has no default"
    ports = {name: (bus.port, bus.baud) for name, bus in config.buses.items()}
    assert ports == {"motion": (f"{sockets}/usb-0", 115_200), "valves": (f"{sockets}/usb-1", 57_600)}
    assert (config.drive.unit, config.drive.mm_s_per_hz, config.drive.full_scale) == (2, 20, 50)
    assert (config.encoder.unit, config.encoder.wraps_at) == (5, 65_536)
    assert [(each.unit, each.lanes) for each in config.outlets[0].spread()] == [(2, 8), (4, 8)]
    assert rig.drive.parameter_writes == 0


def test_a_file_that_is_right_is_left_alone_and_no_other_adapter_is_tried(tmp_path, sockets):
    path = write_line(tmp_path, bus=PATIENT)
    (sockets / "modem").touch()
    with plugged_in(load_line(path)):
        said = run(DEVICES, path, *[""] * 6)[1]
    assert "says all of this already" in said and "modem" not in said and not list(tmp_path.glob("*.bak"))


def test_a_drive_of_another_make_than_was_named_is_not_saved(tmp_path):
    before = (path := write_line(tmp_path, bus=PATIENT)).read_text()
    with plugged_in(load_line(path)), pytest.raises(Fault, match='no port has "drive" as a schneider-atv'):
        run(DEVICES, path, "schneider-atv", *[""] * 6)
    assert path.read_text() == before


@pytest.fixture
def lit(tmp_path, tlsimu):
    """Runs the camera's step on product that gives so many grey levels a millisecond."""

    def run_with(levels_ms, link_bytes_s=125_000_000):
        path = write_line(tmp_path, camera={"producer": str(tlsimu), "serial": camera_bench.SERIAL})
        with camera_bench.Bench(HIKROBOT | {"DeviceLinkSpeed": ("integer", link_bytes_s, None)}) as camera:
            registers, expose = camera.registers, camera.expose

            def show():
                scene = np.full((registers["Height"], registers["Width"]), levels_ms / 5)
                scene[:16] = levels_ms
                expose((scene * registers["ExposureTime"] / 1000).clip(0, 255).astype(np.uint8))

            camera.expose = show
            return run(CAMERA, path, "", "", "yes")[0].camera, registers

    return run_with


def test_the_camera_is_named_with_raw_frames_and_an_exposure_that_clips_nothing(lit):
    camera, registers = lit(400)
    assert (camera.source, camera.path, camera.pixel_format) == ("genicam", None, "BayerRG8")
    assert (camera.region.width_px, camera.region.height_px) == (registers["Width"], registers["Height"])
    assert camera.exposure_us == pytest.approx(500, rel=0.1)
    assert camera.frame_rate_hz is None


def test_a_camera_that_would_fill_its_link_is_slowed_to_half_of_it(lit):
    assert lit(400, link_bytes_s=40 * 64 * 48)[0].frame_rate_hz == 20


@pytest.mark.parametrize(("levels_ms", "remedy"), [(20, "Open the lens's aperture"), (50_000, "Close the lens's")])
def test_light_that_no_exposure_suits_is_refused(lit, levels_ms, remedy):
    with pytest.raises(Fault, match=remedy):
        lit(levels_ms)


def test_a_key_that_was_pressed_before_a_question_does_not_answer_it():
    near, far = os.openpty()

    class Screen(io.StringIO):
        def write(self, text):
            return os.write(near, b"no\n") if text.endswith(PROMPT) else 0

    with os.fdopen(near, "wb"), os.fdopen(far) as keys:
        os.write(near, b"\n")
        select.select([far], [], [])
        assert not Technician(Screen(), keys).agrees("Start the belt?", usually=True)
