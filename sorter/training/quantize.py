"""Static INT8, kept only if it decides as the float model does."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from sorter.core.errors import Fault, InputError
from sorter.core.files import write_whole
from sorter.core.images import Floats, Image, read_image
from sorter.engine.decisions import Agreement, DecisionRule
from sorter.engine.detect import ImageDetector
from sorter.engine.findings import overlaps
from sorter.engine.fit import PAD_GREY
from sorter.engine.model import Model, load_model
from sorter.engine.onnx_file import read_onnx
from sorter.engine.onnx_library import load_onnx_runtime
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.tensorrt.precision import feeds_a_convolution
from sorter.training.dataset.photos import Dataset, Photo
from sorter.training.rounding import round_weights

MOST_CHANGED = 0.01
_CALIBRATION_IMAGES = 96
# TensorRT fuses a convolution with its float bias and its activation, if nothing is quantised between them.
_FOR_TENSORRT = {"ActivationSymmetric": True, "QuantizeBias": False, "OpTypesToExcludeOutputQuantization": ["Conv"]}


def quantize(model: Model, dataset: Dataset, out: Path, symmetric: bool = False) -> Agreement:
    """`symmetric` is the form that TensorRT takes. The other is faster and finer on a CPU."""
    if model.crops:
        raise InputError(f"{model.path}: is a classifier, and only a detector can be quantised here. Use it as it is.")
    if any(node.op_type == "QuantizeLinear" for node in model.proto.graph.node):
        raise InputError(f"{model.path}: is quantised already. Give the float model.")
    if model.fixed_px or model.layout.name != "yolov8":
        raise InputError(f"{model.path}: only a yolov8 model of free size can be quantised here. Use its own exporter.")
    if out.resolve() == model.path.resolve():
        raise InputError(f"{out}: is the float model itself. Give another name with --out.")
    examples = _every_class(dataset.photos("train" if "train" in dataset.splits else dataset.held_out))
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch) / "int8.onnx"
        write_int8(model, [read_image(photo.path) for photo in examples], trial, symmetric)
        comparison = compare(model, load_model(str(trial)), dataset.photos(dataset.held_out))
        if not comparison.decisions:
            raise Fault(f"{model.path}: finds nothing in {dataset.path}, so INT8 cannot be checked there.")
        if comparison.changed > MOST_CHANGED * comparison.decisions:  # Guard: INT8 changes decisions.
            raise Fault(
                f"INT8 changes {comparison.changed} of {comparison.decisions} decisions, which is over "
                f"{MOST_CHANGED:.0%}, so nothing was written. Use the float model, or train for longer."
            )
        write_whole(out, trial.read_bytes())
    return comparison


def _every_class(photos: Sequence[Photo]) -> list[Photo]:
    """A sample in which rare classes weigh as much as common ones, so that their range is not clipped."""
    counts = np.bincount(np.concatenate([photo.classes for photo in photos]))
    weights = np.array([(1 / counts[photo.classes]).sum() + 1e-9 for photo in photos])
    size = min(_CALIBRATION_IMAGES, len(photos))
    chosen = np.random.default_rng(0).choice(len(photos), size, replace=False, p=weights / weights.sum())
    return [photos[index] for index in chosen]


class _Examples:
    def __init__(self, model: Model, images: Sequence[Image]) -> None:
        self._model, self._images = model, iter(images)

    def get_next(self) -> dict[str, Floats] | None:
        image = next(self._images, None)
        if image is None:
            return None
        padding = [(0, self._model.round_up(size) - size) for size in image.shape[:2]]
        padded = np.pad(image, [*padding, (0, 0)], constant_values=PAD_GREY)
        padded[0, 0] = 255  # The input's scale then comes out at 1/255, and the engine can feed it bytes.
        return {self._model.proto.graph.input[0].name: padded.transpose(2, 0, 1)[None] / np.float32(255)}


def write_int8(model: Model, examples: Sequence[Image], out: Path, symmetric: bool = False) -> None:
    quantization = load_onnx_runtime("quantization")
    proto, decoding = read_onnx(model.path), _decoding(model.proto.graph)
    round_weights(proto.graph, decoding)
    logging.disable(logging.WARNING)  # The quantiser advises on the root logger.
    try:
        quantization.quantize_static(  # Guard: INT8 puts boxes and scores on one scale.
            proto,
            str(out),
            _Examples(model, examples),
            per_channel=True,
            # Seven-bit weights: eight overflow on processors without VNNI, which would then decide otherwise.
            reduce_range=True,
            activation_type=quantization.QuantType.QInt8 if symmetric else quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=decoding,
            op_types_to_quantize=["Conv"] if symmetric else None,
            extra_options=_FOR_TENSORRT if symmetric else None,
        )
    finally:
        logging.disable(logging.NOTSET)


def _decoding(graph: onnx.GraphProto) -> list[str]:
    """The last convolutions and all that follows. Boxes and scores on one INT8 scale would ruin both."""
    body = feeds_a_convolution(graph)
    return [node.name for node in graph.node if body.isdisjoint(node.output)]


def compare(reference: Model, other: Model, photos: Sequence[Photo]) -> Agreement:
    """At a recipe's default confidence."""
    detectors = [ImageDetector(OnnxRuntimeEngine(model)) for model in (reference, other)]
    rule, total = DecisionRule(reference.usual_confidence, lambda a, b: overlaps(a, b) > 0.5), Agreement()
    for photo in photos:
        image = read_image(photo.path)
        total += rule.compare(*(each.candidates(image, reference.usual_confidence) for each in detectors))
    return total
