import io
import math
import zipfile

import cv2
import numpy as np
import pytest

from sorter.camera.live import LiveCamera
from sorter.camera.tally import FrameCounts
from sorter.core.errors import InputError
from sorter.daemon.messages import NewLot
from sorter.engine.shipped import shipped_models
from sorter.grade.library import Library
from sorter.recipes import crops as crops_module
from sorter.recipes.crops import Crops
from sorter.recipes.messages import RecipeReply, RecipeRequest, TeachTarget
from sorter.recipes.preview import preview
from sorter.schedule.position import Fix
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product import drawn
from tests.daemon.vision_loop import Belt, Vision, wait_for
from tests.lines import make_line

OTHER = 'model = "other.onnx"\nkeep_only = "MOULDY"\n'
ONLY_WHITE = 'model = "drawn-corn"\nkeep_only = "white-waxy"\n'


def other_model(folder):
    """The shipped one, with its classes in capitals."""
    content = (shipped_models()["drawn-corn"] / "model.onnx").read_bytes()
    for name in drawn.NAMES:
        content = content.replace(name.encode(), name.upper().encode())
    (folder / "other.onnx").write_bytes(content)


def once_each(vision):
    """The verdict of each piece, which has exactly one, on belt that was all inspected."""
    assert all(a.to_mm == b.from_mm for a, b in zip(vision.stretches, vision.stretches[1:], strict=False))
    found = [
        [v for v in vision.verdicts if math.dist(v.place[:2], (p.belt_mm, p.across_mm)) < 4] for p in vision.belt.pieces
    ]
    assert [len(each) for each in found] == [1] * len(vision.verdicts)
    return [(piece, each[0]) for piece, each in zip(vision.belt.pieces, found, strict=True)]


def status_of(vision):
    return {
        key: each and each._asdict()
        for key, each in (("recipe", vision.recipe_state.in_force), ("trial", vision.recipe_state.on_trial))
    }


def test_the_model_changes_at_a_known_position_with_no_item_lost_and_a_bad_one_is_refused(tmp_path):
    (tmp_path / "bad.onnx").write_bytes(b"no model")
    other_model(tmp_path)
    with Vision(make_line(tmp_path), Belt(900, 60)).running() as vision:
        vision.run_to(200)
        refused = vision.request(RecipeRequest("recipe-use", "bad", OTHER.replace("other", "bad")))
        assert refused.bad_input and "bad.toml:1: model: " in refused.refusal and not (tmp_path / "bad.toml").exists()
        vision.supervisor.send(RecipeRequest("recipe-use", "Milled", OTHER))
        vision.run_to(400)
        assert not vision.outcome().refusal
        vision.run_to(900)
    from_mm, pairs = vision.recipe_state.from_mm, once_each(vision)
    before = [(piece, verdict) for piece, verdict in pairs if piece.belt_mm < from_mm]
    after = [(piece, verdict) for piece, verdict in pairs if piece.belt_mm > from_mm + 10]
    assert len(before) > 5 and all(v.label in drawn.NAMES and v.outlet == p.belongs_in for p, v in before)
    assert len(after) > 5 and all(v.label.isupper() and (v.outlet is None) == (v.label == "MOULDY") for _, v in after)
    assert Library(vision.config).chosen()[::2] == ("Milled", OTHER)


def test_a_new_lot_does_not_spend_what_the_last_one_earned(tmp_path):
    belt = Belt(900, 0)
    for number in range(10):
        belt.seed(120 + 20 * number, 60, "white-waxy")
    belt.seed(400, 60, "cracked")
    belt.seed(700, 60, "cracked")
    config = make_line(tmp_path)
    (tmp_path / "corn.toml").write_text(
        f'{ONLY_WHITE}[allowance]\npercent = 40\nmargin_percent = 0\nclasses = "cracked"\n'
    )
    with Vision(config, belt).running() as vision:
        vision.run_to(560)
        vision.supervisor.send(NewLot())
        vision.run_to(900)
    assert [(each.label, each.outlet) for each in vision.verdicts[-2:]] == [("cracked", None), ("cracked", "reject")]


def test_a_preview_names_the_items_that_would_go_elsewhere_and_a_mark_becomes_a_crop(tmp_path):
    with Vision(config := make_line(tmp_path), Belt(600, 40)).running() as vision:
        vision.run_to(600)
    library, recent, status = Library(config), vision.recent, status_of(vision)
    found = preview(config, recent, status, library.chosen(), library.draft("white", ONLY_WHITE))
    others = [each for each in recent.items() if each.graded.verdict.label in {*drawn.NAMES[:5]} - {"white-waxy"}]
    assert [each["number"] for each in found.changed] == [each.number for each in others][::-1]
    assert found.items == 40 and found.more_ejected_percent == 100 * len(others) / 40 > 0
    assert preview(config, recent, status, library.chosen(), library.chosen()).changed == []
    with pytest.raises(InputError, match="has not seen the last items"):
        preview(config, recent, status, library.chosen(), library.find("corn-kernels"))

    crops, number = Crops(config), others[0].number
    crops.mark(recent, number, "Marks", "mouldy")
    crops.mark(recent, number, "marks", "Cracked")
    crops.mark(recent, others[1].number, "MARKS", "cracked")
    assert (
        crops.sets() == {"Marks": {"Cracked": 2, "mouldy": 0}} and crops.export("marks", archive := io.BytesIO()) == 2
    )
    assert zipfile.ZipFile(archive).read(f"Marks/Cracked/{number}.png") == recent.png(number)
    with pytest.raises(InputError, match="no longer kept"):
        crops.mark(recent, 1, "marks", "cracked")


def test_teaching_ejects_everything_and_records_class_folders_that_the_trainer_reads(tmp_path, monkeypatch):
    monkeypatch.setattr(crops_module, "MOST_OF_A_CLASS", 12)
    belt = Belt(900, 0)
    for number in range(10):
        belt.seed(120 + 20 * number, 30 + 7 * number, "yellow-dent")
    for number in range(14):
        belt.seed(480 + 20 * number, 30 + 5 * number, "mouldy")
    with Vision(config := make_line(tmp_path), belt).running() as vision:
        crops = Crops(config)
        assert vision.request(RecipeRequest("teach", teach_target=TeachTarget("beans", "good"))) == RecipeReply()
        vision.run_to(420)
        assert vision.request(RecipeRequest("teach", teach_target=TeachTarget("Beans", "<b>bad"))) == RecipeReply()
        vision.run_to(900)
        wait_for(lambda: {"teaching", "not-recording"} <= {alarm.code for alarm in vision.alarms})
        assert (
            "has 12 crops"
            in vision.request(RecipeRequest("teach", teach_target=TeachTarget("beans", "<B>bad"))).refusal
        )
    assert {(verdict.outlet, verdict.label) for _, verdict in once_each(vision)} == {("reject", "teaching")}
    assert not any(each.graded.item.scores for each in vision.recent.items())
    crops.remove("beans", "good", crops.numbers("beans", "good")[0])
    assert crops.sets() == {"beans": {"<b>bad": 12, "good": 9}}
    dataset = open_dataset(crops.folder("beans"))
    photos = dataset.photos("all")
    assert dataset.names == ("<b>bad", "good") and [len(photo.classes) for photo in photos] == [1] * 21


@pytest.mark.parametrize("teaching", [False, True])
def test_a_model_on_trial_fires_nothing_and_shows_its_verdicts_in_the_live_view(tmp_path, teaching):
    config = make_line(tmp_path)
    other_model(tmp_path)
    (tmp_path / "corn.toml").write_text(OTHER)
    with Vision(config, Belt(500, 24)).running() as vision:
        assert vision.request(RecipeRequest("recipe-try", "drawn-corn")) == RecipeReply()
        assert (
            not teaching
            or vision.request(RecipeRequest("teach", teach_target=TeachTarget(None, None))) == RecipeReply()
        )
        vision.run_to(200)
        assert vision.recent.live() is None
        vision.run_to(300)
        live = vision.recent.live()
        vision.run_to(500)
        wait_for(lambda: all(each.tried for each in vision.recent.items()))
    assert not {verdict.label for verdict in vision.verdicts} & set(drawn.NAMES)
    tried = {each.graded.verdict.place: each.tried.verdict.outlet for each in vision.recent.items()}
    assert [tried[verdict.place] for _, verdict in once_each(vision)] == [p.belongs_in for p in vision.belt.pieces]
    library = Library(config)
    assert preview(config, vision.recent, status_of(vision), library.chosen(), library.find("drawn-corn")).items == 24
    assert library.chosen().name == "corn" and Crops(config).sets() == {}

    picture = cv2.imdecode(np.frombuffer(live.jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int)
    centres = [
        picture[int(240 * (top + low)), int(320 * (left + right))]
        for (left, top, right, low), _ in live.items
        if top > 0 and low < 1
    ]
    assert centres and all(np.abs(each - np.median(picture, axis=(0, 1))).max() > 15 for each in centres)


def test_another_exposure_is_set_only_while_the_belt_stands(tmp_path):
    exposures_us = []

    def camera(vision):
        live = object.__new__(LiveCamera)
        vars(live).update(format=vision.format, take=vision.take, pixels=vision.pixels, release=vision.release)
        live.tally, live.expose = FrameCounts(), lambda us: exposures_us.append(us) or us / 1e6
        return live

    belt, request = Belt(700, 0), RecipeRequest("recipe-use", "dim", f"exposure_us = 100\n{ONLY_WHITE}")
    belt.seed(500, 60, "white-waxy")
    belt.spoil = lambda frame, raw: cv2.convertScaleAbs(raw, alpha=1 if exposures_us else 0.4)
    with Vision(make_line(tmp_path), belt, camera).running() as vision:
        vision.run_to(200)
        vision.control.send(Fix(1, 200, 300))
        assert "Stop it first" in vision.request(request).refusal and not exposures_us
        vision.control.send(Fix(2, 200, 0))
        assert not vision.request(request).refusal and exposures_us == [100]
        vision.run_to(700)
    assert [verdict.label for _, verdict in once_each(vision)] == ["white-waxy"]
