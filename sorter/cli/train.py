"""`sorter model train`."""

import time
from typing import Annotated

import typer

from sorter.cli.model_options import DatasetPath, number
from sorter.cli.output import Json, show
from sorter.cli.train_options import Out, TrainingOptions, first_model, with_training_options
from sorter.cli.train_output import described, for_the_line, reporting
from sorter.core.errors import InputError


@with_training_options
def train(
    options: TrainingOptions,
    dataset: DatasetPath,
    out: Out,
    arch: Annotated[str | None, typer.Option(help="The architecture. By default, sieve.")] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune a run's model, or a shipped one.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from a pretrained ResNet-18: a hub name, or a folder.")
    ] = None,
    mm_per_px: Annotated[
        float | None, number(0.001, 100, "The photographs' scale, which the model then states.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a detector, and leave DIR/model.onnx ready to use.

    Example: sorter model train beans --out runs/beans --minutes 10
    \f
    Ctrl-C or SIGTERM saves the run, and ends it with status 1.
    """
    began_s = time.monotonic()
    if first and backbone:
        raise InputError("A model given with --from has its backbone already. Leave out --backbone.")
    options.check()
    from sorter.training import trainer
    from sorter.training.start import StartingPoint

    start = StartingPoint(arch and arch.lower(), first_model(first, out) if first else None, backbone)
    data, plan = options.open(dataset, mm_per_px)
    with reporting("Training") as report:
        outcome = trainer.train(data, out, start, plan, began_s, report)
    if outcome:
        document, lines = described(outcome)
        left, advice = for_the_line(outcome.model, data, plan)
        show(as_json, document | left, [*lines, advice])
