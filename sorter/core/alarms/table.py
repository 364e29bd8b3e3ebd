"""What an alarm is, and the table that each is entered in."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Alarm:
    """One that `stops` is a fault: it stops the line and latches until `reset`."""

    code: str
    stops: bool
    fact: str
    cause: str
    step: str

    def __call__(self, **figures: object) -> "Alarm":
        """A row of the table, with its fact filled in."""
        return replace(self, fact=self.fact.format(**figures))

    def as_listed(self) -> "Alarm":
        """With each figure's name in capitals where it would stand."""
        return replace(self, fact=re.sub(r"\{([a-z]+)[^}]*\}", lambda figure: figure[1].upper(), self.fact))

    def __str__(self) -> str:
        return f"{self.fact} {self.cause} {self.step}"


TABLE: list[Alarm] = []


def fault(code: str, fact: str, cause: str, step: str) -> Alarm:
    TABLE.append(Alarm(code, True, fact, cause, step))
    return TABLE[-1]


def warning(code: str, fact: str, cause: str, step: str) -> Alarm:
    TABLE.append(Alarm(code, False, fact, cause, step))
    return TABLE[-1]
