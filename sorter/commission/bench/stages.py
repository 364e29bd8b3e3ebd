"""The stages that are timed. Vision marks its own with `timed`, and the engine and the source are wrapped here."""

from sorter.camera.frames import Frame, Stored
from sorter.core.images import Floats, Image
from sorter.core.stopwatch import timed
from sorter.engine.interface import Canvas, Engine

VISION_STAGES = ("find", "pack", "engine", "decode", "place", "grade")
"""In the order of the flow. `place` is whatever else an inspector does."""
STAGES = (*VISION_STAGES, "schedule")
"""Scheduling is control's work, on another core."""


class TimedEngine:
    """A GPU works while the next canvas is packed, so `engine` is the time for which vision waits."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.model, self.buffer_sets = engine, engine.model, engine.buffer_sets
        self.description, self.warning = engine.description, engine.warning

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        return _TimedCanvas(self._engine.canvas(height_px, width_px))


class _TimedCanvas:
    def __init__(self, canvas: Canvas) -> None:
        self.pixels, self.heights = canvas.pixels, canvas.heights
        self._canvas = canvas

    @timed("engine")
    def start(self, rows: int) -> None:
        self._canvas.start(rows)

    @timed("engine")
    def finish(self) -> Floats:
        return self._canvas.finish()

    @timed("engine")
    def run(self, rows: int) -> Floats:
        return self._canvas.run(rows)


class TimedSource:
    """A camera's frame is there already, so drawing or reading one counts for none of the `STAGES`."""

    def __init__(self, stored: Stored) -> None:
        self.stored, self.format = stored, stored.format

    @timed("source")
    def pixels(self, frame: Frame) -> Image:
        return self.stored.pixels(frame)

    def release(self, frame: Frame) -> None:
        self.stored.release(frame)

    def close(self) -> None:
        self.stored.close()
