"""The leader's work between steps: saving, checking the held-out split, and knowing how long the end will take."""

import math
import time

from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.checkpoint import Tensors, TrainedNetwork, rebuild
from sorter.training.curves import write_curves
from sorter.training.dataset.photos import Dataset
from sorter.training.evaluate.detection import Evaluation, evaluate
from sorter.training.learner import Learner, as_section
from sorter.training.networks import DetectorNetwork
from sorter.training.plan import TrainingPlan, TrainingProgress
from sorter.training.run_folder import RunFolder

_FIRST_SAVE_S = 10
_SAVE_EVERY_S = 60
_OVERHEAD = 0.05  # The share of the time that saving may take, and of a timed run, that checking may.
_TIMED_PHOTOS = 12
_EXIT_S = 1.5


class Checkpointer:
    def __init__(
        self, dataset: Dataset, folder: RunFolder, plan: TrainingPlan, progress: TrainingProgress, best: Tensors
    ) -> None:
        self._dataset, self._folder, self._plan, self._progress, self._best = dataset, folder, plan, progress, best
        self._save_s = self._evaluate_s = 0.0
        self._save_at_s, self._check_at_s = time.monotonic() + _FIRST_SAVE_S, 0.0

    @property
    def closing_s(self) -> float:
        """The time to keep in hand for `finish`."""
        return 1.5 * (self._save_s + self._evaluate_s) + _EXIT_S

    def tend(self, learner: Learner, stopping: bool, comparable: bool) -> None:
        """Scores are `comparable` once the network has its final size."""
        progress, now_s = self._progress, time.monotonic()
        checking = progress.step % self._plan.check_every == 0 and now_s > self._check_at_s
        timing = progress.minutes and not self._evaluate_s and progress.done > 0.1
        if not (stopping or checking or timing or now_s > self._save_at_s):
            return
        self._save(learner)
        self._save_s = time.monotonic() - now_s
        # Not at the first save: a network that has learnt nothing sees items everywhere, which is slow to score.
        if progress.minutes and not self._evaluate_s and (timing or checking) and not stopping:
            self._time_evaluation()
            if self._evaluate_s > _OVERHEAD * progress.minutes * 60:
                checking, self._check_at_s = False, math.inf
        if checking:
            self._check(learner, comparable)
        self._save_at_s = time.monotonic() + max(_SAVE_EVERY_S, self._save_s / _OVERHEAD)

    def finish(self, learner: Learner) -> Evaluation:
        """The last weights are the result. Only a run that stopped early goes back to better ones."""
        progress = self._progress
        self._publish(learner.average)
        evaluation = self._noted(self.evaluate())
        if progress.stopped_early and _score(evaluation) < progress.best_score:
            self._publish(rebuild(progress.architecture, len(self._dataset.names), self._best))
            evaluation = self.evaluate()
        write_curves(self._folder.path, progress.rows)
        self._folder.save_checkpoint(progress, {})
        return evaluation

    def evaluate(self) -> Evaluation:
        return evaluate(self._engine(), self._dataset, self._dataset.held_out)

    def _engine(self) -> OnnxRuntimeEngine:
        return OnnxRuntimeEngine(load_model(str(self._folder.model)), min(self._plan.threads, 8))

    def _save(self, learner: Learner) -> None:
        # The checkpoint goes first: a model without one would pass for a finished run's.
        self._save_checkpoint(learner)
        self._publish(learner.average)
        if self._progress.rows:
            write_curves(self._folder.path, self._progress.rows)

    def _save_checkpoint(self, learner: Learner) -> None:
        self._folder.save_checkpoint(self._progress, learner.state() | as_section("best", self._best))

    def _publish(self, network: DetectorNetwork) -> None:
        progress = self._progress
        self._folder.publish(TrainedNetwork(progress.architecture, self._dataset.names, network, progress.taught))

    def _check(self, learner: Learner, comparable: bool) -> None:
        progress, began_s = self._progress, time.monotonic()
        score = _score(self._noted(self.evaluate()))
        self._evaluate_s = time.monotonic() - began_s
        if progress.minutes:
            self._check_at_s = began_s + self._evaluate_s / _OVERHEAD
        if comparable and progress.note_score(score, self._plan.patience):
            self._best = {key: tensor.clone() for key, tensor in learner.average.state_dict().items()}
        self._save_checkpoint(learner)

    def _noted(self, evaluation: Evaluation) -> Evaluation:
        row = self._progress.row()
        row.map50, row.map50_95 = evaluation.map50, evaluation.map50_95
        return evaluation

    def _time_evaluation(self) -> None:
        dataset, engine = self._dataset, self._engine()
        photos = dataset.photos(dataset.held_out)
        labelled = [photo for photo in photos if len(photo.classes)]
        few = labelled[:: len(labelled) // _TIMED_PHOTOS + 1]
        began_s = time.monotonic()
        evaluate(engine, Dataset(dataset.path, dataset.names, {"valid": lambda: few}), "valid")
        self._evaluate_s = (time.monotonic() - began_s) * len(photos) / len(few)


def _score(evaluation: Evaluation) -> float:
    """mAP50 alone is level long before a model stops getting better."""
    return (evaluation.map50 + evaluation.map50_95) / 2
