"""A report as CSV for a spreadsheet: a row for each lot, in which every name stays text."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter

from sorter.core.language import ENGLISH, Language
from sorter.store.reports.figures import Figures
from sorter.store.reports.report import Report
from sorter.store.reports.tables import measure_titles, span_of

Cell = str | float | None

_ENDS = itemgetter("from", "to")
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_SIGNS = "=+\\-@\uff1d\uff0b\uff0d\uff20"
# Also after a separator, where a spreadsheet of another country would start a new cell.
_FORMULA = re.compile(rf"(^|[,;])(?=[\s\"]*[{_SIGNS}])")
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?)"
)
_LOOKS_LIKE_A_VALUE = re.compile(rf"true|false|#.*|(?=.*\d)(?:[\W\de]|[ap]m?\b|{_MONTH}(?![a-z]))+", re.I)


def as_csv(report: Report, decimal_comma: bool = False, t: Language = ENGLISH) -> bytes:
    """With `decimal_comma`, cells are separated by semicolons, as Excel expects in such countries."""
    lots = report["lots"]
    heads, columns = zip(*_columns(lots, report["total"], t) if lots else [(t("Lot number"), [])], strict=True)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if decimal_comma else ",")
    writer.writerow(map(_as_text, heads))
    for cells in zip(*columns, strict=True):
        writer.writerow(
            [str(c).replace(".", ",") if type(c) is float else c for c in cells] if decimal_comma else cells
        )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads it in the local code page.


def _columns(lots: list[Figures], total: Figures, t: Language) -> Iterator[tuple[str, list[Cell]]]:
    """Each one's head, and its cell for every lot."""

    def of(key: str, parts: list[Figures] = lots, absent: Cell = None) -> list[Cell]:
        return [part.get(key, absent) for part in parts]

    def used(kind: str) -> list[Cell]:
        names = ({f"{each[kind]} ({each[f'{kind}_hash']})": 0 for each in lot["recipes"]} for lot in lots)
        return [_as_text(" | ".join(each)) for each in names]

    yes, no = _as_text(t("yes")), _as_text(t("no"))
    yield t("Lot number"), of("id")
    yield t("Lot"), [_as_text(lot["name"]) for lot in lots]
    yield t("Operator"), [_as_text(lot["operator"] or "") for lot in lots]
    yield t("Started"), [lot["started"][:19].replace("T", " ") for lot in lots]
    yield t("Ended"), [lot["ended"] and lot["ended"][:19].replace("T", " ") for lot in lots]
    yield t("Clock synchronised"), [yes if lot["synchronised"] else no for lot in lots]
    yield t("Recipes"), used("recipe")
    yield t("Models"), used("model")
    yield t("Items"), of("items")
    yield t("Accepted"), of("accepted")
    yield t("Missed"), of("missed")
    yield t("Lost"), of("lost")
    yield t("Yield %"), of("yield_percent")
    yield t("Yield by weight %"), of("yield_by_weight_percent")
    yield t("Estimated kg"), of("weight_kg")
    yield t("Accepted kg"), of("accepted_kg")
    yield t("Purged mm"), of("purged_mm")
    yield t("Unsorted mm"), of("leaked_mm")
    yield t("Running s"), of("running_s")
    yield t("Downtime s"), of("downtime_s")
    yield t("Faulted s"), [lot["states_s"].get("faulted", 0) for lot in lots]
    yield t("Alarms"), [sum(lot["alarms"].values()) for lot in lots]
    yield t("Power cuts and crashes"), of("crashes")
    for name in total["outlets"]:
        outlets = [lot["outlets"].get(name, {}) for lot in lots]
        yield t("Outlet commanded: {name}", name=name), of("commanded", outlets)
        yield t("Outlet confirmed: {name}", name=name), of("confirmed", outlets)
        yield t("Outlet missed: {name}", name=name), of("missed", outlets)
        yield t("Outlet kg: {name}", name=name), of("kg", outlets)
    for name in total["classes"]:
        classes = [lot["classes"].get(name, {}) for lot in lots]
        yield t("Class: {name}", name=name), of("items", classes, 0)
        yield t("Accepted of class: {name}", name=name), of("accepted", classes, 0)
    for measure, title in measure_titles(t).items():
        by_ends = [{_ENDS(each): each["items"] for each in lot["distribution"].get(measure, [])} for lot in lots]
        for each in total["distribution"].get(measure, []):
            ends = _ENDS(each)
            yield f"{title}: {span_of(each, t)}", [items.get(ends, 0) for items in by_ends]


@lru_cache(maxsize=256)
def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name, or turning 007 into 7 and 1-2 into a date."""
    name = _FORMULA.sub(r"\1'", _BREAKS.sub(" ", name))
    return f"'{name}" if not name.startswith("'") and _LOOKS_LIKE_A_VALUE.fullmatch(name) else name
