"""A report as tables of words and rounded numbers, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sorter.store.reports.figures import ACCEPT, Figures, percent
from sorter.store.reports.report import MOST_EVENTS, Report
from sorter.store.reports.titles import TITLES


class Table(NamedTuple):
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The others hold numbers."""
    page_only: Sequence[str] = ()
    """The heads of the columns that a terminal has no room for."""
    moments: Sequence[str] = ()
    """The heads of the columns that hold a date and a time, which may be broken only between the two."""


def tables(report: Report) -> list[Table]:
    total, lots = report["total"], report["lots"]
    found = [
        Table("", (), list(_summary(report)), 2),
        Table("Grades", ("Grade", "Items", "Share", "Estimated weight"), list(_grades(total))),
        _classes(total),
        Table("Ejections", ("Outlet", "Commanded", "Confirmed", "Not confirmed", "Missed"), list(_ejections(total))),
        Table("Time", ("State", "h:mm:ss"), [(state, _lasted(each)) for state, each in _ranked(total["states_s"])]),
        Table("Alarms", ("Alarm", "Times", "Line faulted for"), list(_alarms(total))),
        _recipes(lots),
        lot_table(lots if len(lots) > 1 else []),
        _events(report),
    ]
    return [table for table in found if table.rows] if lots else []


def lot_table(lots: Sequence[Figures]) -> Table:
    words = ("No.", "Lot", "Operator", "Started", "Ended")
    numbers = ("Items", "Yield", "Unsorted", "Missed", "Estimated weight", "Downtime")
    rows = [
        (
            *(str(lot["id"]), lot["name"], lot["operator"] or "", _when(lot["started"], lot), _when(lot["ended"], lot)),
            *(f"{lot['items']:,}", _share(lot["yield_percent"]), _mm(lot["leaked_mm"]), f"{lot['missed']:,}"),
            *(_kg(lot["weight_kg"]), _lasted(lot["downtime_s"])),
        )
        for lot in lots
    ]
    page_only = ("Ended", "Estimated weight", "Downtime")
    return Table("Lots", (*words, *numbers), rows, len(words), page_only, moments=("Started", "Ended"))


def as_text(table: Table) -> Iterator[str]:
    rows = [table.heads, *table.rows] if table.heads else table.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = [
        f"{{{index}:{'<' if index < table.text_columns else '>'}{width}}}"
        for index, width in enumerate(widths)
        if not (table.heads and table.heads[index] in table.page_only)
    ]
    return ("  ".join(cells).format(*row).rstrip() for row in rows)


def _summary(report: Report) -> Iterator[tuple[str, str]]:
    total = report["total"]
    yield "Line", report["line"]
    if len(report["lots"]) == 1:
        lot = report["lots"][0]
        yield "Lot", f"{lot['name']} (no. {lot['id']})"
        yield "Operator", lot["operator"] or "not given"
        yield "Started", _when(lot["started"], lot)
        yield "Ended", _when(lot["ended"], lot)
    yield "Items sorted", f"{total['items']:,}"
    by_weight = "" if (share := total["yield_by_weight_percent"]) is None else f", {_share(share)} by weight"
    yield "Yield", f"{_share(total['yield_percent'])} by count{by_weight}" if total["items"] else "nothing was sorted"
    if total["weight_kg"] is not None:
        yield "Estimated weight", _kg(total["weight_kg"])
    yield "Belt passed unsorted", _mm(total["leaked_mm"])
    yield "Belt ejected unseen", _mm(total["purged_mm"])
    yield "Running time", _lasted(total["running_s"])
    yield "Downtime", _lasted(total["downtime_s"])


def _grades(total: Figures) -> Iterator[tuple[str, ...]]:
    rows = [
        (ACCEPT, total["accepted"], total["accepted_kg"]),
        *((name, outlet["commanded"], outlet["kg"]) for name, outlet in total["outlets"].items()),
        *((f"({fate})", total[fate], None) for fate in ("missed", "lost") if total[fate]),
    ]
    return ((name, f"{items:,}", _share(percent(items, total["items"])), _kg(kg)) for name, items, kg in rows)


def _classes(total: Figures) -> Table:
    """Its rows add up to the items sorted."""
    counts = [(TITLES.get(label, label), each["items"], each["accepted"]) for label, each in total["classes"].items()]
    counts.sort(key=lambda each: -each[1])
    if total["lost"]:
        counts.append(("(lost)", total["lost"], 0))
    rows = [
        (name, f"{items:,}", _share(percent(items, total["items"])), f"{accepted:,}", f"{items - accepted:,}")
        for name, items, accepted in counts
    ]
    return Table("Classes and reasons", ("Class or reason", "Items", "Share", "Accepted", "Not accepted"), rows)


def _ejections(total: Figures) -> Iterator[tuple[str, ...]]:
    for name, each in total["outlets"].items():
        sensed = (
            ("no sensor", "") if each["confirmed"] is None else (f"{each['confirmed']:,}", f"{each['unconfirmed']:,}")
        )
        yield name, f"{each['commanded']:,}", *sensed, f"{each['missed']:,}"


def _alarms(total: Figures) -> Iterator[tuple[str, ...]]:
    faults_s = total["faults_s"]
    for code, times in _ranked(dict.fromkeys(faults_s, 0) | total["alarms"]):
        yield code, f"{times:,}", _lasted(faults_s[code]) if code in faults_s else ""


def _recipes(lots: Sequence[Figures]) -> Table:
    first: dict[tuple[str, ...], str] = {}
    for lot in lots:
        for each in lot["recipes"]:
            if (key := (each["recipe"], each["recipe_hash"], each["model"], each["model_hash"])) not in first:
                first[key] = _when(each["since"], lot)
    heads = ("First used", "Recipe", "Its hash", "Model", "Its hash")
    return Table("Recipes and models", heads, [(since, *key) for key, since in first.items()], 5, moments=heads[:1])


def _events(report: Report) -> Table:
    rows = [(_when(each["time"], report["lots"][0]), each["source"], each["text"]) for each in report["events"]]
    title = "Events" if len(rows) < MOST_EVENTS else f"The last {MOST_EVENTS} events"
    return Table(title, ("Time", "Source", "What happened"), rows, 3, moments=("Time",))


def _ranked(totals: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted(totals.items(), key=lambda each: -each[1])


def _when(time: str | None, lot: Figures) -> str:
    return f"{time[:10]} {time[11:19]}{'' if lot['synchronised'] else '?'}" if time else "still open"


def _lasted(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.2f} %"


def _mm(belt_mm: float) -> str:
    """The least belt is never shown as none."""
    return f"{max(belt_mm, 1) if belt_mm else 0:,.0f} mm"


def _kg(kg: float | None) -> str:
    return "" if kg is None else f"{kg:,.1f} kg" if kg >= 10 else f"{kg:.3f} kg"
