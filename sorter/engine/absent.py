"""What stands in for the model and its engine under `model = "none"`. It has no classes, and finds nothing."""

from pathlib import Path

import numpy as np
import onnx

from sorter.config.recipe import NO_MODEL
from sorter.core.images import Floats, Image
from sorter.engine.interface import Canvas
from sorter.engine.model import Model

ABSENT = Model(Path(NO_MODEL), onnx.ModelProto(), names=(), stride=32)


class _BlankCanvas(Canvas):
    def __init__(self, height_px: int, width_px: int) -> None:
        self._pixels = np.zeros((height_px, width_px, 3), np.uint8)

    @property
    def pixels(self) -> Image:
        return self._pixels

    @property
    def heights(self) -> list[int]:
        return [len(self._pixels)]

    def start(self, rows: int) -> None:
        """There is nothing to run."""

    def finish(self) -> Floats:
        return np.zeros((5, 0), np.float32)


class NoEngine:
    model, description, warning, buffer_sets = ABSENT, "none, as the recipe has no model", "", 1

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        return _BlankCanvas(height_px, width_px)
