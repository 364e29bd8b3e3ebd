"""What a run and its model keep of the data that they learned from."""

import json
import os
import shutil
import signal

import pytest
from typer.testing import CliRunner

from sorter.cli.main import app
from sorter.config.recipe import load_recipe
from sorter.core.errors import Fault, InputError
from sorter.core.images import read_image, write_image
from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.training.checkpoint import WEIGHTS, load_weights, read_tensors, write_tensors
from sorter.training.dataset.fingerprints import TRAINED_ON, fingerprint, unpacked
from sorter.training.dataset.formats import open_dataset
from sorter.training.pruning import Pruning
from sorter.training.quantize import write_int8
from sorter.training.start import StartingPoint
from sorter.training.starter_recipe import leave_recipe, recipe_to_inherit
from tests.training.runs import train


def test_an_unfinished_run_goes_on_with_its_own_data_alone_wherever_that_lies(few, tmp_path):
    with pytest.raises(Fault, match="Stopped"):
        train(few, tmp_path / "run", steps=4, report=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    moved, relabelled, retaken = (shutil.copytree(few, tmp_path / name) for name in "abc")
    labels, image = min(relabelled.glob("train/labels/*")), min(retaken.glob("train/images/*"))
    labels.write_text(labels.read_text().partition("\n")[2])
    write_image(image, read_image(image) // 2)
    for other in (relabelled, retaken):
        with pytest.raises(InputError, match=r"whose training data is 12 images #\w+, and not 12 images #"):
            train(other, tmp_path / "run")
    assert train(moved, tmp_path / "run").resumed_at_step == 2


def test_a_model_states_its_boxes_and_knows_the_pictures_of_every_run_that_taught_it(few, tmp_path):
    first = train(few, tmp_path / "first", steps=1, boxes="items")
    other = shutil.copytree(few, tmp_path / "other")
    leaked = min(other.glob("train/images/*")).rename(other / "valid/images/renamed.png")
    second = train(
        other, tmp_path / "second", StartingPoint(trained=load_weights(tmp_path / "first" / WEIGHTS)), steps=1
    )
    models = [load_model(str(run.model)) for run in (first, second)]
    assert [model.names_whole_items for model in models] == [True, True]
    assert unpacked(models[1].stated(TRAINED_ON)) == {fingerprint(p.path) for p in open_dataset(few).photos("train")}

    def notes(dataset):
        words = ["model", "eval", str(second.model), str(dataset), "--speed-mm-s=0", "--threads=1", "--json"]
        return " ".join(json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)["notes"])

    assert f"trained on 1 of these 4 photographs, such as {leaked}." in notes(other)
    assert "trained on" not in notes(few)


def test_a_pruned_model_inherits_the_recipe_and_no_guess(tmp_path):
    source = shipped_models()["corn-kernels"]
    path = leave_recipe(tmp_path / "model.onnx", ["good", "whole", "foreign"], recipe_to_inherit(source))
    assert load_recipe(path)[0] == load_recipe(source / "recipe.toml")[0].model_copy(update={"model": "model.onnx"})


def test_a_recipe_that_was_pasted_with_no_break_spaces_is_inherited(tmp_path):
    (tmp_path / "recipe.toml").write_text('Model\N{NO-BREAK SPACE}= "other.onnx"\nkeep_only = "good"\n', "utf-8")
    assert load_recipe(tmp_path / "new.toml", recipe_to_inherit(tmp_path))[0].model == "model.onnx"


def test_a_pruned_model_boxes_what_its_teacher_boxed(few, tmp_path):
    train(few, tmp_path / "first", steps=1, boxes="items")
    pruning = Pruning(load_weights(tmp_path / "first" / WEIGHTS), 1.01, multiple=8)
    assert load_model(
        str(train(few, tmp_path / "pruned", StartingPoint(pruning=pruning), steps=1).model)
    ).names_whole_items


def test_a_model_states_the_kind_that_the_trainer_found(few, tmp_path):
    outcome = train(few, tmp_path / "run", steps=1)
    assert load_model(str(outcome.model)).stated("kind") == outcome.kind == "items"


def test_the_scale_is_kept_through_tuning_pruning_and_int8_until_another_is_given(few, tmp_path):
    first = train(few, tmp_path / "first", steps=1, mm_per_px=0.35)
    weights = load_weights(tmp_path / "first" / WEIGHTS)
    models = [
        train(few, tmp_path / "tuned", StartingPoint(trained=weights), steps=1).model,
        train(few, tmp_path / "pruned", StartingPoint(pruning=Pruning(weights, 1.01, multiple=8)), steps=1).model,
        tmp_path / "int8.onnx",
        train(few, tmp_path / "other", StartingPoint(trained=weights), steps=1, mm_per_px=0.5).model,
    ]
    write_int8(load_model(str(first.model)), [read_image(min(few.glob("train/images/*")))], tmp_path / "int8.onnx")
    assert [load_model(str(path)).stated("mm_per_px") for path in models] == ["0.35", "0.35", "0.35", "0.5"]
    assert {load_model(str(path)).stated("kind") for path in models} == {"items"}


@pytest.mark.parametrize("name", sorted(shipped_models()))
def test_every_file_of_a_shipped_model_states_its_kind_and_scale(name):
    folder = shipped_models()[name]
    kind = "parts" if name in ("drawn-cobs", "drawn-apples") else "items"
    stated = {"kind": kind, "mm_per_px": "0.35" if name == "drawn-apples" else "0.2"}
    assert stated.items() <= load_weights(folder / WEIGHTS).taught.items()
    for file in ("model.onnx", "float.onnx"):
        assert {key: load_model(str(folder / file)).stated(key) for key in stated} == stated


def test_weights_from_a_newer_version_are_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr("sorter.training.checkpoint._VERSION", "2")
        write_tensors(tmp_path / WEIGHTS, {}, {})
    with pytest.raises(InputError, match="newer version"):
        read_tensors(tmp_path / WEIGHTS, "")
