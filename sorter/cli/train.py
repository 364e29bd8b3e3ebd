"""`sorter model train`."""

import time
from dataclasses import replace
from typing import Annotated

import typer

from sorter.cli import train_options as options
from sorter.cli.model_options import ALL_CORES, DatasetPath, Threads
from sorter.cli.output import Json, show
from sorter.cli.train_output import described, for_the_line, reporting
from sorter.core.errors import InputError


def train(
    dataset: DatasetPath,
    out: options.Out,
    arch: Annotated[str | None, typer.Option(help="The architecture. By default, sieve.")] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="MODEL", help="Fine-tune a run's model, or a shipped one.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Start from a pretrained ResNet-18: a hub name, or a folder.")
    ] = None,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    threads: Threads = ALL_CORES,
    batch: options.Batch = 12,
    learning_rate: options.LearningRate = None,
    precision: options.Numbers = options.TrainingPrecision.auto,
    check_every: options.CheckEvery = 1000,
    patience: options.Patience = 20,
    boxes: options.Boxes = options.Around.auto,
    line: options.Line = None,
    blur_px: options.BlurPx = None,
    mm_per_px: options.MmPerPx = None,
    resume: options.Resume = False,
    overwrite: options.Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a detector, and leave DIR/model.onnx ready to use.

    Example: sorter model train beans --out runs/beans --minutes 10
    """
    began_s = time.monotonic()
    if first and backbone:
        raise InputError("A model given with --from has its backbone already. Leave out --backbone.")
    options.need_training(resume, overwrite)
    from sorter.training import trainer
    from sorter.training.plan import TrainingPlan
    from sorter.training.start import StartingPoint

    plan = TrainingPlan(
        minutes, steps, seed, threads, batch, learning_rate, precision.value, check_every, patience, resume, overwrite
    )
    start = StartingPoint(arch and arch.lower(), options.first_model(first, out) if first else None, backbone)
    data, plan = options.open_to_train(dataset, replace(plan, mm_per_px=mm_per_px), boxes, line, blur_px)
    with reporting("Training") as report:
        outcome = trainer.train(data, out, start, plan, began_s, report)
    if outcome:
        document, lines = described(outcome)
        left, advice = for_the_line(outcome.model, data, plan)
        show(as_json, document | left, [*lines, advice])
