"""Decides on stored frames with the daemon's own code, as fast as possible and with no hardware."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from sorter.camera.frames import Stored
from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.core.items import GradedStretch, Item, Measures, NotInspected, Place, Result, Verdict, around
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.product import Product
from sorter.recording.item_log import record_of
from sorter.vision.inspector import Inspector, open_inspector

_RECENT_PIECES, _ADJOINS_MM = 256, 5.0

Listener = Callable[[Sequence[Item], GradedStretch], None]
"""Is given each stretch, with the items of its verdicts."""
Listen = Callable[[Inspector], Listener]
"""Makes a listener, once the inspector is there."""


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
    _measures: dict[Place, Measures] = field(default_factory=dict)
    _first_pieces: dict[Place, Place] = field(default_factory=dict)
    _cut: list[int] = field(default_factory=list)

    @property
    def mostly_uninspected(self) -> bool:
        return sum(high - low for low, high in self.uninspected_mm) > self.shown_mm / 2 > 0

    def add(self, verdicts: Iterable[Verdict], measures: Iterable[Measures | None] = ()) -> None:
        """The pieces of an item become one."""
        for verdict, measured in zip_longest(verdicts, measures):
            if verdict.continues and (verdict.seen_whole or self._extend(verdict.place)):
                continue
            if not verdict.seen_whole:
                self._cut.append(len(self.verdicts))
            if measured:
                self._measures[verdict.place] = measured
            self.verdicts.append(verdict)

    def record(self, verdict: Verdict) -> dict[str, object]:
        """Its id is the one in the item log, which lists an item at its first piece."""
        measures = self._measures.get(verdict.place)
        rounded = measures and {name: round(value, 3) for name, value in measures._asdict().items()}
        return {**record_of(verdict, self._first_pieces.get(verdict.place)), "measures": rounded}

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
        self._first_pieces[longer := around([place, piece])] = self._first_pieces.pop(place, place)
        self.verdicts[index] = self.verdicts[index]._replace(place=longer)
        self._cut.append(index)
        return True


class Account:
    """Grades what an inspector reports, and adds it up."""

    def __init__(self, inspector: Inspector, judge: ActiveRecipe, listen: Listen | None) -> None:
        inspector.measure_items(judge.routed.routes.needs_measures)
        self._inspector, self._judge, self._listener = inspector, judge, listen(inspector) if listen else None
        self.outcome = Replay()
        self._reached_mm, self._furthest_mm = math.inf, -math.inf
        self._first_mm = math.inf
        self._problems: dict[str, None] = {}
        self._warnings: dict[str, Alarm] = {}

    def expect(self, frame_mm: float) -> None:
        """What a frame here shows is uninspected, unless it is reported."""
        half_view_mm = self._inspector.grid.length_mm / 2
        if self._reached_mm == math.inf:
            self._reached_mm = self._first_mm = frame_mm - half_view_mm
        self._furthest_mm = max(self._furthest_mm, frame_mm + half_view_mm)

    def take(self, result: Result) -> GradedStretch | None:
        self._warnings |= {alarm.code: alarm for alarm in self._inspector.warnings}
        if isinstance(result, NotInspected):
            self._problems[str(result.alarm)] = None
            return None
        if result.from_mm > self._reached_mm:
            self._leave_out(result.from_mm)
        self._reached_mm, stretch = result.to_mm, self._judge.grade(result)
        self.outcome.add(stretch.verdicts, [item.measures for item in result.items])
        if self._listener:
            self._listener(result.items, stretch)
        return stretch

    def close(self) -> Replay:
        if self._furthest_mm > self._reached_mm + self._inspector.grid.cell_mm:
            self._leave_out(self._furthest_mm)
        self.outcome.shown_mm = max(self._furthest_mm - self._first_mm, 0)
        self.outcome.set_aside = self._inspector.set_aside
        self.outcome.verdicts.sort(key=lambda verdict: verdict.place)
        self.outcome.warnings += [*self._problems, *map(str, self._warnings.values())]
        return self.outcome

    def _leave_out(self, to_mm: float) -> None:
        gaps, from_mm = self.outcome.uninspected_mm, self._reached_mm
        gaps.append((gaps.pop()[0] if gaps and gaps[-1][1] == from_mm else from_mm, to_mm))


def replay(config: LineFile, product: Product, stored: Stored, listen: Listen | None = None) -> Replay:
    """From nothing but the frames, as a daemon that had just started would."""
    inspector = open_inspector(config, stored, product.engine)
    account = Account(inspector, ActiveRecipe(product.routed), listen)
    outcome, first_mm, advances = account.outcome, 0.0, False
    for frame in stored.frames():
        first_mm = first_mm if outcome.frames else frame.belt_mm
        advances |= frame.belt_mm > first_mm + 1e-6
        outcome.frames += 1
        account.expect(frame.belt_mm)
        for result in inspector.offer(frame):
            account.take(result)
    for result in inspector.finish():
        account.take(result)
    if outcome.frames > 2 and not advances:
        outcome.warnings.append("The belt never runs forward in these frames. Check that belt_mm grows.")
    outcome.looks = inspector.looks
    return account.close()
