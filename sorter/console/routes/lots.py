"""Lots and their reports."""

from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response

from sorter.console.access import Operator, TheLanguage, TheLine, Viewer
from sorter.console.routes.bodies import Body, attachment, reply
from sorter.core.line_status import LineStatus
from sorter.store.reports.page import CONTENT_SECURITY_POLICY, as_page
from sorter.store.reports.report import LotSelection, Report, file_name, read_report
from sorter.store.reports.spreadsheet import as_csv

router = APIRouter(prefix="/api")


class Details(Body):
    name: str | None = None
    operator: str | None = None
    item_g: float | None = None
    lot: int | None = None


@router.post("/lot/{action}", response_model=LineStatus)
def change(
    action: Literal["start", "end", "set"], line: TheLine, person: Operator, body: Details | None = None
) -> Response:
    """Starts the next lot, ends the open one, or sets its details, as `sorter lot` does. With `lot`, it is refused
    unless that is the open lot's id."""
    details = body.model_dump() if body else {}
    if action == "start":
        details["operator"] = details.get("operator") or person.name
    return reply(line.command(person.who, f"lot-{action}", **details))


def _report(
    line: TheLine,
    person: Viewer,
    t: TheLanguage,
    id: int | None = None,
    name: str | None = None,
    first: Annotated[date | None, Query(alias="from")] = None,
    to: date | None = None,
    last: Annotated[int | None, Query(ge=1, le=100_000)] = None,
    before: int | None = None,
    since: datetime | None = None,
) -> Report:
    choice = LotSelection(id, name, (first, to) if first or to else None, last, before, since)
    return read_report(line.store_folder, choice, line.title, t=t)


TheReport = Annotated[Report, Depends(_report)]


@router.get("/report")
def report(found: TheReport) -> Response:
    """As `sorter report --json`, by default for the latest lot. Choose others by `id`, `name`, `from` and `to` (days,
    as 2025-03-31), `since` (a day, or a time in ISO 8601), or `last` (a number of lots, with `before` for those under
    that id)."""
    return reply(found)


@router.get("/report.html")
def page(found: TheReport, t: TheLanguage) -> Response:
    """The same report as a page to print."""
    headers = {
        "content-security-policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'self'",
        "content-disposition": f'inline; filename="{file_name(found, ".html")}"',
    }
    return Response(as_page(found, t).encode(errors="replace"), headers=headers, media_type="text/html")


@router.get("/report.csv")
def spreadsheet(found: TheReport, t: TheLanguage, decimal_comma: bool = False) -> Response:
    """The same report with a row for each lot."""
    headers = attachment(file_name(found, ".csv"))
    return Response(as_csv(found, decimal_comma, t), headers=headers, media_type="text/csv")
