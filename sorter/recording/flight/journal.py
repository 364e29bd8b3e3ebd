"""The files that a recording of the daemon has beside its frames. It loads no numpy."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sorter.camera.notes import NOTES, Notes, read_notes
from sorter.control.traffic import Traffic
from sorter.core.errors import InputError
from sorter.devices.actuators.switching import Switching
from sorter.recording.flight.entries import Call, FrameFields, LoggedStretch
from sorter.recording.recent.entries import graded_from, graded_rows

CALLS, TRAFFIC, SWITCHES = "calls.jsonl", "traffic.jsonl", "switches.jsonl"

_RECIPE_KEYS = {"name", "path", "text", "model", "model_key", "classes", "confidence", "rules"}
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError)
_TAIL_BYTES = 1 << 16

_Row = TypeVar("_Row")


class StateFile(NamedTuple):
    """Among the calls: all that vision had learned by here is in this file."""

    name: str


def state_line(name: str) -> str:
    return json.dumps({"state": name}) + "\n"


def call_line(call: Call) -> str:
    stretches = [
        each._asdict() | {"graded": graded_rows(each.graded)} for each in map(LoggedStretch._make, call.stretches)
    ]
    return json.dumps(call._asdict() | {"stretches": stretches}) + "\n"


def traffic_record(number: int, traffic: Traffic) -> dict[str, Any]:
    wire = {"request": traffic.request.hex(" "), "received": traffic.received.hex(" ")}
    return {
        "number": number,
        **traffic._asdict(),
        **wire,
        "switching": traffic.switching and traffic.switching._asdict(),
    }


class Journal:
    """A last line that a power cut left unfinished is passed over."""

    def __init__(self, folder: Path, notes: Notes) -> None:
        self.folder, self.notes = folder, notes

    @staticmethod
    def of(folder: Path) -> "Journal | None":
        """None unless the daemon made this recording, which may be given by its frames.csv."""
        folder = folder.parent if folder.suffix.lower() == ".csv" else folder
        if not (folder / CALLS).is_file() or not (notes := read_notes(folder)):
            return None
        kinds = {"recipe": dict, "settings": dict, "engine": str, "teaching": bool}
        if not all(isinstance(notes.get(key), kind) for key, kind in kinds.items()) or _RECIPE_KEYS - set(
            notes["recipe"]
        ):
            raise InputError(f"{folder / NOTES}: is damaged. Remove {CALLS} beside it to use the frames alone.")
        return Journal(folder, notes)

    def calls(self) -> Iterator[Call | StateFile]:
        return _rows(self.folder / CALLS, _read_call)

    def stretches(self) -> Iterator[LoggedStretch]:
        return (stretch for call in self.calls() if isinstance(call, Call) for stretch in call.stretches)


def read_traffic(folder: Path, name: str = TRAFFIC, only_the_last: bool = False) -> Iterator[tuple[int, Traffic]]:
    """Numbered as they ended. A gap in the numbers is what could not be kept."""
    if (path := folder / name).is_file():
        yield from _rows(path, _read_traffic, max(path.stat().st_size - _TAIL_BYTES, 0) if only_the_last else 0)


def _rows(path: Path, read: Callable[[Any], _Row], after_byte: int = 0) -> Iterator[_Row]:
    with path.open("rb") as file:
        if file.seek(after_byte):
            file.readline()
        for number, line in enumerate(file, 1):
            try:
                row = read(json.loads(line))
            except _DAMAGE:
                if not line.endswith(b"\n"):
                    return
                where = path if after_byte else f"{path}:{number}"
                raise InputError(f"{where}: is damaged. Remove that file to use the recording without it.") from None
            yield row


def _read_call(record: dict[str, Any]) -> Call | StateFile:
    if "state" in record:
        return StateFile(Path(record["state"]).name)
    call = Call(**record)
    argument = _ARGUMENTS[call.verb](call.argument)
    told = float(call.speed_mm_s), None if call.belt_mm is None else float(call.belt_mm)
    stretches = [LoggedStretch(**each | {"graded": list(map(graded_from, each["graded"]))}) for each in call.stretches]
    return Call(call.verb, argument, *told, list(map(_frame, call.read)), list(call.audits_waited), stretches)


def _frame(fields: Any) -> FrameFields:
    number, belt_mm, known_empty, unchanged_over_mm = fields
    return int(number), float(belt_mm), bool(known_empty), float(unchanged_over_mm)


_ARGUMENTS: dict[str, Callable[[Any], Any]] = {"offer": _frame, "belt_at": float, "finish": lambda none: None}


def _read_traffic(record: dict[str, Any]) -> tuple[int, Traffic]:
    number, switching = record.pop("number"), record["switching"] and Switching(**record["switching"])
    request, received = (bytes.fromhex(record[key]) for key in ("request", "received"))
    return number, Traffic(**record)._replace(request=request, received=received, switching=switching)
