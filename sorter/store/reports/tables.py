"""A report as tables of words and rounded numbers, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sorter.core.language import ENGLISH, Language
from sorter.store.reports.figures import ACCEPT, Figures, percent
from sorter.store.reports.report import MOST_EVENTS, Report
from sorter.store.reports.titles import TITLES


class Table(NamedTuple):
    title: str
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    """The others hold numbers."""
    page_only: Sequence[int] = ()
    """The columns that a terminal has no room for."""
    moments: Sequence[int] = ()
    """The columns that hold a date and a time, which may be broken only between the two."""


def tables(report: Report, t: Language = ENGLISH) -> list[Table]:
    total, lots = report["total"], report["lots"]
    states = [(t.message(state), _lasted(each)) for state, each in _ranked(total["states_s"])]
    ejections = (t("Outlet"), t("Commanded"), t("Confirmed"), t("Not confirmed"), t("Missed"))
    found = [
        Table("", (), list(_summary(report, t)), 2),
        Table(t("Grades"), (t("Grade"), t("Items"), t("Share"), t("Estimated weight")), list(_grades(total, t))),
        _classes(total, t),
        *_distributions(total, t),
        Table(t("Ejections"), ejections, list(_ejections(total, t))),
        Table(t("Time"), (t("State"), "h:mm:ss"), states),
        Table(t("Alarms"), (t("Alarm"), t("Times"), t("Line faulted for")), list(_alarms(total, t))),
        _recipes(lots, t),
        lot_table(lots if len(lots) > 1 else [], t),
        _events(report, t),
    ]
    return [table for table in found if table.rows] if lots else []


def lot_table(lots: Sequence[Figures], t: Language = ENGLISH) -> Table:
    words = (t("No."), t("Lot"), t("Operator"), t("Started"), t("Ended"))
    numbers = (t("Items"), t("Yield"), t("Unsorted"), t("Missed"), t("Estimated weight"), t("Downtime"))
    rows = [
        (
            *(str(lot["id"]), lot["name"], lot["operator"] or ""),
            *(_when(lot["started"], lot, t), _when(lot["ended"], lot, t)),
            *(t.number(lot["items"]), _share(lot["yield_percent"], t), _mm(lot["leaked_mm"], t)),
            *(t.number(lot["missed"]), _kg(lot["weight_kg"], t), _lasted(lot["downtime_s"])),
        )
        for lot in lots
    ]
    return Table(t("Lots"), (*words, *numbers), rows, len(words), page_only=(4, 9, 10), moments=(3, 4))


def as_text(table: Table) -> Iterator[str]:
    rows = [table.heads, *table.rows] if table.heads else table.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = [
        f"{{{index}:{'<' if index < table.text_columns else '>'}{width}}}"
        for index, width in enumerate(widths)
        if index not in table.page_only
    ]
    return ("  ".join(cells).format(*row).rstrip() for row in rows)


def _summary(report: Report, t: Language) -> Iterator[tuple[str, str]]:
    total = report["total"]
    yield t("Line"), report["line"]
    if len(report["lots"]) == 1:
        lot = report["lots"][0]
        yield t("Lot"), t("{name} (no. {id})", **lot)
        yield t("Operator"), lot["operator"] or t("not given")
        yield t("Started"), _when(lot["started"], lot, t)
        yield t("Ended"), _when(lot["ended"], lot, t)
    yield t("Items sorted"), t.number(total["items"])
    yield t("Yield"), _yield(total, t)
    if total["weight_kg"] is not None:
        yield t("Estimated weight"), _kg(total["weight_kg"], t)
    yield t("Belt passed unsorted"), _mm(total["leaked_mm"], t)
    yield t("Belt ejected unseen"), _mm(total["purged_mm"], t)
    yield t("Running time"), _lasted(total["running_s"])
    yield t("Downtime"), _lasted(total["downtime_s"])


def _yield(total: Figures, t: Language) -> str:
    share, weight = _share(total["yield_percent"], t), _share(total["yield_by_weight_percent"], t)
    if not total["items"]:
        return t("nothing was sorted")
    if not weight:
        return t("{share} by count", share=share)
    return t("{share} by count, {weight} by weight", share=share, weight=weight)


def _grades(total: Figures, t: Language) -> Iterator[tuple[str, ...]]:
    fates = {t("(missed)"): total["missed"], t("(lost)"): total["lost"]}
    rows = [
        (t.message(ACCEPT), total["accepted"], total["accepted_kg"]),
        *((name, outlet["commanded"], outlet["kg"]) for name, outlet in total["outlets"].items()),
        *((fate, items, None) for fate, items in fates.items() if items),
    ]
    return ((name, t.number(items), _share(percent(items, total["items"]), t), _kg(kg, t)) for name, items, kg in rows)


def _classes(total: Figures, t: Language) -> Table:
    """Its rows add up to the items sorted."""
    counts = [
        (t.message(TITLES[label]) if label in TITLES else label, each["items"], each["accepted"])
        for label, each in total["classes"].items()
    ]
    counts.sort(key=lambda each: -each[1])
    if total["lost"]:
        counts.append((t("(lost)"), total["lost"], 0))
    rows = [
        (name, t.number(items), _share(percent(items, total["items"]), t), t.number(kept), t.number(items - kept))
        for name, items, kept in counts
    ]
    heads = (t("Class or reason"), t("Items"), t("Share"), t("Accepted"), t("Not accepted"))
    return Table(t("Classes and reasons"), heads, rows)


def measure_titles(t: Language) -> dict[str, str]:
    return {
        "long_mm": t("Length, mm"),
        "short_mm": t("Width, mm"),
        "lightness": t("Lightness (L*)"),
        "green_red": t("Green to red (a*)"),
        "blue_yellow": t("Blue to yellow (b*)"),
    }


def span_of(ends: Figures, t: Language) -> str:
    low, high = (t.number(end, 1 if end % 1 else 0) for end in (ends["from"], ends["to"]))
    return t("{low} to {high}", low=low, high=high)


def _distributions(total: Figures, t: Language) -> Iterator[Table]:
    for measure, title in measure_titles(t).items():
        bins = total["distribution"].get(measure, [])
        measured = sum(each["items"] for each in bins)
        rows = [
            (
                *(span_of(each, t), t.number(each["items"])),
                *(_share(percent(each["items"], measured), t), t.number(each["accepted"])),
            )
            for each in bins
        ]
        yield Table(title, (title, t("Items measured"), t("Share"), t("Accepted")), rows)


def _ejections(total: Figures, t: Language) -> Iterator[tuple[str, ...]]:
    for name, each in total["outlets"].items():
        sensed = t("no sensor"), ""
        if each["confirmed"] is not None:
            sensed = t.number(each["confirmed"]), t.number(each["unconfirmed"])
        yield name, t.number(each["commanded"]), *sensed, t.number(each["missed"])


def _alarms(total: Figures, t: Language) -> Iterator[tuple[str, ...]]:
    faults_s = total["faults_s"]
    for code, times in _ranked(dict.fromkeys(faults_s, 0) | total["alarms"]):
        yield code, t.number(times), _lasted(faults_s[code]) if code in faults_s else ""


def _recipes(lots: Sequence[Figures], t: Language) -> Table:
    first: dict[tuple[str, ...], str] = {}
    for lot in lots:
        for each in lot["recipes"]:
            if (key := (each["recipe"], each["recipe_hash"], each["model"], each["model_hash"])) not in first:
                first[key] = _when(each["since"], lot, t)
    heads = (t("First used"), t("Recipe"), t("Its hash"), t("Model"), t("Its hash"))
    return Table(t("Recipes and models"), heads, [(since, *key) for key, since in first.items()], 5, moments=(0,))


def _events(report: Report, t: Language) -> Table:
    rows = [(_when(each["time"], report["lots"][0], t), each["source"], each["text"]) for each in report["events"]]
    title = t("Events") if len(rows) < MOST_EVENTS else t("The last {count} events", count=MOST_EVENTS)
    return Table(title, (t("Time"), t("Source"), t("What happened")), rows, 3, moments=(0,))


def _ranked(totals: dict[str, Any]) -> list[tuple[str, Any]]:
    return sorted(totals.items(), key=lambda each: -each[1])


def _when(time: str | None, lot: Figures, t: Language) -> str:
    return f"{time[:10]} {time[11:19]}{'' if lot['synchronised'] else '?'}" if time else t("still open")


def _lasted(seconds: float) -> str:
    whole = round(seconds)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def _share(share: float | None, t: Language) -> str:
    return "" if share is None else f"{t.number(share, 2)} %"


def _mm(belt_mm: float, t: Language) -> str:
    """The least belt is never shown as none."""
    return f"{t.number(max(belt_mm, 1) if belt_mm else 0)} mm"


def _kg(kg: float | None, t: Language) -> str:
    return "" if kg is None else f"{t.number(kg, 1 if kg >= 10 else 3)} kg"
