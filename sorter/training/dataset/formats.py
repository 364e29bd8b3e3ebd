"""Tells a data set's format from what lies in its folder."""

from dataclasses import replace
from pathlib import Path

from sorter.core.errors import InputError
from sorter.core.files import read_text
from sorter.core.images import IMAGE_SUFFIXES, files_under
from sorter.training.dataset.class_folders import open_class_folders
from sorter.training.dataset.coco import is_coco, open_coco
from sorter.training.dataset.cvat import is_cvat, read_cvat
from sorter.training.dataset.label_set import open_label_files
from sorter.training.dataset.labelme import is_labelme, read_labelme
from sorter.training.dataset.photos import Dataset, split_called
from sorter.training.dataset.sources import with_valid_split
from sorter.training.dataset.voc import is_voc, open_voc
from sorter.training.dataset.xml_file import opening_of
from sorter.training.dataset.yolo import CLASS_LISTS, label_file, open_yolo

_YAML = (".yaml", ".yml")
_LABELS = frozenset({*_YAML, ".json", ".xml", ".txt", ".names"})


def open_dataset(path: Path, line: Path | None = None, one_class: bool = False) -> Dataset:
    """Opens a data set's folder, its data.yaml, COCO or CVAT file, or the folder of one split.

    `line` is the line file that says how to read raw recordings. By default it is a line.toml in or beside the folder.
    With `one_class`, a folder that holds pictures itself is a class.
    """
    if not path.exists():
        raise InputError(f"{path}: no such data set. Check the path.")
    dataset = _open_file(path) if path.is_file() else _open_folder(path, line, one_class)
    if list(dataset.splits) != ["train"]:
        return dataset
    if split_called(path.resolve().name) in ("valid", "test"):
        return replace(dataset, splits={"valid": dataset.splits["train"]})
    return with_valid_split(dataset)


def _open_file(path: Path) -> Dataset:
    if path.suffix.lower() == ".json":
        folder = path.resolve().parent
        return open_coco(path, folder.parent if folder.name.casefold() == "annotations" else folder, [path.resolve()])
    if path.suffix.lower() == ".xml" and is_cvat(path):
        return open_label_files(path.parent, [path], read_cvat)
    if path.suffix.lower() in _YAML or path.name.casefold() in CLASS_LISTS:
        return open_yolo(path, path)
    raise InputError(f"{path}: is not a data.yaml, a COCO file or a CVAT file. Give the data set's folder.")


def _open_folder(path: Path, line: Path | None, one_class: bool) -> Dataset:
    if (path / "data.yaml").is_file():
        return open_yolo(path, path / "data.yaml")
    files = files_under(path, _LABELS | IMAGE_SUFFIXES)

    def ending(*suffixes: str) -> list[Path]:
        return [file for file in files if file.suffix.lower() in suffixes]

    if described := [file for file in ending(*_YAML) if "names" in read_text(file).casefold()]:
        if len(described) > 1:
            raise InputError(f"{path}: holds {described[0]} and {described[1]}. Give the path of one.")
        return open_yolo(described[0], described[0])
    if found := [file for file in ending(".json") if is_coco(file)]:
        return open_coco(path, path, found)
    if any(map(is_voc, ending(".xml"))):
        return open_voc(path, ending(".xml"))
    # Drawn boxes must never be passed over for automatic ones.
    if labels := next((each for image in ending(*IMAGE_SUFFIXES) if (each := label_file(image)).is_file()), None):
        above = [folder / "data.yaml" for folder in path.resolve().parents[:2] if (folder / "data.yaml").is_file()]
        if described := above or [file for file in files if file.name.casefold() in CLASS_LISTS]:
            return open_yolo(path, described[0])
        raise InputError(f"{path}: has YOLO labels, such as {labels}, but no names. Add a data.yaml or a classes.txt.")
    if found := [file for file in ending(".xml") if is_cvat(file)]:
        return open_label_files(path, found, read_cvat)
    if any(map(is_labelme, ending(".json"))):
        found = [file for file in ending(".json") if is_labelme(file) or _lies_by_an_image(file)]
        return open_label_files(path, found, read_labelme)
    if drawn := next((file for file in ending(".json") if b'"coordinates"' in opening_of(file)), None):  # CreateML's.
        raise InputError(f"{drawn}: holds labels in a format that is not read. Export them as YOLO, COCO or VOC.")
    nearby = (folder / "line.toml" for folder in (path, path.resolve().parent))
    return open_class_folders(path, line or next((file for file in nearby if file.is_file()), None), one_class)


def _lies_by_an_image(file: Path) -> bool:
    """Such a file counts even when it is damaged, so that its labels do not go missing unnoticed."""
    return any(file.with_suffix(suffix).is_file() for suffix in IMAGE_SUFFIXES)
