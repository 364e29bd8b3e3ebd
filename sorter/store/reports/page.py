"""A report as one printable page, with no script and nothing to fetch."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape

from sorter.core.language import ENGLISH, Language
from sorter.store.reports.report import Report
from sorter.store.reports.tables import Table, tables

_STYLE = """
body { font: 10.5pt/1.35 system-ui, sans-serif; color: #111; background: #fff; max-width: 62em; margin: 1.5em auto; padding: 0 1em }
h1 { font-size: 1.7em; margin: 0 0 .5em; overflow-wrap: anywhere }
h2 { font-size: 1.1em; margin: 1.3em 0 .3em; break-after: avoid }
table { border-collapse: collapse; min-width: min(100%, 34em) }
th, td { padding: .15em .8em .15em 0; border-bottom: 1px solid #ccc; text-align: left; vertical-align: top }
td { overflow-wrap: anywhere; unicode-bidi: isolate; min-width: 4em }
td:first-child, td.n { min-width: 2em }
td.n, time { white-space: nowrap }
tr { break-inside: avoid }
.n { text-align: right; font-variant-numeric: tabular-nums }
.notes { border: 2px solid #111; padding: .5em .8em .5em 1.8em }
svg { width: min(100%, 34em); height: 4em; border-bottom: 1px solid #111; fill: #555; display: block }
footer { margin-top: 2.5em; break-inside: avoid }
@media screen { div { overflow-x: auto } }
@page { margin: 14mm }
@media print { body { margin: 0; padding: 0; font-size: 9pt } }
"""  # noqa: E501

_NAME = "\0"
"""Keeps the place of a name in a text that is yet to be escaped."""

_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
CONTENT_SECURITY_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'"
"""All that the page needs, for whoever serves it."""


def as_page(report: Report, t: Language = ENGLISH) -> str:
    heading, found = t("Lot report: {title}", title=_NAME), list(map(_table, tables(report, t)))
    made = t("Made {time}. Checked by:", time=report["made"].replace("T", " "))
    notes = "".join(f"<li>{escape(note)}</li>" for note in report["notes"])
    lanes = [_lanes(name, counts, t) for name, counts in report["lanes"].items() if len(counts) > 1 and any(counts)]
    before_events = len(found) - bool(report["events"])
    return "\n".join(
        [
            f'<!doctype html><html lang="{t.locale}"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(heading.replace(_NAME, report['title']))}</title><style>{_STYLE}</style></head><body>",
            f"<h1>{_with_name(heading, report['title'])}</h1>",
            f'<ul class="notes">{notes}</ul>' if notes else "",
            *found[:before_events],
            *lanes,
            *found[before_events:],
            f"<footer>{escape(made)} {'_' * 30}</footer></body></html>\n",
        ]
    )


def _with_name(text: str, name: str) -> str:
    """A name that is written from right to left must not turn the words around it."""
    return escape(text).replace(_NAME, f"<bdi>{escape(name)}</bdi>")


def _table(table: Table) -> str:
    def template(tag: str, columns: int) -> str:
        kinds = ("" if index < table.text_columns else ' class="n"' for index in range(columns))
        return f"<tr>{''.join(f'<{tag}{kind}>{{}}</{tag}>' for kind in kinds)}</tr>"

    row = template("td", len(table.rows[0]))
    head = f"<thead>{template('th', len(table.heads)).format(*map(escape, table.heads))}</thead>" if table.heads else ""
    columns = [list(map(escape, column)) for column in zip(*table.rows, strict=True)]
    for index in table.moments:
        columns[index] = [f"<time>{cell.replace(' ', '</time> <time>')}</time>" for cell in columns[index]]
    body = "\n".join(row.format(*cells) for cells in zip(*columns, strict=True))
    title = f"<h2>{escape(table.title)}</h2>" if table.title else ""
    return f"{title}<div><table>{head}<tbody>{body}</tbody></table></div>"


def _lanes(outlet: str, counts: Sequence[int], t: Language) -> str:
    most = max(counts)
    heading = t("Items for {outlet}, by lane", outlet=_NAME)
    caption = t.plural(
        "Lanes 0 to {last}. The busiest is lane {lane}, with {count} item.",
        "Lanes 0 to {last}. The busiest is lane {lane}, with {count} items.",
        most,
        last=len(counts) - 1,
        lane=counts.index(most),
    )
    bars = "".join(
        f'<rect x="{lane + 0.1}" y="{1 - count / most:.3f}" width="0.8" height="{count / most:.3f}"/>'
        for lane, count in enumerate(counts)
    )
    return (
        f"<h2>{_with_name(heading, outlet)}</h2>"
        f'<svg viewBox="0 0 {len(counts)} 1" preserveAspectRatio="none" role="img">{bars}</svg>'
        f"<p>{escape(caption)}</p>"
    )
