"""A thread of vision's that works through the ring's new items, beside the frame path."""

import math
import threading
import time
from collections.abc import Callable

from sorter.recording.recent.reader import Recent, RecentItem

_REST_S = 0.05


class Follower:
    """It rests for as long as it has worked. With `most`, it skips to that many of the newest when it is behind.

    It starts with `earlier` of the items that are there already.
    """

    def __init__(
        self, recent: Recent, work: Callable[[list[RecentItem]], None], most: int | None = None, earlier: int = 0
    ) -> None:
        self._recent, self._most = recent, most
        self._done, self._last = recent.newest - earlier, math.inf
        self.problem = ""
        """Why it has given up."""
        threading.Thread(target=self._follow, args=(work,), name="follower", daemon=True).start()

    def close(self) -> None:
        """It finishes the items that have come so far, and nobody waits for it."""
        self._last = self._recent.newest

    def _follow(self, work: Callable[[list[RecentItem]], None]) -> None:
        try:
            while self._done < self._last:
                began_s, newest = time.monotonic(), int(min(self._recent.newest, self._last))
                after = max(self._done, newest - self._most) if self._most else self._done
                if batch := [item for item in self._recent.items(after) if item.number <= newest]:
                    work(batch)
                self._done = newest
                time.sleep(max(time.monotonic() - began_s, _REST_S))
        except Exception as error:  # The line sorts on, and an alarm says why.
            self.problem = str(error).rstrip(".") or repr(error)
