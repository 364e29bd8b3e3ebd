"""What a network asks to be fed."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.errors import InputError
from sorter.core.images import Floats
from sorter.engine.fit import PAD_GREY
from sorter.engine.layouts.metadata import LARGEST_PX

SIZES = "orig_target_sizes"
"""RT-DETR's second input: the width and height to which it scales its boxes."""


@dataclass(frozen=True)
class ModelInputs:
    image: str
    kind: int
    channels: int
    fixed_px: tuple[int, int] | None
    sizes_kind: int | None
    any_batch: bool

    def blank(self, size_px: tuple[int, int]) -> dict[str, Floats]:
        shape = 1, self.channels, *size_px
        feeds = {self.image: np.full(shape, PAD_GREY / 255, helper.tensor_dtype_to_np_dtype(self.kind))}
        if self.sizes_kind:
            feeds[SIZES] = np.array([size_px[::-1]], helper.tensor_dtype_to_np_dtype(self.sizes_kind))
        return feeds


def declared_shape(tensor: onnx.ValueInfoProto) -> list[int]:
    """A free size is 0."""
    return [max(size.dim_value, 0) for size in tensor.type.tensor_type.shape.dim]


def read_inputs(graph: onnx.GraphProto) -> ModelInputs:
    constants = {tensor.name for tensor in graph.initializer}
    tensors = {tensor.name: tensor for tensor in graph.input if tensor.name not in constants}
    sizes = tensors.pop(SIZES, None)
    if len(tensors) != 1:
        raise InputError(
            f"takes {len(tensors)} inputs ({', '.join(tensors)}). Export it with an image as its only one."
        )
    (image,) = tensors.values()
    shape, kind = declared_shape(image), image.type.tensor_type.elem_type
    # Guard: a model takes another type.
    if len(shape) != 4 or shape[1] not in (0, 1, 3) or kind not in (TensorProto.FLOAT, TensorProto.FLOAT16):
        raise InputError(
            f"its input is {helper.printable_type(image.type)}, not a float image of [1, 3, height, width]. "
            "Export it with the channels first, and with no preprocessing of its own."
        )
    batch, channels, height, width = shape
    if batch > 1:
        raise InputError(f"takes {batch} images at a time. Export it with a batch of 1.")
    if bool(height) != bool(width) or max(height, width) > LARGEST_PX:
        raise InputError(
            f"its input is {width or 'any'} × {height or 'any'} px. "
            f"Export it with both sides free, or both fixed at {LARGEST_PX} or less."
        )
    fixed_px = (height, width) if height else None
    sizes_kind = sizes.type.tensor_type.elem_type if sizes else None
    return ModelInputs(image.name, kind, channels or 3, fixed_px, sizes_kind, any_batch=not batch)
