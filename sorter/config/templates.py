"""The line files that `sorter init` and the demo start from."""

import re
from pathlib import Path

STAND_IN = "stand-in-"
"""Begins the name of each frame that `sorter init` draws."""

_PLACE = re.compile(r"^(distance_mm|pitches) = ([\d.]+).*$", re.M)


def example_line(kind: str = "belt") -> str:
    name = "line" if kind == "belt" else kind
    return Path(__file__).with_name(f"{name}.example.toml").read_text(encoding="utf-8")


def unmeasured(text: str) -> str:
    """The line file with each outlet's place as a guess, by which the daemon does not sort."""

    def rough(place: re.Match[str]) -> str:
        return f"rough_{place[1]} = {place[2]}".ljust(28) + f" # a guess: run `sorter calibrate`, or give {place[1]}"

    tables = re.split(r"^(?=\[)", text, flags=re.M)
    return "".join(_PLACE.sub(rough, table) if table.startswith("[[outlet]]") else table for table in tables)
