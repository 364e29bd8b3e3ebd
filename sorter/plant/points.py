"""What a PLC or a SCADA system reads of the line. The registers and the OPC UA variables are both made from this."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, get_args

from sorter.core.line_status import CountsJson, LineStatus, StateName, yield_share

Value = bool | int | float | str | None

_OUTLETS_IN_REGISTERS = 8
_FATES: dict[str, Callable[[CountsJson], int]] = {
    "Seen": lambda counts: counts["seen"],
    "Accepted": lambda counts: counts["accepted"],
    "Ejected": lambda counts: sum(counts["ejected"].values()),
    "Missed": lambda counts: counts["missed"],
    "Lost": lambda counts: counts["lost"],
    "OnTheWay": lambda counts: counts["on_the_way"],
}


class DataPoint(NamedTuple):
    folder: str
    name: str
    kind: type
    read: Callable[[LineStatus], Value]
    register: int | None = None
    """Its first one. docs/plant.md has the map."""
    words: int = 1
    bit: int = 0
    scale: int = 1
    """The register's steps in one unit."""


def line_points(outlets: Sequence[str], recipes: Sequence[str]) -> list[DataPoint]:
    """`recipes` are those that a PLC knows by their numbers."""
    return [*_of_the_line(recipes), *_of_the_counts(outlets)]


def _of_the_line(recipes: Sequence[str]) -> Iterator[DataPoint]:
    def recipe_number(status: LineStatus) -> int:
        in_force = _recipe(status).casefold()
        return next((number for number, name in enumerate(recipes, 1) if name.casefold() == in_force), 0)

    yield DataPoint("Line", "Heartbeat", int, lambda _: int(time.monotonic()) % 0x10000, 1)
    yield DataPoint("Line", "State", int, lambda status: get_args(StateName).index(status["state"]) + 1, 2)
    yield DataPoint("Line", "StateName", str, lambda status: status["state"])
    yield DataPoint("Line", "Ready", bool, _is_ready, 3, bit=0)
    yield DataPoint("Line", "Sorting", bool, lambda status: status["state"] in ("running", "draining"), 3, bit=1)
    yield DataPoint("Line", "Moving", bool, lambda status: status["moving"], 3, bit=2)
    yield DataPoint("Line", "Fault", bool, lambda status: bool(status["fault"]), 3, bit=3)
    yield DataPoint(
        "Line", "Warning", bool, lambda status: any(not each["stops"] for each in status["alarms"]), 3, bit=4
    )
    yield DataPoint("Line", "Limited", bool, lambda status: bool(status["limit"]), 3, bit=5)
    yield DataPoint("Line", "AlarmCount", int, lambda status: len(status["alarms"]), 4)
    yield DataPoint("Line", "Speed_mm_s", float, lambda status: abs(status["speed_mm_s"]), 5)
    yield DataPoint("Line", "SetSpeed_mm_s", float, lambda status: status["set_speed_mm_s"], 6)
    yield DataPoint("Line", "RecipeNumber", int, recipe_number, 7)
    yield DataPoint("Line", "AlarmCode", str, _first_alarm, 56, words=20)
    yield DataPoint("Line", "Recipe", str, _recipe, 76, words=24)


def _of_the_counts(outlets: Sequence[str]) -> Iterator[DataPoint]:
    yield DataPoint("Lot", "Yield_percent", float, _yield_percent, 8, scale=100)
    yield DataPoint("Lot", "Number", int, lambda status: status["lot"]["id"] if status["lot"] else 0, 10, words=2)
    for index, (fate, count) in enumerate(_FATES.items()):
        yield DataPoint("Lot", fate, int, _in_the_lot(count), 12 + 2 * index, words=2)
        yield DataPoint("Counts", fate, int, _since_the_start(count), 24 + 2 * index, words=2)
    yield DataPoint("Counts", "Purged_mm", float, lambda status: status["counts"]["purged_mm"], 36, words=2)
    yield DataPoint("Counts", "Unsorted_mm", float, lambda status: status["counts"]["leaked_mm"], 38, words=2)
    for index, outlet in enumerate(outlets):
        register = 40 + 2 * index if index < _OUTLETS_IN_REGISTERS else None
        yield DataPoint("Outlets", outlet, int, _in_the_lot(_ejected_at(outlet)), register, words=2)


def _is_ready(status: LineStatus) -> bool:
    return status["state"] == "stopped" and not any(alarm["stops"] for alarm in status["alarms"])


def _first_alarm(status: LineStatus) -> str:
    return status["alarms"][0]["code"] if status["alarms"] else ""


def _recipe(status: LineStatus) -> str:
    return status["recipe"]["name"].encode(errors="replace").decode() if status["recipe"] else ""


def _yield_percent(status: LineStatus) -> float | None:
    share = yield_share(status["lot"]["counts"]) if status["lot"] else None
    return None if share is None else 100 * share


def _ejected_at(outlet: str) -> Callable[[CountsJson], int]:
    return lambda counts: counts["ejected"].get(outlet, 0)


def _in_the_lot(count: Callable[[CountsJson], int]) -> Callable[[LineStatus], int]:
    return lambda status: count(status["lot"]["counts"]) if status["lot"] else 0


def _since_the_start(count: Callable[[CountsJson], int]) -> Callable[[LineStatus], int]:
    return lambda status: count(status["counts"])
