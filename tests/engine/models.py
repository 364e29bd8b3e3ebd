"""Variants of the shipped models, and pictures for them."""

import onnx
from onnxruntime.tools.onnx_model_utils import make_input_shape_fixed

from sorter.core.images import files_under, read_image
from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.engine.trust import DRAWN_FRAMES
from sorter.training.quantize import write_int8


def seeds():
    """96 drawn seeds, eight in each square of 320 px."""
    return read_image(files_under(DRAWN_FRAMES)[0])


def float_path(name="drawn-corn"):
    return shipped_models()[name] / "float.onnx"


def write_symmetric(path, name="drawn-corn"):
    write_int8(load_model(str(float_path(name))), [seeds()[:320, :640]], path, symmetric=True)
    return path


def write_fixed(path, height_px, width_px):
    proto = onnx.load(float_path())
    make_input_shape_fixed(proto.graph, "images", [1, 3, height_px, width_px])
    onnx.save(proto, path)
    return path
