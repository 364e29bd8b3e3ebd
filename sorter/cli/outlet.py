"""The commands that move things by hand: an outlet's lanes, and the belt."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.bus_options import numbers
from sorter.cli.consent import UNSORTED, Yes, confirm
from sorter.cli.control import Config
from sorter.cli.output import Json, a_number, folded, show, warn
from sorter.core import alarms
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.commission.manual.by_hand import HandLine
    from sorter.config.line import LineFile

app = typer.Typer(help="Try a line's outlets.\n\nExample: sorter outlet test", no_args_is_help=True)

Reset = Annotated[bool, typer.Option("--reset", help="Clear the drive's own fault first.")]

_LONGEST_WALK_S = 600.0


@contextmanager
def _in_hand(line_config: "LineFile", reset: bool) -> Iterator["HandLine"]:
    from sorter.commission.manual.by_hand import by_hand

    try:
        with by_hand(line_config, reset) as line:
            warn(line.warnings)
            yield line
    except Fault as fault:
        alarm = fault.args[0]
        tripped = isinstance(alarm, alarms.Alarm) and alarm.code == alarms.DRIVE.code
        text = f"{fault} Here, that is done by adding --reset." if tripped else str(fault)
        raise Fault("\n".join(map(folded, text.splitlines()))) from None


@app.command()
def test(
    config: Config,
    outlet: Annotated[str | None, typer.Argument(metavar="[OUTLET]", help="By default, every outlet.")] = None,
    lanes: Annotated[
        str, typer.Option("--lane", "--lanes", metavar="LIST", help="From 0, such as 3 or 0-7. By default, all.")
    ] = "",
    pulse_ms: Annotated[float, typer.Option(min=1, help="A pusher or gate makes its own stroke instead.")] = 100,
    pause_ms: Annotated[float, typer.Option(min=0, max=60_000, help="Between two pulses.")] = 400,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Pulses on each lane.")] = 1,
    reset: Reset = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Fire one lane, or walk them all in order, with the belt standing.

    Example: sorter outlet test reject --lane 3
    \f
    It shows that the module acknowledged each pulse. Only you can see that the right lane acts.
    """
    from sorter.config.line import load_line
    from sorter.control.manual import shot_refusal
    from sorter.control.shots import AtTime
    from sorter.devices.decode import spans
    from sorter.devices.profiles import load_profiles

    line_config = load_line(config)
    load_profiles(line_config)
    outlets = {each.name: each for each in line_config.outlets}
    chosen, pause_s = numbers(lanes, "lane", 0, 255), a_number(pause_ms) / 1000
    walk = {
        name: chosen or range(outlets[name].lanes if name in outlets else 1)
        for name in ([outlet.lower()] if outlet else outlets)
    }
    shots = [AtTime(name, (lane,), a_number(pulse_ms) / 1000) for name, own in walk.items() for lane in own]
    if refusal := next(filter(None, (shot_refusal(line_config, shot) for shot in shots)), ""):
        raise InputError(refusal)
    # A pusher must be back before the next goes, and a valve's air must have stopped.
    rests_s = {n: max(pause_s, (o.recovery_ms + o.response_ms) / 1000 + o.tail_s) for n, o in outlets.items()}
    took_s = repeat * sum((outlets[s.outlet].stroke_ms / 1000 or s.seconds) + rests_s[s.outlet] for s in shots)
    if took_s > _LONGEST_WALK_S:
        raise InputError(f"That would take {took_s:.0f} s, and {_LONGEST_WALK_S:.0f} s is the most. Fire fewer pulses.")
    what = " and ".join(f'{"lanes" if len(own) > 1 else "lane"} {spans(own)} of "{name}"' for name, own in walk.items())
    confirm(config, f"This fires {what}, over about {max(took_s, 1):.0f} s. Keep hands and eyes clear.", yes)
    records: list[dict[str, object]] = []
    with _in_hand(line_config, reset) as line:
        for shot in (each for each in shots for _ in range(repeat)):
            line.sleep(rests_s[shot.outlet] if records else 0)
            fired, (lane,) = line.fired(line.fire(shot)), shot.lanes
            module, coil = [(each, coil) for each in outlets[shot.outlet].spread() for coil in each.coils][lane]
            on_ms = round(1000 * (fired.off.host_s - fired.on.host_s), 1) if fired.on and fired.off else None
            where = {"bus": module.bus, "unit": module.unit, "coil": coil}
            records.append({"outlet": shot.outlet, "lane": lane, **where, "on_ms": on_ms})
            result = "NOT acknowledged in time" if on_ms is None else f"on for {on_ms:.0f} ms"
            text = f"{shot.outlet} lane {lane} (unit {module.unit}, coil {coil}): {result}"
            print(folded(text), file=sys.stderr if as_json else sys.stdout, flush=True)
    failed = sum(each["on_ms"] is None for each in records)
    closing = "The valves are closed. Only you can tell whether each lane acted."
    show(as_json, {"ok": not failed, "pulses": records}, [closing])
    if failed:
        raise Fault(f"{failed} of {len(records)} pulses may not have fired. See: sorter bus soak")


def jog(
    config: Config,
    mm: Annotated[float | None, typer.Option(min=0.1, help="How far. By default 200.")] = None,
    seconds: Annotated[float | None, typer.Option(min=0.01, help="How long, in place of --mm.")] = None,
    speed_mm_s: Annotated[float | None, typer.Option(min=1, help="By default 100, or the line's if lower.")] = None,
    reset: Reset = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Move the belt forward, with the feeder off and the valves closed. Ctrl-C stops it.

    Example: sorter jog --mm 500
    \f
    A jog may last 60 s. If the encoder does not count, it ends with status 1.
    """
    from sorter.commission.manual.jog import jog, plan_jog
    from sorter.config.line import load_line
    from sorter.control.manual import Ending
    from sorter.devices.profiles import load_profiles

    line_config = load_line(config)
    profiles = load_profiles(line_config)
    run, mm = plan_jog(line_config, profiles, mm, seconds, speed_mm_s)
    confirm(config, f"The belt will move about {mm:.0f} mm at {run.speed_mm_s:g} mm/s. {UNSORTED}", yes)
    with _in_hand(line_config, reset) as line:
        jogged = jog(line, run)
    ok = jogged.ended in (Ending.DISTANCE, Ending.TIME)
    by = f"the encoder's {jogged.counts} counts" if profiles.encoder else "the drive's speed"
    show(as_json, {"ok": ok, **asdict(jogged)}, [f"The belt moved {jogged.moved_mm} mm, by {by}, and is stopped."])
    warn(jogged.warnings)
    if jogged.ended is Ending.STALLED:
        raise Fault(folded(str(alarms.STALLED if profiles.encoder else alarms.DRIVE_STANDS)))
    if not ok:
        raise Fault("The jog was cut short, as this command had been suspended.")
