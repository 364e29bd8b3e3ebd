"""What the ring holds, and its bytes. Only plain values are stored, so that a reader needs no numpy."""

import marshal
from typing import Any, NamedTuple

from sorter.control.traffic import Switching, Traffic
from sorter.core.items import Finding, Item, Measures, Place, Verdict, verdict_on

Box = tuple[float, float, float, float]


class GradedItem(NamedTuple):
    """`model` is the key of the model whose classes the scores are for. It is empty if no model looked."""

    item: Item
    verdict: Verdict
    model: str


class RawPatch(NamedTuple):
    """The camera's own pixels around an item. With a `step` above 1, only every so many were kept."""

    pixels: str
    width_px: int
    height_px: int
    step: int
    raw: bytes
    mark: Box | None = None
    """Where the defect that decided its verdict lies, in shares of the picture."""


def pack_graded(item: Item, verdict: Verdict, model: str) -> bytes:
    """A number of numpy's would be packed as bytes, so each is made plain."""
    (belt_mm, across_mm, length_mm, width_mm), scores, seen_whole, continues, found, doubt, measures = item
    place = float(belt_mm), float(across_mm), float(length_mm), float(width_mm)
    findings = None if found is None else [(int(each[0]), *map(float, each[1:])) for each in found]
    _, outlet, reason, _, _, label = verdict
    return marshal.dumps(
        (
            place,
            scores,
            bool(seen_whole),
            bool(continues),
            findings,
            doubt,
            outlet,
            reason,
            label,
            model,
            measures and tuple(measures),
        )
    )


def unpack_graded(entry: bytes) -> GradedItem:
    return graded_from(marshal.loads(entry))


def graded_from(values: Any) -> GradedItem:
    """From what was packed, even if it has been through JSON."""
    place, scores, seen_whole, continues, findings, doubt, outlet, reason, label, model, *later = values
    findings = None if findings is None else tuple(map(Finding._make, findings))
    measures = Measures(*later[0]) if later and later[0] else None  # The first release measured nothing.
    item = Item(Place(*place), tuple(scores), seen_whole, continues, findings, doubt, measures)
    return GradedItem(item, verdict_on(item, outlet, reason, label), model)


def pack_traffic(traffic: Traffic) -> bytes:
    return marshal.dumps((*traffic[:-1], traffic.switching and tuple(traffic.switching)))


def unpack_traffic(entry: bytes) -> Traffic:
    *exchange, switching = marshal.loads(entry)
    return Traffic._make([*exchange, switching and Switching._make(switching)])
