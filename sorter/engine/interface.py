"""What every back end offers. An engine runs a model on buffers that it has made once, and decodes nothing."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from sorter.core.images import Floats, Image
from sorter.engine.model import Model

USUAL_CANVAS_PX = (768, 384)
"""Height and width for packing: narrow, so that the last shelf wastes little, and small enough to stay in cache."""

Say = Callable[[str], None]
"""Tells a person what a slow start is doing, and what came of it."""

Build = Literal["if missing", "anew", "never"]
"""When a GPU's engine is built, which takes minutes."""


class Unbuilt(Exception):
    """The engine is missing, and may not be built."""


class Canvas(Protocol):
    """An input buffer with its output buffer, both allocated and bound once."""

    @property
    def pixels(self) -> Image:
        """RGB, [height, width, 3]. The caller draws straight into it, except between `start` and `finish`."""

    @property
    def heights(self) -> Sequence[int]:
        """The numbers of rows that it can run, in rising order. The last is the whole canvas."""

    def start(self, rows: int) -> None:
        """Sets the top `rows` rows running. A GPU goes on with them while the caller fills another canvas."""

    def finish(self) -> Floats:
        """The model's first output without its batch axis, which the next start overwrites.

        A failure raises `Fault`: it is never an empty result. Whoever decodes it must refuse what is not finite.
        """

    def run(self, rows: int) -> Floats:
        self.start(rows)
        return self.finish()


class Engine(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def description(self) -> str:
        """The back end, and what it runs on."""

    @property
    def warning(self) -> str:
        """Why a better back end is not in use, on a machine that should have one, or what its trial lacked."""

    @property
    def buffer_sets(self) -> int:
        """How many canvases, used in turn, keep it busy."""

    def canvas(self, height_px: int, width_px: int) -> Canvas:
        """A canvas of at least this size. A model of fixed size gives that size, whatever is asked."""
