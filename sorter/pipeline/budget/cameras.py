"""What can be checked only when every camera's view is known."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from sorter.config.line import LineFile
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.pipeline.budget.devices import Notes, check_devices
from sorter.schedule.spans import Span, line_view, spans_of

_ROUNDING_MM = 0.5
_LEAST_OVERLAP_MM = 10.0
_MOST_ONE_SIDED_MM = 5.0


def check_cameras(notes: Notes, config: LineFile, profiles: Profiles, views: Sequence[View | None]) -> None:
    """A view is None if its size is unknown."""
    known = [view for view in views if view]
    if len(known) < len(config.cameras):
        check_devices(notes, config, profiles, None)
        return
    check_devices(notes, config, profiles, line_view(config.cameras, known))
    spans = spans_of(config.cameras, known)
    order = sorted(range(len(spans)), key=spans.__getitem__)
    reached_mm = spans[order[0]].to_mm
    for index in order[1:]:
        span, key = spans[index], ("camera", index, "offset_mm")
        if span.from_mm > reached_mm + _ROUNDING_MM:
            message = f"no camera sees from {reached_mm:.0f} to {span.from_mm:.0f} mm. Let the views overlap."
            notes.failures.append(config.source.say(key, message))
        elif span.from_mm > reached_mm - _LEAST_OVERLAP_MM:
            message = "its view hardly overlaps the next, so an item on the seam is cut in both, and ejected."
            notes.warnings.append(config.source.say(key, f"{message} Let them overlap by the longest item."))
        reached_mm = max(reached_mm, span.to_mm)
    for index, from_mm, to_mm in _one_sided(spans):
        message = f"only this camera sees from {from_mm:.0f} to {to_mm:.0f} mm, so one side decides there."
        notes.warnings.append(config.source.say(("camera", index), f"{message} Line the views up, or fit guides."))


def _one_sided(spans: Sequence[Span]) -> Iterator[tuple[int, float, float]]:
    """On a line whose cameras face each other, each strip that just one of them sees, and which."""
    if not any(one.faces(other) for one, other in combinations(spans, 2)):
        return
    for from_mm, to_mm in pairwise(sorted({edge_mm for span in spans for edge_mm in span[:2]})):
        seeing = [index for index, span in enumerate(spans) if span.from_mm <= from_mm < span.to_mm]
        if len(seeing) == 1 and to_mm - from_mm > _MOST_ONE_SIDED_MM:
            yield seeing[0], from_mm, to_mm
