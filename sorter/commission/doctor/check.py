"""One line of the doctor's report."""

import re
from dataclasses import dataclass
from typing import Literal

from sorter.core.alarms import Alarm

Status = Literal["ok", "warn", "fail"]

_BEFORE_A_SENTENCE = re.compile(r"(?<=\.)\s+(?=[A-Z`])")


@dataclass(frozen=True, slots=True)
class Check:
    """`fail` means that sorting cannot work. What could not be looked at is `warn`, and never `ok`."""

    name: str
    status: Status
    detail: str
    fix: str = ""


def of_message(name: str, status: Status, message: object) -> Check:
    """From an error or a warning, whose last sentence is its remedy."""
    *facts, last = _BEFORE_A_SENTENCE.split(str(message).strip())
    return Check(name, status, " ".join(facts), last) if facts else Check(name, status, last, "Put that right.")


def of_alarm(name: str, status: Status, alarm: Alarm) -> Check:
    return Check(name, status, f"{alarm.fact} {alarm.cause}", alarm.step)


def sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
