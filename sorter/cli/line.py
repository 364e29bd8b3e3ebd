"""The commands that take a line file."""

import os
import signal
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.control import count_line, halt
from sorter.cli.demo import Kind, LineKind
from sorter.cli.output import Json, show, warn
from sorter.core.errors import Fault, InputError

CameraName = Annotated[str | None, typer.Option("--camera", metavar="NAME", help="One of a line's several cameras.")]
LinePath = Annotated[Path, typer.Argument(metavar="LINE", help="The line file.")]

_STARTERS = {
    LineKind.belt: ("corn.toml", "corn-kernels"),
    LineKind.chute: ("corn.toml", "corn-kernels"),
    LineKind.trays: ("cobs.toml", "drawn-cobs"),
    LineKind.rollers: ("apples.toml", "drawn-apples"),
}


def write_example(folder: Path, kind: LineKind) -> tuple[Path, Path]:
    """Returns the line file and the recipe."""
    from sorter.config.templates import STAND_IN, example_line, unmeasured
    from sorter.engine.shipped import shipped_models
    from sorter.virtual.recordings import write_empty_recording

    name, model = _STARTERS[kind]
    line, recipe, recording = folder / "line.toml", folder / name, folder / "recording"
    if taken := [path for path in (line, recipe) if path.exists()]:
        raise InputError(f"{taken[0]}: exists already, and was left as it is. Give another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    line.write_text(unmeasured(example_line(kind.value)), encoding="utf-8")
    recipe.write_bytes((shipped_models()[model] / "recipe.toml").read_bytes())
    if not recording.exists():
        write_empty_recording(recording, kind.value, STAND_IN)
    return line, recipe


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write them in.")],
    kind: Kind = LineKind.belt,
    as_json: Json = False,
) -> None:
    """Write a commented line file and recipe.

    Two frames of drawn, empty belt or carriers stand in for a camera. The line will not start
    until you have named yours, and its outlets' distances have been measured.

    Example: sorter init my-line --line belt
    """
    line, recipe = write_example(folder, kind)
    show(
        as_json,
        {"line": str(line), "recipe": str(recipe)},
        [f"Wrote {line} and {recipe}.", f"With your machine connected, run: sorter setup {line}"],
    )


def check(line: LinePath, as_json: Json = False) -> None:
    """Validate a line file, its recipe and its model, and say whether the line can keep up.

    Example: sorter check line.toml
    \f
    It opens no port. It lists the limits on the speed, and ends with status 1 if one is below the line file's.
    """
    from sorter.camera.sources import camera_format
    from sorter.config.line import load_line
    from sorter.devices.profiles import load_profiles
    from sorter.pipeline.budget.readiness import played_back, unready
    from sorter.pipeline.budget.timing import work_out_all
    from sorter.pipeline.product import load_product
    from sorter.vision.grid import Grid

    config = load_line(line)
    profiles, product = load_profiles(config), load_product(config)
    config, grids = product.routed.config, []
    for each in config.each_camera:
        format = camera_format(each.camera, each.line)
        grids.append(Grid(each, format) if format else None)
    budget = work_out_all(config, profiles, grids, product.engine)
    budget.warnings += map(str, unready(config) + played_back(config))
    warn(budget.warnings)
    failures = budget.failures + budget.too_fast
    document = {
        "ok": not failures,
        "facts": budget.facts,
        "warnings": budget.warnings,
        "failures": failures,
        "limits": [{"name": each.name, "speed_mm_s": each.speed_mm_s} for each in budget.limits],
    }
    verdict = [] if failures or not all(grids) else [f"The line can keep up at {config.line.speed_mm_s:g} mm/s."]
    show(as_json, document, budget.facts + verdict)
    if failures:
        raise Fault("\n".join(failures))


def run(
    line: LinePath,
    start: Annotated[bool, typer.Option("--start", help="Start the belt once every check has passed.")] = False,
    stay: Annotated[bool, typer.Option("--stay", help="If a file or a check fails, stay up and explain.")] = False,
    item_log: Annotated[Path | None, typer.Option(help="Append each verdict to this file, as JSON.")] = None,
    as_json: Json = False,
) -> None:
    """Run the daemon until SIGTERM or Ctrl-C, then print its counts.

    Example: sorter run line.toml --start
    \f
    The belt stays stopped until `sorter start`, unless `--start` is given. `--item-log` appends a line of JSON for each
    verdict. That has the fields of `replay`'s items except `measures` and `colours`, and `decided_s`, the computer's
    monotonic clock when it was decided. While the log's disk is full or stalled, the newest 20,000 verdicts wait and
    sorting goes on.
    """
    from sorter.ipc.process import ENDING_SIGNALS

    signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)  # Until the supervisor can take them.
    from sorter.config.line import load_line
    from sorter.daemon.supervisor.loop import Supervisor
    from sorter.daemon.supervisor.systemd import Service, start_logging
    from sorter.ipc.command_socket import CommandSocket

    stay = stay or "NOTIFY_SOCKET" in os.environ
    if not stay:
        load_line(line)  # A wrong path must not leave a data folder behind.
    start_logging()
    with closing(CommandSocket(line)) as command_socket:
        status = Supervisor(line, command_socket, Service(), start, stay, item_log).run()
    show(as_json, status, [count_line(status["counts"])])


def safe(line: LinePath, as_json: Json = False) -> None:
    """Stop the feeder and the belt and close every valve. It needs no daemon, and stops the line of one that runs.

    Example: sorter safe line.toml
    \f
    It ejects everything for as long as the belt moves. It ends with status 1 if anything could not be done.
    """
    from sorter.config.line import load_line
    from sorter.control.safe import Beforehand, make_safe
    from sorter.devices.profiles import load_profiles
    from sorter.ipc.client import ask
    from sorter.store.last_line import recall

    status = None
    with suppress(Fault, InputError):
        now = ask(line, "status")
        if now["pids"].get("control") or now["lent"]:
            status = halt(line)
    if status:
        undone = status["left_unsafe"] or (["stop the belt"] if status["moving"] else [])
        return _tell_safe(undone, "The belt is stopped.", as_json)
    try:
        config = load_line(line)
        profiles = load_profiles(config)
    except InputError as error:
        last = recall(line)
        if last is None:
            raise
        warn([f"{error}\nGoing by the line file as the daemon last read it."])
        config, profiles = last, load_profiles(last)
    belt = "There is no drive, so stop the belt by hand." if config.drive.profile == "none" else "The belt is stopped."
    return _tell_safe(make_safe(config, profiles, Beforehand.UNKNOWN), belt, as_json)


def _tell_safe(undone: list[str], belt: str, as_json: bool) -> None:
    problems = [f"Could not {what}." for what in undone]
    if as_json or not problems:
        show(as_json, {"ok": not problems, "problems": problems}, [f"The valves are closed. {belt}"])
    if problems:
        raise Fault("\n".join(problems))
