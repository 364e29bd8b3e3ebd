"""Times the stages of the frame path for `sorter bench`. With no stopwatch running, no clock is read."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Stopwatch:
    """A stage's time leaves out that of the stages within it."""

    def __init__(self, clock: Callable[[], float] = time.perf_counter) -> None:
        self._clock, self._since_s = clock, 0.0
        self._within: list[str] = []
        self._spent_s = defaultdict[str, float](float)

    @contextmanager
    def running(self) -> Iterator[None]:
        """In this thread."""
        token = _running.set(self)
        try:
            yield
        finally:
            _running.reset(token)

    def lap(self) -> dict[str, float]:
        """Each stage's time since the last lap."""
        spent_s = dict(self._spent_s)
        self._spent_s.clear()
        return spent_s

    def enter(self, stage: str) -> None:
        self._charge()
        self._within.append(stage)

    def leave(self) -> None:
        self._charge()
        self._within.pop()

    def _charge(self) -> None:
        now_s = self._clock()
        if self._within:
            self._spent_s[self._within[-1]] += now_s - self._since_s
        self._since_s = now_s


_running = ContextVar[Stopwatch | None]("stopwatch", default=None)


def timed(stage: str) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Marks a function as part of a stage."""

    def mark(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        @wraps(function)
        def call(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
            watch = _running.get()
            if watch is None:
                return function(*arguments, **options)
            watch.enter(stage)
            try:
                return function(*arguments, **options)
            finally:
                watch.leave()

        return call

    return mark
