"""The cuda-bindings adapter: records a run's kernel launches once, and replays them as one. pycuda cannot."""

import weakref
from collections.abc import Callable
from typing import Any

from sorter.core.errors import Fault


class CannotCapture(Exception):
    """The run is sound, and must be queued the ordinary way."""


class Graph:
    def __init__(self, stream: int, enqueue: Callable[[], None]) -> None:
        """`enqueue` must have run once already. Its buffers' addresses and shapes are frozen."""
        try:
            from cuda.bindings import driver

            self._stream = driver.CUstream(stream)
            mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
            _captured(driver.cuStreamBeginCapture(self._stream, mode))
        except ImportError:
            raise CannotCapture("cuda-bindings is not installed") from None
        except RuntimeError as error:  # It looks the driver's functions up at the first call.
            raise CannotCapture(f"cuda-bindings does not fit this driver: {error}") from None
        refusal = None
        try:
            enqueue()
        except Fault:
            refusal = CannotCapture("the model cannot be captured")
        finally:
            ended = driver.cuStreamEndCapture(self._stream)  # Or the stream would go on recording.
        (graph,) = _captured(ended)
        try:
            if refusal:
                raise refusal
            (self._graph,) = _captured(driver.cuGraphInstantiate(graph, 0))
            weakref.finalize(self, driver.cuGraphExecDestroy, self._graph).atexit = False
        finally:
            _captured(driver.cuGraphDestroy(graph))
        self._launch = driver.cuGraphLaunch

    def launch(self) -> None:
        (status,) = self._launch(self._graph, self._stream)
        if status:
            raise Fault(f"A CUDA graph did not start: {status.name}. If it recurs, set engine.cuda_graphs = false.")


def _captured(reply: tuple[Any, ...]) -> tuple[Any, ...]:
    if reply[0]:
        raise CannotCapture(f"capture failed with {reply[0].name}")
    return reply[1:]
