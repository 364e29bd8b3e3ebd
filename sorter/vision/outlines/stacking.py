"""How much of the product lies one on another. The more that is seen to, the more does that cannot be seen to."""

from dataclasses import dataclass

from sorter.core import alarms
from sorter.core.alarms import Alarm

_REMEMBERED_ITEMS, _LEAST_STACKED = 300, 6
_COMMON, _USUAL = 0.09, 0.35
_BACK = 0.6  # Of either, before it no longer holds.


@dataclass
class Stacking:
    items: float = 0
    stacked: float = 0
    is_common: bool = False
    """Items that touch are then one clump."""
    is_usual: bool = False
    """An item that seems to lie alone may then hide another."""

    def count(self, items: int, stacked: int) -> None:
        kept = min(_REMEMBERED_ITEMS / max(self.items + items, 1), 1)
        self.items, self.stacked = (self.items + items) * kept, (self.stacked + stacked) * kept
        share = self.stacked / self.items if self.stacked >= _LEAST_STACKED else 0
        self.is_common = share > _COMMON * (_BACK if self.is_common else 1)
        self.is_usual = share > _USUAL * (_BACK if self.is_usual else 1)

    @property
    def warning(self) -> Alarm | None:
        if not self.is_common:
            return None
        what = "all product is" if self.is_usual else "all that touch are"
        return alarms.STACKED(percent=100 * self.stacked / self.items, what=what)
