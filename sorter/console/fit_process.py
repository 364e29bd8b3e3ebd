"""Fits a model to a set that the line has recorded. The console runs it as a child, and reads what it prints."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.core.names import spelling
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.trust import DRAWN_FRAMES
from sorter.grade.models import MODEL_FILE
from sorter.recipes.crops import MARKED, VIEWS, classes_in
from sorter.recipes.item_views import read_views, scores_of
from sorter.training.teach.advice import FEWEST_GOOD, FEWEST_OF_A_CLASS
from sorter.training.teach.corrections import overruled
from sorter.training.teach.examples import Example, ReportProgress, quietly
from sorter.training.teach.fitting import MOST_EXAMPLES, FittedModel, fit_model
from sorter.training.teach.teacher import MOST_CLASSES, check_frame
from sorter.training.teach.turning import telling_views
from sorter.vision.evidence.classifier import CropScorer, PicturedItem

_MOST_MARKS = 200
_SHARES = {"Reading": (0.0, 0.2), "Describing": (0.2, 0.6), "Fitting": (0.6, 0.95)}


def fit_set(
    folder: Path, out: Path, mm_per_px: float, good: Sequence[str], progress: ReportProgress = quietly
) -> dict[str, Any]:
    """Writes the model and its check frame into `out`. Returns its `classes`, and what else its card keeps."""
    classes = {name: numbers for name, numbers in classes_in(folder).items() if numbers}
    names, wanted = list(classes), {spelling(name, classes) for name in good}
    if len(names) > MOST_CLASSES:
        raise InputError(f"A model has at most {MOST_CLASSES} classes. Remove some.")
    is_good = [name in wanted for name in names]
    examples = _read(folder, classes, progress)
    _check_counts(examples, names, is_good)
    telling = telling_views(examples, names, is_good, progress)
    moved = overruled(telling, is_good)
    corrected = [
        replace(each, class_index=moved[each.item], is_correction=True) if each.item in moved else each
        for each in telling
    ]
    fitted = fit_model(corrected, names, is_good, mm_per_px, 1, progress)
    write_image(out / DRAWN_FRAMES.name / "crops.png", check_frame(fitted.crops))
    (out / MODEL_FILE).write_bytes(fitted.proto.SerializeToString())
    return {
        "classes": names,
        "teaching": fitted.teaching.as_text(),
        "suspects": _suspects(fitted),
        "overruled": len(moved),
        "marks": _marks(out / MODEL_FILE, [each for each in examples if each.is_correction], names, is_good),
    }


def _read(folder: Path, classes: dict[str, list[int]], progress: ReportProgress) -> list[Example]:
    """The newest corrections, and an even choice of each class's other crops."""
    marked = sorted(folder.glob(f"*/*{MARKED}"), key=lambda path: path.name)[-_MOST_MARKS:]
    corrections = {path.with_suffix(".png") for path in marked}
    examples: list[Example] = []
    for index, (name, numbers) in enumerate(classes.items()):
        progress("Reading", index, len(classes))
        paths = [folder / name / f"{number}.png" for number in numbers]
        chosen = {*paths[:: len(paths) // MOST_EXAMPLES + 1], *corrections}
        examples += [
            Example(rgb, outline, index, path, zoom, True, int(path.stem), path in corrections)
            for path in paths
            if path in chosen
            for rgb, outline, zoom in read_views(path, path.with_suffix(VIEWS))
        ]
    return examples


def _check_counts(examples: Sequence[Example], names: Sequence[str], is_good: Sequence[bool]) -> None:
    """One correction is enough for a class of rejects."""
    recorded = {each.item for each in examples if is_good[each.class_index] and not each.is_correction}
    if len(recorded) < FEWEST_GOOD:
        raise InputError(f"There are only {len(recorded)} pictures of good product. Record 100 or more.")
    for index, name in enumerate(names):
        own = [each for each in examples if each.class_index == index]
        if len({each.item for each in own}) < FEWEST_OF_A_CLASS and not any(each.is_correction for each in own):
            raise InputError(f'There are too few pictures of "{name}". Record more, or remove the class.')


def _suspects(fitted: FittedModel) -> list[dict[str, Any]]:
    """Each item once, though several of its views may be in doubt."""
    found = {
        example.item: {"number": example.item, "class": taught_as, "looks_like": looks_like}
        for example, taught_as, looks_like in fitted.suspects
    }
    return list(found.values())


def _marks(
    model: Path, corrections: Sequence[Example], names: Sequence[str], is_good: Sequence[bool]
) -> list[dict[str, Any]]:
    """Each with the score for good product that the new model gives it."""
    scorer = CropScorer(OnnxRuntimeEngine(load_model(str(model))))
    views = [(each.item or 0, PicturedItem(each.rgb, each.outline, each.zoom)) for each in corrections]
    classes = {each.item: names[each.class_index] for each in corrections}
    return [
        {"number": item, "class": classes[item], "good_score": float(np.dot(scores, is_good))}
        for item, scores in scores_of(scorer, views).items()
    ]


def _print_share(step: str, done: int, total: int) -> None:
    first, last = _SHARES[step]
    print(round(first + (last - first) * done / total, 2), flush=True)


if __name__ == "__main__":
    _, folder, out, mm_per_px, *good = sys.argv
    try:
        print(json.dumps(fit_set(Path(folder), Path(out), float(mm_per_px), good, _print_share)))
    except InputError as error:
        sys.exit(str(error))
