"""`sorter status --watch`: the daemon's status on one screen, for as long as somebody looks."""

import os
import select
import signal
import sys
import textwrap
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.text import Text

from sorter.cli.output import printable
from sorter.core.errors import Fault, InputError
from sorter.core.line_status import AlarmJson, LineStatus
from sorter.ipc.address import data_folder
from sorter.ipc.client import ask_at

Row = tuple[str, str]
"""A line of text, and its style."""

_SCREEN_EVERY_S, _PIPE_EVERY_S = 0.5, 1.0
_RATE_OVER_S = 3.0
_MOST_OUTLETS, _MOST_BARS = 4, 48
_LEAST_ALARM_ROWS = 6
_BARS = "▁▂▃▄▅▆▇█"
_STATE_STYLES = {"running": "bold green", "faulted": "bold red", "cleaning": "bold yellow"}


class Rates:
    """Items and frames a second, over the last few seconds."""

    def __init__(self) -> None:
        self._totals: deque[tuple[float, int, int]] = deque()

    def add(self, now_s: float, status: LineStatus) -> tuple[float, float]:
        totals, seen, frames = self._totals, status["counts"]["seen"], status["frames"].get("received", 0)
        if totals and (seen < totals[-1][1] or frames < totals[-1][2]):  # The daemon or its camera began anew.
            totals.clear()
        totals.append((now_s, seen, frames))
        while totals[0][0] < now_s - _RATE_OVER_S:
            totals.popleft()
        since_s, seen_before, frames_before = totals[0]
        span_s = now_s - since_s or 1
        return (seen - seen_before) / span_s, (frames - frames_before) / span_s


def keep_watching(line: Path) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    console = Console()
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not console.is_dumb_terminal:
            with Live(console=console, screen=True, auto_refresh=False, redirect_stdout=False) as live:
                for rows in _screens(line, console, _SCREEN_EVERY_S):
                    lines = (Text(text, style) for text, style in rows)
                    live.update(Text("\n", no_wrap=True, overflow="crop").join(lines), refresh=True)
        else:
            try:
                for rows in _screens(line, console, _PIPE_EVERY_S):
                    print(*(text for text, _ in rows), "", sep="\n", flush=True)
            except BrokenPipeError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would flush again, aloud.


def _screens(line: Path, console: Console, every_s: float) -> Iterator[list[Row]]:
    """They end once nobody can read standard output."""
    rates, answered_in, hang_up = Rates(), None, select.poll()
    hang_up.register(sys.stdout, 0)
    while True:
        folder = answered_in or data_folder(line)  # A daemon stays where it is, whatever is edited.
        try:
            status, answered_in = ask_at(folder, line, "status"), folder
            rows = screen(status, *rates.add(time.monotonic(), status), *console.size)
        except (Fault, InputError) as error:
            answered_in = None
            rows = [_heading("no contact", "bold red", console.width), ("", "")]
            rows += [(text, "") for text in textwrap.wrap(printable(str(error)), console.width)]
        yield rows
        if hang_up.poll(1000 * every_s):
            return


def screen(status: LineStatus, items_hz: float, frames_hz: float, columns: int, lines: int) -> list[Row]:
    """Alarms come first, and the figures give way to them on a small terminal."""
    figures = [(f"{title:<8}{text}", "") for title, text in _figures(status, items_hz, frames_hz)]
    room = max(lines - len(figures) - 3, _LEAST_ALARM_ROWS)
    heading = _heading(status["state"], _STATE_STYLES.get(status["state"], "bold"), columns)
    rows = [heading, ("", ""), *_alarms(status["alarms"], columns, room), ("", ""), *figures]
    return [(_cut(printable(text), columns), style) for text, style in rows[:lines]]


def _heading(state: str, style: str, columns: int) -> Row:
    clock = f"{time.strftime('%H:%M:%S')}  Ctrl-C ends this view"
    return f"{state.upper()} ".ljust(min(columns, 80) - len(clock)) + clock, style


def _cut(text: str, columns: int) -> str:
    cut = Text(text)
    cut.truncate(columns, overflow="ellipsis")
    return cut.plain


def _alarms(alarms: list[AlarmJson], columns: int, room: int) -> list[Row]:
    """The first in full, with its next step, and a line for each other."""
    if not alarms:
        return [("No alarms.", "")]
    first, *others = [
        (
            f"{'FAULT' if each['stops'] else 'Alarm'} [{each['code']}] {each['fact']}",
            "red" if each["stops"] else "yellow",
        )
        for each in alarms
    ]
    most = (room - bool(others)) // 2
    rows = [
        (part, style)
        for text, style in (first, (f"  Next step: {alarms[0]['step']}", ""))
        for part in textwrap.wrap(printable(text), max(columns, 20), subsequent_indent="  ", max_lines=most)
    ]
    if len(others) > (left := room - len(rows)):
        others[left - 1 :] = [(f"And {len(others) - left + 1} more: see `sorter status`.", "yellow")]
    return rows + others


def _figures(status: LineStatus, items_hz: float, frames_hz: float) -> Iterator[tuple[str, str]]:
    counts, frames, limit = status["counts"], status["frames"], status["limit"]
    if recipe := status["recipe"]:
        yield "Recipe", f"{recipe['name']}, with the model {recipe['model']}"
    if lot := status["lot"]:
        yield "Lot", lot["name"]
    held = f", held to {status['allowed_speed_mm_s']:.0f} by the {limit} limit" if limit else ""
    feed = "" if status["feed_percent"] is None else f", feed {status['feed_percent']:.0f} %"
    yield "Belt", f"{abs(status['speed_mm_s']):.0f} mm/s, set to {status['set_speed_mm_s']:g}{held}{feed}"
    if status["engine"]:
        yield "Vision", f"load {100 * status['load']:.0f} %, belt {status['covered_percent']:.0f} % covered"
        yield "Engine", status["engine"]
    if frames:
        rate = f"{frames_hz:.0f} frames a second, " if frames["received"] else ""  # A virtual camera counts none.
        yield "Camera", f"{rate}{frames['lost']} lost, {frames['damaged']} damaged, {frames['stale']} stale"
    yield "Items", f"{items_hz:.0f} a second, {counts['seen']} seen, {counts['on_the_way']} on the belt"
    yield "", f"{counts['accepted']} accepted, {counts['missed']} missed, {counts['lost']} lost"
    yield "", f"{counts['purged_mm']:.0f} mm purged, {counts['leaked_mm']:.0f} mm passed unsorted"
    outlets, passed = list(counts["ejected"].items()), max(counts["seen"] - counts["on_the_way"], 1)
    for name, ejected in outlets[:_MOST_OUTLETS]:
        yield "Outlet", f"{name}: {ejected} ({100 * ejected / passed:.1f} %) {_bars(counts['lanes'].get(name, []))}"
    if rest := outlets[_MOST_OUTLETS:]:
        yield "", f"{len(rest)} more: {sum(ejected for _, ejected in rest)}"


def _bars(lanes: list[int]) -> str:
    """A bar for each lane, or for a few neighbours, and a dot where there was no item."""
    if len(lanes) < 2 or not any(lanes) or not sys.stdout.encoding.lower().startswith("utf"):
        return ""
    step = -(-len(lanes) // _MOST_BARS)
    means = [sum(group := lanes[first : first + step]) / len(group) for first in range(0, len(lanes), step)]
    return "".join(_BARS[round((len(_BARS) - 1) * mean / max(means))] if mean else "·" for mean in means)
