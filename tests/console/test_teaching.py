"""Teaching on each kind of line, below the browser: vision's real loop records, and the console's fit learns."""

import json

import numpy as np
import pytest

from sorter.console.fit_process import fit_set
from sorter.console.thumbnails import ThumbnailCache
from sorter.console.training_job import TrainingJob
from sorter.core.errors import InputError
from sorter.core.taught import least_good_score
from sorter.grade.models import Models
from sorter.recipes.crops import Crops
from sorter.recipes.messages import RecipeRequest, TeachTarget
from tests.carriers import CARRIAGES, Film, carrier_line, piece, pulses
from tests.daemon.vision_loop import Belt, Vision, wait_for
from tests.lines import make_line

TAUGHT = 'model = "models/{}/model.onnx"\nkeep_only = "good"\n'


def obey(vision, *arguments, **more):
    assert not vision.request(RecipeRequest(*arguments, **more)).refusal


def record(vision, name, to_mm):
    obey(vision, "teach", teach_target=TeachTarget("food", name))
    before = vision.recent.newest
    vision.run_to(to_mm)
    wait_for(lambda: Crops(vision.config).sets()["food"][name] == vision.recent.newest - before)


def learn(vision):
    job = TrainingJob()
    job.fit(vision.config, "food", ["Good"])
    assert not wait_for(lambda: (now := job.document()["training"])["state"] != "training" and now)["problem"]
    return Models(vision.config).all()[0]


def run(vision, to_mm):
    before = vision.recent.newest
    vision.run_to(to_mm)
    return list(vision.recent.items(before))


def ejected(items):
    return np.mean([each.graded.verdict.outlet is not None for each in items])


def assert_pictures_score_as_the_line_did(vision, folder, items):
    """A copy of the model under another key is tried on what the ring has kept."""
    obey(vision, "recipe-try", "copy", f'boxes = "items"\n{TAUGHT.format(folder)}')
    wait_for(lambda: all(vision.recent.item(each.number).tried for each in items))
    tried = [vision.recent.item(each.number).tried.item.scores for each in items]
    assert np.abs(np.subtract(tried, [each.graded.item.scores for each in items])).max() < 0.01


@pytest.mark.parametrize(("kind", "flaw"), [("trays", ("mechanical-damage", 300)), ("rollers", ("rot", 120))])
def test_trays_and_rollers_are_taught_from_an_empty_start(tmp_path, kind, flaw):
    lanes, centre_mm = CARRIAGES[kind].lanes, CARRIAGES[kind].centre_mm
    good, bad, mixed = (count // lanes for count in (30, 20, 8))
    firsts = np.cumsum([3, good + 5, bad + 5, mixed + 4]).tolist()
    flaws = {firsts[0] + n: () for n in range(good)} | {firsts[1] + n: (flaw,) for n in range(bad)}
    flaws |= {firsts[2] + n: (flaw,) * (n % 2) for n in range(mixed)}
    pieces = [piece(kind, carrier, *own, lane=lane) for carrier, own in flaws.items() for lane in range(lanes)]
    config = carrier_line(tmp_path, kind)
    config.resolve(config.line.recipe).write_text('model = "none"')
    with Vision(config, Film(kind, pieces, pulses(kind, 0, firsts[3]))).running() as vision:
        record(vision, "good", centre_mm(firsts[1] - 3))
        record(vision, "bad", centre_mm(firsts[2] - 3))
        assert learn(vision).teaching.examples == (20, 30)
        assert "only a taught model" in vision.request(RecipeRequest("recipe-try", "drawn-corn")).refusal
        obey(vision, "recipe-use", "food", TAUGHT.format("food") + "good_lost_percent = 7")  # As 30 items can hold.
        items = run(vision, centre_mm(firsts[3] - 1))
        assert_pictures_score_as_the_line_did(vision, "food", items)
    sound = [each for number, each in enumerate(items) if not number // lanes % 2]
    flawed = [each for each in items if each not in sound]
    assert len(items) == 8 and ejected(sound) <= 0.25 and ejected(flawed) >= 0.75
    Crops(config).mark(vision.recent, items[-1].number, "food", "good")
    assert Crops(config).marks("food") == {items[-1].number: "good"}


def lay(belt, from_mm, names):
    """In rows of six. Returns where the belt is once they have passed."""
    for number, name in enumerate(names):
        belt.seed(from_mm + 120 + 18 * (number // 6), 14 + 20 * (number % 6), name)
    return from_mm + 240 + 18 * (len(names) // 6)


def test_a_few_marks_overturn_what_two_hundred_pictures_taught_and_undo_brings_it_back(tmp_path):
    """It was taught that yellow and white are good. Now white must go, and purple must stay."""
    belt, ends_mm, trio = Belt(3400, 0), [0], ["yellow-dent", "white-waxy", "purple-waxy"]
    for names in (["yellow-dent"] * 7 + ["white-waxy"]) * 25, ["mouldy"] * 40, trio * 12, trio * 20, trio * 2:
        ends_mm.append(lay(belt, ends_mm[-1], names))

    def sorted_by_name(to_mm):
        items = sorted(run(vision, to_mm), key=lambda each: each.graded.item.place.across_mm)
        columns = np.array_split(np.array([each.number for each in items]), 6)
        return [[vision.recent.item(int(n)) for n in (*columns[first], *columns[first + 3])] for first in range(3)]

    with Vision(config := make_line(tmp_path), belt).running() as vision:
        record(vision, "good", ends_mm[1])
        record(vision, "bad", ends_mm[2])
        learn(vision)
        obey(vision, "recipe-use", "food", TAUGHT.format("food"))
        yellow, white, purple = sorted_by_name(ends_mm[3])
        assert ejected(yellow + white) < 0.1 and ejected(purple) == 1
        assert_pictures_score_as_the_line_did(vision, "food", yellow + white + purple)

        for items, name in ((white[:4], "pale"), (purple, "good")):
            for each in items:
                Crops(config).mark(vision.recent, each.number, "food", name)
        marks = learn(vision).taught["marks"]
        assert len(marks) == 16
        assert max(each["good_score"] for each in marks if each["class"] == "pale") < least_good_score(2)
        obey(vision, "recipe-use", "food", TAUGHT.format("food-2"))
        yellow, white, purple = sorted_by_name(ends_mm[4])
        assert ejected(yellow) <= 0.1 and ejected(white) >= 0.8 and ejected(purple) <= 0.5

        obey(vision, "recipe-undo")
        assert list(map(ejected, sorted_by_name(ends_mm[5])))[1:] == [0, 1]


def test_the_api_learns_good_product_alone_moves_pictures_and_records_who_did_it(bench_with):
    bench, belt = bench_with("operator"), Belt(400, 0)
    end_mm, web = lay(belt, 0, ["yellow-dent"] * 18), bench.web("operator")

    def fitted(*good):
        assert web.post("/api/fit", {"set": "food", "good": good}).status == 200
        assert web.post("/api/fit", {"set": "food", "good": good}).status == 409
        bench.status |= {"state": "running", "moving": True}
        bench.tick()
        return wait_for(lambda: (now := web.get("/api/training").json["training"])["state"] != "training" and now)

    with Vision(bench.config, belt).running() as vision:
        record(vision, "fine", end_mm)
    bench.line.opened_thumbnails[0] = ThumbnailCache(vision.ring)
    first, second, *_ = web.get("/api/crops", **(fine := {"set": "food", "class": "fine"})).json
    plain, outlined = (web.get(f"/api/crops/{first}.png", **fine, outlined=on).content for on in (False, True))
    assert plain == vision.recent.png(first) != outlined and outlined.startswith(b"\x89PNG")
    (Crops(bench.config).folder("food", "fine") / f"{second}.views").write_text(json.dumps([{"png": 7}]))

    assert web.post("/api/crops/move", fine | {"number": first, "to": "../up"}).status == 400
    assert web.post("/api/crops/move", fine | {"number": first, "to": "odd"}).status == 200
    with pytest.raises(InputError, match='too few pictures of "odd"'):
        fit_set(Crops(bench.config).folder("food"), bench.path.parent, 0.2, ["fine"])
    assert web.post(f"/api/items/{first}/mark", fine | {"class": "stone"}).status == 200
    assert web.post("/api/crops/remove", fine | {"class": "stone", "numbers": [first]}).status == 200
    assert not list(Crops(bench.config).folder("food").glob(f"*/{first}.*"))

    model = fitted("fine")["model"]
    assert 'fine = "accept"' in web.get("/api/model", model=model).json["recipe"]
    found = web.get("/api/model/loss", model=model, good_lost_percent=5).json
    assert found["examples"] == {"fine": 17} and found["expected"]["removed"] is None
    assert [each["kind"] for each in found["advice"]] == ["too few", "good only"]
    assert web.get("/api/model/loss", model=model, good_lost_percent=99).status == 400
    assert bench.told == [("operator (console)", "note")] * 4
