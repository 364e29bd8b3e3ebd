"""`sorter bench`."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.control import Document, usual_line
from sorter.cli.demo import LineKind
from sorter.cli.line import write_example
from sorter.cli.output import Json, a_number, printable, progress_bar, show, warn
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.commission.bench.capacity import Capacity
    from sorter.commission.bench.trials import BenchReport

_TITLE_COLUMNS, _LOAD_COLUMNS = 14, 22
_UNKNOWN = {"camera": "frame rate", "blur": "exposure"}


def bench(
    line: Annotated[
        Path | None, typer.Argument(metavar="[LINE]", help="By default the line of `sorter status`, or an example.")
    ] = None,
    kind: Annotated[
        LineKind | None, typer.Option("--line", case_sensitive=False, help="Time the example line of this kind.")
    ] = None,
    recording: Annotated[Path | None, typer.Option(help="Time these frames, in place of drawn ones.")] = None,
    seconds: Annotated[float, typer.Option(min=0, max=3600, callback=a_number, help="The time for each load.")] = 4,
    as_json: Json = False,
) -> None:
    """Time each stage with a line's own model and engine, and say what speed and rate this computer can hold.

    It opens no camera and no port, and refuses while the line's belt runs.

    Example: sorter bench line.toml --seconds 20
    \f
    Times are elapsed time, so keep the computer quiet. Drawn frames need no correction for a lens or for uneven light,
    and show only seeds that the model is sure of, so a recording gives truer times. Whether the feeder and the air can
    keep up is not counted.

    The stages are `find` (comparing a frame with the empty belt), `pack` (copying items into the model's input),
    `engine` (waiting for the model), `decode` (reading its boxes), `place` (the rest of vision), `grade` (the recipe)
    and `schedule` (making pulses, which control does). `--json` gives:

    - `loads`: for each, `name`, `looks`, `items_per_m`, `work_s_per_m`, `slowest_stage`, `limits` in mm/s, `remedy`,
      and the four below.
    - `speed_mm_s`, `items_per_s`, `limit`, `stages`: those of the middle load. A stage has `p50_ms`, `p99_ms` and
      `max_ms`.
    - `line`, `model`, `engine`, `frames`, `set_speed_mm_s`, `not_counted`, `warnings`: what was timed.
    """
    from sorter.commission.bench.trials import Trials
    from sorter.config.line import load_line

    if line and kind:
        raise InputError("--line chooses an example, so it cannot go with a line file. Give one or the other.")
    for each in filter(None, (line, usual_line())):
        _refuse_beside_sorting(each)
    line = None if kind else line or _usual_if_sound()
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(load_line(line or write_example(Path(scratch), kind or LineKind.belt)[0]), seconds)
        if recording:
            report = trials.on_recording(recording)
        else:
            with progress_bar(auto_refresh=False) as bar:  # A thread that drew it would be timed too.
                task = bar.add_task("Timing")
                report = trials.on_drawn_product(
                    lambda done, of: bar.update(task, completed=done, total=of, refresh=True)
                )
    warn(report.warnings)
    title = str(line or f"The example line of kind {(kind or LineKind.belt).value}")
    show(as_json, _document(line, report), map(printable, _describe(title, report)))


def _refuse_beside_sorting(line: Path) -> None:
    from sorter.ipc.client import ask

    moving = False
    with suppress(Fault, InputError):
        moving = ask(line, "status")["moving"]
    if moving:
        raise Fault(f"{line} is running, and a bench would take the time that it needs. Use `sorter stop` first.")


def _usual_if_sound() -> Path | None:
    """A new installation's line file is refused until somebody describes the machine."""
    from sorter.config.line import load_line
    from sorter.devices.profiles import load_profiles

    line = usual_line()
    if not line.exists():
        return None
    try:
        load_profiles(load_line(line))
    except InputError as error:
        warn([f"{error}\nTiming the example line instead."])
        return None
    return line


def _document(line: Path | None, report: "BenchReport") -> Document:
    loads = [
        {"name": name} | vars(load) | {"stages": {stage: spread._asdict() for stage, spread in load.stages.items()}}
        for name, load in report.loads.items()
    ]
    usual = {key: loads[len(loads) // 2][key] for key in ("speed_mm_s", "items_per_s", "limit", "stages")}
    return {"line": line and str(line)} | vars(report) | usual | {"loads": loads}


def _describe(title: str, report: "BenchReport") -> Iterator[str]:
    loads = list(report.loads.values())

    def row(name: str, cells: list[str]) -> str:
        return name.ljust(_TITLE_COLUMNS) + "".join(cell.rjust(_LOAD_COLUMNS) for cell in cells)

    yield f"{title}, with the model {report.model}."
    yield f"{report.frames}."
    yield row("", list(report.loads))
    yield row("ms a look", [f"{'p50':>7}{'p99':>7}{'max':>7}"] * len(loads))
    for stage in loads[0].stages:
        cells = ["".join(f"{ms:7.{2 - (ms >= 100) - (ms >= 1000)}f}" for ms in load.stages[stage]) for load in loads]
        yield row("All of vision" if stage == "vision" else f"  {stage}", cells)
    yield row("Looks timed", [str(load.looks) for load in loads])
    yield row("Holds, mm/s", [f"{load.speed_mm_s:.0f}" for load in loads])
    yield row("Items a second", [f"{load.items_per_s:.0f}" for load in loads])
    yield row("Limited by", [_limit(load) for load in loads])
    name, usual = list(report.loads.items())[len(loads) // 2]
    yield ""
    yield f"{name}, it holds {usual.speed_mm_s:.0f} mm/s, and is set to {report.set_speed_mm_s:g}."
    yield f"Limits in mm/s: {', '.join(f'{limit} {mm_s:.0f}' for limit, mm_s in usual.limits.items())}."
    if unknown := " and ".join(_UNKNOWN[limit] for limit in report.not_counted):
        yield f"The camera's {unknown} may set a lower limit: see [camera]."
    yield f"To go faster, {usual.remedy}."


def _limit(load: "Capacity") -> str:
    return f"load, mostly {load.slowest_stage}" if load.limit == "load" else load.limit
