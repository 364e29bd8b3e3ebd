"""An engine that is opened by one thread and used by another. CUDA's objects belong to the thread that made them,
so a GPU's engine is lodged in a thread of its own, which does all its work and frees it."""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sorter.core.images import Floats, Image
from sorter.engine.interface import Canvas, Engine
from sorter.engine.model import Model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine

_Guest = TypeVar("_Guest")
_Result = TypeVar("_Result")


def lodge(open_engine: Callable[[], Engine]) -> Engine:
    lodged = _LodgedEngine(ThreadPoolExecutor(1, "engine"), open_engine)
    return lodged.guest if isinstance(lodged.guest, OnnxRuntimeEngine) else lodged


class _Lodged(Generic[_Guest]):
    def __init__(self, thread: ThreadPoolExecutor, make: Callable[[], _Guest]) -> None:
        held: list[_Guest] = []
        self._thread, self._held = thread, held
        self._there(lambda: held.append(make()))
        weakref.finalize(self, thread.submit, held.clear).atexit = False

    @property
    def guest(self) -> _Guest:
        return self._held[0]

    def _there(self, work: Callable[[], _Result]) -> _Result:
        return self._thread.submit(work).result()


class _LodgedEngine(_Lodged[Engine]):
    @property
    def model(self) -> Model:
        return self.guest.model

    @property
    def description(self) -> str:
        return self.guest.description

    @property
    def warning(self) -> str:
        return self.guest.warning

    @property
    def buffer_sets(self) -> int:
        return self.guest.buffer_sets

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        return _LodgedCanvas(self._thread, lambda: self.guest.canvas(height_px, width_px))


class _LodgedCanvas(_Lodged[Canvas], Canvas):
    @property
    def pixels(self) -> Image:
        return self.guest.pixels

    @property
    def heights(self) -> Sequence[int]:
        return self.guest.heights

    def start(self, rows: int) -> None:
        self._there(lambda: self.guest.start(rows))

    def finish(self) -> Floats:
        return self._there(lambda: self.guest.finish())
