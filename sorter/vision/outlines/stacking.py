"""How much of the product lies one on another. The more that is seen to, the more does that cannot be seen to."""

from sorter.core import alarms
from sorter.core.alarms import Alarm

_REMEMBERED_ITEMS, _LEAST_STACKED = 300, 6
_COMMON, _USUAL = 0.09, 0.35
_BACK = 0.6  # Of either, before it no longer holds.


class Stacking:
    def __init__(self) -> None:
        self._items = self._stacked = 0.0
        self.is_common = False
        """Items that touch are then one clump."""
        self.is_usual = False
        """An item that seems to lie alone may then hide another."""

    def count(self, items: int, stacked: int) -> None:
        kept = min(_REMEMBERED_ITEMS / max(self._items + items, 1), 1)
        self._items, self._stacked = (self._items + items) * kept, (self._stacked + stacked) * kept
        share = self._stacked / self._items if self._stacked >= _LEAST_STACKED else 0
        self.is_common = share > _COMMON * (_BACK if self.is_common else 1)
        self.is_usual = share > _USUAL * (_BACK if self.is_usual else 1)

    @property
    def warning(self) -> Alarm | None:
        if not self.is_common:
            return None
        what = "all product is" if self.is_usual else "all that touch are"
        return alarms.STACKED(percent=100 * self._stacked / self._items, what=what)
