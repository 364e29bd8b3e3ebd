"""Times stages from outside, so that the frame path carries no timers."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any
from unittest.mock import patch

from sorter.engine.interface import USUAL_CANVAS_PX, Engine
from sorter.vision.carriers.detector import CarrierDetector
from sorter.vision.evidence import packer
from sorter.vision.outlines.segmenter import Segmenter

STAGES = ("find", "pack", "engine", "decode", "place", "grade", "schedule")
"""In the order of the flow. `place` is whatever else an inspector does."""

_SEAMS: list[tuple[object, str, str]] = [
    (Segmenter, "outline", "find"),
    (Segmenter, "believe", "find"),
    (CarrierDetector, "find", "find"),
    (packer.Packer, "read", "pack"),
    (packer.Packer, "with_mirrors", "pack"),
    (packer, "peaks", "decode"),
]
"""A class or a module, a function's name in it, and the stage that the function's time goes to."""


class Stopwatch:
    """A stage's time leaves out that of the stages within it."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock, self._since_s = clock, 0.0
        self._within: list[str] = []
        self._spent_s = defaultdict[str, float](float)

    def lap(self) -> dict[str, float]:
        """Each stage's time since the last lap."""
        spent_s = dict(self._spent_s)
        self._spent_s.clear()
        return spent_s

    def timed(self, function: Callable[..., Any], stage: str) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            self._charge()
            self._within.append(stage)
            try:
                return function(*arguments, **options)
            finally:
                self._charge()
                self._within.pop()

        return call

    def _charge(self) -> None:
        before_s, self._since_s = self._since_s, self._clock()
        if self._within:
            self._spent_s[self._within[-1]] += self._since_s - before_s

    @contextmanager
    def at_seams(self, engine: Engine) -> Iterator[None]:
        """A GPU works while the next canvas is packed, so `engine` is the time for which vision waits."""
        canvas = type(engine.canvas(*USUAL_CANVAS_PX))
        with ExitStack() as patches:
            for owner, name, stage in [*_SEAMS, (canvas, "start", "engine"), (canvas, "finish", "engine")]:
                patches.enter_context(patch.object(owner, name, self.timed(getattr(owner, name), stage)))
            yield
