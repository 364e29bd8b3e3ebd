"""Editing, trends, held pictures and training, behind the routes."""

import io
import json
import threading
import time
import zipfile
from itertools import groupby
from pathlib import Path

import pytest

from sorter.config.recipe import load_recipe
from sorter.console import training_job
from sorter.console.editing import carried_over, edited
from sorter.console.thumbnails import ThumbnailCache
from sorter.console.trends import Trends, TrendsSaver
from sorter.core.errors import InputError
from sorter.core.files import write_whole
from sorter.core.items import Item, Place, Verdict
from sorter.engine.shipped import shipped_models
from sorter.recording.recent.ring import ITEMS_KEPT, Ring
from tests.daemon.vision_loop import wait_for
from tests.recording.recent.grey_items import put_grey

PATH = Path("corn.toml")
TYPED = """# Ann's recipe.
Model = "drawn-corn"
CONFIDENCE = 0.8   # Not lower.

[Classes]
Good = "accept"    # The product.
"o.k." = "accept"

[[Rule]]  # First.
max_size_mm = 5
outlet = "reject"

[[Rule]]
classes = "Good"   # Second.
outlet = 'accept'"""
INLINE = 'model = "m"\nclasses = { Good = "accept", "o.k." = "accept" }\nrule = [{ max_size_mm = 5, outlet = "reject" }, { classes = "Good", outlet = "accept" }]'  # noqa: E501
DOTTED = 'model = "m"\nclasses.Good = "accept"\nclasses."o.k." = "accept"\n' + TYPED[TYPED.index("[[") :]


@pytest.mark.parametrize("text", [TYPED, TYPED.replace("\n", "\r\n"), INLINE, DOTTED], ids=range(4))
def test_an_edit_changes_only_what_it_names_however_the_recipe_was_typed(text):
    changes = {
        "confidence": 0.9,
        "speed_mm_s": 250,
        "classes": {"good": "reject", 'a "b"\n[c]': None, "<i>": "accept"},
        "rule": [1, {"name": 'x"]\\', "min_size_mm": 9, "outlet": "reject"}, 0],
        "allowance": {"percent": 2, "classes": ["Good"]},
    }
    recipe = load_recipe(PATH, after := edited(PATH, text, changes))[0]
    assert (recipe.confidence, recipe.speed_mm_s, recipe.allowance.percent) == (0.9, 250, 2)
    assert recipe.classes == {"Good": "reject", "o.k.": "accept", "<i>": "accept"}
    rules = [(rule.classes, rule.name, rule.max_size_mm) for rule in recipe.rule]
    assert rules == [(("Good",), None, None), ((), 'x"]\\', None), ((), None, 5)]
    assert after.count("#") == text.count("#")
    bare = load_recipe(PATH, edited(PATH, after, {"rule": [], "allowance": None, "confidence": None}))[0]
    assert (bare.rule, bare.allowance, bare.confidence, bare.classes) == ((), None, None, recipe.classes)


@pytest.mark.parametrize("changes", [{"rule": [7]}, {"rule": "x"}, {"model": {"a": 1}}, {"names": [None]}])
def test_an_edit_that_makes_no_sense_is_refused(changes):
    with pytest.raises(InputError):
        edited(PATH, TYPED, changes)


@pytest.mark.parametrize(
    ("ours", "theirs", "fits"),
    [
        ({"classes": {"good": "reject"}, "confidence": None}, {"classes": {"o.k.": "reject"}, "rule": [1]}, True),
        ({"rule": [1, 0], "speed_mm_s": 9}, {"speed_mm_s": 9, "item_g": 2}, True),
        ({"confidence": 0.9}, {"confidence": 0.7}, False),
        ({"confidence": None}, {"confidence": 0.7}, False),
        ({"rule": [0]}, {"rule": [1]}, False),
        ({"confidence": 0.9}, {"model": "other"}, False),
    ],
)
def test_changes_are_carried_over_to_a_changed_recipe_only_where_they_undo_nothing(ours, theirs, fits):
    mine, onto = edited(PATH, TYPED, ours), edited(PATH, TYPED, theirs)
    if fits:
        both = load_recipe(PATH, edited(PATH, onto, ours))[0]
        assert load_recipe(PATH, carried_over(PATH, TYPED, mine, onto))[0] == both
    else:
        with pytest.raises(InputError, match="has since been changed"):
            carried_over(PATH, TYPED, mine, onto)


def test_only_a_technician_empties_a_class_or_removes_a_recipe_or_a_model(bench_with):
    bench = bench_with("operator", "technician")
    operator, batch = bench.web("operator"), {"set": "peas", "class": "good"}
    for number in (1, 2, 3):
        write_whole(bench.path.parent / f"data/crops/peas/good/{number}.png", b"")
    for numbers, status in (([1], 200), (None, 403), ([1, 2, 3], 403), ([2], 200), ([3], 403)):
        assert operator.post("/api/crops/remove", batch | {"numbers": numbers}).status == status
    assert operator.call("DELETE", "/api/recipe", name="corn").status == 403
    assert operator.call("DELETE", "/api/model", model="models/peas/model.onnx").status == 403
    assert bench.web("technician").post("/api/crops/remove", batch).status == 200
    assert operator.get("/api/sets").json == {"peas": {}}


def test_only_a_technician_puts_another_model_or_exposure_in_force(bench_with):
    bench = bench_with("operator", "technician")
    operator, text = bench.web("operator"), (bench.path.parent / "corn.toml").read_text()
    (bench.path.parent / "new.onnx").touch()
    for changes, status in (({"confidence": 0.9}, 409), ({"model": "new.onnx"}, 403), ({"exposure_us": 50}, 403)):
        wish = {"name": "corn", "text": edited(PATH, text, changes)}
        assert operator.post("/api/recipe/use", wish).status == status
    assert bench.web("technician").post("/api/recipe/use", wish).status == 409
    assert bench.told == [("operator (console)", "recipe-use"), ("technician (console)", "recipe-use")]


def put(ring, number):
    item = Item(Place(number, 0, 8, 8), (1.0,))
    put_grey(ring, number, item, Verdict(item.place, "reject", "cracked 1.00", label="cracked"), number % 256)


def test_an_item_that_was_shown_can_be_marked_after_the_line_has_moved_on(bench_with):
    bench, ring = bench_with(), Ring.create(0)
    bench.line.opened_thumbnails[0], web = ThumbnailCache(ring), bench.web()
    for number in (1, 2):
        put(ring, number)
    assert [item["number"] for item in web.get("/api/items", most=1).json] == [2]
    for number in range(3, ITEMS_KEPT + 9):
        put(ring, number)
    names = {"set": 'Ünï "<b>";', "class": "=1+1"}
    assert "no longer kept" in web.post("/api/items/1/mark", names).json["error"]
    assert web.post("/api/items/2/mark", names).status == 200
    assert web.post("/api/items/2/mark", names | {"set": "../up"}).status == 400
    archive = web.get("/api/set.zip", set=names["set"])
    assert archive.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%9Cn%C3%AF-b-.zip"
    assert zipfile.ZipFile(io.BytesIO(archive.content)).read('Ünï "<b>";/=1+1/2.png') == bench.line.thumbnails().png(2)


def test_trends_give_rates_and_shares_and_no_yield_while_nothing_passes():
    trends = Trends()
    for second in range(400):
        fed = min(second, 350)
        labels = {"good": 90 * fed, "cracked": 10 * fed}
        counts = {"seen": 100 * fed, "labels": labels, "accepted_labels": {"good": 90 * fed, "cracked": 2 * fed}}
        trends.note(second, {"counts": counts, "pids": {"supervisor": 1}})
    first, *_, last = trends.over(300)
    assert first == {"ago_s": 299, "items_per_s": 100, "yield_percent": 92, "defect_percent": {"cracked": 8}}
    assert last == trends.now() == {"ago_s": 0, "items_per_s": 0, "yield_percent": None, "defect_percent": {}}


@pytest.mark.parametrize(("supervisor", "seen"), [(1, 6000), (2, 0), (1, 0)], ids=["console", "daemon", "computer"])
def test_trends_outlast_a_restart(tmp_path, supervisor, seen):
    def status(supervisor, seen):
        counts = {"seen": seen, "labels": {"good": seen}, "accepted_labels": {"good": seen}}
        return {"counts": counts, "pids": {"supervisor": supervisor}}

    before, after, now_s = Trends(), Trends(), time.monotonic()
    saver = TrendsSaver(before, tmp_path / "trends.json")
    for second in range(61):
        before.note(now_s - 120 + second, status(1, 100 * second))
    saver.close()
    wait_for((tmp_path / "trends.json").exists)
    TrendsSaver(after, tmp_path / "trends.json").close()
    for second in range(21):
        after.note(now_s + second, status(supervisor, seen + 50 * second))
    rates = [point["items_per_s"] for point in after.over(300)]
    assert [rate for rate, _ in groupby(rates)] == [100, 0, 50] and rates.count(100) == 12 and rates.count(0) > 8


@pytest.mark.parametrize("damaged", [b"", b"[]", b'{"wall_s": 1, "marks": [[[1, 2, 3, 4]]]}'])
def test_damaged_trends_are_begun_anew(tmp_path, damaged):
    (tmp_path / "trends.json").write_bytes(damaged)
    TrendsSaver(trends := Trends(), tmp_path / "trends.json").close()
    assert trends.over(300) == []


def test_a_model_that_did_not_learn_says_so_and_every_model_is_offered_after_a_restart(bench_with, monkeypatch):
    bench, model = bench_with(), shipped_models()["drawn-corn"] / "model.onnx"
    write_whole(bench.path.parent / "data/crops/peas/good/1.png", b"")
    write_whole(
        bench.path.parent / "models/peas/model.onnx", (shipped_models()["corn-kernels"] / model.name).read_bytes()
    )
    good, bad = (
        {"name": name, "items": 9, "recall": n, "precision": n, "f1": n} for name, n in (("Good", 0.2), ("b", 1))
    )
    trainer = f"cp {model} $8; echo '{json.dumps({'classes': [good, bad]})}'"  # Its eighth word is the folder.
    monkeypatch.setattr(training_job, "has_trainer", lambda: True)
    monkeypatch.setattr(training_job, "_LOW_PRIORITY", ("sh", "-c", trainer, "sh"))
    bench.web().post("/api/training", {"set": "peas"})
    wait_for(lambda: bench.web().get("/api/training").json["training"]["state"] != "training")
    bench.line.training = training_job.TrainingJob()
    new, old = bench.web().get("/api/models").json
    assert new == bench.web().get("/api/training").json["model"] and new["model"] == "models/peas-2/model.onnx"
    assert new["score"]["learned"] is False and training_job.score_of([good | {"recall": 0.9}, bad])["learned"]
    assert (new["name"], old["name"], old["classes"]) == ("peas", "peas", [])
    assert bench.web().get("/api/model", model=old["model"]).json["classes"] == ["broken", "whole", "foreign"]
    assert bench.web().get("/api/model", model="../line.toml").status == 400


def test_training_is_refused_or_ended_while_the_line_moves_and_refused_with_no_pytorch(bench_with, monkeypatch):
    bench = bench_with()
    (folder := bench.path.parent / "data/crops/peas/good").mkdir(parents=True)
    (folder / "1.png").touch()

    def train(**status):
        bench.status |= status
        bench.tick()
        return bench.web().post("/api/training", {"set": "peas"})

    monkeypatch.setattr(training_job, "has_trainer", lambda: False)
    assert "no PyTorch" in train().json["error"]
    monkeypatch.setattr(training_job, "has_trainer", lambda: True)
    assert "Stop the line first" in train(state="running", moving=True).json["error"]
    monkeypatch.setattr(training_job, "_LOW_PRIORITY", (*training_job._LOW_PRIORITY, "sh", "-c", "exec sleep 600"))
    assert train(state="stopped", moving=False).json["training"]["state"] == "training"
    assert "is being trained" in train().json["error"]
    train(state="starting")
    for thread in threading.enumerate():
        if thread.name == "training":
            thread.join(60)
    ended = bench.web().get("/api/training").json["training"]
    assert ended["state"] == "failed" and "The line was started" in ended["problem"]


def test_a_file_that_is_no_model_is_refused_and_leaves_nothing(bench_with):
    bench = bench_with()
    refused = bench.web().post("/api/models", b"not a model", {"Content-Type": "application/octet-stream"}, name="peas")
    assert refused.status == 400 and "peas.onnx" in refused.json["error"]
    assert not list((bench.path.parent / "models").iterdir())
