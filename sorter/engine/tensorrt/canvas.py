"""A canvas on the GPU. Every height is bound and warmed up beforehand, so a run allocates nothing."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sorter.core.errors import Fault
from sorter.core.images import Floats, Image
from sorter.engine.interface import Canvas
from sorter.engine.tensorrt.gpu import Buffer, Gpu
from sorter.engine.tensorrt.graphs import CannotCapture, Graph
from sorter.engine.tensorrt.library import LoadedEngine


class GpuCanvas(Canvas):
    def __init__(self, gpu: Gpu, plan: LoadedEngine, scratch: Any, heights: Sequence[int], width_px: int) -> None:
        self._gpu, self._heights, self._scratch = gpu, heights, scratch
        self._started: Floats | None = None
        with gpu.current():
            self._runs = {rows: plan.shape(rows, width_px, int(scratch)) for rows in heights}
            sizes = {rows: math.prod(run.result_shape) for rows, run in self._runs.items()}
            self._input = Buffer(gpu, (heights[-1], width_px, 3), np.uint8)
            self._output = Buffer(gpu, (max(sizes.values()),), np.float32)
            self._done = gpu.new_mark()
            self._results: dict[int, Floats] = {}
            self._launches: dict[int, Callable[[], None]] = {}
            for rows, run in self._runs.items():
                run.bind(self._input.address, self._output.address)
                self._results[rows] = self._output.array[: sizes[rows]].reshape(run.result_shape)
                self._launches[rows] = partial(run.enqueue, gpu.stream.handle)
        self._warm_up()

    def _warm_up(self) -> None:
        for rows in self._heights:
            self.run(rows)

    def capture(self) -> str:
        """Replays each run from a CUDA graph from now on. Returns why it cannot, if it cannot."""
        try:
            with self._gpu.current():
                graphs = {rows: Graph(self._gpu.stream.handle, launch) for rows, launch in self._launches.items()}
        except CannotCapture as reason:
            why_not = str(reason)
        else:
            why_not, self._launches = "", {rows: graph.launch for rows, graph in graphs.items()}
        self._warm_up()  # A graph's first launch uploads it, and a failed capture must have left no harm.
        return why_not

    @property
    def pixels(self) -> Image:
        return self._input.array

    @property
    def heights(self) -> Sequence[int]:
        return self._heights

    def start(self, rows: int) -> None:
        self._started, result = None, self._results[rows]
        # Guard: a run that writes nothing.
        result.flat[-1] = np.nan  # A run that never happens must not pass the last result off as its own.
        with self._gpu.current():
            self._input.send(self.pixels[:rows])
            self._launches[rows]()
            self._output.fetch(result)
            self._gpu.set_mark(self._done)
        self._started = result

    def finish(self) -> Floats:
        result, self._started = self._started, None
        if result is None:
            raise Fault("The engine was asked for the result of a run that did not start.")
        with self._gpu.current():
            self._gpu.wait_for(self._done)
        return result
