"""What a step of the calibration is, and what it is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sorter.commission.technician import Technician
from sorter.config.editing import Change, LineFileEdit, Values
from sorter.config.line import LineFile
from sorter.core.errors import Fault


@dataclass(frozen=True)
class Options:
    """From the command line."""

    outlets: tuple[str, ...] = ()
    """Empty for all."""
    speeds_mm_s: tuple[float, ...] = ()
    """The two at which outlets are tried. Empty for the usual ones."""
    recording: Path | None = None
    """Of the empty belt, for its step alone."""


class CalibrationSession:
    def __init__(self, config: LineFile, technician: Technician, options: Options) -> None:
        self.config = config
        """With all that has been saved so far."""
        self.technician, self.options = technician, options
        self.changes: list[Change] = []
        self.facts: dict[str, object] = {}
        """What --json gives besides the changes, such as how well a fit fitted."""
        self.backup: Path | None = None

    def ask_to_move(self, what: str) -> None:
        """A step calls it before it moves anything. `what` is a sentence, such as "The belt will run at 100 mm/s"."""
        if not self.technician.agrees(f"{what}. Is everybody clear of the machine?"):
            raise Fault("Nothing was moved. Run the command again when the machine is clear.")

    def save(self, values: Values, first: Callable[[], None] = lambda: None) -> None:
        """Shows old and new values, and writes them if the technician agrees. `first` writes files that they name."""
        path, values = self.config.source.path, self._located(values)
        edit = LineFileEdit(path, values)
        self.technician.say("\n".join(f"  {change}" for change in edit.changes))
        if not self.technician.agrees("Save this?", usually=True):
            raise Fault("That was not saved. Run the step again when you are ready.")
        first()
        if any(change.old != change.new for change in edit.changes):
            edit = LineFileEdit(path, values)  # The file may have been edited while the question was open.
            self.backup = self.backup or edit.back_up()
            edit.write()
        self.config = edit.config.each_camera[self.config.camera_index]
        self.changes += edit.changes

    def _located(self, values: Values) -> Values:
        return {self.config.source.located(key): value for key, value in values.items()}

    def save_differences(self, values: Values) -> None:
        """For a step that looks at many keys, of which few change."""
        if differing := LineFileEdit(self.config.source.path, self._located(values)).differing:
            self.save(differing)
        else:
            self.technician.say("The line file says all of this already.")


@dataclass(frozen=True)
class Step:
    """`run` saves as it goes. It raises Fault, with the cause and the remedy, if it cannot measure."""

    name: str
    measures: str
    run: Callable[[CalibrationSession], None]
    applies: Callable[[LineFile], bool] = lambda config: True
    """Whether it is one of the steps when none is named."""
