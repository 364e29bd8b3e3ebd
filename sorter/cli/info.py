"""`sorter model info`."""

from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sorter.cli.model_options import ClassNames, LayoutName, model_in, open_model
from sorter.cli.output import Json, show
from sorter.cli.teach import teaching_lines
from sorter.core.errors import InputError, choose_from
from sorter.core.taught import USUAL_LOSS_PERCENT

if TYPE_CHECKING:
    from sorter.engine.layouts.table import Colours
    from sorter.engine.model import Model

_COCO_CLASSES = 80
_FITTED = {
    "none": "keep their own pixel scale",
    "letterbox": "are scaled to fit {size}, and centred on grey",
    "corner": "are scaled to fit {size}, at the top left on grey",
    "stretch": "are stretched to {size}",
}

Report = tuple[dict[str, Any], list[str]]


def info(
    name: Annotated[str, typer.Argument(metavar="MODEL_OR_ARCH", help="An ONNX file, shipped model or architecture.")],
    classes: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="The class count. For an architecture, 80 by default.")
    ] = None,
    layout: LayoutName = None,
    names: ClassNames = None,
    as_json: Json = False,
) -> None:
    """Show how a model was understood, and its size. It also takes an architecture.

    Example: sorter model info corn-kernels
    """
    from sorter.engine.shipped import shipped_models

    name = model_in(name)
    if name in shipped_models() or Path(name).is_file() or "/" in name or name.lower().endswith(".onnx"):
        document, lines = _model(name, classes, layout, names)
    else:
        document, lines = _architecture(name, classes or _COCO_CLASSES, list(shipped_models()))
    height, width = document["size_px"]
    lines.append(f"Size: {document['parameters']:,} parameters, {document['gflops']:.2f} GFLOPs at {width}×{height}")
    show(as_json, document, lines)


def _model(name: str, classes: int | None, layout_name: str | None, names: str | None) -> Report:
    from sorter.engine.size import measure, precision

    model = open_model(name, layout_name, names)
    if classes not in (None, len(model.names)):
        raise InputError(f"{model.path}: has {len(model.names)} classes. Leave out --classes: it is for architectures.")
    if model.crops:
        return _classifier(model)
    layout, colours, (height, width) = model.layout, model.layout.colours, model.size_px
    document = {
        "model": str(model.path),
        "layout": layout.name,
        "classes": len(model.names),
        "names": model.names,
        "precision": precision(model),
        "fixed_size": bool(model.fixed_px),
        "size_px": model.size_px,
        "stride": model.stride,
        "resize": layout.resize,
        "nms_iou": layout.iou,
    }
    lines = [
        f"Model: {model.path} ({document['precision']})",
        f"Layout: {layout.name}, {layout.outputs}",
        f"Classes: {', '.join(model.names)}",
        f"Input: {f'{width}×{height} only' if model.fixed_px else f'any multiple of {model.stride} px'}, "
        + _in_words(colours),
        f"Whole images: {_FITTED[layout.resize].format(size=f'{width}×{height}')}",
        f"Overlapping boxes: {f'dropped above an IoU of {layout.iou}' if layout.iou else 'left to the network'}",
    ]
    return document | asdict(colours) | asdict(measure(model)), lines


def _classifier(model: "Model") -> Report:
    from sorter.engine.size import measure, precision

    document = {
        "model": str(model.path),
        "layout": "classifier",
        "classes": len(model.names),
        "names": model.names,
        "precision": precision(model),
        "size_px": model.size_px,
        "crops": model.crops,
    }
    lines = [
        f"Model: {model.path} ({document['precision']})",
        f"Layout: {'taught' if model.teaching else 'classifier'}, on {model.crops} crops of {model.stride} px",
        f"Classes: {', '.join(model.names)}",
    ]
    if model.layout.task == "classify":
        document |= {"layout": model.layout.name} | asdict(model.layout.colours)
        at_a_time = "one crop" if model.fixed_px else "many crops"
        lines.append(f"Input: as {model.layout.name}, {at_a_time} at a time, {_in_words(model.layout.colours)}")
    if model.teaching:
        document |= model.teaching.summary(model.names, USUAL_LOSS_PERCENT)
        lines += [*teaching_lines(model.teaching, model.names, USUAL_LOSS_PERCENT), ""]
    return document | asdict(measure(model)), lines


def _architecture(name: str, classes: int, shipped: list[str]) -> Report:
    problem = f'there is no model "{name}". '
    if not find_spec("torch"):
        raise InputError(f'{problem}{choose_from(name, shipped)} An architecture needs: pip install ".[train]"')
    from sorter.engine.layouts.table import USUAL_PX
    from sorter.training.cost import measure
    from sorter.training.networks import ARCHITECTURES, build, split_name

    architecture, (family, _) = name.lower(), split_name(name)
    if family not in ARCHITECTURES:
        raise InputError(f"{problem}Nor is it an architecture. {choose_from(family, [*shipped, *ARCHITECTURES])}")
    document = {"architecture": architecture, "classes": classes, "size_px": USUAL_PX}
    size = measure(build(architecture, classes), USUAL_PX)
    return document | asdict(size), [f"Architecture: {architecture}, with {classes} classes"]


def _in_words(colours: "Colours") -> str:
    channels = "BGR" if colours.bgr else "RGB"
    if any(colours.mean):
        return f"{channels} in 0..1, less {_listed(colours.mean)}, over {_listed(colours.deviation)}"
    return f"{channels} in 0..{1 / colours.deviation[0]:.0f}"


def _listed(values: tuple[float, ...]) -> str:
    return "/".join(f"{value:g}" for value in values)
