"""An engine that is opened by one thread and used by another. CUDA's objects belong to the thread that made them,
so a GPU's engine is bound to a thread of its own, which does all its work and frees it."""

import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from sorter.core.images import Floats, Image
from sorter.engine.interface import Canvas, Engine
from sorter.engine.onnx_runtime import OnnxRuntimeEngine

_Inner = TypeVar("_Inner")


def bind_to_thread(open_engine: Callable[[], Engine]) -> Engine:
    bound = _BoundEngine(open_engine)
    return bound.inner if isinstance(bound.inner, OnnxRuntimeEngine) else bound


class _Bound(Generic[_Inner]):
    def __init__(self, thread: ThreadPoolExecutor, make: Callable[[], _Inner]) -> None:
        held: list[_Inner] = []
        self._thread, self._held = thread, held
        thread.submit(lambda: held.append(make())).result()
        weakref.finalize(self, thread.submit, held.clear).atexit = False

    @property
    def inner(self) -> _Inner:
        return self._held[0]


class _BoundEngine(_Bound[Engine]):
    def __init__(self, open_engine: Callable[[], Engine]) -> None:
        super().__init__(ThreadPoolExecutor(1, "engine"), open_engine)
        self.model, self.warning, self.buffer_sets = self.inner.model, self.inner.warning, self.inner.buffer_sets

    @property
    def description(self) -> str:
        return self.inner.description

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        return _BoundCanvas(self._thread, lambda: self.inner.canvas(height_px, width_px))


class _BoundCanvas(_Bound[Canvas], Canvas):
    @property
    def pixels(self) -> Image:
        return self.inner.pixels

    @property
    def heights(self) -> Sequence[int]:
        return self.inner.heights

    def start(self, rows: int) -> None:
        self._thread.submit(lambda: self.inner.start(rows)).result()

    def finish(self) -> Floats:
        return self._thread.submit(lambda: self.inner.finish()).result()
