"""Data sets that CVAT exports as "CVAT for images": one XML file with the shapes of every image."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from sorter.core.errors import InputError
from sorter.training.dataset.labels import LabelErrors
from sorter.training.dataset.photos import Dataset, split_called, split_in
from sorter.training.dataset.sheets import ImageLabels, Shape, corners_of, open_sheets
from sorter.training.dataset.xml_file import opening_of, place_of, read_xml

_LIMIT_MB = 128
_WITH_AREA = ("box", "polygon", "ellipse", "mask")


def is_cvat(path: Path) -> bool:
    return b"<annotations" in opening_of(path)


def open_cvat(root: Path, files: Sequence[Path]) -> Dataset:
    return open_sheets(root, files, partial(_read, root))


def _read(root: Path, file: Path, report: LabelErrors) -> Iterator[ImageLabels]:
    tree = read_xml(file, _LIMIT_MB)
    if (track := tree.find("track")) is not None:
        raise InputError(f'{place_of(file, track)}: holds tracks. Export it as "CVAT for images", with its images.')
    for image in tree.iterfind("image"):
        subset, size = image.get("subset", ""), (image.get("width"), image.get("height"))
        # A project's export has a folder of images for each subset, and their names may repeat.
        name = "/".join(filter(None, (subset, image.get("name"))))
        split = split_called(subset) or split_in(file.relative_to(root)) or "train"
        yield ImageLabels(file, place_of(file, image), [name], size, list(_shapes(file, image, report)), split)


def _shapes(file: Path, image: Element, report: LabelErrors) -> Iterator[Shape]:
    for element in image:
        where, name = place_of(file, element), element.get("label", "").strip()
        if element.tag not in _WITH_AREA:
            report.leave_out("tags, points and lines", where)
        elif not name:
            report.error(f"{where}: the {element.tag} has no label. Give its class.")
        else:
            try:
                yield Shape(where, name, _corners(element))
            except (KeyError, ValueError):
                report.error(f"{where}: the {element.tag} lacks a coordinate, or has one that is no plain number.")


def _corners(element: Element) -> list[float]:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    if element.tag == "polygon":
        return corners_of([list(map(float, point.split(","))) for point in element.attrib["points"].split(";")])
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    turn = math.radians(float(element.get("rotation", 0)))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    if element.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        across, down = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        x, y, a, b = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
        across, down = a * cos + b * sin, a * sin + b * cos
    return [x - across, y - down, x + across, y + down]
