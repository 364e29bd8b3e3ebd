"""The commands that look at a whole bus."""

import json
import math
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.bus_options import Baud, BusName, Parities, Parity, Port, Units, numbers, pointed_at
from sorter.cli.control import Config
from sorter.cli.output import Json, a_number, folded, progress_bar, show, warn
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.commission.bus.scan import Scan
    from sorter.commission.bus.soak import SoakCounts
    from sorter.devices.decode import Decoded

_SHARES = {"p50": 0.5, "p99": 0.99, "max": 1.0}


def scan(
    config: Config,
    bus: BusName = None,
    port: Port = None,
    baud: Annotated[int | None, typer.Option(metavar="N", help="Try only this baud rate.")] = None,
    parity: Annotated[Parity | None, typer.Option(help="Try only this parity.")] = None,
    units: Units = "",
    everything: Annotated[bool, typer.Option("--all", help="Try every unit at every setting: 15 min a bus.")] = False,
    as_json: Json = False,
) -> None:
    """Find the devices, with their units, baud rates and parities. It only reads.

    Example: sorter bus scan --port /dev/ttyUSB0
    \f
    It tries the likeliest units and settings first, and stops once it has found every device of the line file. It ends
    with status 1 if one is missing, set differently, too slow or garbled, or if nothing answers.
    """
    from sorter.commission.bus.scan import SLOWEST_S, Scan
    from sorter.commission.bus.search import Scope

    target = pointed_at(config, bus, port, baud, parity)
    scope = Scope(numbers(units, "unit", 1, 247), bool(baud), bool(parity), everything, SLOWEST_S)
    scans = []
    with target.hold(), progress_bar() as bar:
        task = bar.add_task("", total=None)
        for name in target.buses:
            scans.append(Scan(target, name, scope, lambda text: bar.update(task, description=text[:56])))
            try:
                scans[-1].run()
            except KeyboardInterrupt:
                scans[-1].error = "The scan was interrupted."
                break
    failed = any(each.problems() for each in scans)
    lines = (line for each in scans for line in _tell_scan(each, bool(target.line)))
    show(as_json, {"ok": not failed, "buses": [each.as_record() for each in scans]}, lines)
    if failed:
        raise typer.Exit(1)


def _tell_scan(scan: "Scan", has_line: bool) -> Iterator[str]:
    from sorter.commission.bus.scan import setting_of

    yield folded(scan.name if scan.name == scan.bus.port else f'Bus "{scan.name}", on {scan.bus.port}')
    for found in scan.found:
        member = scan.member(found)
        name = "not in the line file" if has_line else ""
        if member:
            name = member.name if member.unit == found.unit else f"{member.name}?"
        took = "garbled" if found.garbled else f"{found.round_trip_ms:.1f} ms"
        yield folded(f"unit {found.unit:<4}{setting_of(found.bus):<26}{took:>9}  {name}", 2)
    yield from (folded(each, 2) for each in (*scan.problems(), *scan.notes, scan.extent) if each)


def soak(
    config: Config,
    seconds: Annotated[float, typer.Option(min=0, max=86_400, help="Ctrl-C ends it sooner.")] = 10,
    bus: BusName = None,
    units: Units = "",
    port: Port = None,
    baud: Baud = None,
    parity: Parities = None,
    as_json: Json = False,
) -> None:
    """Measure each device's error rate and round trip. It only reads, and fails above 0.1 % of errors.

    Example: sorter bus soak --seconds 60
    \f
    A round trip runs from a request's first byte to its reply's last, and `wire` is what the baud rate alone takes. A
    device's refusal counts as a reply.
    """
    from sorter.commission.bus.soak import MOST_ERRORS_PERCENT, soak, tallies_for
    from sorter.devices.probe import Probes

    target, seconds = pointed_at(config, bus, port, baud, parity), a_number(seconds)
    tallies = tallies_for(target, numbers(units, "unit", 1, 247))
    with target.hold(), closing(Probes(target.wiring)) as probes, progress_bar() as bar:
        warnings = [each for name in sorted({each.member.bus for each in tallies}) for each in probes[name].warnings]
        task = bar.add_task("Reading", total=seconds)
        with suppress(KeyboardInterrupt):
            soak(probes, tallies, seconds, lambda done_s: bar.update(task, completed=done_s))
    warn(warnings)
    ok = all(each.requests and each.error_percent <= MOST_ERRORS_PERCENT for each in tallies)
    records = [
        {"bus": each.member.bus, "unit": each.member.unit, "name": each.member.name or None, "requests": each.requests}
        | {"errors": each.errors.total(), "error_percent": each.error_percent, "problems": each.errors}
        | {"round_trip_ms": {name: each.round_trip_ms(share) for name, share in _SHARES.items()}}
        | {"wire_ms": round(each.wire_ms, 2)}
        for each in tallies
    ]
    show(as_json, {"ok": ok, "devices": records}, _tell_soak(tallies, ok))
    if not ok:
        raise typer.Exit(1)


def _tell_soak(tallies: list["SoakCounts"], ok: bool) -> Iterator[str]:
    from sorter.core.alarms import NO_CONTACT, NOISY_BUS

    yield f"{'':<30}{'requests':>9}{'errors':>9}{'p50':>7}{'p99':>7}{'max':>7}{'wire':>7} ms"
    for each in tallies:
        times_ms = [*map(each.round_trip_ms, _SHARES.values()), each.wire_ms]
        times = "".join(f"{'-':>7}" if time_ms is None else f"{time_ms:>7.1f}" for time_ms in times_ms)
        name = f"{each.member.bus[-14:]} {each.member.unit} {each.member.name}"
        yield f"{name:<30.30}{each.requests:>9}{each.error_percent:>8.2f}%{times}"
        yield from (folded(f"{count} times, {problem}", 2) for problem, count in each.errors.most_common())
    if not ok:
        alarm = NO_CONTACT if any(each.round_trip_ms(1) is None for each in tallies) else NOISY_BUS
        yield folded(f"Too many requests fail. {alarm.cause} {alarm.step}")


def monitor(
    config: Config,
    seconds: Annotated[float | None, typer.Option(min=0, help="By default, until Ctrl-C.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every request, with its bytes.")] = False,
    bus: BusName = None,
    units: Units = "",
    port: Annotated[str | None, typer.Option(metavar="PATH", help="Listen on this adapter, not to the daemon.")] = None,
    baud: Baud = None,
    parity: Parities = None,
    as_json: Json = False,
) -> None:
    """Show what changes on the buses, in words. It sends nothing, so the line may be sorting.

    Example: sorter bus monitor --bus motion
    """
    from sorter.commission.bus.monitor import Changes, TrafficMonitor
    from sorter.commission.interruption import interruptible
    from sorter.devices.decode import Decoder

    target, chosen = pointed_at(config, bus, port, baud, parity), numbers(units, "unit", 1, 247)
    if port and "://" in port:
        raise InputError("--port: Modbus TCP cannot be overheard. Leave it out, to follow the daemon's own requests.")
    if port and not target.line and not baud:
        raise InputError("--port: say which bus this adapter is on with --bus, or give its --baud.")
    listener = TrafficMonitor(target, math.inf if seconds is None else a_number(seconds))
    decoder, changes = Decoder(target.line), Changes()
    totals = dict.fromkeys(("requests", "failed", "stray_bytes"), 0)
    comma, error = "", None
    with (
        interruptible(),
        suppress(KeyboardInterrupt),
        listener.on_port() if port else listener.by_daemon() as traffic,
    ):
        print('{"traffic": [' if as_json else "Listening. Ctrl-C ends it.", flush=True)
        try:
            for name, exchange, problem in traffic:
                decoded = decoder.decode(name, exchange.request, exchange.received, problem)
                if chosen and decoded.unit not in chosen:
                    continue
                if exchange.request:
                    totals["requests"] += 1
                    totals["failed"] += 1 if decoded.problem else 0
                if decoded.unit is None:
                    totals["stray_bytes"] += len(exchange.received)
                if everything or changes.is_news(name, exchange, decoded):
                    record = listener.record(name, exchange, decoded)
                    line = comma + json.dumps(record) if as_json else tell_exchange(record, decoded, everything)
                    comma = ","
                    print(line, flush=True)
        except Fault as fault:
            error = fault
    totals["missed"] = listener.missed
    summary = "{requests} requests, of which {failed} failed. {stray_bytes} stray bytes.".format(**totals)
    if listener.missed:
        summary += f" {listener.missed} more went by unread."
    print(f"], {json.dumps(totals)[1:]}" if as_json else summary)
    if error:
        raise error


def tell_exchange(record: dict[str, object], decoded: "Decoded", with_bytes: bool) -> str:
    who = f"{str(record['bus'])[-12:]} {'' if decoded.unit is None else decoded.unit} {decoded.device}".strip()
    problem = f" ! {decoded.problem}" if decoded.problem else ""
    lines = [folded(f"{record['time_s']:.3f}  {who:<19} {decoded.text}{problem}", 1, 27)]
    if with_bytes and record["request"]:
        lines.append(folded(f"> {record['request']}  < {record['received']}", 8))
    return "\n".join(lines)
