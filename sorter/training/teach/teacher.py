"""Teaching from folders: read them, fit a model, and leave it ready to use. The command and the console call this.

pictures = read_pictures(folder)
write_contact_sheet(pictures, out)    # To be looked at before the fit.
taught = teach(pictures, out, good=["white"], good_lost_percent=2)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from sorter.config.line import ACCEPT
from sorter.config.starter import is_good_name
from sorter.core.errors import InputError, choose_from
from sorter.core.files import write_whole
from sorter.core.images import Image, write_image
from sorter.core.taught import USUAL_LOSS_PERCENT, Teaching
from sorter.engine.interface import USUAL_CANVAS_PX
from sorter.engine.trust import DRAWN_FRAMES
from sorter.training.dataset.formats import open_dataset
from sorter.training.teach.advice import FEWEST_GOOD, FEWEST_OF_A_CLASS, Advice, advise
from sorter.training.teach.contact_sheet import contact_sheet
from sorter.training.teach.examples import Example, ReportProgress, examples_in, quietly
from sorter.training.teach.fitting import Suspect, fit_model

MODEL, RECIPE, CONTACT_SHEET = "model.onnx", "recipe.toml", "outlines.png"
MOST_CLASSES = 50

_RECIPE_HEAD = '# From `sorter teach`. Each class goes to "accept", or to an outlet of the line.\n'


@dataclass(frozen=True)
class TeachingPictures:
    folder: Path
    names: tuple[str, ...]
    examples: list[Example]
    notes: list[str]
    """What was left out, and the like."""


@dataclass(frozen=True)
class Taught:
    model: Path
    recipe: Path
    names: tuple[str, ...]
    teaching: Teaching
    good_lost_percent: float
    advice: list[Advice]
    suspects: list[Suspect]

    def as_json(self) -> dict[str, Any]:
        suspects = [
            {"picture": str(each.example.picture), "taught_as": each.taught_as, "looks_like": each.looks_like}
            for each in self.suspects
        ]
        return {
            "model": str(self.model),
            "recipe": str(self.recipe),
            **self.teaching.summary(self.names, self.good_lost_percent),
            "advice": [each._asdict() for each in self.advice],
            "suspects": suspects,
        }


def read_pictures(
    folder: Path, line: Path | None = None, from_the_line: bool = False, progress: ReportProgress = quietly
) -> TeachingPictures:
    """All that a data set offers for training. `line` says how to read recordings. `from_the_line` says that its
    pictures are crops from the camera that will sort, as frames of recordings are taken to be."""
    progress("Outlining", 0, 1)
    dataset = open_dataset(folder, line, one_class=True)
    split = next((each for each in ("all", "train") if each in dataset.splits), dataset.held_out)
    # A copy in another fold would vouch for its original.
    distinct = {(each.class_index, hash(each.rgb.tobytes())): each for each in examples_in(dataset, split, progress)}
    examples = list(distinct.values())
    if from_the_line:
        examples = [replace(example, from_camera=True) for example in examples]
    # A class of another split only has nothing to teach.
    shown = sorted({index for photo in dataset.photos(split) for index in photo.classes.tolist()})
    examples = [replace(example, class_index=shown.index(example.class_index)) for example in examples]
    notes = [note for note in dataset.notes if note.startswith("Left out") and "near-duplicates" not in note]
    return TeachingPictures(folder, tuple(dataset.names[index] for index in shown), examples, notes)


def write_contact_sheet(pictures: TeachingPictures, out: Path) -> Path:
    write_image(out / CONTACT_SHEET, contact_sheet(pictures.examples, pictures.names))
    return out / CONTACT_SHEET


def good_classes(pictures: TeachingPictures, good: Sequence[str] = ()) -> list[bool]:
    """For each class, whether it is one of those named, or else has a name such as "good"."""
    names, wanted = pictures.names, {name.casefold() for name in good}
    for name in good:
        if name.casefold() not in map(str.casefold, names):
            raise InputError(f'{pictures.folder}: has no class "{name}". {choose_from(name, names)}')
    is_good = [name.casefold() in wanted if good else is_good_name(name) for name in names]
    if not any(is_good):
        raise InputError(
            f"{pictures.folder}: no name says which of {', '.join(names)} is good product. Name it with --good."
        )
    return is_good


def teach(
    pictures: TeachingPictures,
    out: Path,
    good: Sequence[str] = (),
    good_lost_percent: float = USUAL_LOSS_PERCENT,
    mm_per_px: float | None = None,
    reject: str = "reject",
    threads: int = 1,
    progress: ReportProgress = quietly,
) -> Taught:
    """Writes the model, its recipe and its check frame into `out`, in place of any that are there."""
    names, is_good = pictures.names, good_classes(pictures, good)
    _check_counts(pictures, is_good)
    fitted = fit_model(pictures.examples, names, is_good, mm_per_px, threads, progress)
    write_image(out / DRAWN_FRAMES.name / "crops.png", check_frame(fitted.crops))
    write_whole(out / MODEL, fitted.proto.SerializeToString())
    classes = {name: ACCEPT if accepted else reject for name, accepted in zip(names, is_good, strict=True)}
    recipe = {"model": MODEL, "good_lost_percent": good_lost_percent, "classes": classes}
    write_whole(out / RECIPE, (_RECIPE_HEAD + tomlkit.dumps(recipe)).encode())
    advice = advise(fitted.teaching, names, good_lost_percent)
    return Taught(out / MODEL, out / RECIPE, names, fitted.teaching, good_lost_percent, advice, fitted.suspects)


def _check_counts(pictures: TeachingPictures, is_good: Sequence[bool]) -> None:
    if len(pictures.names) > MOST_CLASSES:
        raise InputError(f"{pictures.folder}: has {len(pictures.names)} classes, over the limit of {MOST_CLASSES}.")
    counts = np.bincount([example.class_index for example in pictures.examples], minlength=len(is_good))
    for name, count in zip(pictures.names, counts.tolist(), strict=True):
        if count < FEWEST_OF_A_CLASS:
            raise InputError(f'{pictures.folder}: has {count} whole items of "{name}". Add more, or remove the class.')
    good = int(counts[np.array(is_good)].sum())
    if good < FEWEST_GOOD:
        raise InputError(
            f"{pictures.folder}: has {good} whole items of good product, and teaching takes {FEWEST_GOOD} at the very "
            "least. Show it 100 or more."
        )


def check_frame(crops: Image) -> Image:
    """A sheet on which an engine is put on trial."""
    side_px = crops.shape[1]
    rows, columns = (each // side_px for each in USUAL_CANVAS_PX)
    chosen = crops[np.linspace(0, len(crops) - 1, rows * columns).astype(int)]
    return np.vstack([np.hstack(list(row)) for row in np.split(chosen, rows)])
