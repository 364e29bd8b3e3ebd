"""An evaluation as a JSON document, and what a reader must know before trusting it.

`sorting`, `suggested`, and each of `thresholds` and `speeds` is a `SortingScore` with its shares. A share of nothing is
null, and so is `suggested` unless the split has both defects and good product. Items that a photograph's edge cuts
count only in `sorting_with_cut_items`. `accuracy` is the share graded right.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sorter.config.line import ACCEPT
from sorter.engine.model import Model
from sorter.training.dataset.fingerprints import TRAINED_ON, fingerprint, unpacked
from sorter.training.dataset.photos import Dataset, split_called
from sorter.training.evaluate.mistakes import Mistake, Mistakes
from sorter.training.evaluate.sorting import SortingScore
from sorter.training.evaluate.speeds import SortingEvaluation

_FEW_DEFECTS = 100


def summarise(
    result: SortingEvaluation, mistakes: Sequence[Mistakes], model: Model, dataset: Dataset, recipe: Path | None
) -> dict[str, Any]:
    routes, motion = result.routes, result.motion
    return asdict(result.evaluation) | {
        "model": str(model.path),
        "dataset": str(dataset.path),
        "recipe": recipe and str(recipe),
        "routes": {name: outlet or ACCEPT for name, outlet in zip(routes.names, routes.outlets, strict=True)},
        "unknown": routes.unknown or ACCEPT,
        "accuracy": result.outcome.shares["graded_right"],
        "sorting": _outcome(result.outcome),
        "sorting_with_cut_items": _outcome(result.outcome_with_cut),
        "thresholds": [_outcome(each) for each in result.curve],
        "suggested": result.suggested and _outcome(result.suggested),
        "confusion": {"names": routes.names, "matrix": result.confusion},
        "exposure_us": motion.exposure_us,
        "mm_per_px": motion.mm_per_px,
        "speeds": [
            {name: value for name, value in asdict(each).items() if name != "outcome"} | _outcome(each.outcome)
            for each in result.speeds
        ],
        "mistakes": [
            {"kind": each.kind, "count": each.count, "worst": [*map(_mistake, each.worst)]} for each in mistakes
        ],
        "notes": [
            *dataset.notes,
            *_seen_before(model, dataset, result.evaluation.split),
            *_notes(result, model, recipe),
        ],
    }


def _outcome(outcome: SortingScore) -> dict[str, Any]:
    return asdict(outcome) | {f"{name}_share": share for name, share in outcome.shares.items()}


def _mistake(mistake: Mistake) -> dict[str, Any]:
    return {
        "file": str(mistake.match.photo.path),
        "box": [round(edge, 1) for edge in mistake.match.box],
        "label": mistake.label,
        "outlet": mistake.outlet,
        "reason": mistake.reason,
    }


def _seen_before(model: Model, dataset: Dataset, split: str) -> Iterator[str]:
    """Where a model does not list what it learned from, only the name of the split or its folder can tell."""
    photos, learned = dataset.photos(split), unpacked(model.stated(TRAINED_ON))
    worse = "A model does worse on ones that it has not seen."
    seen = [photo.path for photo in photos if learned and fingerprint(photo.path) in learned]
    if seen:
        yield f"The model was trained on {len(seen)} of these {len(photos)} photographs, such as {seen[0]}. {worse}"
    elif split in ("train", "all") or split_called(dataset.path.resolve().name) == "train":
        yield f"These are the photographs for training. {worse}"


def _notes(result: SortingEvaluation, model: Model, recipe: Path | None) -> Iterator[str]:
    routes, outcome, with_cut = result.routes, result.outcome, result.outcome_with_cut
    if not recipe:
        good = ", ".join(name for name, outlet in zip(routes.names, routes.outlets, strict=True) if not outlet)
        yield f"There is no recipe, so {good} is taken for good product, and all else for defects. Give --recipe."
    if cut := with_cut.items - outcome.items:
        yield (
            f"Grading leaves out {cut} of the items, which a photograph's edge cuts: a line sees an item whole. "
            f"With them, {with_cut.shares['graded_right']:.1%} are graded right."
        )
    if not result.suggested:
        yield f"No confidence is suggested, as no item here is {'good product' if outcome.defects else 'a defect'}."
    elif outcome.defects < _FEW_DEFECTS:
        yield f"Defects are few: each of the {outcome.defects} is {1 / outcome.defects:.1%} of them."
    unnamed = sum(not each.findings for each in result.graded if each.label is not None and routes.outlets[each.label])
    if unnamed and routes.unknown:
        yield (
            f"The model gave no name to {unnamed} of the defects. They count as removed, which holds for a loose item "
            "that stands out from the belt, and not for a flaw on part of an item."
        )
    if model.layout.resize != "none" or model.fixed_px:
        yield "mAP is on photographs fitted to the model. Grading is at their own scale, as a line scales nothing."
