"""Runs a graph once, as it stands. The shapes that a file declares are often missing or wrong."""

from collections.abc import Mapping

import numpy as np
import onnx

from sorter.core.errors import InputError
from sorter.core.images import Floats
from sorter.engine.onnx_library import load_onnx_runtime


def run_once(proto: onnx.ModelProto, feeds: Mapping[str, Floats]) -> dict[str, Floats]:
    onnxruntime = load_onnx_runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    names = [output.name for output in proto.graph.output]
    try:
        session = onnxruntime.InferenceSession(proto.SerializeToString(), options, ["CPUExecutionProvider"])
        results = dict(zip(names, session.run(names, feeds), strict=True))
    except Exception as error:  # Its errors share no narrower base.
        raise InputError(f"ONNX Runtime cannot run it. Export it again. ({str(error).strip()[:500]})") from None
    if not all(isinstance(result, np.ndarray) and result.dtype.kind in "biuf" for result in results.values()):
        raise InputError("gives something other than arrays of numbers. Use a model that was trained to detect.")
    return results
