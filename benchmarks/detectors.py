"""Each published detector beside its baseline and the default, trained for an equal CPU time on corn-kernels.

python -m benchmarks.detectors train DATASET RUNS      # continues where it stopped
python -m benchmarks.detectors measure DATASET RUNS    # needs a quiet machine, and rewrites docs/performance.md
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import tomlkit

from benchmarks.timing import rewrite, table
from sorter.engine.layouts.table import USUAL_PX
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.shipped import shipped_models
from sorter.training import trainer
from sorter.training.checkpoint import WEIGHTS, load_weights
from sorter.training.cost import latencies_ms
from sorter.training.cost import measure as size_of
from sorter.training.dataset.formats import open_dataset
from sorter.training.dataset.photos import Dataset
from sorter.training.evaluate.detection import evaluate
from sorter.training.plan import TrainingPlan
from sorter.training.pruning import Pruning
from sorter.training.start import StartingPoint

TRAINING_MINUTES, PRUNING_MINUTES = 3.5, 2.5
SORTING_S = 10
BASELINES = ("yolov8s:", "yolov7:", "yolov5s:")


class Run(NamedTuple):
    architecture: str
    ratio: float | None = None
    """Of FLOPs, if it is pruned."""

    def folder(self, runs):
        return runs / (self.architecture.partition(":")[0] + ("-pruned" if self.ratio else ""))

    @property
    def title(self):
        return f"`{self.architecture}`" + (f", pruned {self.ratio:.1f}×" if self.ratio else "")


# Each pair has one width, which brings it near the default's FLOPs. Layers of 8 channels are pruned no further, and
# so narrow an SBWL takes its paper's rate of 0.5 and not 0.67. The apple paper does not prune.
RUNS = [
    Run("sieve"),
    Run("yolov8s:width=0.25"),
    Run("ssad-yolov8s:width=0.25"),
    Run("ssad-yolov8s:width=0.25", 2),
    Run("yolov7:width=0.125"),
    Run("yolo-sbwl:width=0.125"),
    Run("yolo-sbwl:width=0.125", 2),
    Run("yolov5s:width=0.375"),
    Run("yolov5s-super:width=0.375"),
    Run("yolov5s-super:width=0.375", 2),
]


def train(dataset, runs):
    data = open_dataset(dataset)
    # Scoring takes longer with some heads than with others, and must not come out of their budget.
    splits = {"train": lambda: data.photos("train"), "valid": lambda: data.photos("valid")[::100]}
    for run in RUNS:
        if (result := run.folder(runs) / "result.json").exists():
            continue
        start, minutes = StartingPoint(run.architecture), TRAINING_MINUTES
        if run.ratio:
            teacher = load_weights(Run(run.architecture).folder(runs) / WEIGHTS)
            start, minutes = StartingPoint(pruning=Pruning(teacher, run.ratio, multiple=8)), PRUNING_MINUTES
        with mock.patch("time.monotonic", time.process_time):  # The budget then holds on a busy machine.
            plan = TrainingPlan(minutes, None, threads=1, resume=True)
            outcome = trainer.train(
                Dataset(data.path, data.names, splits), result.parent, start, plan, time.monotonic(), lambda *_: None
            )
        scores = evaluate(OnnxRuntimeEngine(load_model(str(outcome.model))), data, "valid")
        result.write_text(json.dumps({"steps": outcome.steps, "map50": scores.map50, "map50_95": scores.map50_95}))
        print(run.title, result.read_text(), flush=True)


def finished(runs):
    return [run for run in RUNS if (run.folder(runs) / "result.json").exists()]


def accuracy_and_cost(runs):
    models = [load_model(str(run.folder(runs) / "model.onnx")) for run in finished(runs)]
    latencies = dict(zip(finished(runs), latencies_ms(models, each_s=1), strict=True))
    for run in RUNS:
        if run not in latencies:
            yield run.title, "not trained", *[""] * 5
            continue
        figures = json.loads((run.folder(runs) / "result.json").read_text())
        figures |= asdict(size_of(load_weights(run.folder(runs) / WEIGHTS).network, USUAL_PX))
        cells = "{steps:,} {map50:.3f} {map50_95:.3f} {parameters:,} {gflops:.2f}".format(**figures)
        yield run.title, *cells.split(), f"{latencies[run]:.1f}"


def sorting(dataset, runs):
    for run in (run for run in finished(runs) if not run.architecture.startswith(BASELINES)):
        recipe, path = tomlkit.parse((shipped_models()["corn-kernels"] / "recipe.toml").read_text()), run.folder(runs)
        settings = {"model": "model.onnx", "classes": recipe["classes"]}
        (path / "recipe.toml").write_text(tomlkit.dumps(settings))
        command = [sys.executable, "-m", "sorter", "demo", "--json", "--items", dataset, "--seconds", str(SORTING_S)]
        done = subprocess.run([*command, "--recipe", path / "recipe.toml"], stdout=subprocess.PIPE)
        if done.returncode:  # The demo has said why.
            yield run.title, "the line faulted", *[""] * 3
            continue
        score = json.loads(done.stdout)
        removed = score["defects_ejected"] / score["defects"]
        lost = score["good_ejected"] / (score["items"] - score["defects"])
        yield run.title, f"{score['items']:,}", f"{removed:.1%}", f"{lost:.1%}", score["uninspected_passed"]


def measure(dataset, runs):
    if not finished(runs):
        sys.exit(f"{runs}: holds no finished run. Use the train stage first.")
    tables = (
        table(["Network", "Steps", "mAP50", "mAP50-95", "Parameters", "GFLOPs", "ms"], accuracy_and_cost(runs)),
        table(
            ["On the virtual line", "Items", "Rejects removed", "Good product lost", "Passed unseen"],
            sorting(dataset, runs),
        ),
    )
    print(text := "\n\n".join(tables))
    rewrite("performance.md", "compared", text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["train", "measure"])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("runs", type=Path)
    arguments = parser.parse_args()
    {"train": train, "measure": measure}[arguments.stage](arguments.dataset, arguments.runs)
