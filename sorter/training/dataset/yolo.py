"""YOLO data sets: a data.yaml or a list of classes, with a text file of boxes or polygons for each image."""

from functools import partial
from pathlib import Path
from typing import Any

import yaml

from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.core.images import IMAGE_SUFFIXES, files_under
from sorter.training.dataset.labels import OVERHANG, LabelErrors, Row, not_held_out
from sorter.training.dataset.photos import Dataset, Photo, split_called, split_in

CLASS_LISTS = ("classes.txt", "obj.names")

_LIST_LIMIT_MB = 64


def open_yolo(path: Path, file: Path) -> Dataset:
    """`file` describes the set. If `path` lies below its folder, that is one split, and counts as `valid`."""
    notes: list[str] = []
    if file.name.casefold() in CLASS_LISTS:
        root = path if path.is_dir() else path.parent
        others = files_under(root, frozenset(Path(name).suffix for name in CLASS_LISTS)) if path.is_dir() else []
        names = _agreed_names([file, *(each for each in others if each.name.casefold() in CLASS_LISTS)])
        images: dict[str, list[Path]] = {}
        for image in files_under(root):
            images.setdefault(split_in(image.parent.relative_to(root)) or "train", []).append(image)
        places = {split: (root, found) for split, found in images.items()}
    else:
        description = _description(file)
        names = _names(description, file)
        if file != path and file.parent != path:
            places = {"valid": (path, files_under(path))}
        else:
            places = _places(description, file, notes)
    return Dataset(
        path, names, {split: partial(_photos, *at, len(names), notes) for split, at in places.items()}, notes
    )


def label_file(image: Path) -> Path:
    parts = list(image.absolute().with_suffix(".txt").parts)
    folders = [index for index, part in enumerate(parts[:-1]) if part.casefold() == "images"]
    beside = Path(*parts)
    if folders:
        given = parts[folders[-1]]
        parts[folders[-1]] = "labels" if given.islower() else "LABELS" if given.isupper() else "Labels"
    found = (each for path in (Path(*parts), beside) for each in (path, path.with_suffix(".TXT")) if each.is_file())
    return next(found, Path(*parts))


def _description(file: Path) -> dict[str, Any]:
    try:
        description = yaml.load(read_text(file), yaml.BaseLoader)  # Every value as text: "no" is a name.
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file}: is not valid YAML: {error}") from None
    return {key.casefold(): value for key, value in description.items()} if isinstance(description, dict) else {}


def _names(description: dict[str, Any], file: Path) -> tuple[str, ...]:
    names = description.get("names")
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    return _checked(names, f'{file}: "names"')


def _agreed_names(files: list[Path]) -> tuple[str, ...]:
    """LabelImg leaves a list in each folder, in the order in which the classes were first drawn there."""
    lists = {
        file: _checked([line.strip() for line in read_text(file).strip().splitlines()], f"{file}: it") for file in files
    }
    longest = max(lists, key=lambda file: len(lists[file]))
    for file, names in lists.items():
        for number, (name, other) in enumerate(zip(names, lists[longest], strict=False)):
            if name.casefold() != other.casefold():
                raise InputError(
                    f"{file}:{number + 1}: class {number} is {name}, but in {longest} it is {other}. "
                    "Renumber one folder's labels, so that the lists agree."
                )
    return lists[longest]


def _checked(names: Any, subject: str) -> tuple[str, ...]:
    if not (isinstance(names, list) and names and all(name and isinstance(name, str) for name in names)):
        raise InputError(f"{subject} must list the classes in order, such as good and bad, with none left empty.")
    if len({name.casefold() for name in names}) < len(names):
        raise InputError(f"{subject} holds the same class twice. Give each class its own name.")
    return tuple(names)


def _places(description: dict[str, Any], file: Path, notes: list[str]) -> dict[str, tuple[Path, list[Path]]]:
    """Each split's first folder or list, and its images."""
    root, named = description.get("path", ""), {}
    for key, given in description.items():
        if given and (split := split_called(key)):
            named[key] = split, given if isinstance(given, list) else [given]
            if not all(isinstance(each, str) for each in [*named[key][1], root]):
                raise InputError(f'{file}: "path" and "{key}" must be paths, such as {key}: {key}/images.')
    folder = file.parent
    if not any(_locate(entry, folder, root) for _, entries in named.values() for entry in entries):
        folder = file.absolute().parent.parent  # It may lie in a folder of its own, such as configs.
    places: dict[str, tuple[Path, list[Path]]] = {}
    for key, (split, entries) in named.items():
        found = [_locate(entry, folder, root) for entry in entries]
        missing = [entry for entry, at in zip(entries, found, strict=True) if at is None]
        if not missing:
            there = [at for at in found if at]
            images = [image for at in there for image in (files_under(at) if at.is_dir() else _listed(at))]
            places[split] = (there[0], list(dict.fromkeys(images)))
        elif any(found):
            raise InputError(f'{file}: "{key}" names {missing[0]}, which does not exist. Correct the path.')
        elif split != "test":  # Roboflow names a test split whether or not there is one.
            notes.append(f'{file}: "{key}" names {missing[0]}, which does not exist.')
    if not places:
        raise InputError(f"{file}: names no folder that exists. Give one, such as train: train/images.")
    if "train" in places:
        places["train"] = places["train"][0], not_held_out({split: at[1] for split, at in places.items()}, notes)
    return places


def _locate(given: str, folder: Path, root: str) -> Path | None:
    """Exports put "../", a project's name or another computer's folders before a path that lies beside data.yaml.

    So its start may be dropped, but never the word that names its split.
    """
    relative = given.replace("\\", "/")
    parts = Path(relative).parts
    tails = [Path(*parts[start:]) for start in range(1, len(parts))]
    places = [folder / root.replace("\\", "/") / relative, folder / relative.removeprefix("../")]
    places += [folder / tail for tail in tails if split_in(tail) and ".." not in tail.parts]
    return next((place for place in places if place.exists()), None)


def _listed(file: Path) -> list[Path]:
    images = []
    for number, line in enumerate(read_text(file, _LIST_LIMIT_MB).splitlines(), 1):
        if line.strip():
            image = file.parent / line.strip().replace("\\", "/")
            if image.suffix.lower() not in IMAGE_SUFFIXES or not image.is_file():
                raise InputError(f"{file}:{number}: {image} is no image. Give a path that starts at the list's folder.")
            images.append(image)
    return images


def _photos(place: Path, images: list[Path], class_count: int, notes: list[str]) -> list[Photo]:
    report, files = LabelErrors(notes), [label_file(image) for image in images]
    photos = []
    for image, file in zip(images, files, strict=True):
        rows = []
        for number, line in enumerate(read_text(file).splitlines() if file.is_file() else [], 1):
            if line.strip():
                where = f"{file}:{number}"
                with report.checking(where):
                    rows.append((where, _row(line, class_count)))
        photos.append(report.photo(image, rows))
    if place.is_dir():
        present = {each for folder in {file.parent for file in files} for each in folder.glob("[!.]*.txt")}
        for file in sorted(present - set(files)):
            if file.name.casefold() not in CLASS_LISTS:
                report.leave_out("label files with no image", str(file))
    report.close()
    if not any(len(photo.classes) for photo in photos):
        raise InputError(f"{place}: holds no labelled image. Each images/NAME.jpg needs a labels/NAME.txt.")
    bare = [image for image, file in zip(images, files, strict=True) if not file.is_file()]
    if bare:
        notes.append(f"{len(bare)} images, such as {bare[0]}, have no label file and count as showing nothing.")
    return photos


def _row(line: str, class_count: int) -> Row:
    try:
        index, *values = map(float, line.split())
    except ValueError:
        values = []
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f'"{line[:60]}" is not a label. '
            "Write the class's number, then x, y, width and height, with spaces between and decimal points"
        )
    if index not in range(class_count):
        raise ValueError(f"there is no class {index:g}. The data set names 0 to {class_count - 1}")
    if not all(-OVERHANG <= value <= 1 + OVERHANG for value in values):
        raise ValueError("a coordinate is outside 0 to 1. Divide pixels by the image's size")
    if len(values) > 4:
        return int(index), min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
    x, y, width, height = values
    return int(index), x - width / 2, y - height / 2, x + width / 2, y + height / 2
