"""The commands that talk to a running daemon."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli.output import Json, a_number, show
from sorter.core.alarms import LEFT_UNSAFE, TABLE, Alarm
from sorter.core.errors import Fault, InputError, choose_from
from sorter.core.line_status import CountsJson, LineStatus
from sorter.ipc.address import INSTALLED_LINE

Document = dict[str, Any]

_POLL_S = 0.05
_STAGES_START_WITHIN_S, _SETTLES_WITHIN_S = 15.0, 65.0


def usual_line() -> Path:
    here = Path("line.toml")
    nearest = here if here.exists() or not INSTALLED_LINE.exists() else INSTALLED_LINE
    return Path(os.environ.get("SORTER_LINE") or nearest)


Config = Annotated[
    Path,
    typer.Option(
        metavar="LINE",
        default_factory=usual_line,
        show_default=False,
        help=f"The line file. By default $SORTER_LINE, else ./line.toml, else {INSTALLED_LINE}.",
    ),
]
AnyLine = Annotated[Path | None, typer.Argument(metavar="[LINE]", help="By default, the line of `sorter status`.")]


def _ask(line: Path, command: str, **arguments: object) -> LineStatus:
    from sorter.ipc.client import ask

    return ask(line, command, **arguments)


def _wait(line: Path, while_true: Callable[[LineStatus], object], limit_s: float = _SETTLES_WITHIN_S) -> LineStatus:
    deadline_s = time.monotonic() + limit_s
    while while_true(status := _ask(line, "status")) and time.monotonic() < deadline_s:
        time.sleep(_POLL_S)
    return status


def _conclude(status: LineStatus, as_json: bool) -> None:
    if fault := status["fault"]:
        if as_json:
            show(as_json, status, [])
        raise Fault(Alarm(**fault))
    show(as_json, status, [f"The line is {status['state']}."])


def _set_going(line: Path, command: str, as_json: bool) -> None:
    _wait(line, lambda now: now["state"] == "checking" and not now["lent"], _STAGES_START_WITHIN_S)
    _ask(line, command)
    _conclude(_wait(line, lambda now: now["state"] == "starting"), as_json)


def halt(line: Path) -> LineStatus:
    """Returns the status once the belt stands, or is known not to."""
    _ask(line, "stop")
    if _wait(line, lambda now: now["lent"])["lent"]:
        raise Fault(
            "A tool still has the line, and may be suspended. End it. If anything moves, use the emergency stop."
        )
    return _wait(line, lambda now: now["moving"] and not now["left_unsafe"] and now["state"] in ("stopping", "faulted"))


def count_line(counts: CountsJson) -> str:
    ejected = "".join(f"{number} to {name}, " for name, number in counts["ejected"].items())
    leaked = f" {max(counts['leaked_mm'], 1):.0f} mm of belt passed unsorted." if counts["leaked_mm"] else ""
    return (
        f"Seen {counts['seen']}: {counts['accepted']} accepted, {ejected}{counts['missed']} missed, "
        f"{counts['lost']} lost, {counts['on_the_way']} still on the belt. Purged {counts['purged_mm']:.0f} mm."
    ) + leaked


def _speed_line(status: LineStatus) -> str:
    limit = status["limit"]
    held = f", held to {status['allowed_speed_mm_s']:.0f} mm/s by the {limit} limit" if limit else ""
    feed = "" if status["feed_percent"] is None else f" The feed is at {status['feed_percent']:.0f} %."
    return f"The belt runs at {abs(status['speed_mm_s']):.0f} mm/s, set to {status['set_speed_mm_s']:g}{held}.{feed}"


def _describe(status: LineStatus) -> Iterator[str]:
    yield f"The line is {status['state']}."
    for alarm in status["alarms"]:
        yield f"{'FAULT' if alarm['stops'] else 'Alarm'} [{alarm['code']}] {alarm['fact']}"
        yield f"  Likely cause: {alarm['cause']}"
        yield f"  Next step: {alarm['step']}"
    if status["engine"] or status["allowed_speed_mm_s"] or status["counts"]["seen"]:
        yield _speed_line(status)
        yield count_line(status["counts"])
    if status["engine"]:
        yield f"Vision's load is {status['load']:.0%}, on {status['engine']}."
    if timing := status["timing"]:
        yield "From exposure to verdict: p99 {verdict_p99_ms:.0f} ms, at most {verdict_max_ms:.0f} ms.".format(**timing)
        yield "Margin at the wire: p1 {margin_p1_ms:.0f} ms, at least {margin_min_ms:.0f} ms.".format(**timing)
    if status["console"]:
        yield f"The console is at {status['console']}"
    if status["warnings"]:
        yield f"The log has {len(status['warnings'])} warnings about the set-up, and so has --json."


def status(
    config: Config,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date on one screen, until Ctrl-C.")] = False,
    as_json: Json = False,
) -> None:
    """Show the line's state, alarms, speed and counts.

    Example: sorter status --config line.toml --watch
    \f
    `--json` prints [the status](api.md#the-status). So do `start`, `stop`, `drain`, `clean`, `reset` and `speed`, and
    `run` when it ends. They talk to the daemon over `control.sock` in `line.data_dir`, which only the daemon's user and
    group may open.
    """
    if watch:
        from sorter.cli.watch import keep_watching

        if as_json:
            raise InputError("--json prints one document, and --watch goes on. Give one or the other.")
        if not config.exists():
            _ask(config, "status")  # It says what is wrong, unless a service answers even so.
        return keep_watching(config)
    status = _ask(config, "status")
    return show(as_json, status, _describe(status))


def start(config: Config, as_json: Json = False) -> None:
    """Start the belt and the feeder.

    Example: sorter start
    """
    _set_going(config, "start", as_json)


def drain(config: Config, as_json: Json = False) -> None:
    """Stop the feeder of a running line, sort what is on the belt, and then stop.

    Example: sorter drain
    """
    _set_going(config, "drain", as_json)


def clean(config: Config, as_json: Json = False) -> None:
    """Run the belt with the feeder off and the valves closed. Nothing is sorted, so take the good bin away first.

    Example: sorter clean
    """
    _set_going(config, "clean", as_json)


def stop(config: Config, as_json: Json = False) -> None:
    """Stop the feeder and the belt, and wait until it stands. What lies on it keeps its verdicts.

    Example: sorter stop
    \f
    It ends with status 1 if the belt still moves, or something could not be made safe.
    """
    status = halt(config)
    show(as_json, status, [f"The line is {status['state']}."])
    if status["moving"] and status["fault"]:
        raise Fault("The belt still moves. Use the emergency stop.")
    if unsafe := [alarm for alarm in status["alarms"] if alarm["code"] == LEFT_UNSAFE.code]:
        raise Fault(Alarm(**unsafe[0]))


def reset(config: Config, as_json: Json = False) -> None:
    """Clear a fault, and check every device again. The belt stays stopped.

    Example: sorter reset
    """
    _wait(config, lambda now: now["fault"] and (now["moving"] or now["starting_stages"]), _STAGES_START_WITHIN_S)
    _ask(config, "reset")
    _conclude(_wait(config, lambda now: now["state"] == "checking"), as_json)


def speed(
    config: Config,
    mm_s: Annotated[
        float | None, typer.Argument(metavar="[MM_S]", min=0, max=1e6, help="The new speed, in mm/s.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show the belt's speed, or set it.

    Example: sorter speed 250
    """
    status = _ask(config, "status") if mm_s is None else _ask(config, "speed", speed_mm_s=a_number(mm_s))
    show(as_json, status, [_speed_line(status)])


def alarms(
    code: Annotated[str | None, typer.Argument(metavar="[CODE]", help="By default, all.")] = None, as_json: Json = False
) -> None:
    """List every alarm, or explain one. The list is a Markdown table.

    Example: sorter alarms low-air
    """
    rows = [alarm.as_listed() for alarm in TABLE if code is None or alarm.code == code.lower()]
    if code is not None and not rows:
        raise InputError(f'There is no alarm "{code}". {choose_from(code, [alarm.code for alarm in TABLE])}')
    table = [
        "| Code | Kind | Fact | Likely cause | Next step |",
        "|---|---|---|---|---|",
        *(f"| `{a.code}` | {'fault' if a.stops else 'warning'} | {a.fact} | {a.cause} | {a.step} |" for a in rows),
    ]
    show(as_json, [asdict(alarm) for alarm in rows], table if code is None else map(str, rows))
