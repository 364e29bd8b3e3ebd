"""Reads a report from the store, with or without a daemon. It is plain values, ready for JSON."""

import json
import re
import sqlite3
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault, InputError
from sorter.core.items import TEACHING
from sorter.core.language import ENGLISH, Language
from sorter.store.history import stored
from sorter.store.lots import is_unused
from sorter.store.reports.figures import Sheet, complete, figures, summed, usual_item_g
from sorter.store.totals import LANES, RESTARTS, counts_of

Report = dict[str, Any]

MOST_EVENTS = 200
_MOST_NAMED = 10
_CHOSEN = "lot IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True, slots=True)
class LotSelection:
    """Which lots. With nothing set, the open one, or the one before it while the open one is unused."""

    id: int | None = None
    name: str | None = None
    """All of that name, in any letter case. Failing that, digits are an id."""
    days: tuple[date | None, date | None] | None = None
    """All that began on these local days or between them. None is no bound."""
    last: int | None = None
    before: int | None = None
    """With `last`: only lots with a lower id."""
    since: datetime | None = None
    """All that were open at this moment or later."""


def read_report(
    folder: Path, choice: LotSelection, line: str, item_g: float | None = None, t: Language = ENGLISH
) -> Report:
    """`line` names the machine. `item_g` stands in for the weight that each lot or its recipe gives."""
    with stored(folder) as database:
        if not database:
            raise Fault(f"Nothing is stored in {folder} yet. A lot begins when the daemon first runs.")
        rows = _chosen(database, choice)
        ids = json.dumps([row["id"] for row in rows])
        sheets, recipes = _sheets(database, ids), _recipes(database, ids)
        now = database.execute("SELECT last_wall_s, last_synchronised, at_s + lasted_s FROM runs ORDER BY id DESC")
        latest = tuple(now.fetchone())
        lots = [_lot(row, sheets[row["id"]], recipes[row["id"]], latest, item_g) for row in rows]
        single = len(rows) == 1
        report = {
            "title": lots[0]["name"] if single else _title(lots, t),
            "line": line,
            "made": datetime.now().astimezone().isoformat(timespec="seconds"),
            "total": figures(summed(sheets.values())),
            "lots": lots,
            "lanes": counts_of(database, rows[0]["id"])["lanes"] if single else {},
            "events": _events(database, rows[0], t) if single else [],
        }
    return report | {"notes": list(_notes(report, t))}


def file_name(report: Report, suffix: str) -> str:
    """Safe in any folder and in an HTTP header, whatever the lot is called."""
    lots = report["lots"]
    if len(lots) != 1:
        return f"lots-{lots[0]['id']}-to-{lots[-1]['id']}{suffix}" if lots else f"no-lots{suffix}"
    plain = unicodedata.normalize("NFKD", lots[0]["name"]).encode("ascii", "ignore").decode()
    return "-".join(["lot", str(lots[0]["id"]), *re.findall("[A-Za-z0-9]+", plain)])[:60] + suffix


def _chosen(database: sqlite3.Connection, choice: LotSelection) -> list[sqlite3.Row]:
    rows = database.execute("SELECT * FROM lots ORDER BY id").fetchall()
    if choice.id is not None or choice.name is not None:
        name = unicodedata.normalize("NFC", choice.name or "").strip().casefold()
        number = name.removeprefix("#") if choice.id is None else str(choice.id)
        found = [row for row in rows if row["name"].casefold() == name] or [r for r in rows if str(r["id"]) == number]
        if not found:
            raise InputError(f"There is no lot {choice.name or choice.id!r}. See `sorter lot list`.")
        return found
    if len(rows) > 1 and is_unused(database, rows[-1]["id"]):
        rows.pop()
    if choice.since:
        return _open_since(rows, choice.since)
    if choice.days:
        return _begun_between(rows, *choice.days)
    earlier = [row for row in rows if choice.before is None or row["id"] < choice.before]
    return earlier[-(choice.last or 1) :]


def _open_since(rows: list[sqlite3.Row], since: datetime) -> list[sqlite3.Row]:
    since_s = _wall_s(since.date(), since.timetz())

    def was_open(row: sqlite3.Row) -> bool:
        return row["ended_wall_s"] is None or row["ended_wall_s"] > since_s

    first = next((index for index, row in enumerate(rows) if was_open(row)), len(rows))
    # A lot that ended with its clock unset is placed by the one before it.
    return [row for row in rows[first:] if was_open(row) or not row["ended_synchronised"]]


def _begun_between(rows: list[sqlite3.Row], first: date | None, last: date | None) -> list[sqlite3.Row]:
    if first and last and first > last:
        raise InputError(f"The first day, {first}, is after the last, {last}. Swap them.")
    from_s, to_s = _wall_s(first or date.min, time.min), _wall_s(last or date.max, time.max)
    inside = [index for index, row in enumerate(rows) if from_s <= row["wall_s"] <= to_s]
    # A lot that began with its clock unset is placed by its neighbours.
    between = rows[inside[0] : inside[-1] + 1] if inside else []
    return [row for row in between if from_s <= row["wall_s"] <= to_s or not row["synchronised"]]


def _wall_s(day: date, moment: time) -> float:
    return datetime.combine(min(max(day, date(1900, 1, 1)), date(9000, 1, 1)), moment).timestamp()


def _sheets(database: sqlite3.Connection, ids: str) -> defaultdict[int, Sheet]:
    sheets: defaultdict[int, Sheet] = defaultdict(lambda: defaultdict(dict))
    cursor = database.cursor()
    cursor.row_factory = None
    query = (
        f"SELECT lot, counter, part, total FROM counts WHERE {_CHOSEN} AND counter != '{LANES}' "
        "AND (abs(total) > 1e-6 OR counter IN ('ejected', 'confirmed'))"
    )
    for lot, counter, part, total in cursor.execute(query, (ids,)):
        sheets[lot][counter][part] = total
    return sheets


def _recipes(database: sqlite3.Connection, ids: str) -> defaultdict[int, list[dict[str, Any]]]:
    recipes: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    columns = "recipe", "recipe_hash", "model", "model_hash", "item_g"
    query = f"SELECT lot, wall_s, {', '.join(columns)} FROM recipes WHERE {_CHOSEN} ORDER BY lot, id"
    for lot, wall_s, *values in database.execute(query, (ids,)):
        recipes[lot].append(dict(zip(columns, values, strict=True), since=_local(wall_s)))
    return recipes


def _lot(
    row: sqlite3.Row, sheet: Sheet, recipes: list[dict[str, Any]], latest: tuple[Any, ...], item_g: float | None
) -> dict[str, Any]:
    is_open = row["ended_at_s"] is None
    end = latest if is_open else (row["ended_wall_s"], row["ended_synchronised"], row["ended_at_s"])
    synchronised = bool(row["synchronised"] and end[1])
    off_s = max(end[0] - row["wall_s"] - (end[2] - row["at_s"]), 0) if synchronised and sheet[RESTARTS] else None
    item_g = item_g or row["item_g"] or usual_item_g(recipes)
    complete(sheet, item_g, off_s)
    return {
        "id": row["id"],
        "name": row["name"],
        "operator": row["operator"],
        "started": _local(row["wall_s"]),
        "ended": None if is_open else _local(end[0]),
        "synchronised": synchronised,
        "recipes": recipes,
        "item_g": item_g,
        **figures(sheet),
    }


def _events(database: sqlite3.Connection, lot: sqlite3.Row, t: Language) -> list[dict[str, Any]]:
    """The latest alarms, changes and gaps, oldest first."""
    kinds = (
        "iif(stops, 'fault', 'alarm'), code, fact, NULL, NULL FROM alarms",
        "'change', who, what, old || '', new || '' FROM changes",
        "'gap', '', events, NULL, NULL FROM (SELECT * FROM gaps WHERE events)",
    )
    query = " UNION ALL ".join(f"SELECT at_s, wall_s, {kind} WHERE lot = :id AND at_s >= :at_s" for kind in kinds)
    rows = database.execute(f"{query} ORDER BY 1 DESC LIMIT {MOST_EVENTS}", dict(lot)).fetchall()
    return [{"time": _local(wall_s), **_event(t, *columns)} for _, wall_s, *columns in reversed(rows)]


def _event(t: Language, kind: str, source: str, what: Any, old: str | None, new: str | None) -> dict[str, str]:
    if kind == "gap":
        text = t.plural("{count} event could not be kept.", "{count} events could not be kept.", what)
        return {"source": t("Gap"), "text": text}
    text = t.message(what)
    if kind != "change":
        severity = t("Fault") if kind == "fault" else t("Alarm")
        return {"source": f"{severity} {source}", "text": text}
    if old is not None and new is not None:
        text = t("{what} from {old} to {new}", what=text, old=old, new=new)
    elif old is not None:
        text = t("{what} from {old}", what=text, old=old)
    elif new is not None:
        text = f"{text}: {new}"
    return {"source": source, "text": text}


def _local(wall_s: float) -> str:
    return datetime.fromtimestamp(wall_s).astimezone().isoformat(timespec="seconds")


def _title(lots: list[dict[str, Any]], t: Language) -> str:
    if not lots:
        return t("No lots")
    first, last = lots[0]["started"][:10], lots[-1]["started"][:10]
    return t.plural(
        "{count} lot, {first} to {last}", "{count} lots, {first} to {last}", len(lots), first=first, last=last
    )


def _notes(report: Report, t: Language) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    lots, total = report["lots"], report["total"]

    def which(found: list[dict[str, Any]]) -> str:
        if len(lots) == 1:
            return t("this lot")
        if len(found) > _MOST_NAMED:
            return t("{count} of the lots", count=t.number(len(found)))
        return ", ".join(t("{name} (no. {id})", **lot) for lot in found)

    if leaked := [lot for lot in lots if lot["leaked_mm"]]:
        yield t(
            "{mm} mm of belt passed unsorted in {lots}, so defects may be among the accepted.",
            mm=t.number(max(total["leaked_mm"], 1)),
            lots=which(leaked),
        )
    if missed := [lot for lot in lots if lot["missed"]]:
        yield t.plural(
            "{count} item missed its outlet in {lots}, and may be among the accepted.",
            "{count} items missed their outlet in {lots}, and may be among the accepted.",
            total["missed"],
            lots=which(missed),
        )
    if cleaned := [lot for lot in lots if lot["states_s"].get("cleaning")]:
        yield t(
            "The belt ran for {seconds} s unsorted in {lots}, to clean or teach. Its load is not counted.",
            seconds=t.number(max(total["states_s"]["cleaning"], 1)),
            lots=which(cleaned),
        )
    if taught := total["classes"].get(TEACHING):
        yield t.plural(
            "{count} item was ejected in teach mode whatever it was, which lowers the yield.",
            "{count} items were ejected in teach mode whatever they were, which lowers the yield.",
            taught["items"],
        )
    if len(lots) == 1 and not lots[0]["ended"]:
        yield t("This lot is still open, so its figures are not final.")
    elif lots and not lots[-1]["ended"]:
        yield t("The last lot is still open, so its figures are not final.")
    if unsure := [lot for lot in lots if not lot["synchronised"]]:
        note = t("The clock was not synchronised in {lots}, so times marked ? may be wrong.", lots=which(unsure))
        if any(lot["restarts"] for lot in unsure):
            note += " " + t("Downtime leaves out the time that the daemon was off.")
        yield note
    if crashed := [lot for lot in lots if lot["crashes"]]:
        note = t("A power cut or a crash interrupted {lots}.", lots=which(crashed))
        yield note + " " + t("Its last second of counts may be missing, or more if the disk had failed.")
    if unweighed := [lot for lot in lots if lot["item_g"] is None and lot["items"] > 0]:
        yield t(
            "No weight is estimated, as no single weight of a usual item (item_g) was given for {lots}.",
            lots=which(unweighed),
        )
    elif total["weight_kg"]:
        yield t("Weights are estimated from the items' sizes and the weight of a usual item.")
