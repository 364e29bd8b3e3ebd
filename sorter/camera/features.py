"""A camera's features, by name. This is the adapter for GenApi."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from genicam import genapi, gentl

from sorter.camera.refusal import Refused
from sorter.config.camera import Value
from sorter.core.errors import Fault, choose_from

LIBRARY_ERRORS = (genapi.GenericException, gentl.GenericException)

_KINDS = {
    genapi.IInteger: "integer",
    genapi.IFloat: "float",
    genapi.IBoolean: "boolean",
    genapi.IEnumeration: "choice",
    genapi.IString: "text",
    genapi.ICommand: "command",
}
_TRUTHS = {"true": True, "1": True, "on": True, "false": False, "0": False, "off": False}
_ROUNDING = 0.02  # Cameras round floats to steps that they do not state.


class Feature(NamedTuple):
    name: str
    kind: str
    value: Value | None
    writable: bool
    unit: str = ""
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


def reason(error: object) -> str:
    """A library's message, without the places in its source code."""
    return re.split(r" : \w+ thrown| \(ID: |\n", str(error))[0].removeprefix("GenTL exception: ").rstrip(". ")


@contextmanager
def as_fault(what: str, remedy: str = "Check its cable and its power") -> Iterator[None]:
    try:
        yield
    except LIBRARY_ERRORS as error:
        raise Fault(f"{what}: {reason(error)}. {remedy}.") from None


class Features:
    """The camera's, and after them its stream's. Values are read from the device, never from GenApi's cache."""

    def __init__(self, *node_maps: Any) -> None:
        self._maps = node_maps

    def _knows(self, name: str) -> bool:
        return name.isidentifier() and any(each.has_node(name) for each in self._maps)

    def _node(self, name: str) -> Any:
        return next((each for each in self._maps if each.has_node(name)), self._maps[0]).get_node(name)

    def kind(self, name: str) -> str | None:
        """None if the camera lacks the feature, or does not offer it in its present state."""
        with as_fault(f"The camera did not answer for {name}"):
            if not self._knows(name):
                return None
            node = self._node(name)
            return _KINDS.get(type(node)) if genapi.is_available(node) else None

    def has(self, name: str) -> bool:
        return self.kind(name) is not None

    def writable(self, name: str) -> bool:
        with as_fault(f"The camera did not answer for {name}"):
            return self.has(name) and bool(genapi.is_writable(self._node(name)))

    def first(self, *names: str) -> str:
        """Makers name one feature differently. With none of the names, the first is the one to be missed."""
        return next(filter(self.has, names), names[0])

    def choices(self, name: str) -> tuple[str, ...]:
        with as_fault(f"The camera did not answer for {name}"):
            return tuple(self._node(name).symbolics) if self.kind(name) == "choice" else ()

    def steps(self, name: str) -> range:
        """The values that an integer takes now."""
        if self.kind(name) != "integer":
            raise Refused(self._missing(name))
        with as_fault(f"The camera did not answer for {name}"):
            node = self._node(name)
            return range(node.min, node.max + 1, node.inc)

    def get(self, name: str) -> Any:
        with as_fault(f"The camera did not answer for {name}"):
            node = self._node(name)
            return (node.to_string if isinstance(node, genapi.IEnumeration) else node.get_value)(False, True)

    def run(self, name: str) -> None:
        with as_fault(f"The camera did not run {name}"):
            self._node(name).execute()

    def set(self, name: str, value: Value) -> Value:
        """Writes a value, and returns what the camera reads back. A command is run if `value` is true."""
        if not self.has(name):
            raise Refused(self._missing(name))
        feature, node = self._describe(name), self._node(name)
        wanted = _fit(feature, value)
        if not feature.writable:
            if feature.value == wanted:
                return wanted
            raise _refusal(feature, value, "it is read-only, or locked by another feature")
        try:
            if feature.kind != "command":
                node.value = wanted
            elif wanted:
                node.execute()
        except LIBRARY_ERRORS as error:
            raise _refusal(feature, value, reason(error)) from None
        if feature.value is None:
            return wanted
        read: Value = self.get(name)
        if isinstance(read, float) and isinstance(wanted, float):
            if math.isclose(read, wanted, rel_tol=_ROUNDING, abs_tol=node.inc if node.has_inc() else _ROUNDING):
                return read
        elif read == wanted:
            return read
        raise _refusal(feature, value, f"it reads back as {read}")

    def prefer(self, name: str, value: Value) -> None:
        """Sets a feature only if this camera lets it take that value."""
        if self.writable(name) and (self.kind(name) != "choice" or value in self.choices(name)):
            self.set(name, value)

    def set_selected(self, target: str, value: Value) -> Value:
        """`target` is a feature's name. `BalanceRatio[Red]` first sets the feature's selector to Red."""
        if not (parts := re.fullmatch(r"(\w+)\s*\[\s*(\w+)\s*]", target, re.ASCII)):
            return self.set(target, value)
        name, entry = parts.groups()
        if not self._knows(name):
            raise Refused(self._missing(name))
        if not (selectors := self._node(name).node.selecting_features):
            raise Refused(f"{name} has no selector on this camera. Remove [{entry}].")
        names = [selector.node.name for selector in selectors]
        self.set(next((each for each in names if entry in self.choices(each)), names[0]), entry)
        return self.set(name, value)

    def all(self) -> list[Feature]:
        """A feature that cannot be read just now has no value."""
        features = []
        for name in self._names():
            try:
                features.append(self._describe(name))
            except Fault:
                features.append(Feature(name, str(self.kind(name)), None, False))
        return features

    def _names(self) -> list[str]:
        names = {node.node.name for each in self._maps for node in each.nodes if node.node.is_feature()}
        return sorted(filter(self.has, names))

    def _describe(self, name: str) -> Feature:
        kind, node = str(self.kind(name)), self._node(name)
        with as_fault(f"The camera did not answer for {name}"):
            readable = kind != "command" and genapi.is_readable(node)
            feature = Feature(name, kind, self.get(name) if readable else None, self.writable(name))
            if readable and kind in ("integer", "float"):
                return feature._replace(unit=node.unit, limits=(node.min, node.max))
            return feature._replace(choices=self.choices(name))

    def _missing(self, name: str) -> str:
        if self._knows(name):
            return f"The camera does not offer {name} with its present settings. See `sorter camera features`."
        guess = choose_from(name, self._names())
        return f"The camera has no {name}. {guess if guess.endswith('?') else 'See `sorter camera features`.'}"


def _fit(feature: Feature, value: Value) -> Value:
    """`value`, which may be text from a command line, as the type that the feature takes."""
    text = str(value)
    try:
        if feature.kind in ("boolean", "command"):
            return _TRUTHS[text.lower()]
        if feature.kind == "choice":
            return {choice.lower(): choice for choice in feature.choices}[text.lower()]
        if feature.kind == "text":
            return text
        number = float(text) if feature.kind == "float" else _whole(text)
    except (KeyError, ValueError):
        raise _refusal(feature, value, f"it is not {'an' if feature.kind[0] == 'i' else 'a'} {feature.kind}") from None
    low, high = feature.limits or (-(2**63), 2**63 - 1)
    if not low <= number <= high:
        raise _refusal(feature, value, "it is out of range")
    return number


def _whole(text: str) -> int:
    return int(text, 16) if text.lower().startswith("0x") else int(text.removesuffix(".0"))


def _refusal(feature: Feature, value: Value, why: str) -> Refused:
    if feature.choices and feature.writable:
        others = [choice for choice in feature.choices if choice != value] or feature.choices
        remedy = f"Use one of: {', '.join(others)}."
    elif feature.limits and feature.writable:
        remedy = f"It takes {feature.limits[0]:.10g} to {feature.limits[1]:.10g} {feature.unit}".rstrip() + "."
    else:
        remedy = "See `sorter camera features`."
    return Refused(f"The camera refuses {feature.name} = {value}: {why}. {remedy}")
