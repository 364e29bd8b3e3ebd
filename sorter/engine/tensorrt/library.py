"""The TensorRT adapter. It uses only what 10.3 to 11 share, and turns every None and False into a `Fault`."""

import time
from collections import deque
from typing import Any, NamedTuple

import tensorrt as trt

from sorter.core.errors import Fault
from sorter.engine.interface import Say
from sorter.engine.wrap import PIXELS

VERSION: str = trt.__version__
_OLDEST = (10, 3)
_WORKSPACE_BYTES = 2**30  # The default is all memory, which a Jetson shares with the CPU.
_PROGRESS_EVERY_S = 5.0

if tuple(map(int, VERSION.split(".")[:2])) < _OLDEST:
    raise Fault(f"TensorRT {VERSION} is too old. Install 10.3 or later, which comes with JetPack 6.1.")


class Sizes(NamedTuple):
    """The canvases that a plan takes, each as height and width. It is tuned for the usual one."""

    least: tuple[int, int]
    usual: tuple[int, int]
    most: tuple[int, int]


class _Log(trt.ILogger):  # type: ignore[misc]
    """A call that fails says why only here."""

    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: deque[str] = deque(maxlen=3)

    def log(self, severity: Any, msg: str) -> None:
        if int(severity) <= int(trt.ILogger.Severity.ERROR):
            self.errors.append(msg[:300])


_log = _Log()  # TensorRT keeps the first logger that it is given for the life of the process.


def _checked(result: Any, action: str, remedy: str = "Run `sorter model build --rebuild`") -> Any:
    reasons = " ".join(_log.errors) or "It gave no reason."
    _log.errors.clear()
    if result is None or result is False:
        raise Fault(f"TensorRT {VERSION} could not {action}. {remedy}. ({reasons})")
    return result


class _Progress(trt.IProgressMonitor):  # type: ignore[misc]
    def __init__(self, say: Say) -> None:
        trt.IProgressMonitor.__init__(self)
        self._say, self._steps = say, dict[str, int]()
        self._began_s = self._said_s = time.monotonic()

    def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
        self._steps[phase_name] = num_steps

    def step_complete(self, phase_name: str, step: int) -> bool:
        if (now_s := time.monotonic()) - self._said_s >= _PROGRESS_EVERY_S:
            self._said_s = now_s
            self._say(f"  {now_s - self._began_s:.0f} s: {phase_name}, step {step + 1} of {self._steps[phase_name]}")
        return True

    def phase_finish(self, phase_name: str) -> None:
        """A phase's last step has said all there is to say."""


def build(model: bytes, sizes: Sizes, say: Say) -> bytes:
    """Strongly typed: each layer runs in the type that the ONNX graph gives it, the only way that 11 has."""
    builder = _construct(trt.Builder)
    flags = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = _checked(builder.create_network(flags), "start a network")
    parser = trt.OnnxParser(network, _log)
    if not parser.parse(model):
        _log.errors.extend(parser.get_error(index).desc()[:300] for index in range(min(parser.num_errors, 3)))
        _checked(False, "read the model", "Export it again with opset 17, and without NMS")
    profile = _checked(builder.create_optimization_profile(), "make a profile")
    profile.set_shape(PIXELS, *((1, *size, 3) for size in sizes))
    config = _checked(builder.create_builder_config(), "configure the build")
    _checked(config.add_optimization_profile(profile) >= 0, f"take canvases of {sizes}", "Use a smaller frame")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    progress = config.progress_monitor = _Progress(say)  # The name keeps it alive through the build.
    plan = builder.build_serialized_network(network, config)
    del progress
    return bytes(_checked(plan, "build the engine", 'Free some memory, or set engine.precision = "fp32"'))


def _construct(kind: Any) -> Any:
    try:
        return kind(_log)
    except TypeError:  # This is how pybind11 reports a null pointer.
        return _checked(None, "start", "Check that it matches the installed CUDA and driver")


class LoadedEngine:
    """A built engine, loaded onto the GPU."""

    def __init__(self, serialised: bytes) -> None:
        self._runtime = _construct(trt.Runtime)
        # The parser registers them by itself, but a plan from the cache meets no parser.
        _checked(trt.init_libnvinfer_plugins(_log, ""), "load its plugins", "Install TensorRT again")
        self._engine = engine = _checked(self._runtime.deserialize_cuda_engine(serialised), "load the engine")
        types = {
            name: engine.get_tensor_dtype(name) for name in map(engine.get_tensor_name, range(engine.num_io_tensors))
        }
        takes_bytes = types.pop(PIXELS, None) == trt.DataType.UINT8
        # Guard: an engine has other types.
        _checked(takes_bytes and list(types.values()) == [trt.DataType.FLOAT], "keep the input and output types")
        (self._output,) = types
        self.scratch_bytes: int = engine.device_memory_size_v2

    def shape(self, height_px: int, width_px: int, scratch: int) -> "ExecutionContext":
        """Runs may share their scratch memory, since one stream takes them in turn."""
        strategy = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        context = _checked(self._engine.create_execution_context(strategy), "make a context", "Free some memory")
        context.set_device_memory(scratch, self.scratch_bytes)
        _checked(context.set_input_shape(PIXELS, (1, height_px, width_px, 3)), f"take {width_px}×{height_px} pixels")
        return ExecutionContext(context, self._output)


class ExecutionContext:
    """An execution context, held to one shape and one pair of buffers so that a CUDA graph of it stays valid."""

    def __init__(self, context: Any, output: str) -> None:
        self._context, self._output = context, output
        shape = context.get_tensor_shape(output)
        known = shape.__len__() > 1 and min(shape) > 0  # `len` refuses the -1 that stands for an unknown rank.
        _checked(known, "tell the output's size beforehand", "Export the model without NMS")
        self.result_shape: tuple[int, ...] = tuple(shape)[1:]

    def bind(self, pixels: int, results: int) -> None:
        for name, address in ((PIXELS, pixels), (self._output, results)):
            _checked(self._context.set_tensor_address(name, address), f"bind {name}")

    def enqueue(self, stream: int) -> None:
        _checked(self._context.execute_async_v3(stream), "run the model", "Start the daemon again")
