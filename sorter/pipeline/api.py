"""The public Python API."""

import math
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path

from sorter.camera.frames import Stored, lines_in
from sorter.camera.line_scan import StitchedFrames
from sorter.config.line import LineFile, load_line
from sorter.core.alarms import Alarm
from sorter.core.images import Image
from sorter.core.items import GradedStretch, Item, NotInspected, Result, Verdict
from sorter.grade.library import Library
from sorter.pipeline.arrays import ArrayFrames
from sorter.pipeline.pipeline import Pipeline
from sorter.pipeline.product import Product, load_product


class SortRun:
    """Iterate over it, once, for each `(item, verdict)`. Frames are taken as items are asked for. An item comes when it
    has left the view or nears an outlet, and the last come when the frames end. These grow meanwhile:

    - `uninspected_mm`: `(from, to)` of each stretch of belt that was in no frame or could not be inspected. **No item
      in it was reported, so eject it.**
    - `warnings`: why, and whatever else is amiss, as text.
    - `set_aside`: how many specks, stains and marks were taken for no item.
    - `frames`: how many have been taken.
    """

    def __init__(self, config: LineFile, product: Product, source: Stored) -> None:
        self.pipeline = Pipeline(config, product, source)
        self.frames = 0
        self.uninspected_mm: list[tuple[float, float]] = []
        """Stretches within the frames that a live line would have ejected."""
        self._source = source
        self._first_mm = self._reached_mm = math.inf
        self._furthest_mm = -math.inf
        self._problems: dict[str, None] = {}
        self._alarms: dict[str, Alarm] = {}
        self.stretches = self._graded()
        """Each is given while its frame is still `in_view`, and in that camera's own millimetres."""
        self._items = self._each_item()

    def __iter__(self) -> Iterator[tuple[Item, Verdict]]:
        """A loop that was left goes on where it was, though in the middle of a stretch."""
        return self._items

    def _each_item(self) -> Iterator[tuple[Item, Verdict]]:
        for items, stretch in self.stretches:
            items, stretch = self.pipeline.span.placed(items, stretch)
            yield from zip(items, stretch.verdicts, strict=True)

    @property
    def warnings(self) -> list[str]:
        return [*self._problems, *map(str, self._alarms.values())]

    @property
    def set_aside(self) -> dict[str, int]:
        return self.pipeline.inspector.set_aside

    @property
    def shown_mm(self) -> float:
        """How much belt the frames show."""
        return max(self._furthest_mm - self._first_mm, 0)

    def _results(self) -> Iterator[Result]:
        for frame in self._source.frames():
            self.frames += 1
            self._expect(frame.belt_mm)
            yield from self.pipeline.offer(frame)
        yield from self.pipeline.finish()
        if self.frames > 2 and self.shown_mm < self.pipeline.inspector.grid.length_mm + 1e-6:
            self._problems["The belt never runs forward in these frames. Check that belt_mm grows."] = None

    def _expect(self, frame_mm: float) -> None:
        """What a frame here shows is uninspected, unless it is reported."""
        half_view_mm = self.pipeline.inspector.grid.length_mm / 2
        if self._reached_mm == math.inf:
            self._reached_mm = self._first_mm = frame_mm - half_view_mm
        self._furthest_mm = max(self._furthest_mm, frame_mm + half_view_mm)

    def _graded(self) -> Iterator[tuple[Sequence[Item], GradedStretch]]:
        inspector = self.pipeline.inspector
        try:
            for result in self._results():
                self._alarms |= {alarm.code: alarm for alarm in inspector.warnings}
                if isinstance(result, NotInspected):
                    self._problems[str(result.alarm)] = None
                    continue
                if result.from_mm > self._reached_mm:
                    self._leave_out(result.from_mm)
                self._reached_mm = result.to_mm
                yield result.items, self.pipeline.recipe.grade(result)
        finally:  # An error leaves the belt of the held frame uninspected.
            if self._furthest_mm > self._reached_mm + inspector.grid.cell_mm:
                self._leave_out(self._furthest_mm)

    def _leave_out(self, to_mm: float) -> None:
        upstream_mm = self.pipeline.span.upstream_mm
        from_mm, to_mm = self._reached_mm + upstream_mm, to_mm + upstream_mm
        if self.uninspected_mm and self.uninspected_mm[-1][1] == from_mm:
            from_mm = self.uninspected_mm.pop()[0]
        self.uninspected_mm.append((from_mm, to_mm))


class Sorter:
    """Reads a line file and loads a recipe's model. It opens no camera and no port. `recipe` is a name or a path, and
    by default the line's own."""

    def __init__(self, line: str | PathLike[str], recipe: str | PathLike[str] | None = None) -> None:
        config = load_line(Path(line))
        self._product = load_product(config, say=lambda text: None, choice=Library(config).named(recipe))

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of an item's `scores`."""
        return tuple(self._product.routes.names)

    def sort(
        self,
        frames: Iterable[tuple[Image, float]],
        *,
        pixel_format: str | None = None,
        empty_frames: int = 0,
        measure: bool = False,
        camera: str | None = None,
    ) -> SortRun:
        """Returns a `SortRun`. Use one at a time. Each learns the belt anew.

        - `frames`: any iterable of `(image, belt_mm)`, such as a generator that waits for a camera. An image is an
          array of `uint8`: rows, columns and, for RGB or BGR, three channels. All have one size, and `camera.region` is
          cut from them. Each is copied, so its array can be filled again. `belt_mm` is the belt's position at
          mid-exposure, and never falls. Frames must overlap on the belt.
        - `pixel_format`: `"RGB8"`, `"BGR8"`, `"Mono8"`, or a Bayer pattern such as `"BayerRG8"`. By default,
          `camera.pixel_format`.
        - `empty_frames`: how many of the first are known to show no product.
        - `measure`: whether every item has `measures`. Otherwise it has them if the recipe needs them.
        - `camera`: whose frames they are, on a line with several. Places are the line's, and verdicts are of that side
          alone.
        """
        config = self._product.routed.config.chosen(camera)
        source: Stored = ArrayFrames(config, frames, pixel_format, empty_frames)
        if config.camera.scan == "line":
            block_mm = lines_in(config.camera, source.format) * (config.camera.line_mm or config.camera.mm_per_px)
            source = StitchedFrames(source, config.camera, block_mm)
        run = SortRun(config, self._product, source)
        if measure:
            run.pipeline.inspector.measure_items(True)
        return run
