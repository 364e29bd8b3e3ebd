"""What the store can be told."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

from sorter.core.alarms import Alarm

_LONGEST_TEXT = 7000  # So that the four texts of a change fit in one message between processes.

Value = str | float | bytes | None


@dataclass(frozen=True, slots=True)
class Raised:
    alarm: Alarm


@dataclass(frozen=True, slots=True)
class Cleared:
    code: str


@dataclass(frozen=True, slots=True)
class Changed:
    """A setting that was changed, or with no values a command such as "start"."""

    who: str
    what: str
    old: str | float | None = None
    new: str | float | None = None


@dataclass(frozen=True, slots=True)
class Entered:
    state: str


@dataclass(frozen=True, slots=True)
class Sample:
    jpeg: bytes
    kind: Literal["reject", "doubtful"]
    belt_mm: float
    across_mm: float
    outlet: str | None
    reason: str


@dataclass(frozen=True, slots=True)
class Dropped:
    """How much could not be kept."""

    events: int
    samples: int


@dataclass(frozen=True, slots=True)
class Cut:
    """The open lot ends at these totals of the run, and the next begins."""

    totals: bytes


@dataclass(frozen=True, slots=True)
class Described:
    """The open lot's details. None leaves one as it is."""

    name: str | None = None
    operator: str | None = None
    item_g: float | None = None


@dataclass(frozen=True, slots=True)
class Used:
    """A recipe and a model have graded items of the open lot."""

    recipe: str
    recipe_hash: str
    model: str
    model_hash: str
    item_g: float | None


@dataclass(frozen=True, slots=True)
class Measured:
    """So many more items in each bin of the lot's distribution, by counter and part. It is counted, and has no row."""

    counts: dict[tuple[str, str], int]


Event = Raised | Cleared | Changed | Entered | Sample | Dropped | Cut | Described | Used


@dataclass(frozen=True, slots=True)
class Stamp:
    run_s: float
    """Since this run of the daemon began, on the monotonic clock."""
    wall_s: float
    synchronised: bool | None
    """Whether the wall clock was. None where the kernel does not say."""

    @property
    def began_wall_s(self) -> float:
        return self.wall_s - self.run_s


@dataclass(frozen=True, slots=True)
class Entry:
    """An event as plain values, which any process can load and SQLite can hold."""

    kind: type[Event]
    values: dict[str, Value]
    stamp: Stamp

    @staticmethod
    def of(event: Event, stamp: Stamp) -> "Entry":
        if isinstance(event, Raised):
            values = {"code": event.alarm.code, "stops": event.alarm.stops, "fact": event.alarm.fact}
        else:
            values = {name: getattr(event, name) for name in event.__slots__}
        return Entry(type(event), {name: _plain(value) for name, value in values.items()}, stamp)


def _plain(value: object) -> Value:
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, bytes):
        return value
    if isinstance(value, int | float) and abs(value) < 2**63:
        return int(value) if isinstance(value, int) else float(value)
    return str(value).encode(errors="backslashreplace").decode()[:_LONGEST_TEXT]
