"""Architectures. Each one decodes to the common layout and knows its own loss, so one trainer serves all."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from sorter.core.errors import InputError, choose_from
from sorter.training.networks import yolov5, yolov7, yolov8
from sorter.training.networks.blocks import conv
from sorter.training.networks.detector import DetectorNetwork
from sorter.training.networks.resnet import ResNetSieve
from sorter.training.networks.sieve import Sieve

__all__ = ["ARCHITECTURES", "DetectorNetwork", "Sieve", "build", "conv"]

_NARROWEST, _WIDEST = 0.05, 2


class Architecture(NamedTuple):
    build: Callable[[int, float, Collection[str]], DetectorNetwork]
    switches: tuple[str, ...] = ()
    switched_on: bool = False


ARCHITECTURES = {
    "sieve": Architecture(lambda classes, width, _: Sieve(classes, width)),
    "sieve-resnet18": Architecture(lambda classes, width, _: ResNetSieve(classes, width)),
    "ssad-yolov8s": Architecture(yolov8.build, yolov8.CHANGES, switched_on=True),
    "yolo-sbwl": Architecture(yolov7.build, yolov7.CHANGES, switched_on=True),
    "yolov5s-super": Architecture(yolov5.build, yolov5.CHANGES, switched_on=True),
    "yolov8s": Architecture(yolov8.build, yolov8.CHANGES),
    "yolov7": Architecture(yolov7.build, yolov7.CHANGES),
    "yolov5s": Architecture(yolov5.build, yolov5.CHANGES),
}


def build(architecture: str, classes: int) -> DetectorNetwork:
    """`architecture` is a name, with any settings after a colon: `yolo-sbwl:width=0.25,simam=off`."""
    name, listed = split_name(architecture)
    if name not in ARCHITECTURES:
        raise InputError(f'There is no architecture "{name}". {choose_from(name, ARCHITECTURES)}')
    chosen = ARCHITECTURES[name]
    try:
        settings = _read_settings(listed, ("width", *chosen.switches))
        width = _read_width(settings.get("width", "1"))
        usual = "on" if chosen.switched_on else "off"
        changes = [switch for switch in chosen.switches if _is_on(switch, settings.get(switch, usual))]
    except InputError as error:
        raise InputError(f'Architecture "{architecture}": {error}') from None
    return chosen.build(classes, width, changes)


def split_name(architecture: str) -> tuple[str, str]:
    """The name, and the text of its settings."""
    name, _, listed = architecture.lower().partition(":")
    return name.strip(), listed


def _read_settings(listed: str, known: Collection[str]) -> dict[str, str]:
    settings = {}
    for setting in filter(str.strip, listed.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if key not in known:
            raise InputError(f'there is no setting "{key}". {choose_from(key, known)}')
        if key in settings:
            raise InputError(f"{key} is given twice. Give it once.")
        settings[key] = value
    return settings


def _read_width(text: str) -> float:
    try:
        width = float(text)
    except ValueError:
        width = math.nan
    if not _NARROWEST <= width <= _WIDEST:
        raise InputError(f'width is "{text}". Give a number from {_NARROWEST} to {_WIDEST}, as in width=0.25.')
    return width


def _is_on(switch: str, text: str) -> bool:
    if text not in ("on", "off"):
        raise InputError(f'{switch} is "{text}". Write {switch}=on or {switch}=off.')
    return text == "on"
