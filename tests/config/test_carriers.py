import pytest

from sorter.control.limits import speed_limits
from sorter.core.errors import InputError
from sorter.core.status import View
from sorter.devices.profiles import load_profiles
from sorter.pipeline.budget.carriers import check_carriers
from sorter.pipeline.budget.devices import Notes
from tests.carriers import carrier_line
from tests.lines import make_line

VIEW = View(width_mm=224, length_mm=504)
GENICAM = {"source": "genicam", "path": None}


@pytest.mark.parametrize(("kind", "views"), [("trays", 1), ("Rollers", 3)])
def test_the_belt_example_needs_only_its_kind_changed(tmp_path, kind, views):
    config = make_line(tmp_path, line={"kind": kind})
    check_carriers(notes := Notes(), config, VIEW)
    assert (config.carriers.views, config.outlets[0].distance_mm) == (views, 400)
    assert not notes.failures and "stroke_ms" in notes.warnings[-1]


def test_a_gate_is_placed_by_its_count_of_cups(tmp_path):
    assert [each.distance_mm for each in carrier_line(tmp_path, "rollers").outlets] == [570, 1045, 1520]


def test_a_tray_line_takes_its_pitch_from_the_camera_s_trigger(tmp_path):
    config = carrier_line(tmp_path, "trays", carriers={"pitch_mm": None}, camera=GENICAM | {"trigger_every_mm": 120})
    assert config.frames_are_pulses and (config.outlets[0].distance_mm, config.outlets[0].reach_mm) == (720, 50)


@pytest.mark.parametrize(
    ("kind", "tables", "key", "remedy"),
    [
        ("trays", {"carriers": {"pitch_mm": None}}, "outlet.pitches", "carriers.pitch_mm"),
        ("trays", {"carriers": {"views": 2}}, "carriers.views", "Remove it"),
        ("trays", {"line": {"kind": "belt"}}, "carriers.pitch_mm", "Remove it"),
        ("trays", {"outlet": {"distance_mm": 600}}, "outlet.distance_mm", "Remove it"),
        ("trays", {"outlet": {"pitches": None}}, "outlet.distance_mm", "Add it"),
        ("trays", {"outlet": {"stroke_ms": None}}, "outlet.reach_mm", "Remove it"),
        ("trays", {"outlet": {"pulse_share": 1}}, "outlet.pulse_share", "Remove it"),
        ("trays", {"outlet": {"reach_mm": 101}}, "outlet.reach_mm", "at most 100"),
        ("trays", {"camera": GENICAM | {"pixel_format": "Mono8"}}, "carriers.empty", "Give a recording"),
        ("rollers", {"camera": {"trigger": "free"}}, "outlet.pitches", 'trigger = "line"'),
        ("rollers", {"camera": {"trigger_every_mm": 20}}, "outlet.pitches", "distance_mm"),
    ],
)
def test_keys_that_do_not_fit_together_are_named(tmp_path, kind, tables, key, remedy):
    with pytest.raises(InputError, match=rf"line\.toml:\d+: {key}: .*{remedy}"):
        carrier_line(tmp_path, kind, **tables)


def test_more_views_than_the_camera_can_give_fail_the_check(tmp_path):
    check_carriers(notes := Notes(), carrier_line(tmp_path, "rollers", carriers={"views": 6}), VIEW)
    assert "at most 5" in notes.failures[0]


@pytest.mark.parametrize(
    ("tables", "limit"),
    [
        ({}, None),
        ({"outlet": {"stroke_ms": 80}}, "recovery"),
        ({"outlet": {"reach_mm": 20}}, "purge"),
        ({"outlet": {"pitches": 3}}, "outlet"),
        ({"camera": {"top_rate_hz": 8}}, "camera"),
    ],
)
def test_what_holds_a_roller_line_below_its_speed_is_named(tmp_path, tables, limit):
    config = carrier_line(tmp_path, "rollers", **tables)
    below = [each.name for each in speed_limits(config, load_profiles(config), VIEW) if each.speed_mm_s < 950]
    assert below == [limit] * bool(limit)
