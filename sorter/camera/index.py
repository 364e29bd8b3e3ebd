"""A recording's frames.csv, as people and their programs write it."""

import csv
import io
import math
import re
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import cv2

from sorter.core.errors import InputError
from sorter.core.files import read_text

_LIMIT_MB = 256
_LEAST_RESTART_STEPS = 3
_OTHER_UNITS_MM = {"centimetres": 10, "inches": 25.4, "metres": 1000}
_SPEED_TOLERANCE = 0.15


class IndexRow(NamedTuple):
    line: int
    name: str
    """The image's path from the recording's folder."""
    belt_mm: float
    time_s: float
    """NaN if it is not given as a number."""


def read_index(index: Path) -> list[IndexRow]:
    lines = io.StringIO(read_text(index, _LIMIT_MB))
    above = 0
    for line in lines:
        above += 1
        if header := re.search(r"""([,;\t])[ "']*belt_mm|belt_mm[ "']*([,;\t])""", line, re.IGNORECASE):
            delimiter = header[1] or header[2]
            columns = [name.strip(" \"'\r\n").lower() for name in line.split(delimiter)]
            if "file" in columns:
                break
    else:
        raise InputError(
            f"{index}: has no header with `file` and `belt_mm`. Start it with the line: file,time_s,belt_mm"
        )

    rows = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not cells[0].startswith("#") and [cell.lower() for cell in cells] != columns:
                rows.append(_read_row(cells, columns, index, above + reader.line_num, delimiter))
    except csv.Error as error:
        raise InputError(f"{index}:{above + reader.line_num}: is not valid CSV: {error}.") from None
    if not rows:
        raise InputError(f"{index}: lists no frames. Add a row for each image.")
    return rows


def _read_row(cells: list[str], columns: list[str], index: Path, line: int, delimiter: str) -> IndexRow:
    where = f"{index}:{line}"
    if any(cells[len(columns) :]):
        raise InputError(f"{where}: has more cells than the header. Write numbers with a decimal point.")
    by_column = dict(zip(columns, cells, strict=False))
    text = by_column.get("belt_mm", "")
    belt_mm = _number(text, delimiter)
    if not abs(belt_mm) < 1e12:
        raise InputError(f'{where}: belt_mm is "{text[:40]}". Write a plain number, such as 1250.5.')
    name = by_column.get("file", "").replace("\\", "/")
    path = index.parent / name
    if not (path.is_file() and cv2.haveImageReader(str(path))):
        problem = "is not an image" if path.is_file() else "does not exist"
        raise InputError(f"{where}: {path} {problem}. Put the frame there, or remove the row.")
    return IndexRow(line, name, belt_mm, _number(by_column.get("time_s", ""), delimiter))


def _number(text: str, delimiter: str) -> float:
    """NaN for what is none, or could be two: "1,250" is a decimal only where cells are parted by semicolons."""
    if delimiter != ";" and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        return math.nan
    ungrouped = re.sub(r"(?<=\d)(\s(?=\d{3}\b)|,(?=[\d,]+\.)|\.(?=[\d.]+,))", "", text)
    try:
        return float(ungrouped.replace(",", "."))
    except ValueError:
        return math.nan


def refuse_restart(index: Path, rows: list[IndexRow], view_mm: float) -> None:
    """A belt may roll back, but neither by a whole view between two frames, nor in one leap to where it began."""
    steps_mm = [abs(row.belt_mm - last.belt_mm) for last, row in pairwise(rows) if row.belt_mm != last.belt_mm]
    step_mm = median(steps_mm or [0])
    for last, row in pairwise(rows):
        back_mm = last.belt_mm - row.belt_mm
        at_start = row.belt_mm <= rows[0].belt_mm + step_mm
        if back_mm > view_mm or (at_start and back_mm > _LEAST_RESTART_STEPS * step_mm):
            raise InputError(
                f"{index}:{row.line}: belt_mm falls from {last.belt_mm:g} to {row.belt_mm:g}, as if its count began "
                "again. Make it count on from the row before, or split the recording there."
            )


def unit_warnings(index: Path, rows: list[IndexRow], set_speed_mm_s: float) -> list[str]:
    """Positions in another unit give the line's speed, divided by that unit."""
    moves = [(row.belt_mm - last.belt_mm, row.time_s - last.time_s) for last, row in pairwise(rows)]
    speed_mm_s = median([moved_mm / took_s for moved_mm, took_s in moves if moved_mm > 0 and took_s > 0] or [0])
    return [
        f"{index}: its belt moves {speed_mm_s:.3g} mm/s, but line.speed_mm_s is {set_speed_mm_s:g}. "
        f"If belt_mm is in {unit}, multiply it by {unit_mm:g}."
        for unit, unit_mm in _OTHER_UNITS_MM.items()
        if math.isclose(speed_mm_s * unit_mm, set_speed_mm_s, rel_tol=_SPEED_TOLERANCE)
    ]
