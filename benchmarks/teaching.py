"""What a taught model removes and loses, on photographs and on a rendered belt, and what it costs.

    python -m benchmarks.teaching DATA [PART...]      (sets, belt, foreign, cost, peers)

Each product is taught from at most 200 good and 200 bad items of its `train`, and scored on its `valid`.
`peers` trains Ultralytics' smallest classifier and `model train` for PEER_MINUTES of CPU time each, for the sets in
PEER_SETS. Each result goes into teaching_peers.json at once, and a run that is there, as long or longer, is not
repeated. So it can be stopped and started again, and with PEER_MINUTES=0 it only writes the table.
"""

import dataclasses
import functools
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import unknown
from benchmarks.timing import cost_of, cost_of_sorter, one_core, peer, table
from sorter.core.files import write_whole
from sorter.core.images import files_under, read_image, write_image
from sorter.core.items import UNFAMILIAR
from sorter.core.taught import least_good_score
from sorter.engine.detect import ImageDetector
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.dataset.formats import open_dataset
from sorter.training.teach.examples import examples_in
from sorter.virtual.effects import MILD
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.vision.evidence.classifier import CropScorer, PicturedItem
from tests.vision.rendered import rate_for, replayed

GOOD = {
    "lemons": "good_quality",
    "coffee-beans": "good",
    "coffee-cherries": "good",
    "rice": "Jasmine",
    "wheat": "grain",
    "almonds": "good",
}
PEER_MINUTES = float(os.environ.get("PEER_MINUTES", 10))
PEER_SETS = os.environ.get("PEER_SETS", " ".join(GOOD)).split()

PEER_RESULTS = Path(__file__).with_name("teaching_peers.json")

_MOST, _ROUNDS = 200, 5
_DETECTORS_LARGEST_PX = 256  # `model train` refuses larger items.
_STARTING = 100  # So many items pass before a belt is scored.
# `model train` goes by the clock, so other work on the machine would shorten its run.
_BY_CPU_TIME = "import time; time.monotonic = time.process_time; from sorter.cli.main import main; main()"
_scratch = tempfile.TemporaryDirectory()


@functools.cache
def training_folder(data, name, good_only):
    """Links to pictures that are evenly spread over the good class, and over all the others."""
    folder, train = Path(_scratch.name, f"{name}-{good_only}", "train"), data / name / "train"
    good = files_under(train / GOOD[name])
    for files in [good] if good_only else [good, sorted(set(files_under(train)) - set(good))]:
        for index in np.linspace(0, len(files) - 1, min(len(files), _MOST)).astype(int):
            (folder / files[index].parent.name).mkdir(parents=True, exist_ok=True)
            (folder / files[index].relative_to(train)).symlink_to(files[index])
    return folder


@functools.cache
def taught(data, name, good_only=False):
    """The folder that the command leaves, and what the command cost."""
    folder = training_folder(data, name, good_only)
    out = folder.with_name("out")
    return out, cost_of_sorter("teach", folder, "--out", out, "--good", GOOD[name], "--threads", 1)


@functools.cache
def valid_items(data, name):
    """With whether each is good."""
    dataset = open_dataset(data / name)
    examples = examples_in(dataset, "valid")
    is_good = np.array([dataset.names[each.class_index] == GOOD[name] for each in examples])
    return [PicturedItem(each.rgb, each.outline, each.zoom) for each in examples], is_good


def scorer_of(out):
    return CropScorer(OnnxRuntimeEngine(load_model(str(out / "model.onnx"))))


def goodness(out, items):
    scorer = scorer_of(out)
    return scorer.score(items)[:, list(scorer.model.teaching.good)].sum(axis=1)


def removed_at_two(scores, is_good):
    """With the threshold set on the scored items themselves."""
    return 100 * np.mean(scores[~is_good] < np.quantile(scores[is_good], 0.02))


def with_means(heads, rows, digits):
    rows = [*rows, ["Mean", *np.mean([row[1:] for row in rows], axis=0)]]
    return table(heads, [[row[0], *(f"{x:.{n}f}" for x, n in zip(row[1:], digits, strict=True))] for row in rows])


def sets(data):
    rows = []
    for name in GOOD:
        (out, cost), (items, is_good) = taught(data, name), valid_items(data, name)
        scores, alone = goodness(out, items), goodness(taught(data, name, True)[0], items)
        ejected = 100 * (scores < least_good_score(2))
        figures = removed_at_two(scores, is_good), ejected[~is_good].mean(), ejected[is_good].mean()
        rows.append([name, *figures, removed_at_two(alone, is_good), cost.cpu_s])
    heads = [
        "Photographs",
        "Removed at 2 % lost",
        "Asked for 2 %: removed",
        "and lost",
        "Good only: removed at 2 % lost",
    ]
    return with_means([*heads, "CPU s to teach"], rows, (0, 0, 1, 0, 1))


def on_the_belt(stock, good, items=600):
    """With 5 % of the belt covered, in percent: the rejects removed, and the good product lost by the model's verdict
    on an item that was seen once and whole, and for any reason."""
    plan = RunPlan(defect_share=0.25, effects=dataclasses.replace(MILD, stones=0, overlap=0, edges=0))
    rate_hz = rate_for(0.05, plan, stock)
    pieces = replayed(dataclasses.replace(plan, rate_hz=rate_hz, seconds=items / rate_hz), stock, "label")[_STARTING:]
    verdicts = [[label] for label in (*stock.names, UNFAMILIAR) if label != good]
    rows = [(bool(piece.belongs_in), bool(set(labels) - {good}), labels in verdicts) for piece, labels in pieces]
    is_bad, ejected, by_model = np.array(rows).T
    return 100 * ejected[is_bad].mean(), 100 * by_model[~is_bad].mean(), 100 * ejected[~is_bad].mean()


def belt(data):
    stocks = ((name, load_stock(data / name, taught(data, name)[0] / "recipe.toml", 0)) for name in GOOD)
    rows = [[name, *on_the_belt(stock, GOOD[name])] for name, stock in stocks]
    heads = ["On a rendered belt, asked for 2 %", "Removed", "Lost by the model", "Lost for any reason"]
    return with_means(heads, rows, (0, 1, 1))


def foreign(data):
    """The objects are made as large as the product, so that their size does not give them away."""
    kinds, rows = unknown.objects(data), []
    for name in GOOD:
        product, out = good_items(data, name), taught(data, name, True)[0]
        size_px = np.median([size_of(each) * each.zoom for each in product])
        # Coffee is not foreign to coffee.
        objects = (each for kind, each in kinds.items() if name.replace("-", " ") not in kind)
        things = [pictured(rgba) for each in objects for rgba in each[::4]]
        others = [each for other in GOOD if other != name for each in good_items(data, other)[::4]]
        things, others = ([each._replace(zoom=size_px / size_of(each)) for each in some] for some in (things, others))
        scores, strangers = goodness(out, product), goodness(out, things)
        asked = strangers, goodness(out, others), scores, goodness(taught(data, name)[0], things)
        at_two = 100 * np.mean(strangers < np.quantile(scores, 0.02))
        rows.append([name, at_two, *(100 * np.mean(each < least_good_score(2)) for each in asked)])
    heads = [
        "Taught with good product alone",
        "Foreign objects removed at 2 % lost",
        "Asked for 2 %: removed",
        "other products removed",
        "and lost",
        "Taught with rejects too: foreign objects removed",
    ]
    return with_means(heads, rows, (1, 1, 1, 1, 1))


def good_items(data, name):
    return list(itertools.compress(*valid_items(data, name)))


def size_of(item):
    return np.sqrt(cv2.contourArea(item.outline.astype("f4")) + 1)


def pictured(rgba):
    outlines = cv2.findContours((rgba[..., 3] > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return PicturedItem(np.ascontiguousarray(rgba[..., :3]), max(outlines, key=cv2.contourArea)[:, 0])


def cost(data):
    """Ours includes making each crop, and the peer's its own scaling of the same pictures."""
    items, _ = valid_items(data, "coffee-beans")
    scorer, folder = scorer_of(taught(data, "coffee-beans")[0]), Path(_scratch.name, "crops")
    for number, item in enumerate(items):
        write_image(folder / f"{number}.png", item.rgb)
    with one_core():
        rows = []
        for batch in (16, 1):
            rounds_s = []
            for _ in range(_ROUNDS):
                began_s = time.process_time()
                for first in range(0, len(items), batch):
                    scorer.score(items[first : first + batch])
                rounds_s.append(time.process_time() - began_s)
            rows.append([f"Taught, {batch} at a time", f"{1000 * min(rounds_s) / len(items):.2f}"])
        rows += [[name, f"{ms:.2f}"] for name, ms in ask_peer("time", folder).items()]
    return table(["Classifier", "CPU ms an item"], rows)


def ask_peer(*arguments):
    command, options = peer("classify.py", _scratch.name)
    done = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])


def peers(data):
    results = json.loads(PEER_RESULTS.read_text())
    for name, (rival, train) in itertools.product(PEER_SETS, RIVALS.items()):
        if results.get(name, {}).get(rival, {}).get("minutes", 0) < PEER_MINUTES:
            files = files_under(data / name / "valid")
            scores, cpu_minutes = train(training_folder(data, name, False), files, GOOD[name])
            removed = removed_at_two(scores, np.array([file.parent.name == GOOD[name] for file in files]))
            result = {"removed": round(removed), "minutes": PEER_MINUTES, "cpu_minutes": round(cpu_minutes, 1)}
            results.setdefault(name, {})[rival] = result
            write_whole(PEER_RESULTS, f"{json.dumps(results, indent=2)}\n".encode())
    rows, compared = [], []
    for name in GOOD:
        (items, is_good), runs = valid_items(data, name), [results.get(name, {}).get(each) for each in RIVALS]
        ours = removed_at_two(goodness(taught(data, name)[0], items), is_good)
        cells = (f"{run['removed']} ({run['cpu_minutes']:g} min)" if run else "Not run" for run in runs)
        rows.append([name, f"{ours:.0f}", *cells])
        if all(runs):
            compared.append([ours, *(run["removed"] for run in runs)])
    if compared:
        rows.append([f"Mean of the {len(compared)} with both", *(f"{each:.0f}" for each in np.mean(compared, axis=0))])
    return table(["Removed at 2 % lost (CPU time to train)", "`teach`", *RIVALS], rows)


def classified(folder, files, good):
    """Ultralytics' score for the good class in each picture, and its CPU minutes."""
    answer = ask_peer("train", folder, files[0].parents[1], good, PEER_MINUTES)
    return np.array([answer["scores"][str(file)] for file in files]), answer["cpu_s"] / 60


def detected(folder, files, good):
    """How much better than any other class `model train` scores the good one in each picture, and its CPU minutes."""
    out, fitted, photos = folder.with_name("detector"), folder.with_name("fitted"), files_under(folder)
    scale = min(_DETECTORS_LARGEST_PX / np.median([max(read_image(file).shape) for file in photos]), 1)

    def read(file):
        return cv2.resize(read_image(file), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)

    for file in photos:
        write_image(fitted / file.relative_to(folder).with_suffix(".png"), read(file))
    options = "--out", out, "--minutes", PEER_MINUTES, "--threads", 1
    spent = cost_of(sys.executable, "-c", _BY_CPU_TIME, "model", "train", fitted, *options)
    model = load_model(str(out / "model.onnx"))
    detector, index = ImageDetector(OnnxRuntimeEngine(model)), model.names.index(good)
    best = np.array([detector.candidates(read(file), 0.01).scores.max(axis=0, initial=0) for file in files])
    return best[:, index] - np.delete(best, index, axis=1).max(axis=1), spent.cpu_s / 60


RIVALS = {"YOLO26n-cls": classified, "`model train`": detected}
PARTS = {part.__name__: part for part in (sets, belt, foreign, cost, peers)}


def measure(data, *names):
    return "\n\n".join(PARTS[name](data) for name in names or list(PARTS)[:-1])


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(measure(Path(sys.argv[1]).absolute(), *sys.argv[2:]))
