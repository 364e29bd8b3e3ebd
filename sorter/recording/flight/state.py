"""Takes down all that vision has learned, and puts it back into a newly made inspector.

It follows attributes without knowing them, so vision's stages need no code for it. It takes numbers, text, arrays,
collections of those, and objects of the deciding code. All else, such as an engine's canvases, a function or the line
file, is given: the new inspector has its own. To save room, a class may list in `UNSAVED` the attributes that are
scratch, or are made from files alone. Unlike a pickle, what is read back can run no code.
"""

import sys
from collections import deque
from collections.abc import Iterable
from enum import Enum
from typing import Any

import numpy as np

from sorter.camera.frames import Format
from sorter.vision.grid import Grid
from sorter.vision.state import UnfitState

_DECIDING = (
    *("sorter.vision.", "sorter.grade.", "sorter.schedule."),
    *("sorter.core.items", "sorter.core.alarms", "sorter.camera.frames", "sorter.engine.findings"),
)
_PLAIN = frozenset({type(None), bool, int, float, str})
_COLLECTIONS: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_ALIGNMENT = 16

Tree = Any
"""A plain value, or a list that starts with its kind."""


class Unfit(Exception):
    """The state is damaged, or is of another version of vision."""


class _Given(Exception):
    pass


class Snapshots:
    """Each takes the place of the last, in one buffer."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._buffer, self._size = most_bytes, np.empty(0, np.uint8), 0

    @property
    def arrays(self) -> memoryview:
        return self._buffer.data[: self._size]

    def take(self, root: Any) -> Tree:
        """None if it is too large."""
        taker = _Taker()
        tree, self._size = taker.take((root[0].state(), root[1])), 0
        if taker.size > self._most_bytes:
            return None
        if taker.size > len(self._buffer):
            self._buffer = np.empty(self._most_bytes, np.uint8)  # Only the pages that are written take memory.
        for offset, array in taker.arrays:
            np.ndarray(array.shape, array.dtype, self._buffer, offset)[...] = array
        self._size = taker.size
        return tree


def restore(root: Any, tree: Tree, arrays: bytes) -> None:
    try:
        root[0].restore(_Restorer(arrays).make(tree, (None, root[1]))[0])
    except (UnfitState, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise Unfit from error


def _is_deciding(kind: type) -> bool:
    return kind.__module__.startswith(_DECIDING) and kind not in (Grid, Format)


def _fields(thing: object) -> list[str]:
    slots = (name for kind in type(thing).__mro__ for name in getattr(kind, "__slots__", ()) if hasattr(thing, name))
    return [*getattr(thing, "__dict__", ()), *slots]


class _Taker:
    def __init__(self) -> None:
        self.arrays: list[tuple[int, Any]] = []
        self.size = 0
        self._met: dict[int, int] = {}

    def take(self, thing: Any) -> Tree:
        if (kind := type(thing)) in _PLAIN:
            return thing
        if kind.__name__ in _COLLECTIONS:
            return [kind.__name__, self._each(thing)]
        if kind is deque:
            return ["deque", self._each(thing), thing.maxlen]
        if kind is dict:
            return ["dict", self._each(thing), self._each(thing.values())]
        if isinstance(thing, np.ndarray | np.generic) and thing.dtype.kind in "biuf":
            if isinstance(thing, np.generic):
                return ["scalar", thing.dtype.str, thing.item()]
        elif not _is_deciding(kind):
            raise _Given
        elif isinstance(thing, Enum):
            return ["enum", kind.__module__, kind.__name__, thing.name]
        elif isinstance(thing, tuple):
            return ["named", kind.__module__, kind.__name__, self._each(thing)]
        return self._shared(thing)

    def _each(self, things: Iterable[object]) -> list[Tree]:
        return list(things) if set(map(type, things)) <= _PLAIN else list(map(self.take, things))

    def _shared(self, thing: Any) -> Tree:
        """An array or an object, which several others may hold."""
        if id(thing) in self._met:
            return ["same", self._met[id(thing)]]
        number = self._met[id(thing)] = len(self._met)
        if isinstance(thing, np.ndarray):
            self.arrays.append((offset := self.size, thing))
            self.size += thing.nbytes + -thing.nbytes % _ALIGNMENT
            return ["array", number, thing.dtype.str, list(thing.shape), offset]
        names, unsaved, fields = _fields(thing), getattr(thing, "UNSAVED", ()), {}
        for name in names:
            met, arrays, size = len(self._met), len(self.arrays), self.size
            try:
                if name not in unsaved:
                    fields[name] = self.take(getattr(thing, name))
            except _Given:  # So is a collection that holds something given.
                while len(self._met) > met:
                    self._met.popitem()
                self.arrays[arrays:], self.size = [], size
        return ["object", number, type(thing).__module__, type(thing).__name__, fields, names]


class _Restorer:
    """What is there already is filled in place, since given things and views of arrays are tied to it."""

    def __init__(self, arrays: bytes) -> None:
        self._arrays = arrays
        self._made: dict[int, object] = {}
        self._filled: set[int] = set()

    def make(self, tree: Tree, old: Any = None) -> Any:
        match tree:
            case [str(kind), list(parts)] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](self._each(parts, old))
            case ["deque", parts, most]:
                return deque(self._each(parts, old), most)
            case ["dict", keys, values]:
                return dict(zip(self._each(keys, None), self._each(values, None), strict=True))
            case ["scalar", dtype, value]:
                return _numbers(dtype).type(value)
            case ["enum", module, name, member]:
                return _class(module, name)[member]
            case ["named", module, name, parts]:
                return _class(module, name)._make(self._each(parts, old))
            case ["same", number]:
                return self._made[number]
            case ["array", number, dtype, shape, offset]:
                return self._made.setdefault(
                    number, self._array(np.ndarray(shape, _numbers(dtype), self._arrays, offset), old)
                )
            case ["object", number, module, name, fields, names]:
                return self._object(number, _class(module, name), fields, names, old)
        if type(tree) not in _PLAIN:
            raise Unfit
        return tree

    def _each(self, parts: list[Tree], old: Any) -> list[Any]:
        olds = list(old) if isinstance(old, list | tuple | deque) else []
        return [self.make(part, olds[index] if index < len(olds) else None) for index, part in enumerate(parts)]

    def _claims(self, old: object) -> bool:
        free = id(old) not in self._filled
        self._filled.add(id(old))
        return free

    def _array(self, saved: Any, old: Any) -> Any:
        fits = isinstance(old, np.ndarray) and (old.shape, old.dtype) == (saved.shape, saved.dtype)
        if not (fits and old.flags.writeable and self._claims(old)):
            return saved.copy()
        old[...] = saved
        return old

    def _object(self, number: int, kind: Any, fields: dict[str, Tree], names: list[str], old: Any) -> Any:
        constant = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
        thing = self._made[number] = (
            old if type(old) is kind and not constant and self._claims(old) else object.__new__(kind)
        )
        if not set(_fields(thing)) <= set(names):
            raise Unfit
        for name, tree in fields.items():
            object.__setattr__(thing, name, self.make(tree, getattr(thing, name, None)))
        return thing


def _numbers(name: str) -> Any:
    if (dtype := np.dtype(name)).kind not in "biuf":
        raise Unfit
    return dtype


def _class(module: str, name: str) -> Any:
    if not (isinstance(kind := getattr(sys.modules[module], name), type) and _is_deciding(kind)):
        raise Unfit
    return kind
