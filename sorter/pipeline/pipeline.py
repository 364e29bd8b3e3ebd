"""One camera's inspector with the recipe that grades its items. It has no I/O and no clock."""

from collections.abc import Iterator
from typing import Protocol

from sorter.camera.frames import Frame, FrameSource
from sorter.config.line import LineFile
from sorter.config.recipe import Routes
from sorter.core.images import Image
from sorter.core.items import Result
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.product import Product
from sorter.schedule.spans import Span
from sorter.vision.inspector import open_inspector
from sorter.vision.state import PlainState, UnfitState


class Observer(Protocol):
    """Is told of all that a pipeline is given, and changes none of it."""

    def watch(self, verb: str, argument: Frame | float | None, results: Iterator[Result]) -> Iterator[Result]:
        """Passes on the results of one call."""

    def frame_read(self, frame: Frame, raw: Image) -> None: ...

    def pixels_expire(self) -> None:
        """Those of the last `frame_read` are about to be overwritten."""


class _ObservedSource:
    def __init__(self, source: FrameSource) -> None:
        self._source = source
        self.format = source.format
        self.stored = getattr(source, "stored", source)
        self.observer: Observer | None = None

    def pixels(self, frame: Frame) -> Image:
        if not self.observer:
            return self._source.pixels(frame)
        self.observer.pixels_expire()
        raw = self._source.pixels(frame)
        self.observer.frame_read(frame, raw)
        return raw

    def release(self, frame: Frame) -> None:
        if self.observer:
            self.observer.pixels_expire()
        self._source.release(frame)

    def close(self) -> None:
        """The source is closed by whoever opened it."""


class Pipeline:
    """`offer`, `belt_at` and `finish` are the inspector's. `recipe.grade` turns what they report into verdicts."""

    def __init__(self, config: LineFile, product: Product, source: FrameSource) -> None:
        self._source = _ObservedSource(source)
        self.inspector = open_inspector(config, self._source, product.engine)
        self.measure_for(product.routes)
        self.span = Span.of(config.camera, self.inspector.grid.width_mm)
        self.recipe = ActiveRecipe(product.routed)
        self.engine_description = product.engine.description

    def measure_for(self, *recipes: Routes) -> None:
        """From the next inspection on, items have all that the rules of these recipes ask about."""
        self.inspector.measure_items(any(routes.needs_measures for routes in recipes))
        self.inspector.colour_meter.look_for(colour for routes in recipes for colour in routes.colours)

    def observe(self, observer: Observer) -> None:
        self._source.observer = observer

    def offer(self, frame: Frame) -> Iterator[Result]:
        return self._observed("offer", frame, self.inspector.offer(frame))

    def belt_at(self, belt_mm: float) -> Iterator[Result]:
        return self._observed("belt_at", float(belt_mm), self.inspector.belt_at(belt_mm))

    def finish(self) -> Iterator[Result]:
        return self._observed("finish", None, self.inspector.finish())

    def state(self) -> PlainState:
        """All that it has learned. The arrays are valid until the next call."""
        return {"inspector": self.inspector.state(), "allowance": self.recipe.allowance.state()}

    def restore(self, state: PlainState) -> None:
        try:
            self.inspector.restore(state["inspector"])
            self.recipe.allowance.restore(**state["allowance"])
        except (LookupError, TypeError, ValueError) as error:
            raise UnfitState from error

    def _observed(self, verb: str, argument: Frame | float | None, results: Iterator[Result]) -> Iterator[Result]:
        observer = self._source.observer
        return observer.watch(verb, argument, results) if observer else results
