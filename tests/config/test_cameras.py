import io

import pytest

from sorter.commission.doctor.offline import examine_vision
from sorter.commission.session import CalibrationSession, Options
from sorter.commission.support.inventory import Inventory
from sorter.commission.technician import Technician
from sorter.config.line import load_line
from sorter.core.errors import InputError
from sorter.devices.profiles import load_profiles
from sorter.virtual.recordings import write_empty_recording
from sorter.vision.view.stored_view import view_path
from tests.lines import make_line, write_line

TWO = [{"name": "left"}, {"name": "Right", "offset_mm": 260}]


@pytest.mark.parametrize(
    ("second", "says"),
    [
        ({}, "camera.name: is missing"),
        ({"name": "LEFT"}, '"left" is taken'),
        ({"name": "../up"}, "names a folder"),
        ({"name": "right", "offset_mm": -1}, "camera.offset_mm: "),
        ({"name": "right", "mm_per_px": None}, "camera.mm_per_px: is missing"),
    ],
)
def test_a_mistake_is_placed_in_its_own_cameras_table(tmp_path, second, says):
    path = write_line(tmp_path, camera=[TWO[0], second])
    with pytest.raises(InputError, match=says) as error:
        load_line(path)
    lines_before = path.read_text().splitlines()[: int(str(error.value).split(":")[1])]
    assert lines_before.count("[[camera]]") == 2


@pytest.mark.parametrize("camera", [{"offset_mm": 50}, [TWO[1], {"name": "left", "offset_mm": 50}]])
def test_lanes_before_the_first_view_are_refused_as_nothing_would_inspect_them(tmp_path, camera):
    with pytest.raises(InputError, match=r"camera\.offset_mm: no camera sees from 0 to 50 mm"):
        make_line(tmp_path, camera=camera)


def test_two_genicam_cameras_need_their_serial_numbers(tmp_path):
    cameras = [each | {"source": "genicam", "path": None} for each in TWO]
    with pytest.raises(InputError, match="Give each its serial number"):
        make_line(tmp_path, camera=cameras)
    assert make_line(tmp_path, camera=[each | {"serial": each["name"]} for each in cameras])


def test_calibration_writes_into_the_chosen_cameras_table(tmp_path):
    config = make_line(tmp_path, camera=TWO)
    with pytest.raises(InputError, match="Choose with --camera: left, right"):
        config.chosen(None)
    session = CalibrationSession(config.chosen("right"), Technician(io.StringIO(), io.StringIO("y\n")), Options())
    session.save({("camera", "mm_per_px"): 0.3, ("camera", "lens", "size_px"): [640, 480]})
    left, right = load_line(config.source.path).cameras
    assert (left.mm_per_px, left.lens, right.mm_per_px, right.lens.size_px) == (0.2, None, 0.3, [640, 480])
    assert session.config.camera == right


def test_the_doctor_and_a_backup_know_every_camera(tmp_path):
    config = make_line(tmp_path / "line", camera=[TWO[0] | {"path": str(tmp_path / "far")}, TWO[1]])
    write_empty_recording(tmp_path / "far", "belt")
    checks, _ = examine_vision(config, load_profiles(config))
    cameras = [(check.status, check.detail.split(":")[0]) for check in checks if check.name == "camera"]
    assert cameras == [("ok", 'Camera "left"'), ("fail", 'Camera "right"')]
    for each in config.each_camera:
        view_path(each).parent.mkdir(exist_ok=True)
        view_path(each).touch()
    files = Inventory(config.source.path).files
    assert {"data/empty-view-left.npz", "data/empty-view-right.npz"} <= files.keys()
    carried = load_line(config.source.path, files["line/line.toml"].decode())
    assert [each.path for each in carried.cameras] == [f"carried{tmp_path}/far", "recording"]
