"""Data sets that CVAT exports as "CVAT for images": one XML file with the shapes of every image."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from sorter.core.errors import InputError
from sorter.training.dataset.label_set import LabelSet, Shape, corners_of
from sorter.training.dataset.photos import split_called
from sorter.training.dataset.xml_file import opening_of, place_of, read_xml

_LIMIT_MB = 128
_WITH_AREA = ("box", "polygon", "ellipse", "mask")


def is_cvat(path: Path) -> bool:
    return b"<annotations" in opening_of(path)


def read_cvat(file: Path, labels: LabelSet) -> None:
    tree = read_xml(file, _LIMIT_MB)
    for track in tree.iterfind("track"):
        raise InputError(f'{place_of(file, track)}: holds tracks. Export it as "CVAT for images", with its images.')
    for image in tree.iterfind("image"):
        shapes = []
        for element in image:
            where = place_of(file, element)
            if element.tag not in _WITH_AREA:
                labels.report.leave_out("tags, points and lines", where)
                continue
            with labels.report.checking(where):
                shapes.append(_shape(where, element))
        subset, size = image.get("subset", ""), (image.get("width"), image.get("height"))
        # A project's export has a folder of images for each subset, and their names may repeat.
        name = "/".join(filter(None, (subset, image.get("name"))))
        with labels.report.checking(place_of(file, image)):
            labels.add(labels.claim(file, name), size, shapes, split_called(subset) or labels.split_of(file))


def _shape(where: str, element: Element) -> Shape:
    name = element.get("label", "").strip()
    if not name:
        raise ValueError(f"the {element.tag} has no label. Give its class")
    try:
        return Shape(where, name, _corners(element))
    except (KeyError, ValueError):
        raise ValueError(f"the {element.tag} lacks a coordinate, or has one that is no plain number") from None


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
