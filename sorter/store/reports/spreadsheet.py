"""A report as CSV for a spreadsheet: a row for each lot, in which every name stays text."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from sorter.core.language import ENGLISH, Language
from sorter.store.reports.figures import Figures
from sorter.store.reports.report import Report
from sorter.store.reports.tables import measure_titles, span_of

Cell = str | float | None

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
    rows = [list(_cells(lot, report["total"], t)) for lot in report["lots"]]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";" if decimal_comma else ",")
    writer.writerow(map(_as_text, [head for head, _ in rows[0]] if rows else [t("Lot number")]))
    for row in rows:
        cells = [cell for _, cell in row]
        writer.writerow(
            [str(c).replace(".", ",") if type(c) is float else c for c in cells] if decimal_comma else cells
        )
    return text.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads it in the local code page.


def _cells(lot: Figures, total: Figures, t: Language) -> Iterator[tuple[str, Cell]]:
    recipes = lot["recipes"]
    yield from (
        (t("Lot number"), lot["id"]),
        (t("Lot"), _as_text(lot["name"])),
        (t("Operator"), _as_text(lot["operator"] or "")),
        (t("Started"), lot["started"][:19].replace("T", " ")),
        (t("Ended"), lot["ended"] and lot["ended"][:19].replace("T", " ")),
        (t("Clock synchronised"), _as_text(t("yes")) if lot["synchronised"] else _as_text(t("no"))),
        (t("Recipes"), _as_text(" | ".join({f"{each['recipe']} ({each['recipe_hash']})": 0 for each in recipes}))),
        (t("Models"), _as_text(" | ".join({f"{each['model']} ({each['model_hash']})": 0 for each in recipes}))),
        (t("Items"), lot["items"]),
        (t("Accepted"), lot["accepted"]),
        (t("Missed"), lot["missed"]),
        (t("Lost"), lot["lost"]),
        (t("Yield %"), lot["yield_percent"]),
        (t("Yield by weight %"), lot["yield_by_weight_percent"]),
        (t("Estimated kg"), lot["weight_kg"]),
        (t("Accepted kg"), lot["accepted_kg"]),
        (t("Purged mm"), lot["purged_mm"]),
        (t("Unsorted mm"), lot["leaked_mm"]),
        (t("Running s"), lot["running_s"]),
        (t("Downtime s"), lot["downtime_s"]),
        (t("Faulted s"), lot["states_s"].get("faulted", 0)),
        (t("Alarms"), sum(lot["alarms"].values())),
        (t("Power cuts and crashes"), lot["crashes"]),
    )
    for name in total["outlets"]:
        outlet = lot["outlets"].get(name, {})
        yield t("Outlet commanded: {name}", name=name), outlet.get("commanded")
        yield t("Outlet confirmed: {name}", name=name), outlet.get("confirmed")
        yield t("Outlet missed: {name}", name=name), outlet.get("missed")
        yield t("Outlet kg: {name}", name=name), outlet.get("kg")
    for name in total["classes"]:
        found = lot["classes"].get(name)
        yield t("Class: {name}", name=name), found["items"] if found else 0
        yield t("Accepted of class: {name}", name=name), found["accepted"] if found else 0
    for measure, title in measure_titles(t).items():
        own = {(each["from"], each["to"]): each["items"] for each in lot["distribution"].get(measure, [])}
        for each in total["distribution"].get(measure, []):
            yield f"{title}: {span_of(each, t)}", own.get((each["from"], each["to"]), 0)


@lru_cache(maxsize=256)
def _as_text(name: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name, or turning 007 into 7 and 1-2 into a date."""
    name = _FORMULA.sub(r"\1'", _BREAKS.sub(" ", name))
    return f"'{name}" if not name.startswith("'") and _LOOKS_LIKE_A_VALUE.fullmatch(name) else name
