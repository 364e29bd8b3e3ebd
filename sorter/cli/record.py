"""The command that saves frames with their positions."""

import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.consent import UNSORTED, Yes, confirm
from sorter.cli.line import CameraName, LinePath
from sorter.cli.output import Json, a_number, printable, progress_bar, show, warn
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.commission.manual.record import RecordingJob
    from sorter.config.line import LineFile


def record(
    line: LinePath,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    seconds: Annotated[
        float | None, typer.Option(min=0.1, max=1e7, callback=a_number, help="End after this long.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="End after this many frames.")] = None,
    every_mm: Annotated[
        float, typer.Option(min=0, max=1e5, callback=a_number, help="Leave out frames that are closer together.")
    ] = 0,
    jog: Annotated[
        float | None,
        typer.Option(metavar="MM_S", min=1, max=10_000, callback=a_number, help="Run the belt, with no sorting."),
    ] = None,
    camera: CameraName = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Save frames with their positions, until Ctrl-C or a limit.

    A running daemon sorts on, and the frames that it looks at are saved, with its verdicts and its bus traffic.
    Otherwise every frame is saved, and the belt is moved only with --jog.

    Example: sorter record line.toml monday --seconds 20
    \f
    It stops short of `store.min_free_mb`, with status 1. However it ends, what was saved can be used.
    """
    from sorter.camera.recording_writer import check_unused
    from sorter.commission.manual.record import RecordingJob
    from sorter.config.line import load_line

    config = load_line(line)
    check_unused(folder)
    if camera or jog:
        config.chosen(camera)
    if jog:
        _confirm_jog(config, jog, yes)
    with progress_bar() as bar:
        task = bar.add_task("Recording. Ctrl-C ends it.", total=frames)

        def progress(count: int, size_bytes: int) -> None:
            bar.update(task, completed=count, description=f"{count} frames, {size_bytes / 1e6:.0f} MB. Ctrl-C ends it.")

        job = RecordingJob(folder, seconds or math.inf, frames or math.inf, progress)
        by_daemon = _record(config, camera, job, every_mm, jog)
    warn(job.warnings)
    from_mm, to_mm = job.span_mm or (None, None)
    document = {"folder": str(folder), "frames": job.frames, "size_bytes": job.size_bytes, "by_daemon": by_daemon}
    document |= {"from_mm": from_mm, "to_mm": to_mm, "warnings": job.warnings, "problem": job.problem or None}
    if job.frames or as_json:
        saved = f"{job.frames} frames, {job.size_bytes / 1e6:.0f} MB, from {from_mm or 0:.0f} to {to_mm or 0:.0f} mm"
        show(as_json, document, [f"Saved {saved}, in", printable(str(folder))])
    if job.problem:
        raise Fault(job.problem if job.frames else f"Nothing was recorded. {job.problem}")


def _confirm_jog(config: "LineFile", speed_mm_s: float, yes: bool) -> None:
    from sorter.control.manual import LONGEST_RUN_S, BeltRun, run_refusal
    from sorter.devices.profiles import load_profiles

    if refusal := run_refusal(config, load_profiles(config), BeltRun(speed_mm_s, LONGEST_RUN_S)):
        raise InputError(f"--jog: {refusal}")
    confirm(config.source.path, f"The belt will run at {speed_mm_s:g} mm/s, with the feeder off. {UNSORTED}", yes)


def _record(
    config: "LineFile", camera: str | None, job: "RecordingJob", every_mm: float, jog_mm_s: float | None
) -> bool:
    """Returns whether the frames are the daemon's."""
    from sorter.commission.manual.record import from_daemon
    from sorter.ipc.client import NoDaemon

    if not jog_mm_s:
        with suppress(NoDaemon):
            from_daemon([config.chosen(camera)] if camera else config.each_camera, job)
            if every_mm:
                job.warnings.append("--every-mm had no effect, since the daemon chose the frames.")
            return True
    from sorter.commission.manual.capture import from_camera

    from_camera(config.chosen(camera), job, every_mm, jog_mm_s)
    return False
