"""Settles a model's layout and classes. What could be read in two ways is refused."""

from collections.abc import Iterable, Mapping, Sequence

from sorter.core.errors import InputError
from sorter.engine.layouts.decode import YOLOX_STRIDES
from sorter.engine.layouts.metadata import Stated
from sorter.engine.layouts.table import LAYOUTS, LISTED, OutputLayout, Samples

HOW_TO_STATE = '--layout NAME, or in the recipe as layout = "NAME"'
HOW_TO_NAME = '--names good,bad, or in the recipe as names = ["good", "bad"]'

_YOLOV5_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
_YOLOV5_ANCHORS = 3
_NEVER_OFFERED = ("segment", "obb")  # Their exporter always states them, and their outputs have a detector's shape.


def merge_names(stated: Mapping[int, str] | None, given: Sequence[str]) -> Mapping[int, str] | None:
    """Each class's name, by the network's number for it. Given names replace the file's one for one."""
    if not (stated and given):
        return stated or dict(enumerate(given)) or None
    own, new = ([name.casefold() for name in names] for names in (stated.values(), given))
    if len(own) != len(new) or any(name != old and name in own for name, old in zip(new, own, strict=False)):
        raise InputError(
            f"names its own classes, in this order: {', '.join(stated.values())[:500]}. "
            "Leave the names out, or give one for each, in that order."
        )
    return dict(zip(stated, given, strict=True))


def choose(
    samples: Samples, size_px: tuple[int, int], stated: Stated, given: Sequence[str], names: Mapping[int, str] | None
) -> OutputLayout:
    """`given` holds the layouts that a person allows. It overrules the file only where the file is wrong."""
    allowed = [name for name in given if name in stated.layouts] or given or stated.layouts
    known = [
        each for each in LAYOUTS.values() if each.task not in _NEVER_OFFERED or each.name in (*given, *stated.layouts)
    ]
    shaped = [layout for layout in known if _has_shape(layout, samples, size_px)]
    fitting = [layout for layout in shaped if _has_classes(layout, samples, names)]
    if (own := [each.name for each in fitting if each.name in stated.layouts]) and set(own).isdisjoint(allowed):
        raise InputError(f"is {' or '.join(own)} by its own metadata, not {given[0]}. Leave the layout out.")
    if not allowed and stated.like_yolov5 and _has_cells(samples, size_px, _YOLOV5_STRIDES, _YOLOV5_ANCHORS):
        allowed = ["yolov5"]
    if len(fitting) > 1 and not names:
        # With no class count to go by, any table can be read sideways. Candidates outnumber classes.
        longest = max(next(iter(samples.values())).shape)
        upright = [layout for layout in fitting if (layout.classes_in(samples) or 0) + 5 < longest]
        fitting = upright if any(not allowed or layout.name in allowed for layout in upright) else fitting
    chosen = [layout for layout in fitting if not allowed or layout.name in allowed]
    if len(chosen) == 1 and (allowed or chosen[0].evident):  # Guard: an output has two layouts.
        return chosen[0]

    outputs = ", ".join(f"{name} {list(sample.shape)}" for name, sample in samples.items())
    if chosen:
        raise InputError(f"does not say how to read its output ({outputs}). {_offer(chosen)}")
    if any(sample.ndim == 5 for sample in samples.values()) and not shaped:
        raise InputError(f"gives raw maps ({outputs}), and their anchors are not in the file. Export it with --grid.")
    classes = f" with {len(names)} classes" if names else ""
    problem = f"its output ({outputs}) is not that of {' or '.join(allowed) or 'any known model'}{classes}."
    if counts := [f"{each.classes_in(samples)} as {each.name}" for each in shaped if each.name in allowed]:
        problem += f" Name each class once: it has {', or '.join(counts)}."
    raise InputError(f"{problem} {_offer(fitting) if fitting else 'See docs/training.md for the layouts.'}")


def number_classes(layout: OutputLayout, samples: Samples) -> dict[int, str]:
    """The names of a model that has none."""
    if not (count := layout.classes_in(samples)):
        raise InputError(f"does not name its classes. Give them in the model's own order with {HOW_TO_NAME}.")
    return {slot: str(slot) for slot in range(count)}


def _offer(layouts: Iterable[OutputLayout]) -> str:
    lines = "".join(f"\n  {layout.name}: {layout.outputs}" for layout in layouts)
    return f"Give its layout with {HOW_TO_STATE}, or in the file's metadata. It could be:{lines}"


def _has_shape(layout: OutputLayout, samples: Samples, size_px: tuple[int, int]) -> bool:
    if layout.classes_in(samples) is None:
        return False
    return layout.name != "yolox" or _has_cells(samples, size_px, [YOLOX_STRIDES], 1)


def _has_classes(layout: OutputLayout, samples: Samples, names: Mapping[int, str] | None) -> bool:
    count = layout.classes_in(samples) or LISTED
    if not names:
        return True
    if layout.name == "rfdetr":
        # Its last slot is usually spare, and its own metadata may skip numbers.
        return max(names) < count and (len(names) >= count - 1 or max(names) >= len(names))
    return max(names) == len(names) - 1 and count in (LISTED, len(names))


def _has_cells(samples: Samples, size_px: tuple[int, int], levels: Iterable[Sequence[int]], per_cell: int) -> bool:
    """Whether there is a row for each cell of the grids of one of `levels`."""
    height, width = size_px
    counts = [(per_cell * sum((height // stride) * (width // stride) for stride in strides),) for strides in levels]
    return next(iter(samples.values())).shape[1:2] in counts
