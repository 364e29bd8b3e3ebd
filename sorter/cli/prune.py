"""`sorter model prune`."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.model_options import DatasetPath, number
from sorter.cli.output import Json, show
from sorter.cli.train_options import Out, TrainingOptions, first_model, with_training_options
from sorter.cli.train_output import described, for_the_line, reporting
from sorter.core.errors import Fault, InputError

if TYPE_CHECKING:
    from sorter.training.sweep import Point

_LEAST_RATIO, _MOST_RATIO = 1.01, 1000


@with_training_options
def prune(
    options: TrainingOptions,
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A run's folder, its model.onnx, or a shipped model.")],
    dataset: DatasetPath,
    out: Out,
    ratio: Annotated[float | None, number(_LEAST_RATIO, _MOST_RATIO, "Divides FLOPs. By default, 2.")] = None,
    rate: Annotated[float | None, number(0.01, 0.999, "Or, the share of FLOPs to remove.")] = None,
    latency_ms: Annotated[float | None, number(0.01, 1e6, "Or, the time for 640×640 on one core.")] = None,
    sweep: Annotated[
        str | None, typer.Option(metavar="RATIOS", help="Or, try several, such as 1.5,2,3, and keep the knee.")
    ] = None,
    round_to: Annotated[int, typer.Option(min=1, max=256, help="Channels are left in multiples of this.")] = 32,
    distil: Annotated[float, number(0, 100, "The unpruned model's weight. The labels' is 1.")] = 5,
    first: Annotated[
        str | None, typer.Option("--from", metavar="PRUNED", help="Go on with a model that was pruned from MODEL.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Remove a model's least useful channels. The rest are taught to answer as it did.

    Example: sorter model prune runs/beans beans --out runs/beans-half --ratio 2
    """
    began_s = time.monotonic()
    if sum(target is not None for target in (ratio, rate, latency_ms, sweep)) > 1:
        raise InputError("Give one target: --ratio, --rate, --latency-ms or --sweep.")
    ratios = None if sweep is None else _ratios(sweep)
    options.check()
    from sorter.training.checkpoint import find_weights
    from sorter.training.pruning import Pruning
    from sorter.training.starter_recipe import recipe_to_inherit
    from sorter.training.sweep import Sweep, in_order_of, knee

    data, plan = options.open(dataset)
    teacher = in_order_of(first_model(model, out), data)
    recipe = recipe_to_inherit(find_weights(model).parent)
    student = in_order_of(first_model(first, out), data) if first else None
    pruning = Pruning(teacher, 1 / (1 - rate) if rate else ratio or 2, latency_ms, round_to, distil, student)
    trials = Sweep(data, pruning, began_s)
    with reporting("Pruning") as report:
        if ratios:
            trials.run(out, ratios, plan, report)
        else:
            outcome = trials.add(out, pruning, plan, began_s, report)
    points = trials.points
    if not points:
        return
    if not ratios:
        _check_kept(points[0], points[1], out)
    left, next_step = for_the_line(out / "model.onnx", data, plan, recipe)
    if ratios:
        best = knee(points)
        document: dict[str, Any] = {"model": str(out / "model.onnx"), "recommended": asdict(points[best])}
        advice = f"The knee is at a ratio of {points[best].ratio:.2f}. That model is {out / 'model.onnx'}."
        lines = [*_table(points), advice, f"Wrote {out / 'sweep.csv'} and {out / 'sweep.png'}."]
        listed = [asdict(point) | {"collapsed": point.has_collapsed(points[0])} for point in points]
        show(as_json, document | left | {"points": listed}, [*lines, next_step])
    elif outcome:
        document, lines = described(outcome)
        before, after = points
        document |= asdict(after) | {"unpruned": asdict(before), "speed_up": before.latency_ms / after.latency_ms}
        show(as_json, document | left, [*_table(points), "", *lines, next_step])


def _check_kept(before: "Point", after: "Point", out: Path) -> None:
    if after.has_collapsed(before):
        raise Fault(
            f"The pruned model has collapsed: mAP50 went from {before.map50:.3f} to {after.map50:.3f}, and F1 from "
            f"{before.f1:.3f} to {after.f1:.3f}. Do not sort with {out / 'model.onnx'}. "
            f"Prune less, or train it for longer with --from {out} and another --out."
        )


def _ratios(text: str) -> list[float]:
    try:
        ratios = sorted({float(word) for word in text.replace(",", " ").split()} - {1})
    except ValueError:
        ratios = []
    if not ratios or not all(_LEAST_RATIO <= ratio <= _MOST_RATIO for ratio in ratios):
        raise InputError(f'--sweep "{text}": give FLOPs ratios from {_LEAST_RATIO} to {_MOST_RATIO}, such as 1.5,2,3.')
    return ratios


def _table(points: Sequence["Point"]) -> list[str]:
    row = "{ratio:5.2f} {parameters:11,} {gflops:7.2f} {latency_ms:8.2f} {map50:6.3f} {map50_95:9.3f} {f1:6.3f}"
    lines = ["ratio  parameters  GFLOPs       ms  mAP50  mAP50-95     F1"]
    for point in points:
        warning = "  collapsed: do not sort with it" if point.has_collapsed(points[0]) else ""
        lines.append(row.format(**asdict(point)) + warning)
    return lines
