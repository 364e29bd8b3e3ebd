"""The arguments that name a model or a data set, and opening what they name."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.output import a_number, warn
from sorter.core.errors import InputError
from sorter.core.files import read_text, resolved

if TYPE_CHECKING:
    from sorter.config.engine import EngineOptions
    from sorter.engine.model import Model


def model_in(name: str) -> str:
    """A run's folder stands for its model."""
    from sorter.engine.shipped import shipped_models

    inside = resolved(name) / "model.onnx"
    return str(inside) if name not in shipped_models() and inside.is_file() else name


ModelName = Annotated[
    str, typer.Argument(metavar="MODEL", callback=model_in, help="An ONNX file, a run's folder, or a shipped model.")
]
DatasetPath = Annotated[Path, typer.Argument(metavar="DATASET", help="A data set's folder, or its data.yaml.")]
LayoutName = Annotated[
    str | None, typer.Option(metavar="NAME", help="For a model that does not state it: yolov5, yolov8, yolox, ...")
]
ClassNames = Annotated[
    str | None,
    typer.Option(metavar="A,B|FILE", help="The model's classes in order, or a .txt file with one to a line."),
]
Threads = Annotated[
    int,
    typer.Option(
        min=1,
        max=256,
        show_default=False,
        help="Processor cores to use. By default all, or up to 8 if nothing is trained.",
    ),
]
ALL_CORES = len(os.sched_getaffinity(0))
USEFUL_CORES = min(ALL_CORES, 8)
_MOST_ENGINE_THREADS = 64


def number(low: float, high: float, help: str, metavar: str | None = None) -> Any:
    return typer.Option(min=low, max=high, metavar=metavar, callback=a_number, help=help)


def need(*modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise InputError(f'This command needs {missing[0]}. In the project\'s folder, run: pip install ".[train]"')


def engine_options(threads: int) -> "EngineOptions":
    from sorter.config.engine import EngineOptions

    return EngineOptions(threads=min(threads, _MOST_ENGINE_THREADS))


def open_model(name: str, layout: str | None, names: str | None) -> "Model":
    from sorter.engine.model import load_model

    model = load_model(name, layout=layout, names=() if names is None else _class_names(names))
    if not model.named:
        warn([f"{model.path} does not name its classes, so they are numbered. Name them with --names."])
    return model


def _class_names(given: str) -> list[str]:
    is_file = given.lower().endswith((".txt", ".names"))
    names = [name.strip() for name in (read_text(Path(given)).strip().splitlines() if is_file else given.split(","))]
    if not (names and all(names)):
        raise InputError(f"--names {given}: a name is empty. Give one for each class, such as good,bad.")
    return names
