"""Decodes the frames that will be asked for next, on other cores."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

from sorter.core.images import Image

Decoder = Callable[[int], Image]
"""Gives the frame of a number, in a buffer of its own."""

_MOST_THREADS = 4
_STEADY_STEPS = 3


class ReadAhead:
    """Vision skips frames as it sees fit, so the next are guessed only while it goes through them in even steps."""

    def __init__(self, new_decoder: Callable[[], Decoder], frames: int) -> None:
        self._new_decoder, self._frames, self._own = new_decoder, frames, new_decoder()
        self._threads = min(len(os.sched_getaffinity(0)), _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads, "decoder")
        self._asked: deque[int] = deque(maxlen=_STEADY_STEPS + 1)
        self._jobs: dict[int, tuple[Decoder, Future[Image]]] = {}
        self._free: list[Decoder] = []

    def __call__(self, number: int) -> Image:
        """Valid until the next call."""
        if not self._asked or self._asked[-1] != number:
            self._asked.append(number)
        steps, wanted = [later - earlier for earlier, later in pairwise(self._asked)], range(0)
        if len(steps) == _STEADY_STEPS and min(steps) == max(steps) > 0:
            wanted = range(number + steps[0], self._frames, steps[0])[: self._threads]
        for other, (decoder, job) in list(self._jobs.items()):
            if other != number and other not in wanted and (job.cancel() or job.done()):
                del self._jobs[other]
                self._free.append(decoder)
        for other in wanted:
            if other not in self._jobs and len(self._jobs) <= self._threads:
                decoder = self._free.pop() if self._free else self._new_decoder()
                self._jobs[other] = decoder, self._pool.submit(decoder, other)
        return self._jobs[number][1].result() if number in self._jobs else self._own(number)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
