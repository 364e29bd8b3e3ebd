"""The ONNX Runtime back end, on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sorter.core.errors import Fault, InputError
from sorter.core.images import Floats, Image
from sorter.engine.flat_stem import flatten_stem
from sorter.engine.int8_rewrites import rewrite
from sorter.engine.interface import Canvas
from sorter.engine.model import Model
from sorter.engine.onnx_library import load_onnx_runtime
from sorter.engine.wrap import PIXELS, take_pixels


class OnnxRuntimeEngine:
    buffer_sets = 1

    def __init__(self, model: Model, threads: int = 1, warning: str = "", in_float: bool = False) -> None:
        """`in_float` runs the graph as it stands, in floating point, which is slow but alike on every processor."""
        self.model, self.warning = model, warning
        self.description = f"ONNX Runtime on the CPU, {threads} thread{'s' * (threads > 1)}"
        onnxruntime = load_onnx_runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # A spinning worker would take the core that the control process needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.disable_quant_qdq", str(int(in_float)))
        wrapped = take_pixels(model.proto)
        if in_float:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        else:
            flatten_stem(wrapped)
            rewrite(wrapped)
        try:
            self._session = onnxruntime.InferenceSession(wrapped.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise InputError(f"{model.path}: ONNX Runtime cannot load it. Export it again. ({error})") from None

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        model = self.model
        if model.fixed_px:
            return _Canvas(self._session, model.fixed_px[:1], model.fixed_px[1])
        heights = range(model.stride, model.round_up(height_px) + 1, model.stride)
        return _Canvas(self._session, heights, model.round_up(width_px))


class _Canvas(Canvas):
    def __init__(self, session: Any, heights: Sequence[int], width_px: int) -> None:
        self._session, self._heights = session, heights
        self._pixels = np.zeros((heights[-1], width_px, 3), np.uint8)
        self._bound: dict[int, tuple[Any, Floats]] = {}
        self._results = np.empty(0, np.float32)
        self.start(heights[-1])

    @property
    def pixels(self) -> Image:
        return self._pixels

    @property
    def heights(self) -> Sequence[int]:
        return self._heights

    def start(self, rows: int) -> None:
        try:
            if rows in self._bound:
                self._session.run_with_iobinding(self._bound[rows][0])
            else:
                self._bind(rows)
        except Exception as error:
            raise Fault(f"The engine failed. Check the model with `sorter detect`. ({error})") from None
        self._rows = rows

    def finish(self) -> Floats:
        return self._bound[self._rows][1]

    def _bind(self, rows: int) -> None:
        """The first run of each height finds its output's shape. All heights share the two buffers."""
        binding = self._session.io_binding()
        binding.bind_cpu_input(PIXELS, self.pixels[None, :rows])
        output = self._session.get_outputs()[0].name
        binding.bind_output(output)
        self._session.run_with_iobinding(binding)
        first = binding.get_outputs()[0].numpy()
        if not self._bound:
            self._results = np.empty(first.size, np.float32)
        result = self._results[: first.size].reshape(first.shape[1:])
        result[:] = first[0]
        binding.bind_output(output, "cpu", 0, np.float32, first.shape, result.ctypes.data)
        self._bound[rows] = binding, result
