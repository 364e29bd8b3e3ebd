"""Where each camera's view lies on the line."""

from collections.abc import Sequence
from typing import NamedTuple

from sorter.config.camera import CameraConfig
from sorter.core.items import GradedStretch, Item, Place, Verdict
from sorter.core.status import View

_SHARED_BY_FACING = 0.8  # Of the narrower view.


class Span(NamedTuple):
    """The strip of the line that a camera sees. Vision measures from that camera's own edge and centre line."""

    from_mm: float
    to_mm: float
    mirrored: bool = False
    upstream_mm: float = 0.0

    @staticmethod
    def of(camera: CameraConfig, width_mm: float) -> "Span":
        return Span(camera.offset_mm, camera.offset_mm + width_mm, camera.mirrored, camera.upstream_mm)

    @property
    def is_the_lines(self) -> bool:
        return not (self.from_mm or self.mirrored or self.upstream_mm)

    def on_line(self, place: Place) -> Place:
        belt_mm, across_mm, length_mm, width_mm = place
        across_mm = self.to_mm - across_mm if self.mirrored else self.from_mm + across_mm
        return Place(belt_mm + self.upstream_mm, across_mm, length_mm, width_mm)

    def in_view(self, place: Place) -> Place:
        belt_mm, across_mm, length_mm, width_mm = place
        across_mm = self.to_mm - across_mm if self.mirrored else across_mm - self.from_mm
        return Place(belt_mm - self.upstream_mm, across_mm, length_mm, width_mm)

    def placed(self, items: Sequence[Item], stretch: GradedStretch) -> tuple[Sequence[Item], GradedStretch]:
        """Both in the line's millimetres."""
        if self.is_the_lines:
            return items, stretch
        items = [Item._make((self.on_line(each.place), *each[1:])) for each in items]
        verdicts = [Verdict._make((self.on_line(each.place), *each[1:])) for each in stretch.verdicts]
        from_mm, to_mm = stretch.from_mm + self.upstream_mm, stretch.to_mm + self.upstream_mm
        return items, stretch._replace(from_mm=from_mm, to_mm=to_mm, verdicts=verdicts)

    def faces(self, other: "Span") -> bool:
        """Whether the two see different sides of what they share. Neighbours share only a margin."""
        shared_mm = min(self.to_mm, other.to_mm) - max(self.from_mm, other.from_mm)
        return shared_mm >= _SHARED_BY_FACING * min(self.to_mm - self.from_mm, other.to_mm - other.from_mm)


def spans_of(cameras: Sequence[CameraConfig], views: Sequence[View]) -> list[Span]:
    return [Span.of(camera, view.width_mm) for camera, view in zip(cameras, views, strict=True)]


def line_view(cameras: Sequence[CameraConfig], views: Sequence[View]) -> View:
    """As wide as all of them together, and as slow as the slowest."""
    return View(
        max(span.to_mm for span in spans_of(cameras, views)),
        max(view.length_mm + 2 * camera.upstream_mm for camera, view in zip(cameras, views, strict=True)),
        max(view.exposure_s for view in views),
        min(view.frame_rate_hz for view in views),
        max(view.whole_frame_s for view in views),
    )
