"""What the ring holds, and its bytes. Only plain values are stored, so that a reader needs no numpy."""

import marshal
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from sorter.control.traffic import Traffic
from sorter.core.colours import ColourArea
from sorter.core.items import Finding, Item, Measures, Place, Verdict, pack_places, unpack_places, verdict_on
from sorter.devices.actuators.switching import Switching

if TYPE_CHECKING:
    from sorter.camera.frames import Format
    from sorter.config.camera import PixelFormat
    from sorter.core.images import Floats, Image

Box = tuple[float, float, float, float]

PICTURE_ROW = struct.Struct("6q")
"""The fields of a `PictureRow`."""

_BLACK, CYAN = (0, 0, 0), (0, 255, 255)  # No food is cyan.
_MARK_RINGS = ((3, _BLACK), (4, CYAN), (5, CYAN), (6, CYAN), (7, _BLACK))


class GradedItem(NamedTuple):
    """`model` is the key of the model whose classes the scores are for. It is empty if no model looked."""

    item: Item
    verdict: Verdict
    model: str


class PictureRow(NamedTuple):
    """Where an item's picture is. Its pixels are followed by a packed dict of any other fields of its `RawPatch`."""

    place: int
    rejects_place: int
    """Either is below 0 if that section does not have it."""
    width_px: int
    height_px: int
    pixel_bytes: int
    length: int


class RawPatch(NamedTuple):
    """The camera's own pixels around an item. With a `step` above 1, only every so many were kept."""

    pixels: "PixelFormat"
    width_px: int
    height_px: int
    step: int
    raw: bytes
    mark: Box | None = None
    """Where the defect that decided its verdict lies, in shares of the picture."""
    outline: bytes = b""
    """Of an item that was measured: x and y in the picture for each point, as 32-bit floats."""
    viewing: tuple[Any, ...] = ()
    """The fields of its `Viewing`."""
    views: tuple[tuple[Any, ...], ...] = ()
    """If it is not itself what a classifier sees of the item: the fields of a patch for each view that is."""

    def as_array(self) -> tuple["Format", "Image"]:
        import numpy as np  # A reader that shows no picture is spared its memory.

        from sorter.camera.frames import Format
        from sorter.camera.raw import shape_of

        format = Format(self.pixels, self.width_px, self.height_px)
        return format, np.frombuffer(self.raw, np.uint8).reshape(shape_of(format))

    def outline_px(self) -> "Floats":
        import numpy as np

        return np.frombuffer(self.outline, np.float32).reshape(-1, 2)

    @property
    def size(self) -> int:
        """Of its pixels, in bytes."""
        return len(self.raw) + sum(RawPatch(*view).size for view in self.views)

    def rgb(self) -> "Image":
        """Demosaiced as the line's own frames are, so that a model learns from what it will see."""
        format, raw = self.as_array()
        return format.as_rgb(raw)

    def png(self) -> bytes:
        import cv2
        import numpy as np

        rgb = self.rgb()
        if self.mark:
            size = np.array([self.width_px, self.height_px])
            box = np.reshape(self.mark, (2, 2)) * size
            for gap_px, colour in _MARK_RINGS:
                corners = (box + np.array([[-gap_px], [gap_px]])).round().clip(0, size - 1)
                first, last = corners.astype(int).tolist()
                cv2.rectangle(rgb, first, last, colour)
        return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()


def pack_graded(items: Sequence[Item], verdicts: Sequence[Verdict], model: str) -> bytes:
    """Field by field, with the verdicts' places. numpy's numbers would be packed as bytes, so each is made plain."""
    if not items:
        return b""
    _, scores, seen_whole, continues, found, doubts, measures, colours = zip(*items, strict=True)
    places, outlets, reasons, _, _, labels = zip(*verdicts, strict=True)
    flags = tuple(map(bool, seen_whole)), tuple(map(bool, continues))
    if any(found):
        found = tuple(findings and [(int(each[0]), *map(float, each[1:])) for each in findings] for findings in found)
    if any(measures):
        measures = tuple(each and tuple(each) for each in measures)
    if any(colours):
        colours = tuple(list(map(tuple, areas)) for areas in colours)
    columns = pack_places(places), scores, *flags, found, doubts, outlets, reasons, labels, model, measures, colours
    return marshal.dumps(columns)


@lru_cache(maxsize=4)
def graded_rows(packed: bytes) -> list[tuple[Any, ...]]:
    """Plain values for each item, as a recording has them too."""
    if not packed:
        return []
    places, *columns, model, measures, colours = marshal.loads(packed)
    return list(zip(unpack_places(places), *columns, [model] * len(measures), measures, colours, strict=True))


def graded_from(values: Any) -> GradedItem:
    """From one of `graded_rows`, even if it has been through JSON."""
    place, scores, seen_whole, continues, findings, doubt, outlet, reason, label, model, *later = values
    findings = None if findings is None else tuple(map(Finding._make, findings))
    measures, colours = later or (None, ())  # The first release measured nothing.
    measured = measures and Measures(*measures), tuple(map(ColourArea._make, colours))
    item = Item(Place(*place), tuple(scores), seen_whole, continues, findings, doubt, *measured)
    return GradedItem(item, verdict_on(item, outlet, reason, label), model)


def pack_traffic(traffic: Traffic) -> bytes:
    return marshal.dumps((*traffic[:-1], traffic.switching and tuple(traffic.switching)))


def unpack_traffic(entry: bytes) -> Traffic:
    *exchange, switching = marshal.loads(entry)
    return Traffic._make([*exchange, switching and Switching._make(switching)])
