"""Decides on stored frames with the daemon's own code, as fast as possible and with no hardware."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from sorter.camera.frames import Stored
from sorter.camera.recording import Recording
from sorter.config.line import LineFile
from sorter.core.items import GradedStretch, Item, Place, Verdict, around
from sorter.pipeline.api import SortRun
from sorter.pipeline.product import Product
from sorter.recording.flight.flight_run import OTHER_VERSION, FlightRun, why_not_repeatable
from sorter.recording.flight.journal import Journal
from sorter.recording.item_log import measures_of, record_of
from sorter.schedule.spans import Span
from sorter.vision.inspector import Inspector
from sorter.vision.state import UnfitState

_RECENT_PIECES, _ADJOINS_MM = 256, 5.0
_UNKNOWN_SPAN = Span(0, math.inf)

Listener = Callable[[Inspector, Sequence[Item], GradedStretch], None]
"""Is given each stretch with the items of its verdicts, while its frame is in view."""


@dataclass
class Replay:
    verdicts: list[Verdict] = field(default_factory=list)
    uninspected_mm: list[tuple[float, float]] = field(default_factory=list)
    """Stretches within the recording that a live line would have ejected."""
    warnings: list[str] = field(default_factory=list)
    shown_mm: float = 0
    """How much belt the frames show."""
    frames: int = 0
    looks: int = 0
    as_live: bool = False
    """Whether the daemon made the recording, and every stretch, score and verdict has come out as it did then."""
    set_aside: dict[str, int] = field(default_factory=dict)
    span: Span = _UNKNOWN_SPAN
    inspected_mm: tuple[float, float] = (math.inf, -math.inf)
    """From the first stretch to the last."""
    measured: dict[Place, Item] = field(default_factory=dict)
    first_pieces: dict[Place, Place] = field(default_factory=dict)
    _cut: list[int] = field(default_factory=list)

    @property
    def mostly_uninspected(self) -> bool:
        return sum(high - low for low, high in self.uninspected_mm) > self.shown_mm / 2 > 0

    def add(self, verdicts: Iterable[Verdict], items: Iterable[Item] = ()) -> None:
        """The pieces of an item become one."""
        for verdict, item in zip_longest(verdicts, items):
            if verdict.continues and (verdict.seen_whole or self._extend(verdict.place)):
                continue
            if not verdict.seen_whole:
                self._cut.append(len(self.verdicts))
            if item and item.measures:
                self.measured[verdict.place] = item
            self.verdicts.append(verdict)

    def reach(self, from_mm: float, to_mm: float) -> None:
        self.inspected_mm = min(self.inspected_mm[0], from_mm), max(self.inspected_mm[1], to_mm)

    def record(self, verdict: Verdict) -> dict[str, object]:
        """Its id is the one in the item log, which lists an item at its first piece."""
        return {
            **record_of(verdict, self.first_pieces.get(verdict.place)),
            **measures_of(self.measured.get(verdict.place)),
        }

    def _extend(self, piece: Place) -> bool:
        """Returns whether there is an item that it goes on from."""

        def gaps_mm(index: int) -> tuple[float, float]:
            place = self.verdicts[index].place
            along_mm = piece.belt_mm - piece.length_mm / 2 - place.belt_mm - place.length_mm / 2
            return abs(piece.across_mm - place.across_mm) - (piece.width_mm + place.width_mm) / 2, along_mm

        def misfit_mm(index: int) -> float:
            place = self.verdicts[index].place
            return abs(gaps_mm(index)[1]) + abs(piece.across_mm - place.across_mm)

        adjoining = [index for index in self._cut[-_RECENT_PIECES:] if max(gaps_mm(index)) < _ADJOINS_MM]
        if not adjoining:
            return False
        index = min(adjoining, key=misfit_mm)
        place = self.verdicts[index].place
        longer = around([place, piece])
        self.first_pieces[longer] = self.first_pieces.pop(place, place)
        self.verdicts[index] = self.verdicts[index]._replace(place=longer)
        self._cut.append(index)
        return True


def replay(
    config: LineFile,
    product: Product,
    stored: Stored,
    journal: Journal | None = None,
    listener: Listener | None = None,
    measure: bool = False,
) -> Replay:
    """From what the `journal` says that vision had learned. Without that, as a daemon that had just started would."""
    why_afresh = ""
    if journal and isinstance(stored, Recording):
        why_afresh = why_not_repeatable(config, journal)
        if not why_afresh:
            try:
                return _outcome(FlightRun(config, product, stored, journal), listener, measure)
            except UnfitState:
                why_afresh = OTHER_VERSION
    outcome = _outcome(SortRun(config, product, stored), listener, measure)
    if why_afresh:
        consequence = "So the belt is learned anew, and verdicts may differ from the live ones."
        outcome.warnings.insert(0, f"{why_afresh} {consequence}")
    return outcome


def live_verdicts(journal: Journal, span: Span = _UNKNOWN_SPAN) -> Replay:
    outcome = Replay(span=span)
    for stretch in journal.stretches():
        outcome.add(each.verdict for each in stretch.graded)
        outcome.reach(stretch.from_mm, stretch.to_mm)
    return outcome


def _outcome(run: SortRun, listener: Listener | None, measure: bool) -> Replay:
    inspector, outcome = run.pipeline.inspector, Replay(uninspected_mm=run.uninspected_mm, span=run.pipeline.span)
    if measure:
        inspector.measure_items(True)
    for items, stretch in run.stretches:
        on_line = outcome.span.placed((), stretch)[1]
        outcome.reach(on_line.from_mm, on_line.to_mm)
        outcome.add(on_line.verdicts, items)
        if listener:
            listener(inspector, items, stretch)
    outcome.verdicts.sort(key=lambda verdict: verdict.place)
    outcome.warnings, outcome.set_aside = run.warnings, run.set_aside
    outcome.shown_mm, outcome.frames, outcome.looks = run.shown_mm, run.frames, inspector.inspections
    outcome.as_live = isinstance(run, FlightRun) and run.as_live
    return outcome
