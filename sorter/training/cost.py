"""What a network costs to run: its size, and its time on this machine."""

import copy
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from sorter.engine.layouts.table import USUAL_PX
from sorter.engine.model import Model, load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.size import Size
from sorter.training.checkpoint import TrainedNetwork
from sorter.training.export import export
from sorter.training.networks import DetectorNetwork

_ENOUGH_S = 0.25
_FEWEST_RUNS = 3


def exported(trained: TrainedNetwork) -> Model:
    with tempfile.TemporaryDirectory() as scratch:
        export(trained.network, trained.names, trained.architecture, Path(scratch, "model.onnx"))
        return load_model("model.onnx", Path(scratch))


def latencies_ms(models: Sequence[Model], each_s: float = _ENOUGH_S) -> list[float]:
    """The median for 640×640 on one core. The models take turns, and CPU time counts, so load sways it little."""
    canvases = [OnnxRuntimeEngine(model).canvas(*USUAL_PX) for model in models]
    times_s: list[list[float]] = [[] for _ in models]
    while len(times_s[0]) < _FEWEST_RUNS or sum(map(sum, times_s)) < each_s * len(models):
        for canvas, taken_s in zip(canvases, times_s, strict=True):
            began_s = time.thread_time()
            canvas.run(USUAL_PX[0])
            taken_s.append(time.thread_time() - began_s)
    return [1000 * statistics.median(taken_s) for taken_s in times_s]


def measure(network: DetectorNetwork, size_px: tuple[int, int]) -> Size:
    """As it will be run, with its parallel branches fused."""
    shapes_only = copy.deepcopy(network).eval().fuse().to("meta")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        shapes_only(torch.zeros(1, 3, *size_px, device="meta"))
    return Size(sum(weights.numel() for weights in shapes_only.parameters()), counter.get_total_flops() / 1e9)
