import pytest

from sorter.cli.demo import LineKind
from sorter.cli.line import write_example
from sorter.commission.doctor.readiness import readiness
from sorter.config.line import load_line
from sorter.pipeline.budget.readiness import unready
from sorter.virtual.recordings import write_empty_recording


@pytest.mark.parametrize("kind", list(LineKind))
def test_a_new_line_is_ready_once_it_has_frames_of_its_own_and_each_outlet_is_placed(tmp_path, kind):
    path, _ = write_example(tmp_path, kind)
    assert [alarm.code for alarm in unready(load_line(path))] == ["no-camera", "unmeasured"]
    assert [check.status for check in readiness(load_line(path))] == ["fail", "fail"]

    write_empty_recording(tmp_path / "mine", kind.value)
    text = path.read_text().replace('path = "recording"', 'path = "mine"')
    config = load_line(path, text.replace("rough_", "distance_mm = 777\nrough_"))
    assert not unready(config) and {outlet.distance_mm for outlet in config.outlets} == {777}
    assert [(check.name, check.status) for check in readiness(config)] == [("camera source", "warn")]
