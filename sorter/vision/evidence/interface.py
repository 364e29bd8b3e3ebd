"""What vision asks of a model. The outline says what is there, and evidence only says what it is."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Measures
from sorter.engine.findings import Detections
from sorter.vision.outlines.blobs import Blobs

NO_DETECTIONS = Detections(np.zeros((0, 4)), np.zeros((0, 1), np.float32))


class InspectedFrame(NamedTuple):
    belt_mm: float
    raw: Image
    """In the grid's format, with the stored view's gains applied."""
    background: Floats
    """The red, green and blue of the belt or the carriers."""


class ItemOutline(NamedTuple):
    points_px: Floats
    """[points, 2]: x and y in the frame."""
    measures: Measures


class Classification(NamedTuple):
    scores: tuple[float, ...]
    """One for each of the model's classes."""
    good: tuple[int, ...] = ()
    """From a taught model: which of its classes are good product."""


class Evidence(Protocol):
    """A kind overrides what it can say. It carries nothing from one frame to the next."""

    locates: bool = False
    """Whether it finds boxes by itself. If not, each item is measured and goes to `classify`."""
    knows_its_product: bool = False
    """Whether an item in which it locates nothing is unfamiliar, and not just unknown."""
    is_taught: bool = False
    """Whether its scores tell how unlike the product an item is."""

    def classify(self, frame: InspectedFrame, outlines: Sequence[ItemOutline]) -> Sequence[Classification]:
        """One for each of these whole, lone items, or none at all."""
        return ()

    def locate_items(self, frame: InspectedFrame, blobs: Blobs, wanted: Ints, from_row: float) -> Detections:
        """On a belt that is inspected up to `from_row`: a box in cells for each item of the `wanted` blobs."""
        return NO_DETECTIONS

    def locate_all(self, frame: InspectedFrame) -> Detections:
        """The same for the whole frame, whatever the background model makes of it."""
        return NO_DETECTIONS

    def locate_parts(self, frame: InspectedFrame, items_px: Floats, others_px: Floats) -> Sequence[Detections]:
        """In carriers: the findings on each item, best first and in pixels. `others_px` are its neighbours' boxes."""
        return [NO_DETECTIONS] * len(items_px)


class MeasuresAlone(Evidence):
    """For `model = "none"`."""
