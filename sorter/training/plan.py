"""What a run is asked to do, and how far it has got. Plain values, which a checkpoint stores as JSON."""

import math
from dataclasses import dataclass, field
from pathlib import Path

_USUAL_MINUTES = 20.0
_WARM_UP = 0.02
_CLOSING_FROM = 0.75
_ROWS = 200


@dataclass(frozen=True, slots=True)
class TrainingPlan:
    """A run ends after `minutes` or `steps`, whichever comes first. Only a run of `steps` alone repeats exactly."""

    minutes: float | None = None
    steps: int | None = None
    seed: int = 0
    threads: int = 1
    batch: int = 12
    learning_rate: float | None = None
    precision: str = "auto"
    check_every: int = 1000
    patience: int = 20
    """Checks of the valid split without a better score, after which training winds down. 0 is for ever."""
    resume: bool = False
    overwrite: bool = False
    boxes: str = "auto"
    blur_px: float = 0
    foreign: tuple[Path, ...] = ()
    """Data sets of things that the model must not name."""
    mm_per_px: float | None = None
    """The scale of the photographs. None keeps that of the model that the run starts from, if it states one."""

    @property
    def allowed_minutes(self) -> float | None:
        return self.minutes or (None if self.steps else _USUAL_MINUTES)


@dataclass(slots=True)
class CurvePoint:
    """A point on the curves. `loss` is the mean since the row before."""

    step: int
    loss: float
    learning_rate: float
    map50: float | None = None
    map50_95: float | None = None


@dataclass(slots=True)
class TrainingProgress:
    architecture: str
    given: dict[str, str]
    """What makes this run the one it is. A command that says otherwise cannot continue it."""
    peak_rate: float
    minutes: float | None
    steps: int | None
    step: int = 0
    done: float = 0.0
    """The share of the schedule that lies behind."""
    cuts: int = 0
    cut_at_step: int = 0
    best_score: float = 0.0
    checks_since_best: int = 0
    stopped_early: bool = False
    losses: list[float] = field(default_factory=list)
    rows: list[CurvePoint] = field(default_factory=list)
    taught: dict[str, str] = field(default_factory=dict)
    """As in `Trained`."""

    def next_done(self, step_s: float, left_s: float) -> float:
        """The rest of the schedule is spread over the steps or the time that is left, so it always reaches its end."""
        by_steps = 1 / max(self.steps - self.step, 1) if self.steps else 0
        share = max(by_steps, step_s / left_s if left_s > step_s else 1)
        return 1.0 if share == 1 else self.done + (1 - self.done) * share

    @property
    def learning_rate(self) -> float:
        return self.peak_rate * min(self.done / _WARM_UP, 1) * (0.505 + 0.495 * math.cos(math.pi * self.done))

    def is_closing(self, step: int) -> bool:
        """Batches are drawn ahead, so this is asked of steps to come."""
        return self.done > _CLOSING_FROM or step > _CLOSING_FROM * (self.steps or math.inf)

    def note_loss(self, loss: float) -> None:
        self.losses.append(loss)
        if len(self.losses) * _ROWS * self.done >= self.step:
            self.row()

    def row(self) -> CurvePoint:
        """The row of the latest step."""
        if self.losses:
            self.rows.append(CurvePoint(self.step, sum(self.losses) / len(self.losses), self.learning_rate))
            self.losses = []
        return self.rows[-1]

    def note_score(self, score: float, patience: int) -> bool:
        """Whether it is the best so far. Out of patience, the schedule's rest is run in a tenth more steps, because a
        network that is dropped at a high learning rate is worse than one that was let settle."""
        is_best = score > self.best_score
        self.best_score = max(score, self.best_score)
        self.checks_since_best = 0 if is_best else self.checks_since_best + 1
        last_step = self.step + self.step // 10 + 1
        if 0 < patience <= self.checks_since_best and last_step < self.step / self.done and not self.stopped_early:
            self.steps, self.stopped_early = last_step, True
        return is_best
