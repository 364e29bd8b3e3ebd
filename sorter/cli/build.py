"""`sorter model build`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from sorter.cli.output import Json, show
from sorter.core.errors import Fault, InputError


class EnginePrecision(str, Enum):
    fp16 = "fp16"
    fp32 = "fp32"


def build(
    target: Annotated[
        str, typer.Argument(metavar="LINE_OR_MODEL", help="A line file, an ONNX file, or a shipped model's name.")
    ],
    precision: Annotated[EnginePrecision | None, typer.Option(case_sensitive=False, help="By default, fp16.")] = None,
    check_frames: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Pictures of product. By default, drawn seeds.")
    ] = None,
    layout: Annotated[str | None, typer.Option(metavar="NAME", help="For a model that does not state its own.")] = None,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Replace a cached engine.")] = False,
    as_json: Json = False,
) -> None:
    """Build and cache a TensorRT engine on this GPU. Its decisions are checked against the ONNX file's.

    Example: sorter model build line.toml
    \f
    `--json` gives `model`, `engine`, `precision`, and `plans` as a list of `{path, built, most_px, decisions}`.
    """
    from sorter.camera.sources import camera_format
    from sorter.config.engine import EngineOptions
    from sorter.config.line import load_line
    from sorter.engine.backends import open_tensorrt, to_stderr
    from sorter.engine.interface import Build
    from sorter.engine.model import load_model
    from sorter.pipeline.product import engine_options, load_routed_model

    when: Build = "anew" if rebuild else "if missing"
    if Path(target).suffix.lower() == ".toml":
        if precision or check_frames or layout:
            raise InputError(f"{target}: a line sets these options itself. Put them in its file or its recipe.")
        config = load_line(Path(target))
        model, routes = load_routed_model(config)
        frames = [
            each.region if each.source == "genicam" else camera_format(each, config.line) for each in config.cameras
        ]
        engine = open_tensorrt(model, engine_options(config), routes.confidence, to_stderr, when)
        for frame in filter(None, frames):  # A very large one takes a plan of its own.
            engine.canvas(frame.height_px, frame.width_px)
    else:
        folder = str(check_frames) if check_frames else None
        options = EngineOptions(precision=(precision or EnginePrecision.fp16).value, check_frames=folder)
        model = load_model(target, layout=layout)
        engine = open_tensorrt(model, options, model.usual_confidence, to_stderr, when)
    if unsaved := [each.path for each in engine.plans if not each.path.is_file()]:
        raise Fault(f"{unsaved[0]}: was built, but could not be saved. Make its folder writable.")
    plans = [
        {"path": str(each.path), "built": each.built, "most_px": each.sizes.most, "decisions": each.decisions}
        for each in engine.plans
    ]
    lines = [
        f"{'Built' if plan['built'] else 'Already built:'} {plan['path']}. "
        f"It matches all {plan['decisions']} of the ONNX file's decisions on stored frames."
        for plan in plans
    ]
    document = {"model": str(engine.model.path), "engine": engine.description, "precision": engine.precision}
    show(as_json, document | {"plans": plans}, [f"{engine.description}.", *lines])
