"""What a valve board's queue is known to hold. Positions are the board's own: ticks or counts, unwrapped."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from sorter.schedule.timetable import ValveSpan


class BoardQueue:
    def __init__(self) -> None:
        self._spans: deque[ValveSpan] = deque()
        self._sure_until = math.inf
        """A plan from here on has gone unanswered, so the board may hold that instead."""

    def clear(self) -> None:
        self._spans.clear()
        self._sure_until = math.inf

    def doubt(self, start: float) -> None:
        self._sure_until = min(self._sure_until, start)

    def replace(self, start: float, spans: Sequence[ValveSpan], until: float) -> None:
        """As the board does with a plan, which it had room for `until` there."""
        self._cut_at(start)
        self._spans.extend(spans)
        self._cut_at(until)
        self._sure_until = math.inf

    def _cut_at(self, position: float) -> None:
        last = None
        while self._spans and self._spans[-1].until >= position:
            last = self._spans.pop()
        if last:
            self._spans.append(last._replace(until=position))

    def play(self, position: float, eject: int) -> Iterator[ValveSpan]:
        """Takes away the spans that are over. The last that it gives is the one that the board is in."""
        while self._spans and self._spans[0].until <= position:
            yield self._spans.popleft()
        yield self._spans[0]._replace(until=position) if self._spans else ValveSpan(position, eject, eject)

    def agrees_until(self, wanted: Sequence[ValveSpan], start: float, tolerance: Callable[[float], float]) -> float:
        """From where it must be written anew. An edge that has only moved within the `tolerance` there may stay."""
        position, differs_from = start, math.inf
        own, other = iter(self._spans), iter(wanted)
        held, span = next(own, None), next(other, None)
        while held and span:
            until = min(held.until, span.until)
            if until > position:
                differs_from = math.inf if held[1:] == span[1:] else min(differs_from, position)
                if until - differs_from > tolerance(position):
                    break
                position = until
            held = next(own, None) if held.until == until else held
            span = next(other, None) if span.until == until else span
        return max(min(position, differs_from, self._sure_until), start)
