"""The commands for the last seconds, which the daemon keeps."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from sorter.cli.control import Config
from sorter.cli.output import Json, folded, printable, show, show_rows
from sorter.core.errors import Fault, InputError

app = typer.Typer(
    help="The last seconds, which the daemon saves at each fault.\n\nExample: sorter flight list", no_args_is_help=True
)

_POLL_S, _SAVED_WITHIN_S = 0.1, 90.0


@app.command()
def save(config: Config, as_json: Json = False) -> None:
    """Have the daemon save its last seconds now. It sorts on.

    Example: sorter flight save
    """
    from sorter.ipc.client import ask

    number, until_s = ask(config, "flight-save")["flight"], time.monotonic() + _SAVED_WITHIN_S
    while not (saved := ask(config, "status")["last_flight"]) or saved["number"] < number:
        if time.monotonic() > until_s:
            raise Fault("The daemon has not saved the flight. Check its disk, and see `sorter status`.")
        time.sleep(_POLL_S)
    if saved["folder"] or as_json:
        show(
            as_json,
            saved,
            [f"Saved {saved['frames']} frames, and the bus traffic, in", printable(str(saved["folder"]))],
        )
    if saved["problem"]:
        raise Fault(f"The flight is not complete. {saved['problem']}. Make room, or raise store.flights_mb.")


@app.command("list")
def list_flights(config: Config, as_json: Json = False) -> None:
    """List the saved flights, the newest last. It needs no daemon.

    Example: sorter flight list
    """
    from sorter.camera.notes import read_notes
    from sorter.ipc.address import data_folder
    from sorter.recording.flight.archive import flights_folder, saved_flights

    if not config.exists():
        raise InputError(f"{config}: does not exist. Name the line file with --config.")
    rows, folder = [], flights_folder(data_folder(config))
    for each in saved_flights(folder):
        notes = {}
        with suppress(InputError):
            notes = read_notes(_first_recording(each.folder)) or {}
        rows.append(
            {
                "folder": str(each.folder),
                "frames": len(list(each.folder.rglob("*.p[gp]m"))),
                "size_bytes": each.size_bytes,
            }
            | {key: notes.get(key) for key in ("time", "cause", "fact")}
        )
    show(as_json, rows, _listed(folder, rows))


def _first_recording(flight: Path) -> Path:
    """Each of several cameras has its own, with the same cause and the same traffic."""
    from sorter.camera.notes import NOTES

    return (
        flight
        if (flight / NOTES).exists()
        else min((each.parent for each in flight.glob(f"*/{NOTES}")), default=flight)
    )


def _listed(folder: Path, rows: list[dict[str, Any]]) -> Iterator[str]:
    from datetime import datetime

    yield printable(f"{len(rows) or 'No'} flight{'s' * (len(rows) != 1)} in {folder}")
    for row in rows:
        when = "?"
        with suppress(TypeError, ValueError):
            when = f"{datetime.fromisoformat(row['time']).astimezone():%Y-%m-%d %H:%M:%S}"
        yield f"{Path(row['folder']).name:<28} {when:<19} {row['frames']:>5} frames {row['size_bytes'] / 1e6:>6.1f} MB"
        yield folded(str(row["fact"] or "")[:400], 2, 0)


@app.command()
def traffic(
    config: Config,
    folder: Annotated[Path, typer.Argument(metavar="FLIGHT", help="A flight, or any recording of the daemon.")],
    everything: Annotated[bool, typer.Option("--all", help="Show every request, with its bytes.")] = False,
    as_json: Json = False,
) -> None:
    """Show a flight's bus traffic in words. Like `sorter bus monitor`, it shows what changed.

    Example: sorter flight traffic data/flights/0007-no-contact
    """
    from sorter.cli.bus_survey import tell_exchange
    from sorter.commission.bus.monitor import Changes, exchange_record
    from sorter.config.line import load_line
    from sorter.devices.decode import Decoded, Decoder
    from sorter.devices.modbus.frames import Exchange
    from sorter.devices.profiles import load_profiles
    from sorter.recording.flight.journal import TRAFFIC, read_traffic

    folder = _first_recording(folder)
    if not (folder / TRAFFIC).is_file():
        raise InputError(f"{folder}: holds no bus traffic. Name a folder that `sorter flight list` shows.")
    line_config = load_line(config)
    decoder, changes = Decoder((line_config, load_profiles(line_config))), Changes()

    def news() -> Iterator[tuple[dict[str, object], Decoded]]:
        began_s = None
        for _, each in read_traffic(folder):
            began_s, exchange = began_s or each.sent_s, Exchange(each.sent_s, each.ended_s, each.request, each.received)
            decoded = decoder.decode(each.bus, each.request, each.received, each.problem)
            if everything or changes.is_news(each.bus, exchange, decoded):
                yield (
                    exchange_record(each.bus, exchange, decoded, began_s) | {"belt_mm": round(each.belt_mm, 2)},
                    decoded,
                )

    if as_json:
        show_rows("traffic", (record for record, _ in news()), {})
    else:
        for record, decoded in news():
            print(tell_exchange(record, decoded, everything))
