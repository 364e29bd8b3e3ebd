"""What the stages tell each other, in millimetres of belt. The same for belts, trays and rollers."""

import struct
from collections.abc import Iterator, Sequence
from itertools import repeat, starmap, zip_longest
from typing import Any, NamedTuple

from sorter.core.alarms import Alarm
from sorter.core.colours import ColourArea

FAINTEST_SCORE = 0.2
"""What the model scores lower in every class is not reported."""
_COMPACT = 1.5
_PLACE = struct.Struct("4d")


class Place(NamedTuple):
    """An item's box, which lies square to the belt. `belt_mm` is the belt's position when its centre is on the image's
    centre line, and `across_mm` is that centre's distance from the image's edge. `length_mm` runs along the belt, and
    `width_mm` across it."""

    belt_mm: float
    across_mm: float
    length_mm: float
    width_mm: float


def pack_places(places: Sequence[Place]) -> bytes:
    return b"".join(starmap(_PLACE.pack, places))


def unpack_places(packed: bytes) -> Iterator[Place]:
    return map(tuple.__new__, repeat(Place), _PLACE.iter_unpack(packed))


def around(places: Sequence[Place]) -> Place:
    low, high = (
        [pick(place[axis] + side * place[2 + axis] / 2 for place in places) for axis in (0, 1)]
        for pick, side in ((min, -1), (max, 1))
    )
    return Place((low[0] + high[0]) / 2, (low[1] + high[1]) / 2, high[0] - low[0], high[1] - low[1])


class Measures(NamedTuple):
    """Of an item's outline, however it lies."""

    long_mm: float
    """The largest span of the outline, as calipers would read it."""
    short_mm: float
    """The smallest such span."""
    area_mm2: float
    """The area within the outline."""
    aspect: float
    """`long_mm` over `short_mm`, so 1 for a round item."""
    solidity: float
    """Its area over that of its convex hull: 1, or less if it is notched or bent."""
    red: float
    """The red in its colour, from 0 to 255. It changes with the lamp and the exposure."""
    green: float
    """The same for green."""
    blue: float
    """The same for blue."""


class Finding(NamedTuple):
    """Something on a part of an item, such as a patch of mould."""

    class_index: int
    score: float
    length_mm: float
    width_mm: float

    def spans(self, place: Place) -> bool:
        """Whether it is a class for the whole item, as a model that was taught with class folders gives."""
        return self.length_mm * self.width_mm > 0.6 * place.length_mm * place.width_mm > 0


class Item(NamedTuple):
    """A seed is classified as a whole: `scores` has one entry a class, and none if the model gave it no class.
    A cob or a fruit is searched instead: it has `findings`, and none of them if it is clean.

    An item too long for one inspection comes in pieces, and each piece after the first `continues` it. So does
    a second sight of one that has slipped, which is `seen_whole`. Either gets air, and is not counted.
    One with a `doubt` cannot be graded, for that reason, and goes where uninspected product goes.
    It has `measures` only if something needs them, and `colours` for the colours that rules look for.
    """

    place: Place
    scores: tuple[float, ...]
    seen_whole: bool = True
    continues: bool = False
    findings: tuple[Finding, ...] | None = None
    doubt: str = ""
    measures: Measures | None = None
    colours: tuple[ColourArea, ...] = ()


def whole_items(places: list[list[float]], scores: list[list[float]]) -> list[Item]:
    """One for each place. Those past the last of `scores` have no class.

    A named tuple's own constructor is written in Python, and would take a tenth of vision's time.
    """
    make, rest = tuple.__new__, tuple(Item._field_defaults.values())
    scored = zip_longest(places, scores, fillvalue=())
    return [make(Item, (make(Place, place), tuple(each), *rest)) for place, each in scored]


class Inspected(NamedTuple):
    """Every item whose centre lies in this stretch has been reported, here or before."""

    from_mm: float
    to_mm: float
    items: list[Item]
    camera: int = 0
    """Its number in the line file. It says nothing of what another camera sees."""


class NotInspected(NamedTuple):
    """A frame that says nothing of the belt. It must never be taken for an empty one."""

    alarm: Alarm
    camera: int = 0

    @property
    def why(self) -> str:
        return self.alarm.fact.removesuffix(".")


Result = Inspected | NotInspected

CLEAN, COLOUR, TEACHING = "clean", "colour", "teaching"
UNKNOWN, UNSURE, AMBIGUOUS, UNFAMILIAR = "unknown", "unsure", "ambiguous", "unfamiliar"
UNSEEN, CUT, BLIND, CLUMP, UNEXPLAINED = "unseen", "cut", "blind", "clump", "unexplained"

RIVAL_SCORE = 0.5
"""The score for an ejected class from which an item is not accepted."""

REASONS = {
    UNKNOWN: "unknown object",
    UNSURE: "not sure",
    AMBIGUOUS: "may be a reject",
    UNFAMILIAR: "unlike the other items",
    UNSEEN: "never seen whole",
    CUT: "cut by the view's side",
    BLIND: "blind part of the view",
    CLUMP: "two items together",
    UNEXPLAINED: "partly unexplained",
    TEACHING: "teaching",
}
"""Each way of not being accepted, other than by a class or a rule: its label, and the words for it."""


class Verdict(NamedTuple):
    """`outlet` is None for an item that is accepted. `reason` says why in words. `label` is what it is counted under:
    the class or the measure that decided, `"colour"`, `"clean"`, or a reason such as `"clump"`. The air covers all of
    one that is not `seen_whole`. One that `continues` is ejected, but not counted again."""

    place: Place
    outlet: str | None
    reason: str
    continues: bool = False
    seen_whole: bool = True
    label: str = UNKNOWN

    def as_record(self) -> dict[str, float | str | None]:
        place = {name: round(value, 2) for name, value in self.place._asdict().items()}
        return {**place, "outlet": self.outlet, "reason": self.reason}


def verdict_on(item: Item, outlet: str | None, reason: str, label: str) -> Verdict:
    """Nothing says that a long unknown object is not several in a row, so the air covers all of it. So it does while
    the line is taught, when no model runs."""
    place, whole = item.place, item.seen_whole
    has_no_name = label == UNKNOWN or (label == UNFAMILIAR and not item.scores and item.findings is None)
    if outlet and (label == TEACHING or (has_no_name and max(place[2:]) > _COMPACT * min(place[2:]))):
        whole = False
    return tuple.__new__(Verdict, (place, outlet, reason, item.continues, whole, label))


class GradedStretch(NamedTuple):
    """A stretch of belt with all its verdicts. Belt that no such stretch covers is ejected."""

    from_mm: float
    to_mm: float
    verdicts: list[Verdict]
    work_s: float = 0.0
    """How long vision took over it."""
    pulse_share: float | None = None
    """The recipe's, in place of each outlet's own."""
    frame_mm: float | None = None
    """Where the belt was when the frame that gave these verdicts was exposed."""
    camera: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """Field by field, as pickle would call Python twice for each verdict."""
        places, *columns = zip(*self.verdicts, strict=True) if self.verdicts else [()]
        return _unpickle_stretch, (self[:2], pack_places(places), columns, self[3:])


def _unpickle_stretch(edges_mm: tuple[float, float], places: bytes, columns: list[Any], rest: Any) -> GradedStretch:
    rows = zip(unpack_places(places), *columns, strict=True)
    return GradedStretch(*edges_mm, [tuple.__new__(Verdict, row) for row in rows], *rest)
