"""An ONNX model, found by path or by shipped name, brought to one form and checked before anything runs it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import onnx

from sorter.config.layouts import FAMILIES, family_name
from sorter.core.errors import InputError
from sorter.core.taught import Teaching
from sorter.engine.classifier import crop_form, read_sheets
from sorter.engine.findings import SAME_ITEM_IOU
from sorter.engine.layouts.choose import choose, merge_names, number_classes
from sorter.engine.layouts.convert import check_reading, convert, convert_classifier
from sorter.engine.layouts.inputs import declared_shape, read_inputs
from sorter.engine.layouts.metadata import Stated, read_metadata
from sorter.engine.layouts.table import LAYOUTS, USUAL_CROP_PX, USUAL_PX, OutputLayout
from sorter.engine.onnx_file import read_onnx
from sorter.engine.probe import run_once
from sorter.engine.shipped import model_path

_OWN = replace(LAYOUTS["yolov8"], resize="none", fade_iou=SAME_ITEM_IOU, every_class=True)
_SAME_SCALE = 1.15
_MOST_ZOOM = (32, 4)  # Out, and in.


@dataclass(frozen=True)
class Model:
    """Takes RGB in 0..1 as [1, 3, height, width], and gives [1, 4 + classes, candidates]."""

    path: Path
    proto: onnx.ModelProto
    names: tuple[str, ...]
    stride: int
    fixed_px: tuple[int, int] | None = None
    """The only height and width that it takes, if they are not free."""
    layout: OutputLayout = _OWN
    """How the file itself was read. `proto` no longer shows it."""
    size_px: tuple[int, int] = USUAL_PX
    """The height and width to which a whole image is fitted, unless the layout keeps its scale."""
    named: bool = True
    """False if `names` are only the classes' numbers."""
    given: Mapping[str, str] = field(default_factory=dict)
    """What a recipe states in place of the file's metadata."""
    crops: str = ""
    """For a classifier, how its crops are made: "outline" or "box". Its input is a sheet of them, `stride` a side."""
    teaching: Teaching | None = None
    """For a taught model, which has one more score than classes: `unfamiliar`."""

    @cached_property
    def usual_confidence(self) -> float:
        """A recipe's default. Our default's scores are chances, and most others' run lower, as they follow overlap."""
        return 0.75 if self.stated("architecture") and self.stated("scores") != "overlap" else 0.5

    @property
    def names_whole_items(self) -> bool:
        """Or else it boxes parts of items, such as their defects."""
        return bool(self.crops) or (self.stated("boxes") or self.stated("kind")) == "items"

    @property
    def knows_its_product(self) -> bool:
        """Whether it was taught not to name foreign objects, so that what it does not name is unfamiliar."""
        return self.stated("unnamed") == "unfamiliar"

    @property
    def packs_tightly(self) -> bool:
        """Whether it was taught with items that have next to no belt around them."""
        return self.stated("patches") == "tight"

    def stated(self, key: str) -> str:
        """An entry of the file's metadata, which is empty if there is none."""
        own = (entry.value for entry in self.proto.metadata_props if entry.key == key)
        return self.given.get(key) or next(own, "")

    def zoom(self, mm_per_px: float, height_px: int, width_px: int) -> float:
        """By how much a camera's frames must be enlarged to show items as large as the model knows them. One that
        states no scale, and was trained on pictures fitted to a size, gets frames as they would be when fitted."""
        zoom = self.exact_zoom(mm_per_px)
        if not self.stated("mm_per_px") and self.layout.resize != "none":
            zoom = min(max(self.size_px) / max(height_px, width_px), 1)
        if not 1 / _MOST_ZOOM[0] <= zoom <= _MOST_ZOOM[1]:
            raise InputError(
                f"{self.path}: is made for {mm_per_px / zoom:.3g} mm a pixel, and the camera gives {mm_per_px:g}. "
                "Correct camera.mm_per_px or the recipe's model_mm_per_px, or train at the camera's scale."
            )
        return 1.0 if 1 / _SAME_SCALE < zoom < _SAME_SCALE else zoom

    def exact_zoom(self, mm_per_px: float) -> float:
        """By its stated scale alone."""
        try:
            zoom = mm_per_px / float(self.stated("mm_per_px") or mm_per_px)
        except (ValueError, ZeroDivisionError):
            zoom = 0
        if not 0 < zoom < math.inf:
            raise InputError(f"{self.path}: its mm_per_px is no scale. Set the recipe's model_mm_per_px.")
        return zoom

    def round_up(self, size_px: int) -> int:
        return -(-size_px // self.stride) * self.stride

    def fitted_to(self, side_px: int) -> "Model":
        """The same model, for images scaled to fit a square of this side."""
        if self.crops:
            raise InputError(f"{self.path}: is a classifier, whose crops have one size. Leave out the size.")
        if self.fixed_px and max(self.fixed_px) != side_px:
            height, width = self.fixed_px
            raise InputError(f"{self.path}: takes only {width}×{height}. Leave out the size, or export it again.")
        layout = replace(self.layout, resize="letterbox") if self.layout.resize == "none" else self.layout
        return replace(self, layout=layout, size_px=self.fixed_px or (self.round_up(side_px),) * 2)


def load_model(name: str, folder: Path = Path(), layout: str | None = None, names: Sequence[str] = ()) -> Model:
    """`layout` and `names` are for a file that does not state its own."""
    path = model_path(name, folder)
    layouts = () if layout is None else FAMILIES[family_name(layout)]
    try:
        return _understand(path, read_onnx(path), layouts, names)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _understand(path: Path, proto: onnx.ModelProto, layouts: Sequence[str], given_names: Sequence[str]) -> Model:
    stated = read_metadata(proto, bool(given_names))
    names = merge_names(stated.names, given_names)
    if stated.crops:
        return _classifier(path, proto, stated, tuple(names.values()) if names else ())
    inputs = read_inputs(proto.graph)
    height, width = stated.size_px or USUAL_PX
    size_px = inputs.fixed_px or (height + -height % stated.stride, width + -width % stated.stride)
    if names and _is_own(proto.graph, stated, names) and (not layouts or _OWN.name in layouts):
        return Model(path, proto, tuple(names.values()), stated.stride, inputs.fixed_px, _OWN, size_px)

    samples = run_once(proto, inputs.blank(size_px))
    layout = choose(samples, size_px, stated, layouts, names)
    layout = replace(layout, resize=stated.resize or layout.resize, colours=stated.colours or layout.colours)
    # This layout's usual exporter always states a size. With none to fit to, pixels keep their scale.
    unscaled = stated.resize == "none" or not (stated.resize or stated.size_px or inputs.fixed_px)
    if layout.name == _OWN.name and unscaled:
        layout = _OWN
    classes = names or number_classes(layout, samples)
    if layout.task == "classify":
        convert_classifier(proto, inputs, layout, samples, inputs.fixed_px or stated.size_px or USUAL_CROP_PX)
        model = _classifier(path, proto, replace(stated, crops="box"), tuple(classes.values()))
        return replace(model, layout=layout, named=bool(names))
    convert(proto, inputs, layout, samples, tuple(classes), stated.stride)
    (output,) = run_once(proto, read_inputs(proto.graph).blank(size_px)).values()
    check_reading(output[0], layout, samples, size_px)
    return Model(path, proto, tuple(classes.values()), stated.stride, inputs.fixed_px, layout, size_px, bool(names))


def _classifier(path: Path, proto: onnx.ModelProto, stated: Stated, names: tuple[str, ...]) -> Model:
    if not names:
        raise InputError("it does not name its classes. Give them with --names, or as the recipe's names.")
    side_px, is_single = crop_form(proto.graph)
    read_sheets(proto, len(names) + bool(stated.teaching))
    size_px = side_px, side_px
    fixed_px = size_px if is_single else None
    return Model(path, proto, names, side_px, fixed_px, size_px=size_px, crops=stated.crops, teaching=stated.teaching)


def _is_own(graph: onnx.GraphProto, stated: Stated, names: Mapping[int, str]) -> bool:
    """Whether it is in the common form already, as this project's trainer writes it."""
    tensors = [*graph.input, *graph.output]
    return (
        stated.resize == "none"
        and _OWN.name in stated.layouts
        and [declared_shape(tensor)[:2] for tensor in tensors] == [[1, 3], [1, 4 + len(names)]]
        and len(declared_shape(tensors[1])) == 3
        and all(tensor.type.tensor_type.elem_type == onnx.TensorProto.FLOAT for tensor in tensors)
    )
