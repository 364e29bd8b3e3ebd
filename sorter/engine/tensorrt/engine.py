"""Builds or loads a model's plan, puts it on trial, and only then hands out canvases."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sorter.config.engine import EngineOptions
from sorter.core.errors import Fault
from sorter.core.files import resolved
from sorter.engine.interface import USUAL_CANVAS_PX, Build, Canvas, Say, Unbuilt
from sorter.engine.model import Model
from sorter.engine.tensorrt import cache, library
from sorter.engine.tensorrt.canvas import GpuCanvas
from sorter.engine.tensorrt.gpu import Gpu
from sorter.engine.tensorrt.library import LoadedEngine, Sizes
from sorter.engine.tensorrt.precision import prepare, usable
from sorter.engine.trust import EngineCheck

_LEAST_PX = 128  # A model that keeps its 300 best candidates needs as many to choose from.
_PLAN_STEP_PX = 2048  # One plan serves every canvas up to this size, and so most cameras.
_HEIGHTS = 4  # Each takes an execution context and a graph.
_REMEDIES = {
    "FP16": 'Set engine.precision = "fp32", or name a model that was exported in FP32.',
    "FP32": "Run `sorter model build --rebuild`, or export the model with another opset.",
    "INT8": "Name the float model, which then runs in FP16.",
}


@dataclass(frozen=True, slots=True)
class Trusted:
    path: Path
    built: bool
    sizes: Sizes
    decisions: int
    plan: LoadedEngine
    scratch: Any


class TensorRtEngine:
    buffer_sets = 2
    warning = ""

    def __init__(self, model: Model, options: EngineOptions, confidence: float, say: Say, build: Build) -> None:
        self._gpu, self._say, self._builds = Gpu(), say, build
        self.model = usable(model)
        frames = resolved(options.check_frames) if options.check_frames else None
        self._trial = EngineCheck(self.model, frames, confidence, options.threads)  # Before minutes go into a build.
        graph, self.precision = prepare(self.model, options.precision)
        self._onnx = graph.SerializeToString(deterministic=True)
        self._folder = resolved(options.cache_dir) if options.cache_dir else cache.default_folder()
        self._no_graphs = "" if options.cuda_graphs else "engine.cuda_graphs is false"
        self.plans: list[Trusted] = []
        self._plan_for(*self._trial.size_px)

    @property
    def description(self) -> str:
        buffers = "mapped buffers" if self._gpu.integrated else "asynchronous copies"
        graphs = f"no CUDA graphs ({self._no_graphs})" if self._no_graphs else "CUDA graphs"
        return f"TensorRT {library.VERSION} on {self._gpu.name}, {self.precision}, with {buffers} and {graphs}"

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        size_px = self.model.fixed_px or self._fit(height_px, width_px)
        trusted = self._plan_for(*size_px)
        return self._canvas(trusted.plan, trusted.scratch, *size_px)

    def _fit(self, height_px: int, width_px: int) -> tuple[int, int]:
        return self.model.round_up(max(height_px, _LEAST_PX)), self.model.round_up(max(width_px, _LEAST_PX))

    def _canvas(self, plan: LoadedEngine, scratch: Any, height_px: int, width_px: int) -> GpuCanvas:
        steps = {self._fit(height_px * step // _HEIGHTS, width_px)[0] for step in range(1, _HEIGHTS + 1)}
        canvas = GpuCanvas(self._gpu, plan, scratch, [height_px] if self.model.fixed_px else sorted(steps), width_px)
        self._no_graphs = self._no_graphs or canvas.capture()
        return canvas

    def _plan_for(self, height_px: int, width_px: int) -> Trusted:
        for trusted in self.plans:
            if height_px <= trusted.sizes.most[0] and width_px <= trusted.sizes.most[1]:
                return trusted
        if fixed := self.model.fixed_px:
            sizes = Sizes(fixed, fixed, fixed)
        else:
            most = (-(-side // _PLAN_STEP_PX) * _PLAN_STEP_PX for side in (height_px, width_px))
            sizes = Sizes(self._fit(0, 0), self._fit(*USUAL_CANVAS_PX), self._fit(*most))
        # Guard: an engine is from another TensorRT.
        path = cache.path_for(self._folder, self._onnx, library.VERSION, self._gpu.identity, sizes)
        with self._gpu.current():
            cached = None if self._builds == "anew" else self._load(path)
            plan = cached or self._build(path, sizes)
            scratch = self._gpu.scratch(plan.scratch_bytes)
        canvas = self._canvas(plan, scratch, *self._trial.size_px)
        try:
            decisions = self._trial.examine(canvas)  # Guard: FP16 finds nothing.
        except Fault as fault:
            raise Fault(
                f"The {self.precision} engine of {self.model.path} may not sort. {_REMEDIES[self.precision]} ({fault})"
            ) from None
        self.plans.append(Trusted(path, cached is None, sizes, decisions, plan, scratch))
        return self.plans[-1]

    def _load(self, path: Path) -> LoadedEngine | None:
        if serialised := cache.read(path):
            with suppress(Fault):  # Guard: a refused engine is built again.
                return LoadedEngine(serialised)
        if path.is_file():
            self._say(f"{path}: is damaged, or TensorRT refuses it.")
        return None

    def _build(self, path: Path, sizes: Sizes) -> LoadedEngine:
        if self._builds == "never":
            raise Unbuilt
        self._say(f"Building the {self.precision} engine of {self.model.path}. This takes minutes, once.")
        serialised = library.build(self._onnx, sizes, self._say)
        plan = LoadedEngine(serialised)
        try:
            cache.write(path, serialised)
        except OSError as error:
            self._say(
                f"WARNING: {path.parent}: cannot be written: {error.strerror}. Every start builds the engine again "
                "until engine.cache_dir names a folder that can be."
            )
        return plan
