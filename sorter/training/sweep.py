"""Accuracy against cost, for a model and its pruned forms, and the point at which pruning stops paying."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from sorter.core.errors import InputError
from sorter.engine.model import Model, load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.size import measure
from sorter.training.checkpoint import WEIGHTS, TrainedNetwork, for_classes, load_weights
from sorter.training.cost import exported, latencies_ms
from sorter.training.curves import write_csv
from sorter.training.dataset.photos import Dataset
from sorter.training.distributed import join_group
from sorter.training.evaluate.detection import Evaluation, evaluate
from sorter.training.plan import TrainingPlan
from sorter.training.plots import Mark, Plot, Series, write_plots
from sorter.training.pruning import Pruning
from sorter.training.run_folder import RunFolder
from sorter.training.start import StartingPoint
from sorter.training.trainer import Report, TrainingResult, train

_WORTH_OF_ALL_FLOPS = 0.1  # In mAP50: a point of it is a fair price for a tenth of the unpruned FLOPs.
_COLLAPSE = 0.1  # The share of the unpruned model's mAP50 or F1 that a pruned one must not lose.


@dataclass(frozen=True, slots=True)
class Point:
    """`ratio` is the unpruned model's FLOPs over this one's."""

    ratio: float
    parameters: int
    gflops: float
    latency_ms: float
    map50: float
    map50_95: float
    f1: float
    """At the model's usual confidence. Scores that all sink below it keep their order, so mAP does not show that."""

    def has_collapsed(self, unpruned: "Point") -> bool:
        kept = 1 - _COLLAPSE
        return self.map50 < kept * unpruned.map50 or self.f1 < kept * unpruned.f1


def in_order_of(trained: TrainedNetwork, dataset: Dataset) -> TrainedNetwork:
    if set(map(str.casefold, trained.names)) != set(map(str.casefold, dataset.names)):
        raise InputError(
            f"The model knows {', '.join(trained.names)}, but {dataset.path} is labelled {', '.join(dataset.names)}. "
            "Teach it those first, with `sorter model train --from`."
        )
    return for_classes(trained, dataset.names)


class Sweep:
    """`points` begin with the unpruned model. Under torchrun, only the leader has any."""

    def __init__(self, dataset: Dataset, pruning: Pruning, began_s: float) -> None:
        self._dataset, self._pruning, self._began_s, self._group = dataset, pruning, began_s, join_group()
        self._models: list[Model] = []
        self._evaluations: list[Evaluation] = []
        self._measuring_s = 0.0
        self.points: list[Point] = []
        self._group.from_leader(self._add_unpruned)

    def add(
        self, out: Path, pruning: Pruning, plan: TrainingPlan, began_s: float, report: Report
    ) -> TrainingResult | None:
        """Prunes once, with time kept in hand to measure the result."""
        spare_s = self._measuring_s * (len(self._models) + 1)
        outcome = train(self._dataset, out, StartingPoint(pruning=pruning), plan, began_s - spare_s, report)
        if outcome:
            self._measure(load_model(str(outcome.model)), outcome.evaluation)
        return outcome

    def run(self, out: Path, ratios: Sequence[float], plan: TrainingPlan, report: Report) -> None:
        """Each ratio is a run of its own, which a later sweep reuses. They share `plan.minutes`."""
        folder, minutes = RunFolder(out), plan.allowed_minutes
        self._group.from_leader(replace(self._pruning, ratio=max(ratios)).check)
        if not plan.overwrite and not (out / "sweep.csv").exists():
            self._group.from_leader(folder.refuse_if_used)
        runs = [out / f"ratio-{ratio:g}" for ratio in ratios]
        with folder.claimed() if self._group.leads else nullcontext():
            for number, ratio in enumerate(ratios):
                now_s = time.monotonic()
                share = minutes and max((minutes - (now_s - self._began_s) / 60) / (len(ratios) - number), 0.01)
                each = replace(plan, minutes=share, resume=True)
                # Publishing the knee takes about as long as measuring a model.
                if self.add(runs[number], replace(self._pruning, ratio=ratio), each, now_s - self._measuring_s, report):
                    _write(out, self.points)
                    best = knee(self.points)
                    folder.checkpoint.unlink(missing_ok=True)
                    folder.publish(load_weights(runs[best - 1] / WEIGHTS) if best else self._pruning.teacher)

    def _add_unpruned(self) -> None:
        model = exported(self._pruning.teacher)
        evaluation = evaluate(OnnxRuntimeEngine(model), self._dataset, self._dataset.held_out)
        began_s = time.monotonic()
        self._measure(model, evaluation)
        self._measuring_s = time.monotonic() - began_s

    def _measure(self, model: Model, evaluation: Evaluation) -> None:
        self._models.append(model)
        self._evaluations.append(evaluation)
        sizes = [measure(model) for model in self._models]
        self.points = []
        for size, latency_ms, score in zip(sizes, latencies_ms(self._models), self._evaluations, strict=True):
            ratio = sizes[0].gflops / size.gflops
            point = Point(ratio, size.parameters, size.gflops, latency_ms, score.map50, score.map50_95, score.f1)
            self.points.append(point)


def knee(points: Sequence[Point]) -> int:
    """The index of the point past which accuracy falls faster than the saving is worth."""
    usable = [point for point in points if not point.has_collapsed(points[0])]
    best = max(usable, key=lambda point: point.map50 - _WORTH_OF_ALL_FLOPS / point.ratio)
    return points.index(best)


def _write(folder: Path, points: Sequence[Point]) -> None:
    write_csv(folder / "sweep.csv", points)
    best, plots = points[knee(points)], []
    for column, label in (("gflops", "GFLOPs at 640×640"), ("latency_ms", "ms at 640×640, on one core")):
        costs = [getattr(point, column) for point in points]
        lines = [
            Series("mAP50", costs, [point.map50 for point in points]),
            Series("mAP50-95", costs, [point.map50_95 for point in points]),
        ]
        marks = [Mark("recommended", getattr(best, column), best.map50)]
        plots.append(Plot("Accuracy against cost", label, "", lines, marks, y_is_share=True))
    write_plots(folder / "sweep.png", *plots)
