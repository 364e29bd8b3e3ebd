"""Chooses the back end that runs a model, and says which."""

import platform
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from sorter.config.engine import EngineOptions
from sorter.core.errors import Fault, InputError
from sorter.core.files import resolved
from sorter.engine.absent import ABSENT, NoEngine
from sorter.engine.interface import Build, Engine, Say
from sorter.engine.model import Model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.tensorrt.missing import dla_remedy
from sorter.engine.trust import LEAST_ITEMS, EngineCheck

if TYPE_CHECKING:
    from sorter.engine.tensorrt.engine import TensorRtEngine

JETSON_RELEASE = Path("/etc/nv_tegra_release")


def to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def is_jetson() -> bool:
    return JETSON_RELEASE.exists() or "tegra" in platform.release()  # A container shows only the kernel's name.


def open_engine(
    model: Model,
    options: EngineOptions,
    confidence: float | None = None,
    say: Say = to_stderr,
    build: Build = "if missing",
) -> Engine:
    """`confidence` is a recipe's threshold, at which the engine must decide as the ONNX file does.

    Without one it will not sort, and only a GPU's engine is put on trial.
    """
    if model is ABSENT:
        return NoEngine()
    engine = _choose(model, options, confidence or model.usual_confidence, say, build)
    if confidence is not None and isinstance(engine, OnnxRuntimeEngine):
        engine = _tried(engine, options, confidence)  # Guard: the CPU's engine is tried too.
    say(f"Engine: {engine.description}.")
    if engine.warning:
        say(f"WARNING: {engine.warning}")
    return engine


def _choose(model: Model, options: EngineOptions, confidence: float, say: Say, build: Build) -> Engine:
    if options.backend == "tensorrt":
        return open_tensorrt(model, options, confidence, say, build)
    jetson, why = is_jetson(), ""
    if options.backend == "onnxruntime":
        why = 'engine.backend is "onnxruntime". Remove that key to use the GPU.' if jetson else ""
    elif jetson or find_spec("tensorrt"):
        try:
            return open_tensorrt(model, options, confidence, say, build)
        except (Fault, InputError) as error:
            why = str(error)
    machine = "This Jetson" if jetson else "This computer has TensorRT, but"
    warning = f"{machine} runs the model on its CPU, not its GPU, and so far more slowly. {why}" if why else ""
    return OnnxRuntimeEngine(model, options.threads, warning)


def _tried(engine: OnnxRuntimeEngine, options: EngineOptions, confidence: float) -> OnnxRuntimeEngine:
    """Some processors overflow in INT8. The slow engine that is the trial's measure then takes over."""
    folder = resolved(options.check_frames) if options.check_frames else None
    trial, warnings = EngineCheck(engine.model, folder, confidence, options.threads, brief=True), [engine.warning]
    try:
        trial.examine(engine.canvas(*trial.size_px))
    except Fault as fault:
        engine = trial.reference
        engine.description += ", in plain floating point"
        warnings.append(
            f"ONNX Runtime's fast engine may not sort on this processor, so {engine.model.path} runs in plain floating "
            f"point, and more slowly. Name the float model, or export it again. ({fault})"
        )
    if trial.items < LEAST_ITEMS:
        warnings.append(
            f"The engine was checked on only {trial.items:.0f} items. "
            "Set engine.check_frames to a folder of colour pictures of your product."
        )
    engine.warning = " ".join(filter(None, warnings))
    return engine


def open_tensorrt(model: Model, options: EngineOptions, confidence: float, say: Say, build: Build) -> "TensorRtEngine":
    try:
        from sorter.engine.tensorrt.engine import TensorRtEngine
    except ImportError as error:
        remedy = {  # Guard: pycuda has no wheel for aarch64.
            "tensorrt": "Install nvidia-jetpack, and make the virtual environment with --system-site-packages",
            "pycuda": "With /usr/local/cuda/bin on PATH, run: pip install pycuda",
        }.get(str(error.name).split(".")[0], "Install tensorrt, pycuda and NVIDIA's driver as docs/install.md says")
        raise Fault(f"TensorRT cannot be used: {error}. {dla_remedy(error) or remedy}.") from None
    return TensorRtEngine(model, options, confidence, say, build)
