"""Kernels: the loops over cells, pixels and boxes that numba compiles.

A kernel's annotations are its one signature, so it is compiled once and never while product runs. The machine code is
kept in `cache_folder()`. Only a process that calls a kernel imports numba.

Kernels are written as plain loops, since numba takes seconds to compile each of numpy's array expressions.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_type_hints

from numpy.typing import NDArray

Mask = Annotated[NDArray[Any], "uint8[:, ::1]"]
"""255 or 0, unless it is said to hold levels."""
Picture = Annotated[NDArray[Any], "uint8[:, :, ::1]"]
Raw = Annotated[NDArray[Any], "Array(uint8, 2, 'C', readonly=True)"]
"""A frame, with all of a row's bytes on one axis."""
Strided = Annotated[NDArray[Any], "Array(uint8, 2, 'A', readonly=True)"]
Bytes = Annotated[NDArray[Any], "uint8[::1]"]
Labels = Annotated[NDArray[Any], "int32[:, ::1]"]
Plane = Annotated[NDArray[Any], "float32[:, ::1]"]
Planes = Annotated[NDArray[Any], "float32[:, :, ::1]"]
Boxes = Annotated[NDArray[Any], "float64[:, ::1]"]
Table = Annotated[NDArray[Any], "int64[:, ::1]"]
Values = Annotated[NDArray[Any], "float32[::1]"]
Numbers = Annotated[NDArray[Any], "float64[::1]"]
Indices = Annotated[NDArray[Any], "int64[::1]"]
Flags = Annotated[NDArray[Any], "boolean[::1]"]
FlagTable = Annotated[NDArray[Any], "boolean[:, ::1]"]
Window = Annotated[tuple[int, int, int, int], "UniTuple(int64, 4)"]
Box = Annotated[tuple[float, float, float, float], "UniTuple(float64, 4)"]
"""Left, top, right and bottom."""

_SCALARS = {int: "int64", float: "float64", bool: "boolean"}
_Function = TypeVar("_Function", bound=Callable[..., Any])


def cache_folder() -> Path:
    """The user's own, as the files are code. It is safe to delete."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sorter", "kernels")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or usual)


class Locator:
    """Has numba file a kernel under its digest. By itself it goes by the source file's path and date, so it would
    compile all again after each upgrade, and yet miss a change to another file's kernel or constant."""

    def __init__(self, digest: str) -> None:
        self._digest = digest

    @classmethod
    def from_function(cls, function: Any, file: str) -> "Locator":
        return cls(function.digest)

    def get_cache_path(self) -> str:
        return str(cache_folder())

    def ensure_cache_path(self) -> None:
        cache_folder().mkdir(parents=True, exist_ok=True)

    def get_disambiguator(self) -> str:
        return self._digest

    get_source_stamp = get_disambiguator


@cache
def _announce() -> None:
    print("Compiling for this computer. This is done once, and can take a minute or more.", file=sys.stderr, flush=True)


class _Kernel:
    def __init__(self, function: Callable[..., Any], checked: bool, inner: bool) -> None:
        update_wrapper(self, function)
        self._function, self._checked, self._inner = function, checked, inner

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """numba asks for this when one kernel calls another."""
        return self.compiled._numba_type_

    @cached_property
    def compiled(self) -> Any:
        import numba

        vars(self._function)["digest"] = self._digest
        options = {"boundscheck": self._checked, "no_cpython_wrapper": self._inner, "no_cfunc_wrapper": True}
        jit = numba.jit(error_model="numpy", **options)
        compiled: Any = jit(self._function)
        signature = tuple(map(_numba_type, self._hints))
        numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.Locator"
        compiled.enable_caching()
        with suppress(OSError):  # The cache cannot be written.
            try:
                compiled.compile(signature)
            except (EOFError, pickle.UnpicklingError):  # The power failed as the cache was written.
                compiled.recompile()
                compiled.compile(signature)
        if not compiled.signatures:  # Nor can it be read.
            compiled = jit(self._function)
            compiled.compile(signature)
        compiled.disable_compile()
        if compiled.stats.cache_misses:
            _announce()
        return compiled

    @cached_property
    def _digest(self) -> str:
        code = self._function.__code__
        named = map(self._function.__globals__.get, code.co_names)
        used = [_described(each) for each in (*named, *self._hints)]
        parts = code.co_code, code.co_consts, code.co_names, self._checked, self._inner, used
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]

    @cached_property
    def _hints(self) -> list[Any]:
        return [hint for name, hint in get_type_hints(self._function, include_extras=True).items() if name != "return"]


def _described(thing: Any) -> object:
    """All of it that a kernel's machine code can depend on."""
    if isinstance(thing, _Kernel):
        return thing._digest
    if isinstance(thing, type) and hasattr(thing, "_fields"):
        return thing, [(name, _described(hint)) for name, hint in get_type_hints(thing, include_extras=True).items()]
    if inspect.ismodule(thing) or inspect.isroutine(thing):
        return thing.__name__
    return getattr(thing, "__metadata__", thing)


def _numba_type(hint: Any) -> Any:
    from numba import types
    from numba.core.sigutils import normalize_signature

    if hasattr(hint, "_fields"):
        fields = [_numba_type(each) for each in get_type_hints(hint, include_extras=True).values()]
        return types.BaseTuple.from_types(fields, hint)
    return normalize_signature(f"({_SCALARS.get(hint) or hint.__metadata__[0]},)")[0][0]


_kernels: list[_Kernel] = []


def kernel(checked: bool = True, inner: bool = False) -> Callable[[_Function], _Function]:
    """Indices are `checked` unless that would keep a loop from using vector instructions. Only other kernels can call
    an `inner` one, which halves its time to compile."""

    def mark(function: _Function) -> _Function:
        marked = _Kernel(function, checked, inner)
        if not inner:
            _kernels.append(marked)
        return cast(_Function, marked)

    return mark


def load_kernels() -> None:
    """Those of every module that has been imported. Whatever works against the clock calls this before it starts."""
    for each in _kernels:
        _ = each.compiled
