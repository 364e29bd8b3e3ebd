"""The one training loop, for new networks, fine-tuning and pruning. It knows any architecture by its interface."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from torch import Tensor

from sorter.core.errors import Fault, InputError
from sorter.core.items import UNFAMILIAR
from sorter.training.batches import STOP_SIGNALS, Batches
from sorter.training.channel_pruning import sparsity_loss
from sorter.training.checkpoint import Tensors, rebuild
from sorter.training.checkpointer import Checkpointer
from sorter.training.cost import measure
from sorter.training.dataset.fingerprints import TRAINED_ON, fingerprint, packed, summed_up, unpacked
from sorter.training.dataset.photos import Dataset
from sorter.training.distributed import ProcessGroup, join_group
from sorter.training.evaluate.detection import Evaluation
from sorter.training.learner import Learner, as_section, section
from sorter.training.loss import Targets, distillation_loss
from sorter.training.networks import DetectorNetwork
from sorter.training.plan import TrainingPlan, TrainingProgress
from sorter.training.pruning import CUTS, Pruning, cuts_due
from sorter.training.refitting import Batch
from sorter.training.run_folder import START_AGAIN, RunFolder
from sorter.training.start import StartingPoint

_LEAST_TRAINING = 0.25  # Of the time allowed, however long the photographs take to read.
_LIGHT_GFLOPS = 0.5  # At 256×256. Below it, drawing a batch takes as long as learning from it.

Report = Callable[[TrainingProgress, float], None]


@dataclass(frozen=True, slots=True)
class TrainingResult:
    model: Path
    steps: int
    resumed_at_step: int
    stopped_early: bool
    evaluation: Evaluation
    kind: str | None
    """Whether its boxes are "items" or "parts". A run that an older version finished may not say."""


def train(
    dataset: Dataset, out: Path, start: StartingPoint, plan: TrainingPlan, began_s: float, report: Report
) -> TrainingResult | None:
    """Leaves `out/model.onnx`, rewritten as training goes. Under torchrun, only the leader has an outcome.

    `plan.minutes` count from `began_s` to the return. `report` is given each step's loss.
    """
    group, folder = join_group(), RunFolder(out)
    if start.pruning and plan.boxes == "auto":  # A line of trays or rollers must read both models alike.
        plan = replace(plan, boxes=start.pruning.teacher.taught.get("kind", "auto"))
    torch.manual_seed(plan.seed)
    cv2.setNumThreads(0)
    _check_held_out(dataset)
    with folder.claimed() if group.leads else nullcontext():
        progress, tensors = group.from_leader(lambda: _begin(dataset, folder, start, plan))
        if plan.mm_per_px:
            progress.taught["mm_per_px"] = f"{plan.mm_per_px:g}"
        resumed_at_step = progress.step
        checkpointer = Checkpointer(dataset, folder, plan, progress, section(tensors, "best"))
        if progress.done < 1:
            loop = _Loop(
                group, plan, progress, start.pruning, _learner(dataset, folder, progress, tensors, group, plan)
            )
            batches = Batches(dataset, plan, group, mirrored=bool(start.pruning or start.trained))
            progress.taught["kind"] = batches.kind
            if batches.shows_foreign_objects:
                progress.taught["unnamed"] = UNFAMILIAR
            loop.run(batches, checkpointer, began_s, report)
        if not group.leads:
            return None
        evaluation = checkpointer.finish(loop.learner) if progress.step > resumed_at_step else checkpointer.evaluate()
    kind = progress.taught.get("kind")
    return TrainingResult(folder.model, progress.step, resumed_at_step, progress.stopped_early, evaluation, kind)


def _check_held_out(dataset: Dataset) -> None:
    """What would stop the last evaluation must not wait for the end of training to be found."""
    if not sum(len(photo.load().classes) for photo in dataset.photos(dataset.held_out)):
        raise InputError(f"{dataset.path}: the {dataset.held_out} split holds no labelled item. Label it.")


def _begin(
    dataset: Dataset, folder: RunFolder, start: StartingPoint, plan: TrainingPlan
) -> tuple[TrainingProgress, Tensors]:
    photos = dataset.photos("train")
    fingerprints = [fingerprint(photo.path) for photo in photos]
    given = start.given(dataset.names) | {"training data": summed_up(photos, fingerprints)}
    earlier = folder.earlier_run(given, plan)
    if earlier:
        progress = earlier[0]
        if plan.minutes or plan.steps:
            progress.minutes = plan.minutes
            progress.steps = progress.steps if progress.stopped_early else plan.steps
        progress.peak_rate = plan.learning_rate or progress.peak_rate
        return earlier
    first = start.network(dataset.names)
    given["architecture"] = first.architecture
    progress = TrainingProgress(
        first.architecture, given, plan.learning_rate or start.peak_rate, plan.allowed_minutes, plan.steps
    )
    progress.taught[TRAINED_ON] = packed([*fingerprints, *unpacked(first.taught.get(TRAINED_ON, ""))])
    if "mm_per_px" in first.taught:
        progress.taught["mm_per_px"] = first.taught["mm_per_px"]
    return progress, as_section("network", first.network.state_dict())


def _learner(
    dataset: Dataset,
    folder: RunFolder,
    progress: TrainingProgress,
    tensors: Tensors,
    group: ProcessGroup,
    plan: TrainingPlan,
) -> Learner:
    try:
        network = rebuild(progress.architecture, len(dataset.names), section(tensors, "network"))
        learner = Learner(network, group, plan.precision)
        if progress.step:
            learner.restore(tensors)
    except (ValueError, RuntimeError) as error:
        if not progress.step:
            raise
        raise InputError(f"{folder.checkpoint}: cannot be continued ({error}). {START_AGAIN}") from None
    return learner


class _Loop:
    def __init__(
        self,
        group: ProcessGroup,
        plan: TrainingPlan,
        progress: TrainingProgress,
        pruning: Pruning | None,
        learner: Learner,
    ) -> None:
        self._group, self._plan, self._progress, self._pruning, self.learner = group, plan, progress, pruning, learner
        self._teacher = learner.placed(pruning.teacher.network) if pruning and pruning.distil else None

    def run(self, batches: Batches, checkpointer: Checkpointer, began_s: float, report: Report) -> None:
        group, progress = self._group, self._progress
        allowed_s = progress.minutes * 60 * (1 - progress.done) if progress.minutes else math.inf
        last_s = time.monotonic()
        earliest_end_s = last_s + _LEAST_TRAINING * allowed_s
        with _stop_requests() as requests, closing(batches.following(progress, self._share_out_cores())) as coming:
            for images, targets in coming:
                now_s = time.monotonic()
                end_s = max(began_s + allowed_s - checkpointer.closing_s, earliest_end_s)
                done = progress.next_done(now_s - last_s, end_s - now_s) if group.leads else 0
                progress.done, stopping = group.greatest(done, len(requests))
                progress.step, last_s = progress.step + 1, now_s
                loss = self._step(images, targets)
                if group.leads:
                    progress.note_loss(loss)
                    report(progress, loss)
                if progress.done == 1:
                    return
                if group.leads:
                    checkpointer.tend(
                        self.learner, bool(stopping), comparable=not self._pruning or progress.cuts == CUTS
                    )
                if stopping:
                    group.from_leader(lambda: None)  # torchrun kills the rest as soon as one process ends.
                    raise Fault(f"Stopped at step {progress.step}, and saved. Run the same command to continue.")

    def _share_out_cores(self) -> int:
        """Gives torch its threads, and returns how many processes are left to draw batches."""
        cores = max(self._plan.threads // self._group.on_this_machine, 1)
        if self._group.device.type == "cuda":
            workers = min(cores - 1, 16)
        else:
            workers = cores // 2 if measure(self.learner.average, (256, 256)).gflops < _LIGHT_GFLOPS else 0
        torch.set_num_threads(cores - workers)
        return workers

    def _step(self, images: Tensor, targets: Targets) -> float:
        progress = self._progress
        if self._pruning and cuts_due(progress.done) > progress.cuts:
            self._cut(self._pruning, (images, targets))
        loss = self.learner.learn(images, targets, progress.learning_rate, lambda ours: self._more_loss(images, ours))
        if not math.isfinite(loss):
            raise Fault(f"Training diverged at step {progress.step}. Try a lower --learning-rate, or --precision fp32.")
        self.learner.update_average(progress.step - progress.cut_at_step)
        return loss

    def _cut(self, pruning: Pruning, batch: Batch) -> None:
        progress, network = self._progress, self.learner.network
        progress.cuts = cuts_due(progress.done)

        def cut() -> DetectorNetwork | None:
            smaller = pruning.cut(network, progress.cuts, batch)
            return None if smaller is network else smaller

        if smaller := self._group.from_leader(cut):
            self.learner = Learner(smaller, self._group, self._plan.precision)
            progress.cut_at_step = progress.step

    def _more_loss(self, images: Tensor, output: Tensor) -> Tensor | float:
        if not self._pruning:
            return 0.0
        loss = sparsity_loss(self.learner.network) if self._progress.cuts < CUTS else 0.0
        if self._teacher:
            with self.learner.mixed_precision():
                answers = self._teacher(images)
            loss = loss + self._pruning.distil * distillation_loss(output, answers)
        return loss


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that the run ends between two steps."""
    requests: list[int] = []
    before = {number: signal.signal(number, lambda number, _: requests.append(number)) for number in STOP_SIGNALS}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
