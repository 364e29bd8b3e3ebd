"""A line file that disagrees with the image's own motion, and views that might seem to."""

import numpy as np
import pytest

from sorter.camera.frames import Format, Frame
from sorter.vision.grid import Grid
from sorter.vision.view.motion import MotionCheck
from tests.carriers import Film, carrier_line, piece, pulses, sort
from tests.lines import make_line
from tests.vision.scenes import Scene, lump


class Miscounted(Scene):
    """Its frames are said to lie `counted` times as far along as they do."""

    counted = 1

    def frames(self):
        for frame in super().frames():
            yield Frame(frame.number, frame.belt_mm * self.counted)

    def pixels(self, frame):
        return super().pixels(frame._replace(belt_mm=frame.belt_mm / self.counted))


def fed(scene):
    scene.strew(100, 900, 120)
    return scene


def faults(outcome):
    return [each for each in outcome.warnings if "Items move" in each]


@pytest.mark.parametrize("true", ["up", "left", "right"])
def test_a_wrong_direction_of_travel_is_named_before_the_first_seed_reaches_an_outlet(tmp_path, true):
    outcome = fed(Scene(travel=true)).decide(tmp_path, np.arange(0, 600, 5))
    assert [each.split(".")[0] for each in faults(outcome)] == [f"Items move {true} in the image, and camera"]
    assert outcome.uninspected_mm[-1][0] < 400 and outcome.uninspected_mm[-1][1] > 600


@pytest.mark.parametrize("counted", [0.25, 0.5, 0.95, 1.1, 2])
def test_a_count_that_disagrees_with_the_image_is_named_with_its_size(tmp_path, counted):
    scene = fed(Miscounted(height_px=1080))
    scene.counted = counted
    (fault,) = faults(scene.decide(tmp_path, np.arange(0, 900, 5)))
    assert float(fault.split()[2]) == pytest.approx(100 / counted, rel=0.04)


def test_a_wrong_scale_is_named_from_a_recording_with_long_steps(tmp_path):
    scene = fed(Scene(height_px=1080))
    (fault,) = faults(scene.decide(tmp_path, np.arange(0, 800, 100), camera={"mm_per_px": 0.21}))
    assert fault.startswith("Items move 105 mm")


def test_a_camera_that_was_knocked_askew_is_named(tmp_path):
    (fault,) = faults(fed(Scene(skew_deg=10, height_px=1080)).decide(tmp_path, np.arange(0, 700, 5)))
    assert "askew" in fault


def test_a_trickle_of_single_seeds_is_enough(tmp_path):
    scene = Scene(travel="up")
    for number in range(20):
        scene.seed(150 + 130 * number, 20 + 37 * number % 90)
    assert faults(scene.decide(tmp_path, np.arange(0, 2800, 8)))


@pytest.mark.parametrize(("pitch_mm", "step_mm"), [(15, 5), (24, 24), (30, 29), (60, 45), (100, 60), (130, 65)])
def test_a_regular_pattern_raises_nothing(tmp_path, pitch_mm, step_mm):
    scene = Scene()
    for belt_mm in range(120, 1000, pitch_mm):
        for across_mm in (20, 50, 80, 110):
            scene.put(lump(7, 7), belt_mm, across_mm)
    outcome = scene.decide(tmp_path, np.arange(0, 1100, step_mm))
    assert not faults(outcome) and not scene.not_once


@pytest.mark.parametrize("step_mm", [14, 30, 54, 100, 108, 125])
def test_faint_items_that_come_and_go_in_frames_that_are_a_little_misplaced_raise_nothing(tmp_path, step_mm):
    """In rows, so that by chance another shift often matches better than the true one."""
    config, rng = make_line(tmp_path), np.random.default_rng(step_mm)
    grid = Grid(config, Format("BayerRG8", 1440, 1080))
    for pitch_rows, pitch_columns in rng.integers(12, 160, (12, 2)):
        check, rows, columns = MotionCheck(config, grid), *np.ogrid[: grid.rows, : grid.columns]
        for belt_mm in range(0, 2000, step_mm):
            along, across = (
                np.divmod(rows + round(belt_mm / grid.cell_mm), pitch_rows),
                np.divmod(columns, pitch_columns),
            )
            shows = (rng.random((200, 30)) > 0.2)[along[0], across[0]]
            mask = (shows & (along[1] < 7) & (across[1] < 7)).astype(np.uint8)
            mask[40:46, 50:58] |= bool(pitch_rows % 2)  # Dirt on the window, and a streak.
            mask[:, 200:203] |= bool(pitch_columns % 2)
            if check.wants(stated_mm := belt_mm + rng.uniform(-3, 3)):
                check.compare(stated_mm, mask)
            check.begin(stated_mm, mask)
        assert check.state.fault is None


def test_frames_that_have_nothing_in_common_raise_nothing(tmp_path):
    scene = fed(Miscounted())
    scene.strew(700, 3000, 300)
    scene.counted = 0.2
    assert not faults(scene.decide(tmp_path, np.arange(0, 3000, 150)))


def test_one_thing_that_rolls_through_the_view_raises_nothing(tmp_path):
    scene = Miscounted(height_px=1080)
    scene.counted = 1.3
    scene.put(lump(10, 10), 250, 60)
    assert not faults(scene.decide(tmp_path, np.arange(0, 600, 5)))


def test_a_sound_line_reads_few_frames_for_it(tmp_path):
    scene, read = Scene(), []
    scene.strew(100, 3000, 300)
    scene.spoil = lambda frame, raw: read.append(frame) or raw
    outcome = scene.decide(tmp_path, np.arange(0, 3100, 5))
    assert not outcome.warnings and 1 <= len(read) - outcome.looks <= 5


@pytest.mark.parametrize(("travel", "named"), [("down", False), ("up", True)])
def test_gaps_among_apples_show_which_way_they_go(tmp_path, travel, named):
    pieces = [piece("rollers", cup, lane=lane) for cup in range(4, 16) for lane in (0, 1) if (cup + 2 * lane) % 5]
    config = carrier_line(tmp_path, "rollers", camera={"travel": travel})
    assert bool(faults(sort(config, Film("rollers", pieces, pulses("rollers", 0, 16))))) == named
