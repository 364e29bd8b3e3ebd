"""Each published detector on its own kind of line: trained, pruned, and beside its baseline at the same steps.

python -m benchmarks.detectors train RUNS      # continues where it stopped. Start it twice to use two cores
python -m benchmarks.detectors measure RUNS    # sorts in real time for 5 minutes, and rewrites docs/performance.md

All take seven hours of one core. Names after RUNS, such as `yolov7`, train only those. `measure` leaves the rows of
unfinished runs as they are.
"""

import argparse
import fcntl
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.carriers import SEED
from benchmarks.timing import rewrite, table, written
from sorter.core.errors import Fault
from sorter.core.files import write_whole
from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.engine.size import measure as size_of
from sorter.training import trainer
from sorter.training.checkpoint import WEIGHTS, load_weights
from sorter.training.cost import latencies_ms
from sorter.training.dataset.formats import open_dataset
from sorter.training.plan import TrainingPlan
from sorter.training.pruning import Pruning
from sorter.training.start import StartingPoint
from sorter.training.starter_recipe import recipe_to_inherit
from sorter.virtual.product.drawn import write_dataset

LEAST_REMOVED, MOST_LOST, MOST_MAP50_LOST = 0.95, 0.05, 0.02


class Line(NamedTuple):
    kind: str
    product: str
    images: int
    mm_per_px: float
    recipe_of: str
    """The shipped model whose recipe sorts this product."""
    speed_mm_s: int
    rate_hz: int
    defect_share: float
    seconds: int

    def dataset(self, runs):
        folder = runs / "data" / self.product
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # Half a data set must not be used.
                    write_dataset(Path(scratch, "drawn"), self.images, 0, self.kind)
                    Path(scratch, "drawn").rename(folder)
        return open_dataset(folder)


class Run(NamedTuple):
    line: Line
    architecture: str
    steps: int
    ratio: float | None = None
    """Of FLOPs, if it is pruned."""

    def folder(self, runs):
        return runs / (self.architecture.partition(":")[0] + ("-pruned" if self.ratio else ""))

    def model(self, runs):
        return self.folder(runs) / "model.onnx"

    def progress(self, runs):
        path = self.folder(runs) / "progress.json"
        return json.loads(path.read_text()) if path.exists() else {"steps": 0, "cpu_s": 0}

    def finished(self, runs):
        return "map50" in self.progress(runs)

    @property
    def unpruned(self):
        return self._replace(ratio=None)

    @property
    def title(self):
        return f"`{self.architecture}`" + (f", pruned {self.ratio:g}×" if self.ratio else "")


TRAYS = Line("trays", "cobs", 1200, 0.2, "drawn-cobs", speed_mm_s=408, rate_hz=4, defect_share=0.5, seconds=100)
BELT = Line("belt", "seeds", 600, 0.2, "drawn-corn", speed_mm_s=150, rate_hz=50, defect_share=0.1, seconds=60)
ROLLERS = Line("rollers", "apples", 1500, 0.35, "drawn-apples", speed_mm_s=297, rate_hz=6, defect_share=0.5, seconds=70)
# The widths leave room to halve the FLOPs, and the steps take one core just over an hour.
SSAD = Run(TRAYS, "ssad-yolov8s:width=0.375", 6000)
SBWL = Run(BELT, "yolo-sbwl:width=0.25", 9100)
SUPER = Run(ROLLERS, "yolov5s-super:width=0.5", 12800)
# In the order of training. SSAD's ratio is its paper's, and SBWL's the mildest of its paper's. Super's does not prune.
RUNS = [
    SSAD,
    SSAD._replace(steps=700, ratio=2),
    SBWL,
    SBWL._replace(steps=700, ratio=2),
    SUPER,
    SUPER._replace(steps=1200, ratio=2),
    SSAD._replace(architecture="yolov8s:width=0.375"),
    SBWL._replace(architecture="yolov7:width=0.25"),
    SUPER._replace(architecture="yolov5s:width=0.5"),
]


def train(runs, names):
    """Takes every run that no other process has. A pruning falls to whoever finishes its network."""
    for run in RUNS:
        if (names and run.folder(runs).name not in names) or (run.ratio and not run.unpruned.finished(runs)):
            continue
        run.folder(runs).mkdir(parents=True, exist_ok=True)
        with (run.folder(runs) / ".taken").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if not run.finished(runs):
                train_one(run, runs)


def train_one(run, runs):
    folder, data, start = run.folder(runs), run.line.dataset(runs), StartingPoint(run.architecture)
    if run.ratio:
        teacher = load_weights(run.unpruned.folder(runs) / WEIGHTS)
        start = StartingPoint(pruning=Pruning(teacher, run.ratio, multiple=8))
    origin_s = time.process_time() - run.progress(runs)["cpu_s"]

    def note(steps, **scores):
        figures = {"steps": steps, "cpu_s": round(time.process_time() - origin_s)} | scores
        write_whole(folder / "progress.json", json.dumps(figures).encode())

    print(f"{folder.name}: begun", flush=True)
    plan = TrainingPlan(steps=run.steps, batch=8, patience=0, resume=True, mm_per_px=run.line.mm_per_px)
    outcome = trainer.train(data, folder, start, plan, time.monotonic(), lambda progress, _: note(progress.step))
    note(outcome.steps, map50=outcome.evaluation.map50, map50_95=outcome.evaluation.map50_95)
    print(f"{folder.name}: {run.progress(runs)}", flush=True)


def earlier_row(run, column):
    """The page's row that has its title in this column."""
    rows = (line[2:-2].split(" | ") for line in written("performance.md", "compared").splitlines())
    return next((row for row in rows if row[column : column + 1] == [run.title]), None)


def accuracy_and_cost(runs):
    finished = [run for run in RUNS if run.finished(runs)]
    models = {run: load_model(str(run.model(runs))) for run in finished}
    latencies = dict(zip(finished, latencies_ms(list(models.values()), each_s=1), strict=True))
    for run in sorted(RUNS, key=lambda run: run.line.product):
        progress = run.progress(runs)
        if run not in finished:
            yield earlier_row(run, 1) or (run.line.product, run.title, "", "", "not measured", *[""] * 4)
            continue
        size = size_of(models[run])
        effort = f"{progress['steps']:,}", round(progress["cpu_s"] / 60)
        scores = f"{progress['map50']:.3f}", f"{progress['map50_95']:.3f}"
        cost = f"{size.parameters:,}", f"{size.gflops:.2f}", f"{latencies[run]:.0f}"
        yield run.line.product, run.title, *effort, *scores, *cost


def sort_with(run, runs, seed=SEED):
    """The score of `sorter demo`, with the shipped recipe for this product. None if the line faulted."""
    line, recipe = run.line, run.folder(runs) / "recipe.toml"
    recipe.write_text(recipe_to_inherit(shipped_models()[line.recipe_of]))
    command = [sys.executable, "-m", "sorter", "demo", "--json", "--line", line.kind, "--recipe", recipe]
    command += ["--speed-mm-s", line.speed_mm_s, "--rate", line.rate_hz, "--defects", line.defect_share]
    command += ["--seconds", line.seconds, "--seed", seed, "--feeder", "none"]
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE)
    return None if done.returncode else json.loads(done.stdout)


def sorting(run, runs):
    pace = f"{run.line.kind}, {run.line.rate_hz} a second at {run.line.speed_mm_s} mm/s"
    if not run.finished(runs):
        return earlier_row(run, 0) or (run.title, pace, *[""] * 4, "not measured")
    score = sort_with(run, runs)
    if score is None:
        return run.title, pace, *[""] * 4, "no: the line faulted"
    good = score["items"] - score["defects"]
    removed, lost = score["defects_ejected"] / score["defects"], score["good_ejected"] / good
    map50_lost = run.unpruned.progress(runs)["map50"] - run.progress(runs)["map50"]
    meets = removed >= LEAST_REMOVED and lost < MOST_LOST and map50_lost <= MOST_MAP50_LOST
    shares = f"{removed:.1%} of {score['defects']:,}", f"{lost:.1%} of {good:,}"
    return run.title, pace, *shares, score["uninspected_passed"], f"{-100 * map50_lost:+.1f}", "yes" if meets else "no"


def measure(runs):
    if not any(run.finished(runs) for run in RUNS):
        raise Fault(f"{runs}: holds no finished run. Use the train stage first.")
    heads = ["Drawn", "Network", "Steps", "CPU minutes", "mAP50", "mAP50-95", "Parameters", "GFLOPs", "ms"]
    trained = table(heads, accuracy_and_cost(runs))
    heads = ["Network", "Line", "Rejects removed", "Good product lost", "Passed unseen", "Change in mAP50", "Sorts"]
    on_the_line = table(heads, [sorting(run, runs) for run in RUNS if run.ratio])
    text = f"{trained}\n\n{on_the_line}"
    print(text)
    rewrite("performance.md", "compared", text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["train", "measure"])
    parser.add_argument("runs", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    try:
        folder = arguments.runs.absolute()
        train(folder, arguments.names) if arguments.stage == "train" else measure(folder)
    except Fault as fault:
        sys.exit(str(fault))
