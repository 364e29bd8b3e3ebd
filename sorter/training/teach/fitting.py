"""From examples to a model, with what it is worth. No file is read or written here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx

from sorter.core.images import Floats, Image, Ints
from sorter.core.items import UNFAMILIAR
from sorter.core.taught import Teaching
from sorter.training.teach.colour_bins import fit_colour_bins
from sorter.training.teach.corrections import weighted
from sorter.training.teach.curve import loss_curve, risk_limits
from sorter.training.teach.description import Describer
from sorter.training.teach.examples import Example, ReportProgress, evenly, quietly
from sorter.training.teach.export import taught_model
from sorter.training.teach.head import HeldOut, fit_head
from sorter.training.teach.strangers import stranger_crops
from sorter.training.teach.views import MOST_VIEWS, views_of
from sorter.vision.evidence.outline_crop import light_and_size

MOST_EXAMPLES = 1200

_MOST_ROWS = 2400  # Each row costs every sorted item a little time.
_SURE = 0.75
_MOST_SUSPECTS = 48


class Suspect(NamedTuple):
    """An item that a fit which had not seen it put firmly on the other side, or found unfamiliar."""

    example: Example
    taught_as: str
    looks_like: str


@dataclass(frozen=True)
class FittedModel:
    proto: onnx.ModelProto
    teaching: Teaching
    suspects: list[Suspect]
    """The likeliest mistakes first."""
    crops: Image
    examples: list[Example]
    risks: Floats
    """Each example that it learned from has a crop, and a risk from a fit that had not seen it."""


def fit_model(
    examples: Sequence[Example],
    names: Sequence[str],
    is_good: Sequence[bool],
    mm_per_px: float | None = None,
    threads: int = 1,
    progress: ReportProgress = quietly,
) -> FittedModel:
    """Every class has examples, which are in the order in which they were photographed."""
    recorded = evenly([each for each in examples if not each.is_correction], MOST_EXAMPLES)
    corrections = [each for each in examples if each.is_correction]
    examples = weighted(recorded, corrections)
    views = min(max(_MOST_ROWS // len(examples), 1), MOST_VIEWS)
    classes, good_class = np.array([example.class_index for example in examples]), np.array(is_good)
    all_views = _views(examples, views, progress)
    crops, bins = all_views[::views], fit_colour_bins(all_views)
    describer = Describer(bins, threads)
    described = describer.describe(all_views)
    strangers = describer.describe(stranger_crops([each for each in examples if is_good[each.class_index]]))
    progress("Fitting", 0, 1)
    items = np.arange(len(examples))
    head, held_out = fit_head(described, classes.repeat(views), items.repeat(views), good_class, strangers)
    risks, good = held_out.risk.reshape(-1, views), good_class[classes]
    # The limits must make room for marked good product. Marked rejects were seen by every fold, and would flatter it.
    is_marked = np.array([example.is_correction for example in examples])
    sides = good & (is_marked | ~held_out.is_stray[::views]), ~good & ~is_marked
    of_good, of_rejects = (_worst_by(id, examples, risks, side) for side in sides)
    counted = list({_item_of(each): each.class_index for each in examples}.values())
    teaching = Teaching(
        tuple(np.flatnonzero(good_class).tolist()),
        tuple(np.bincount(counted).tolist()),
        loss_curve(*(_worst_by(_item_of, examples, risks, side) for side in sides)),
        () if all(example.from_camera for example in examples) else _usual_items(crops, classes, good),
    )
    metadata = {"teaching": teaching.as_text()} | ({"mm_per_px": f"{mm_per_px:g}"} if mm_per_px else {})
    # A reject that got through shows that there is no gap between good and bad to keep as a margin. For an item with
    # several views the line moves the limit outwards itself, which would then lie among the rejects.
    has_leaked, turns = (is_marked & ~good).any(), len(counted) < len(set(map(id, examples)))
    limits = risk_limits(of_good, of_rejects[:0] if has_leaked or turns else of_rejects)
    proto = taught_model(bins, head, limits, names, metadata)
    progress("Fitting", 1, 1)
    suspects = _suspects(examples, names, good_class, held_out)
    return FittedModel(proto, teaching, suspects, crops, examples, risks.mean(axis=1))


def _item_of(example: Example) -> int:
    return example.item or id(example)


def _worst_by(key: Callable[[Example], int], examples: Sequence[Example], risks: Floats, among: Ints) -> Floats:
    """The highest risks of the examples that share a key. A correction's copies are one object."""
    worst: dict[int, Floats] = {}
    for index in np.flatnonzero(among).tolist():
        own = key(examples[index])
        worst[own] = np.maximum(risks[index], worst.get(own, -np.inf))
    return np.reshape(list(worst.values()), (-1, risks.shape[1]))


def _views(examples: Sequence[Example], views: int, progress: ReportProgress) -> Image:
    """Those of an example follow each other, and its plain one comes first."""
    rng, crops = np.random.default_rng(0), []
    for done, example in enumerate(examples):
        progress("Describing", done, len(examples))
        crops.append(views_of(example, views, rng))
    return np.concatenate(crops)


def _usual_items(crops: Image, classes: Ints, good: Ints) -> tuple[tuple[float, ...], ...]:
    """The median light and size of good product, and then of each class."""
    values = np.array([light_and_size(crop) for crop in crops])
    groups = [good, *(classes == index for index in np.unique(classes))]
    return tuple(tuple(np.median(values[group], axis=0).round(3).tolist()) for group in groups)


def _suspects(examples: Sequence[Example], names: Sequence[str], is_good: Ints, held_out: HeldOut) -> list[Suspect]:
    outputs = held_out.class_outputs.reshape(len(examples), -1, len(names)).mean(axis=1)
    classes = np.array([example.class_index for example in examples])
    for_others = outputs * (is_good != is_good[classes, None])
    doubts, is_stray = for_others.sum(axis=1), held_out.is_stray.reshape(len(examples), -1)[:, 0]
    likes = [
        names[index] if doubt > of_no_class else UNFAMILIAR
        for index, doubt, of_no_class in zip(for_others.argmax(axis=1), doubts, 1 - outputs.sum(axis=1), strict=True)
    ]
    return [
        Suspect(examples[index], names[classes[index]], likes[index])
        for index in np.argsort(-(doubts + is_stray))[:_MOST_SUSPECTS].tolist()
        if doubts[index] > _SURE or is_stray[index]
    ]
