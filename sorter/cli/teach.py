"""`sorter teach`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sorter.cli.model_options import USEFUL_CORES, Threads, number
from sorter.cli.output import Json, printable, progress_bar, show, warn
from sorter.core.errors import InputError
from sorter.core.items import UNFAMILIAR
from sorter.core.taught import LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT, USUAL_LOSS_PERCENT, Teaching

if TYPE_CHECKING:
    from sorter.training.teach.teacher import Taught

_SHOWN_LOSSES = (0.5, 1, 2, 5, 10, 20)
_SHOWN_SUSPECTS = 10


def teach(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder for each class, or good product alone.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where model.onnx and recipe.toml go.")],
    good_lost: Annotated[
        float, number(LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT, "The share of good product to give up.", "PERCENT")
    ] = USUAL_LOSS_PERCENT,
    good: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A class that is good product. Repeat for several.")
    ] = None,
    line: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The line file of the camera that took the pictures.")
    ] = None,
    mm_per_px: Annotated[float | None, number(0.001, 100, "The pictures' scale. By default, the line's.", "N")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the model and the recipe in DIR.")] = False,
    threads: Threads = USEFUL_CORES,
    as_json: Json = False,
) -> None:
    """Teach a product from pictures, and leave DIR/recipe.toml ready to use. It needs no PyTorch.

    Example: sorter teach almonds --out recipes/almonds --good-lost 2
    """
    began_s = time.monotonic()
    from sorter.config.line import load_line
    from sorter.training.teach import teacher

    for path in () if overwrite else (out / teacher.MODEL, out / teacher.RECIPE):
        if path.exists():
            raise InputError(f"{path}: exists already. Give another --out, or --overwrite.")
    config = load_line(line) if line else None
    scale = mm_per_px or (config.camera.mm_per_px if config else None)
    reject = config.reject_outlet if config else "reject"
    with progress_bar() as bar:
        task = bar.add_task("")

        def progress(step: str, done: int, total: int) -> None:
            bar.update(task, description=step, completed=done, total=total)

        pictures = teacher.read_pictures(folder, line, bool(line), progress)
        teacher.good_classes(pictures, good or ())
        sheet = teacher.write_contact_sheet(pictures, out)
        taught = teacher.teach(pictures, out, good or (), good_lost, scale, reject, threads, progress)
    seconds = round(time.monotonic() - began_s, 1)
    document = taught.as_json() | {"contact_sheet": str(sheet), "notes": pictures.notes, "seconds": seconds}
    show(as_json, document, _lines(taught, sheet, seconds))
    warn([*pictures.notes, *(each.text for each in taught.advice)])


def teaching_lines(teaching: Teaching, names: Sequence[str], lost_percent: float) -> Iterator[str]:
    """What it learned from, and its curve."""
    for heading, is_good in (("Good", True), ("Rejects", False)):
        own = [index for index in range(len(names)) if (index in teaching.good) == is_good]
        counts = ", ".join(f"{teaching.examples[index]} {names[index]}" for index in own)
        yield printable(f"{heading}: {counts or 'whatever is unlike it'}")
    yield "\nOn items that the fit did not see, with the range of nine cases in ten:"
    yield "   good product lost      rejects removed"
    for percent in sorted({*_SHOWN_LOSSES, lost_percent}):
        point = teaching.at(percent)
        lost = f"{point.lost:4g} % ({point.lost_low:.1f} to {point.lost_high:.1f})"
        removed = "not known"
        if point.removed is not None:
            removed = f"{point.removed:3.0f} % ({point.removed_low:.0f} to {point.removed_high:.0f})"
        yield f"{'>' if percent == lost_percent else ' '} {lost:23} {removed}"


def _lines(taught: "Taught", sheet: Path, seconds: float) -> Iterator[str]:
    yield from teaching_lines(taught.teaching, taught.names, taught.good_lost_percent)
    if taught.suspects:
        yield f"\nProbably in the wrong class ({len(taught.suspects)}):"
    for each in taught.suspects[:_SHOWN_SUSPECTS]:
        likeness = "is unlike the rest" if each.looks_like == UNFAMILIAR else f"looks like {each.looks_like}"
        yield printable(f"  {each.example.picture} {likeness}")
    yield f"\nCheck the outlines in {sheet}."
    yield f"Wrote {taught.model} and {taught.recipe} in {seconds:g} s."
