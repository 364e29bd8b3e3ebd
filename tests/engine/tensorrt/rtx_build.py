"""Run under TensorRT for RTX, whose parser and builder need no GPU: builds ONNX files with the real adapter."""

import json
import sys
from pathlib import Path

import tensorrt_rtx_libs  # noqa: F401

# isort: split
import tensorrt_rtx_bindings

tensorrt_rtx_bindings.__version__ = "11.0"  # It has the same interface, under a numbering of its own.
sys.modules["tensorrt"] = tensorrt_rtx_bindings
from sorter.core.errors import Fault  # noqa: E402
from sorter.engine.tensorrt import library  # noqa: E402

library._PROGRESS_EVERY_S = 0
outcomes = {}
for name, sizes in json.load(sys.stdin).items():
    said = []
    try:
        outcomes[name] = {"bytes": len(library.build(Path(name).read_bytes(), library.Sizes(*sizes), said.append))}
    except Fault as fault:
        outcomes[name] = {"fault": str(fault)}
    outcomes[name]["said"] = said
json.dump(outcomes, sys.stdout)
