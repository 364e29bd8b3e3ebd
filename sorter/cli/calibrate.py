"""`sorter setup` and `sorter calibrate`."""

import io
import shlex
import sys
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.line import CameraName
from sorter.cli.output import Json, printable, show
from sorter.core.errors import InputError, choose_from

if TYPE_CHECKING:
    from sorter.commission.session import CalibrationSession, Options, Step
    from sorter.config.line import LineFile


class PaperSize(str, Enum):
    A4 = "a4"
    LETTER = "letter"


Steps = Annotated[
    list[str] | None, typer.Argument(metavar="[STEP]...", help="Only these steps. By default, all in order.")
]


def setup(
    line: Annotated[Path, typer.Argument(metavar="LINE", help="The line file.")],
    steps: Steps = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Find a new machine's ports, devices and camera, and write them into the line file.

    The steps are `devices` and `camera`. Nothing moves, and your comments and a backup are kept.

    Example: sorter setup line.toml
    """
    from sorter.commission.calibrate.steps import chosen
    from sorter.commission.session import Options
    from sorter.commission.setup.camera import CAMERA
    from sorter.commission.setup.devices import DEVICES
    from sorter.config.line import load_line

    config = load_line(line)
    to_do = chosen(steps or (), config, [DEVICES, CAMERA])
    _guide("setup", config.chosen(camera) if camera or CAMERA in to_do else config, to_do, Options(), as_json)


def calibrate(
    line: Annotated[Path | None, typer.Argument(help="The line file.")] = None,
    steps: Steps = None,
    outlet: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Measure only this outlet. It may be repeated.")
    ] = None,
    board: Annotated[Path | None, typer.Option(metavar="PDF", help="Only write the board, to be printed.")] = None,
    paper: Annotated[PaperSize, typer.Option(case_sensitive=False, help="The board's paper.")] = PaperSize.A4,
    speeds: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="SLOW FAST", help="The speeds in mm/s at which outlets are tried. Usually 160 and 800."),
    ] = None,
    recording: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For `belt`: two laps of it, empty, to map its marks from.")
    ] = None,
    camera: CameraName = None,
    as_json: Json = False,
) -> None:
    """Measure the machine, step by step, and write the values into the line file.

    It asks before anything moves, and keeps your comments and a backup.

    \b
    Example: sorter calibrate --board board.pdf
             sorter calibrate line.toml
             sorter calibrate line.toml outlets --outlet reject
    \f
    The steps are `scale`, `motion`, `belt` and `outlets`. Questions go to standard error and end in `> `, and each
    answer is a line of standard input, so a script can answer them. `--json` gives:

    - `ok`, `done`, `left`: whether every step was finished, and the names of those that were and were not.
    - `changes`: `{key, old, new}` for each value saved. Null stands for a key that is not set.
    - `backup`: the path of the line file's copy, or null if nothing changed.
    - `belt`: the stored view's `file`, the sheet's colour as `white`, the light's `evenness`, and `marks_mm2`.
    - `outlets`: by name, `passes`, `speeds_mm_s`, `keys`, and the uncertainty that is left, as `distance_within_mm` and
      `delay_within_ms`.
    """
    if board:
        return _write_board(board, paper, as_json)
    if not line:
        raise InputError("Give the line file, as in: sorter calibrate line.toml")
    from sorter.commission.calibrate.steps import STEPS, chosen
    from sorter.commission.session import Options
    from sorter.config.line import load_line

    config = load_line(line).chosen(camera)
    outlets, known = tuple(name.lower() for name in outlet or ()), [each.name for each in config.outlets]
    for name in outlets:
        if name not in known:
            raise InputError(f"{line}: has no outlet {name[:40]!r}. {choose_from(name, known)}")
    to_do = chosen(steps or (["belt"] if recording else []), config, STEPS)
    belt_only = [step.name for step in to_do] == ["belt"]
    if recording and not belt_only:
        raise InputError("--recording is for the step `belt` alone. Run the others without it.")
    if belt_only and not recording and config.camera.source in ("recording", "video"):
        recording = config.resolve(config.camera.path or "")
    return _guide("calibrate", config, to_do, Options(outlets, speeds or (), recording), as_json)


def _guide(command: str, config: "LineFile", to_do: list["Step"], options: "Options", as_json: bool) -> None:
    from sorter.commission.lease import borrowed
    from sorter.commission.session import CalibrationSession
    from sorter.commission.technician import Technician

    answers = io.TextIOWrapper(sys.stdin.buffer, errors="replace") if sys.stdin else io.StringIO()
    session, done = CalibrationSession(config, Technician(sys.stderr, answers), options), []
    try:
        with borrowed(config.source.path):
            if command == "calibrate" and not options.recording:
                session.technician.say("Nothing is sorted while the line is calibrated, so take the good bin away.")
            for number, step in enumerate(to_do, 1):
                session.technician.say(f"\nStep {number} of {len(to_do)}, {step.name}: {step.measures}.")
                step.run(session)
                done.append(step.name)
    finally:
        _report(command, session, done, [step.name for step in to_do[len(done) :]], as_json)


def _write_board(path: Path, paper: PaperSize, as_json: bool) -> None:
    from sorter.commission.calibrate.printout import printout
    from sorter.core.files import write_whole

    if path.suffix.lower() != ".pdf":
        raise InputError(f"{path}: is not the name of a PDF. Give one such as board.pdf.")
    write_whole(path, printout(paper.value))
    lines = [printable(f"Wrote {path}."), "Print all three pages at actual size. Page 2 says what to do with them."]
    show(as_json, {"board": str(path), "paper": paper.value}, lines)


def _report(name: str, session: "CalibrationSession", done: list[str], left: list[str], as_json: bool) -> None:
    """Also after a step has failed or was interrupted."""
    path, backup = session.config.source.path, session.backup
    document = {
        "ok": not left,
        "done": done,
        "left": left,
        "changes": [change._asdict() for change in session.changes],
        "backup": str(backup) if backup else None,
    }
    changed = [f"  {change}" for change in session.changes if change.old != change.new]
    lines = [f"Saved in {path}:", *changed] if changed else []
    lines += [f"The file as it was: {backup}"] if backup else []
    command = [name, str(path), *left] if left else ["doctor", str(path)]
    if not left and "scale" in done and "outlets" not in done:  # Their distances are in the old millimetres.
        command = [name, str(path), "outlets"]
    measured = session.facts.get("outlets")
    if left and isinstance(measured, dict) and measured:
        wanted = session.options.outlets or [each.name for each in session.config.outlets]
        command += [word for each in wanted if each not in measured for word in ("--outlet", each)]
    if command[0] == name and len(session.config.cameras) > 1:
        command += ["--camera", str(session.config.camera.name)]
    lines += [f"{'To go on' if left else 'Next'}: sorter {shlex.join(command)}"]
    show(as_json, document | session.facts, map(printable, ["", *lines]))
