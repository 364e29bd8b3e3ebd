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
    Ctrl-C or SIGTERM saves the run, and ends it with status 1. It goes on only with the same pictures, labels and
    network, though the data set may be moved. A data set is one of these, for every command that takes one:

    - Class folders, which may lie in `train`, `valid` and `test`. Pictures in HEIC or a camera's raw format are
      refused.
    - YOLO: a YAML file with `names`, or else `classes.txt` or `obj.names`. Labels lie in `labels` for `images`, or
      beside each image. The YAML file's `train`, `val` and `test` may be folders, or text files of paths.
    - COCO: JSON files with `images` and `annotations`. Their names, or their folders', give the splits.
    - Pascal VOC: an XML file for each image. `ImageSets/Main` or the folders' names give the splits.
    - LabelMe: a JSON file for each image. The folders' names give the splits.
    - CVAT: the XML file of "CVAT for images". Each image's subset or the file's name gives its split.

    Images are found by name, so stale paths do no harm. A picture is turned as its EXIF tag says, which some labelling
    tools ignore.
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
