"""The technician's commands for a GenICam camera."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.line import CameraName
from sorter.cli.output import Json, a_number, show, warn
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.camera.features import Feature
    from sorter.commission.doctor.focus import CheckedFrames, FocusReading
    from sorter.config.camera import CameraSettings
    from sorter.config.line import LineFile

_BAR, _EMPTY_BAR_PX = 24, 8.0

app = typer.Typer(help="Find, inspect and try GenICam cameras.\n\nExample: sorter camera list", no_args_is_help=True)

Producer = Annotated[
    Path | None, typer.Option(metavar="CTI", help="A GenTL producer, or its folder. Default: GENICAM_GENTL64_PATH.")
]
Serial = Annotated[str | None, typer.Option(help="The camera's serial number, where there are several.")]
Config = Annotated[Path | None, typer.Option(metavar="LINE", help="Use the camera of this line file.")]


def _line(path: Path | None, camera: str | None) -> "LineFile | None":
    from sorter.config.line import load_line

    if camera and not path:
        raise InputError("--camera names one of a line file's cameras. Add --config LINE, or choose by --serial.")
    return load_line(path).chosen(camera) if path else None


@contextmanager
def _chosen(
    line_config: "LineFile | None", producer: Path | None, serial: str | None
) -> Iterator[tuple[list[Path], "CameraSettings"]]:
    """The producers and the settings to use. An option overrides the line file."""
    from sorter.camera.producers import find_producers
    from sorter.camera.refusal import refusals_in
    from sorter.camera.sources import producer_of
    from sorter.config.camera import CameraSettings

    settings = line_config.camera if line_config else CameraSettings()
    given = find_producers(producer) if producer else None
    with refusals_in(line_config.camera) if line_config else nullcontext():
        producers = given or find_producers(producer_of(line_config.camera) if line_config else None)
        yield producers, settings.model_copy(update={"serial": serial or settings.serial})


@app.command("list")
def list_cameras(producer: Producer = None, config: Config = None, as_json: Json = False) -> None:
    """List the cameras that answer.

    Example: sorter camera list --config line.toml
    \f
    `--json` gives each camera's `vendor`, `model`, `serial`, `transport` and `producer`.
    """
    from sorter.camera.gentl import Discovery
    from sorter.config.line import load_line

    with (
        _chosen(load_line(config) if config else None, producer, None) as (producers, _),
        closing(Discovery(producers)) as discovery,
    ):
        cameras, problems = discovery.cameras, discovery.problems
    if len(problems) == len(producers):
        raise (InputError if producer else Fault)("\n".join(problems))
    warn(problems)
    lines = [f"{each.serial}  {each.vendor} {each.model}  ({each.transport}, {each.producer})" for each in cameras]
    show(as_json, [each._asdict() for each in cameras], lines or ["No camera answers. Check cables and power."])


@app.command()
def features(
    word: Annotated[str, typer.Argument(metavar="[WORD]", help="List only the names that hold this.")] = "",
    serial: Serial = None,
    producer: Producer = None,
    config: Config = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """List a camera's features, with their values and limits. Nothing is written.

    Example: sorter camera features exposure
    """
    from sorter.camera.gentl import Discovery

    with (
        _chosen(_line(config, camera), producer, serial) as (producers, settings),
        closing(Discovery(producers).open(settings.serial)) as connection,
    ):
        found = [each for each in connection.features.all() if word.lower() in each.name.lower()]
    lines = [_feature_line(each) for each in found] or [f'No feature\'s name holds "{word}".']
    show(as_json, [each._asdict() for each in found], lines)


def _feature_line(feature: "Feature") -> str:
    value = f"({feature.kind})" if feature.value is None else f"{feature.value} {feature.unit}"
    takes = f"{feature.limits[0]:g} to {feature.limits[1]:g}" if feature.limits else ", ".join(feature.choices)
    return f"{feature.name:<36} {value:<20} {takes if feature.writable else 'read-only'}".rstrip()


@app.command("set")
def set_features(
    assignments: Annotated[
        list[str], typer.Argument(metavar="NAME=VALUE...", help="NAME[ENTRY] selects first. A command is a NAME alone.")
    ],
    serial: Serial = None,
    producer: Producer = None,
    config: Config = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Write features in order, and read each back. They last until the camera loses power.

    Example: sorter camera set ExposureTime=500
    """
    from sorter.camera.gentl import Discovery

    read_back = {}
    with _chosen(_line(config, camera), producer, serial) as (producers, settings):
        connection = Discovery(producers).open(settings.serial)
    with closing(connection):
        for name, equals, value in (assignment.partition("=") for assignment in assignments):
            if not equals and connection.features.kind(name) not in ("command", None):
                raise InputError(f"{name} is not a command. Write {name}=VALUE.")
            read_back[name] = connection.features.set_selected(name.strip(), value.strip() if equals else True)
    show(as_json, read_back, [f"{name} = {value}" for name, value in read_back.items()])


@app.command()
def grab(
    out: Annotated[Path | None, typer.Argument(metavar="[IMAGE]", help="Save the last frame, in colour.")] = None,
    frames: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many frames to take.")] = 1,
    timeout_s: Annotated[float, typer.Option(min=0.1, max=86_400, callback=a_number, help="For all frames.")] = 10,
    free_run: Annotated[bool, typer.Option("--free-run", help="Do not wait for the line file's trigger.")] = False,
    serial: Serial = None,
    producer: Producer = None,
    config: Config = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Take frames, and say what came. The camera is set up as the daemon would set it.

    Example: sorter camera grab belt.png --config line.toml
    \f
    No real camera has confirmed these assumptions, so check them on the first of each model:

    - A timestamp marks the start of an exposure, or a block's first line. If it marks the end, items are off by the
      length of their blur. No line is lost between two blocks.
    - Frames and the clock's latch count the same ticks. If not, no frame is placed, and the alarm asks for
      `latency_ms`.
    - A standard counter restarts at its own `Counter…End`.
    - On Hikrobot, `CounterValue` is the counter's divisor, and a `BalanceRatio` of 1024 is a gain of 1.
      `ExtTriggerCount` takes a frame's first four bytes, also on GigE and with 10 or 12 bits.
    """
    import numpy as np

    from sorter.camera.genicam import GenicamDevice
    from sorter.camera.stream import describe
    from sorter.camera.survey import survey
    from sorter.core.images import check_image_name, write_image

    if out:
        check_image_name(out)
    with _chosen(_line(config, camera), producer, serial) as (producers, settings):
        device = GenicamDevice(producers, settings.model_copy(update={"trigger": "free"} if free_run else {}))
    with closing(device):
        format, pixels, tally = device.format, device.settings.pixel_format, device.tally
        rgb = np.empty((format.height_px, format.width_px, 3), np.uint8)
        result = survey(device, frames, timeout_s, lambda number: format.to_rgb(device.pixels(number), rgb))
    if out:
        write_image(out, rgb)
    warn(result.problems)
    mean_rgb = rgb.mean(axis=(0, 1)).round(1).tolist()
    size = {"pixel_format": pixels, "width_px": format.width_px, "height_px": format.height_px}
    clock = "Its clock cannot be latched, so the line file needs camera.latency_ms."
    if result.ticks_per_s and result.latency_ms is not None:
        clock = f"Its clock ticks at {result.ticks_per_s / 1e6:.5g} MHz. Frames come after {result.latency_ms:.1f} ms."
    show(
        as_json,
        device.camera._asdict() | size | asdict(tally) | asdict(result) | {"mean_rgb": mean_rgb},
        [
            f"{device.camera.serial} sends {describe(str(pixels), format)}"
            + (f" at {result.rate_hz:.1f} frames a second." if result.rate_hz else "."),
            f"Received {tally.received}, lost {tally.lost}, damaged {tally.damaged}, untaken {tally.untaken}.",
            clock,
            f"The last frame's mean red, green and blue are {', '.join(f'{level:.0f}' for level in mean_rgb)}.",
            *([f"Wrote {out}."] if out else []),
        ],
    )


@app.command()
def focus(
    seconds: Annotated[float, typer.Option(min=0, callback=a_number, help="How long. 0 is until Ctrl-C.")] = 0,
    serial: Serial = None,
    producer: Producer = None,
    config: Config = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Show how sharp the picture is, as you turn the lens. Lay product or a printed page in view.

    With --json or into a pipe, and no --seconds, it takes one reading.

    Example: sorter camera focus --config line.toml
    \f
    With `--config` and a running daemon, it reads the daemon's picture. The other camera commands need the daemon to be
    ended first. `--json` gives `blur_px`, `best_px`, `sharp`, `sharp_below_px` and `clipped_percent`.
    """
    from sorter.commission.doctor.focus import read

    line_config = _line(config, camera)
    sideways, live = bool(line_config and line_config.camera.sideways), sys.stdout.isatty() and not as_json
    reading, best_px, ends_s = None, math.inf, None
    with suppress(KeyboardInterrupt), closing(_focus_frames(line_config, producer, serial)) as frames:
        for frame in frames:
            reading, ends_s = read(frame, sideways), ends_s or time.monotonic() + seconds
            best_px = min(best_px, math.inf if reading.blur_px is None else reading.blur_px)
            if live:
                print(f"\r{_meter(reading, best_px):<76}", end="", flush=True)
            if time.monotonic() >= ends_s and (seconds or not live):
                break
    if reading is None:
        raise Fault("No picture had come yet. Let it run for longer.")
    sharp = reading.blur_px is not None and reading.blur_px < reading.sharp_below_px
    verdict = f"Aim for the least blur: it should be under {reading.sharp_below_px:g} px."
    document = reading._asdict() | {"best_px": best_px if best_px < math.inf else None, "sharp": sharp}
    show(as_json, document, ["" if live else _meter(reading, best_px), "That is sharp enough." if sharp else verdict])


def _focus_frames(line_config: "LineFile | None", producer: Path | None, serial: str | None) -> "CheckedFrames":
    from sorter.camera.sources import open_virtual
    from sorter.commission.doctor.focus import from_daemon, from_device
    from sorter.ipc.client import NoDaemon

    if line_config and not (producer or serial):
        with suppress(NoDaemon):
            return from_daemon(line_config.source.path, line_config)
        if line_config.camera.source == "virtual":
            return from_device(open_virtual(line_config.camera))
        if line_config.camera.source != "genicam":
            message = f"a {line_config.camera.source} has no lens to turn. `sorter doctor` says how sharp it is."
            raise line_config.source.error(("camera", "source"), message)
    from sorter.camera.genicam import GenicamDevice

    with _chosen(line_config, producer, serial) as (producers, settings):
        return from_device(GenicamDevice(producers, settings.model_copy(update={"trigger": "free"})))


def _meter(reading: "FocusReading", best_px: float) -> str:
    clipped = f"{reading.clipped_percent:3.0f} % clipped"
    if reading.blur_px is None:
        return f"No edge is in view, or all are too blurred to find.   {clipped}"
    bar = "#" * round(_BAR * max(1 - reading.blur_px / _EMPTY_BAR_PX, 0))
    return f"[{bar:<{_BAR}}] blur {reading.blur_px:5.2f} px, best {best_px:5.2f}   {clipped}"
