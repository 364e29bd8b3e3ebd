"""The command that reports on lots."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.control import Config, Document
from sorter.cli.history import store_of
from sorter.cli.language import language_named
from sorter.cli.output import Json, a_number, printable, show
from sorter.core.errors import InputError
from sorter.core.language import ENGLISH

ItemGrams = Annotated[
    float | None, typer.Option(min=0.0001, max=100_000, help="The grams of a usual item, for the estimated weight.")
]
_DAY = ["%Y-%m-%d"]
_MOMENT = [*_DAY, "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]


def report(
    config: Config,
    lot: Annotated[str | None, typer.Argument(metavar="[LOT]", help="A lot's name. By default, the latest.")] = None,
    id: Annotated[int | None, typer.Option(min=1, help="A lot's number.")] = None,
    first: Annotated[datetime | None, typer.Option("--from", formats=_DAY, help="Lots from this day on.")] = None,
    last: Annotated[datetime | None, typer.Option("--to", formats=_DAY, help="Lots up to this day's end.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_MOMENT, metavar="WHEN", help="Lots that were open then or later.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Every lot.")] = False,
    html: Annotated[Path | None, typer.Option(metavar="PATH", help="Save a page to print: a file or a folder.")] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Save a row for each lot: a file or a folder.")
    ] = None,
    decimal_comma: Annotated[bool, typer.Option("--decimal-comma", help="CSV for an Excel that writes 1,5.")] = False,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as es or zh, for --html and --csv.")
    ] = None,
    item_g: ItemGrams = None,
    as_json: Json = False,
) -> None:
    """Report on a lot, or on all the lots of some days. It needs no daemon.

    Example: sorter report B-1042 --html B-1042.html --csv B-1042.csv
    \f
    `--json` gives `total`, `lots` and `notes`, and for a single lot `lanes` and its last 200 `events`. The figures are:

    - `items`: accepted + each outlet's + `missed` + `lost`. Items on belt that was ejected unseen (`purged_mm`) or
      passed unsorted (`leaked_mm`) are not known.
    - `yield_percent`: the share that was accepted.
    - `classes`: items by the class or the reason that decided, and how many of each were accepted. Past 200 classes in
      a run, the rest are "other classes".
    - `distribution`: bins with `from`, `to`, `items` and `accepted`, for `long_mm`, `short_mm`, and the colour in
      CIELAB as `lightness`, `green_red` and `blue_yellow`. While no rule needs measures, a belt line measures only a
      sample.
    - `outlets`: ejections that the device acknowledged in time, and those that a sensor confirmed, or null with no
      sensor.
    - `downtime_s`, `states_s`, `faults_s`: all the lot's time but `running` and `draining`. The state `off` is the time
      with no daemon, and is known only with a synchronised clock.
    - `recipes`: each that judged an item of the lot. A recipe's hash begins the SHA-256 of its text, with Unix line
      ends. A model's covers its file and the recipe's `layout` and `names`.
    - `synchronised`: whether the clock was synchronised at the lot's start and end. If not, its times carry a `?`.
      Durations do not depend on that clock.
    """
    from sorter.core.files import write_whole
    from sorter.store.reports.page import as_page
    from sorter.store.reports.report import LotSelection, file_name, read_report
    from sorter.store.reports.spreadsheet import as_csv

    if sum(map(bool, (lot is not None, id, first or last, since, every))) > 1:
        raise InputError("Choose the lots in one way: by name, --id, --from and --to, --since, or --all.")
    for path, suffixes in ((html, (".html", ".htm")), (csv, (".csv",))):
        if path and not path.is_dir() and path.suffix.lower() not in suffixes:
            raise InputError(f"{path}: give a file whose name ends in {suffixes[0]}, or a folder that exists.")
    if language and not (html or csv):
        raise InputError("--language is for a report that is saved. Add --html or --csv.")
    t = language_named(language, config) if language else ENGLISH
    days = (first.date() if first else None, last.date() if last else None) if first or last or every else None
    line = printable(str(config.resolve()))
    found = read_report(store_of(config), LotSelection(id, lot, days, since=since), line, a_number(item_g), t)
    saved = []
    for path, suffix in ((html, ".html"), (csv, ".csv")):
        if path:
            saved.append(path / file_name(found, suffix) if path.is_dir() else path)
            write_whole(saved[-1], as_csv(found, decimal_comma, t) if suffix == ".csv" else as_page(found, t).encode())
    lines = [*found["notes"], *(f"Saved {path}" for path in saved)] if saved else _describe(found)
    show(as_json, found | {"files": list(map(str, saved))}, map(printable, lines))


def _describe(found: Document) -> Iterator[str]:
    from sorter.store.reports.tables import as_text, tables

    yield f"Lot report: {found['title']}"
    for table in tables(found):
        yield from ("", *as_text(table))
    yield from ("", *found["notes"])
