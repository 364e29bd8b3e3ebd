"""Pascal VOC data sets: an XML file for each image."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from sorter.core.files import read_text
from sorter.training.dataset.label_set import LabelSet, Shape, open_label_files
from sorter.training.dataset.photos import Dataset, split_called
from sorter.training.dataset.xml_file import opening_of, place_of, read_xml

_LIMIT_MB = 4
_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def is_voc(path: Path) -> bool:
    return b"<annotation" in opening_of(path).replace(b"<annotations", b"")


def open_voc(root: Path, files: Sequence[Path]) -> Dataset:
    return open_label_files(root, files, partial(_read, _image_sets(root)))


def _read(listed: dict[str, str], file: Path, labels: LabelSet) -> None:
    tree, shapes = read_xml(file, _LIMIT_MB), []
    for item in tree.iterfind("object"):
        where = place_of(file, item)
        with labels.report.checking(where):
            shapes.append(_shape(where, item))
    size = _text(tree, "size/width"), _text(tree, "size/height")
    split = listed.get(file.stem.casefold()) if listed else labels.split_of(file.parent)
    with labels.report.checking(place_of(file, next(tree.iter("filename"), tree))):
        labels.add(labels.claim(file, _text(tree, "filename"), beside=True), size, shapes, split)


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _image_sets(root: Path) -> dict[str, str]:
    """Each listed image's split. `val.txt` is read after `trainval.txt`, and overrules it."""
    lists = sorted(root.glob("**/ImageSets/Main/*.txt"), key=lambda file: file.stem.casefold() != "trainval")
    return {
        line.strip().casefold(): split
        for file in lists
        if (split := split_called(file.stem))
        for line in read_text(file, 16 * _LIMIT_MB).splitlines()
        if line.strip()
    }


def _shape(where: str, item: Element) -> Shape:
    """Corners are as written. VOC itself counts from 1 and its labelling tools from 0, and no file says which."""
    name = _text(item, "name")
    if not name:
        raise ValueError("the object has no <name>. Give its class")
    try:
        return Shape(where, name, [float(_text(item, f"bndbox/{corner}")) for corner in _CORNERS])
    except ValueError:
        raise ValueError("the object needs a <bndbox> of xmin, ymin, xmax and ymax, as plain numbers") from None
