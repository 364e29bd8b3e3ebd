"""The line file's [engine] table."""

from typing import Literal

from pydantic import Field

from sorter.config.toml_file import Section, Text

Precision = Literal["fp16", "fp32"]


class EngineOptions(Section):
    backend: Literal["auto", "onnxruntime", "tensorrt"] = "auto"
    """The library that runs the model. `"auto"` takes TensorRT where it can be used, and otherwise ONNX Runtime on the
    processor."""
    threads: int = Field(default=1, ge=1, le=64)
    """The number of processor cores for ONNX Runtime."""
    precision: Precision = "fp16"
    """For float models: INT8 comes from `sorter model quantize --symmetric`. Only TensorRT uses it."""
    cuda_graphs: bool = True
    """Whether TensorRT replays each run as one CUDA graph, where it can."""
    check_frames: Text | None = None
    """A folder of colour pictures of product, on which the engine is checked before it sorts. By default,
    `check_frames` beside the model, or else drawn seeds."""
    cache_dir: Text | None = None
    """The folder for built TensorRT engines. By default it is under systemd's `CacheDirectory=`, or else
    `XDG_CACHE_HOME`, or else it is `~/.cache/sorter/engines`."""
