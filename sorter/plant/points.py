"""What a PLC or a SCADA system reads of the line. The registers and the OPC UA variables are both made from this."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, get_args

from sorter.core.line_status import CountsJson, LineStatus, StateName, yield_share
from sorter.plant.command_queue import CommandQueue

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
    """Its first one."""
    words: int = 1
    bit: int = 0
    scale: int = 1
    """The register's steps in one unit."""
    meaning: str = ""


def line_points(outlets: Sequence[str], recipes: Sequence[str]) -> list[DataPoint]:
    """`recipes` are those that a PLC knows by their numbers."""
    return [*_of_the_line(recipes), *_of_the_counts(outlets)]


def _of_the_line(recipes: Sequence[str]) -> Iterator[DataPoint]:
    def recipe_number(status: LineStatus) -> int:
        in_force = _recipe(status).casefold()
        return next((number for number, name in enumerate(recipes, 1) if name.casefold() == in_force), 0)

    line = partial(DataPoint, "Line")
    states = ", ".join(f"{number} {name}" for number, name in enumerate(get_args(StateName), 1))
    yield line("Heartbeat", int, lambda _: int(time.monotonic()) % 0x10000, 1, meaning="Counts seconds, and wraps.")
    yield line("State", int, _state_number, 2, meaning=f"{states}.")
    yield line("StateName", str, lambda status: status["state"], meaning="The state's name.")
    yield line("Ready", bool, _is_ready, 3, bit=0, meaning="It is stopped, with no fault.")
    yield line("Sorting", bool, _is_sorting, 3, bit=1, meaning="It is running or draining.")
    yield line("Moving", bool, lambda status: status["moving"], 3, bit=2, meaning="The belt moves.")
    yield line("Fault", bool, lambda status: bool(status["fault"]), 3, bit=3, meaning="A fault waits for its reset.")
    yield line("Warning", bool, _has_warning, 3, bit=4, meaning="A warning is up.")
    yield line("Limited", bool, lambda status: bool(status["limit"]), 3, bit=5, meaning="A limit holds the speed down.")
    yield line("AlarmCount", int, lambda status: len(status["alarms"]), 4, meaning="How many alarms are up.")
    yield line("Speed_mm_s", float, lambda status: abs(status["speed_mm_s"]), 5, meaning="The belt's speed, in mm/s.")
    yield line("SetSpeed_mm_s", float, lambda status: status["set_speed_mm_s"], 6, meaning="Its set speed, in mm/s.")
    yield line("RecipeNumber", int, recipe_number, 7, meaning="The recipe's place in `plc.recipes` from 1, or else 0.")
    yield line("AlarmCode", str, _first_alarm, 56, words=20, meaning="The fault's code, or else the first alarm's.")
    yield line("Recipe", str, _recipe, 76, words=24, meaning="The name of the recipe in force.")


def _of_the_counts(outlets: Sequence[str]) -> Iterator[DataPoint]:
    lot, counts = partial(DataPoint, "Lot", words=2), partial(DataPoint, "Counts", words=2)
    meaning = "The lot's yield in per cent. With no items, the register holds 65535 and the node is `BadNoData`."
    yield DataPoint("Lot", "Yield_percent", float, _yield_percent, 8, scale=100, meaning=meaning)
    yield lot("Number", int, _lot_number, 10, meaning="The lot's number, or 0 if none is stored yet.")
    for index, (name, count) in enumerate(_FATES.items()):
        fate = "on the way" if name == "OnTheWay" else name.lower()
        yield lot(name, int, _in_the_lot(count), 12 + 2 * index, meaning=f"The lot's items {fate}, as last saved.")
        yield counts(name, int, _since_the_start(count), 24 + 2 * index, meaning=f"Items {fate}, in this daemon's run.")
    meaning = "Belt that was ejected unseen in this daemon's run, in mm."
    yield counts("Purged_mm", float, lambda status: status["counts"]["purged_mm"], 36, meaning=meaning)
    meaning = "Belt that passed unsorted in this daemon's run, in mm."
    yield counts("Unsorted_mm", float, lambda status: status["counts"]["leaked_mm"], 38, meaning=meaning)
    for index, outlet in enumerate(outlets):
        register = 40 + 2 * index if index < _OUTLETS_IN_REGISTERS else None
        meaning = f"The lot's items at outlet {index + 1} of the line file."
        yield DataPoint("Outlets", outlet, int, _in_the_lot(_ejected_at(outlet)), register, words=2, meaning=meaning)


def command_points(queue: CommandQueue) -> Iterator[DataPoint]:
    """They are read from the queue, not from the status. A PLC gets its two from `PlcCommands.registers`."""
    command = partial(DataPoint, "Commands")
    meaning = "The last command: 0 none, 1 under way, 2 done, 3 refused by the daemon, whose log says why."
    yield command("Result", int, lambda _: queue.result, 102, meaning=meaning)
    yield command("Taken", int, lambda _: queue.taken, 103, meaning="How many commands have been taken.")
    meaning = "Why the last command was refused."
    yield command("Refusal", str, lambda _: queue.refusal.encode(errors="replace").decode(), meaning=meaning)


def _state_number(status: LineStatus) -> int:
    return get_args(StateName).index(status["state"]) + 1


def _is_sorting(status: LineStatus) -> bool:
    return status["state"] in ("running", "draining")


def _has_warning(status: LineStatus) -> bool:
    return any(not alarm["stops"] for alarm in status["alarms"])


def _lot_number(status: LineStatus) -> int:
    return status["lot"]["id"] if status["lot"] else 0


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
