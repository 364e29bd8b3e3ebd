"""`sorter model ...`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.build import build
from sorter.cli.demo import Kind, LineKind
from sorter.cli.evaluate import evaluate_model
from sorter.cli.info import info
from sorter.cli.model_options import DatasetPath, ModelName
from sorter.cli.output import Json, share, show
from sorter.cli.prune import prune
from sorter.cli.train import train
from sorter.cli.train_output import next_step

app = typer.Typer(
    help="Train, prune, evaluate, quantise, inspect and build detectors.\n\nExample: sorter model info corn-kernels",
    no_args_is_help=True,
)


app.command()(train)
app.command()(prune)


@app.command()
def quantize(
    model: ModelName,
    dataset: DatasetPath,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default, MODEL-int8.onnx. DIR/model.onnx gets a recipe."),
    ] = None,
    symmetric: Annotated[bool, typer.Option("--symmetric", help="The form that TensorRT runs in INT8.")] = False,
    as_json: Json = False,
) -> None:
    """Make a static INT8 model. It is refused if it changes more than 1 % of decisions.

    Example: sorter model quantize runs/beans beans --out runs/int8/model.onnx
    """
    from sorter.engine.model import load_model
    from sorter.training.dataset.formats import open_dataset
    from sorter.training.quantize import quantize
    from sorter.training.starter_recipe import leave_recipe, recipe_to_inherit

    source = load_model(model)
    out = out or source.path.with_name(f"{source.path.stem}-int8.onnx")
    recipe = recipe_to_inherit(source.path.parent) if out.name == "model.onnx" else None
    comparison = quantize(source, open_dataset(dataset), out, symmetric)
    if recipe:
        leave_recipe(out, source.names, recipe)
    changed = share(comparison.changed, comparison.decisions)
    lines = [f"Wrote {out}. Decisions changed: {changed}.", next_step(out)]
    show(as_json, {"model": str(out)} | asdict(comparison), lines)


@app.command()
def draw(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    line: Kind = LineKind.belt,
    images: Annotated[int, typer.Option(min=5, max=100_000, help="How many to write.")] = 600,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the items.")] = 0,
    as_json: Json = False,
) -> None:
    """Write a YOLO data set of drawn seeds, cobs or apples.

    Example: sorter model draw cobs --line trays
    """
    from sorter.virtual.product.drawn import write_dataset

    write_dataset(folder, images, seed, line.value)
    show(as_json, {"dataset": str(folder), "images": images}, [f"Wrote {images} images to {folder}."])


app.command("eval")(evaluate_model)
app.command()(info)
app.command()(build)
