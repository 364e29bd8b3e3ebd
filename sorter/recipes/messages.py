"""What the supervisor and vision tell each other of recipes."""

from dataclasses import dataclass
from typing import NamedTuple

from sorter.config.line import LineFile
from sorter.grade.library import RecipeChoice, RecipeSummary
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.recent.ring import Ring

BUSY = "Another change is under way. Wait for it."


class TeachTarget(NamedTuple):
    """Teach mode. With no names, nothing is recorded."""

    set_name: str | None
    class_name: str | None


@dataclass(frozen=True, slots=True)
class Handover:
    """To each new vision process. With no `choice`, it reads that from the disk."""

    ring: Ring
    choice: RecipeChoice | None
    teach_target: TeachTarget | None
    frame_ring: FrameRing | None = None


@dataclass(frozen=True, slots=True)
class RecipeRequest:
    verb: str
    name: str | None = None
    text: str | None = None
    teach_target: TeachTarget | None = None
    speed_mm_s: float | None = None
    """The set speed as it was asked for, which an undo goes back to."""
    choice: RecipeChoice | None = None
    """In place of a name, for a camera that follows the first. Nothing is saved."""


@dataclass(frozen=True, slots=True)
class RecipeState:
    """From vision, at its start and at each change. `from_mm` is None if the recipe has graded all that it saw."""

    in_force: RecipeSummary
    from_mm: float | None
    on_trial: RecipeSummary | None
    teach_target: TeachTarget | None

    def step_towards(self, wanted: "RecipeState") -> RecipeRequest | None:
        if self.in_force != wanted.in_force:
            return RecipeRequest("recipe-use", choice=wanted.in_force.choice)
        if self.on_trial != wanted.on_trial:
            trial = wanted.on_trial
            return RecipeRequest("recipe-try", choice=trial.choice) if trial else RecipeRequest("end-trial")
        if self.teach_target != wanted.teach_target:
            return RecipeRequest("teach", teach_target=wanted.teach_target)
        return None


@dataclass(frozen=True, slots=True)
class RecipeReply:
    """Of the last request. After a refusal, all is as it was."""

    refusal: str = ""
    bad_input: bool = False
    warnings: tuple[str, ...] = ()
    speed_mm_s: float | None = None
    """After an undo, the set speed from before the change that it took back."""


def can_eject_everything(config: LineFile) -> bool:
    """Whether the air supply can take every item to the reject outlet."""
    lanes = next(outlet.lanes for outlet in config.outlets if outlet.name == config.reject_outlet)
    return (config.line.most_open_valves or lanes) >= lanes
