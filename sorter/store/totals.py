"""A run's running totals, and each lot's share of them."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import cast

from sorter.core.counts import Counts
from sorter.core.line_status import CountsJson
from sorter.store.distribution import OF_MEASURES

Totals = dict[tuple[str, str], float]
"""By counter and part, such as ("ejected", "reject"), ("lanes", "reject/0") or ("seen", "")."""

LANES = "lanes"
SPENT_S, FAULTED_S, ALARMS, RESTARTS, CRASHES = OF_TIME = "spent_s", "faulted_s", "alarms", "restarts", "crashes"
"""The counters that tell of a lot's time, and not of its product."""

AT_RISK_MM, AT_RISK_MM_S = AT_RISK = ("at_risk", "mm"), ("at_risk", "mm_s")
"""What passes unsorted if the run ends now: so much belt, and so much more each second until the next run begins.

They are a run's alone, and no lot has a share of them.
"""

LEAKED_MM, MISSED = ("leaked_mm", ""), ("missed", "")
_SEEN, _ON_THE_WAY, _LOST = ("seen", ""), ("on_the_way", ""), ("lost", "")


def flatten(counts: Counts) -> Totals:
    totals: Totals = {}
    for counter in (field.name for field in fields(counts)):
        value = getattr(counts, counter)
        if counter == LANES:
            value = {f"{outlet}/{lane}": total for outlet, lanes in value.items() for lane, total in enumerate(lanes)}
        for part, total in value.items() if isinstance(value, dict) else [("", value)]:
            totals[counter, part] = total
    return totals


def of_product(totals: Totals) -> Totals:
    return {key: total for key, total in totals.items() if key[0] not in (*OF_TIME, *OF_MEASURES)}


def pack(totals: Totals) -> str:
    return json.dumps([[*key, total] for key, total in totals.items()], separators=(",", ":"))


def unpack(packed: str | bytes) -> Totals:
    return {(counter, part): total for counter, part, total in json.loads(packed)}


def add(database: sqlite3.Connection, lot: int, amounts: Mapping[tuple[str, str], float]) -> None:
    database.executemany(
        "INSERT INTO counts VALUES (?, ?, ?, ?) "
        "ON CONFLICT (lot, counter, part) DO UPDATE SET total = total + excluded.total",
        [(lot, *key, amount) for key, amount in amounts.items()],
    )


def lose(database: sqlite3.Connection, lot: int, items: float) -> None:
    """Items that were on the way belong to a run that is over."""
    add(database, lot, {_ON_THE_WAY: -items, _LOST: items})


def carry_over(database: sqlite3.Connection, old: int, new: int) -> None:
    """What is still on the way will land in the next lot's bins."""
    items = on_the_way(totals_of(database, old))
    add(database, old, {_SEEN: -items, _ON_THE_WAY: -items})
    add(database, new, {_SEEN: items, _ON_THE_WAY: items})


def on_the_way(totals: Totals) -> float:
    return totals.get(_ON_THE_WAY, 0)


def unsorted_mm(last: Totals, off_s: float) -> float:
    """The belt that may have passed after a run ended with these totals. A wall clock can make `off_s` negative."""
    return last.get(AT_RISK_MM, 0) + last.get(AT_RISK_MM_S, 0) * max(off_s, 0)


def is_empty(totals: Totals) -> bool:
    """Whether nothing can have reached the good bin."""
    return totals.get(_SEEN, 0) == on_the_way(totals) and not totals.get(LEAKED_MM)


def totals_of(database: sqlite3.Connection, lot: int) -> Totals:
    rows = database.execute("SELECT counter, part, total FROM counts WHERE lot = ?", (lot,))
    return {(counter, part): total for counter, part, total in rows}


def counts_of(database: sqlite3.Connection, lot: int) -> CountsJson:
    counts = asdict(Counts())
    for (counter, part), total in of_product(totals_of(database, lot)).items():
        if counter == LANES:
            outlet, _, lane = part.rpartition("/")
            lanes = counts[LANES].setdefault(outlet, [])
            lanes += [0] * (int(lane) + 1 - len(lanes))
            lanes[int(lane)] = total
        elif part:
            counts.setdefault(counter, {})[part] = total
        else:
            counts[counter] = total
    return cast(CountsJson, counts)
