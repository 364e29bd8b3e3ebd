"""Makes the feature network that ships: the first stages of MobileNetV4-Conv-Small, from timm's weights.

    python -m sorter.training.teach.mobilenet models/crop-features/features.onnx

It needs the `train` extra and the model hub.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from sorter.core.images import Floats
from sorter.engine.layouts.graph import Builder
from sorter.training.teach.description import new_model, own_names

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

_MEAN_OVER_DEVIATION = np.array([0.485 / 0.229, 0.456 / 0.224, 0.406 / 0.225])  # Of ImageNet's colours.
_BLOCKS = 3  # Of the six at stride 16. The others made no difference.


def first_stages(weights: Mapping[str, Floats]) -> onnx.ModelProto:
    """It takes each pixel's colour over the item's mean colour, less one, and gives a map at each of four strides."""
    graph = helper.make_graph([], "features", [_maps("contrast")], [])
    build = Builder(graph)

    def convolve(x: str, name: str, norm: str, stride: int = 1, relu: bool = True, scale: Floats | float = 1) -> str:
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        kernel = weights[f"{name}.weight"] * gain[:, None, None, None] * scale
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
        groups = len(kernel) if kernel.shape[1] == 1 else 1
        x = build.op("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4, group=groups)
        return build.op("Relu", x) if relu else x

    def part(x: str, name: str, stride: int = 1, relu: bool = True) -> str:
        return convolve(x, f"{name}.conv", f"{name}.bn", stride, relu)

    x = convolve("contrast", "conv_stem", "bn1", 2, scale=_MEAN_OVER_DEVIATION[:, None, None])
    stages = [x]
    for stage in ("blocks.0", "blocks.1"):
        x = convolve(x, f"{stage}.0.conv", f"{stage}.0.bn1", 2)
        x = convolve(x, f"{stage}.1.conv", f"{stage}.1.bn1")
        stages.append(x)
    for number in range(_BLOCKS):
        name, first = f"blocks.2.{number}", number == 0
        y = part(x, f"{name}.dw_start", relu=False) if first else x
        y = part(part(y, f"{name}.pw_exp"), f"{name}.dw_mid", 2 if first else 1)
        y = part(y, f"{name}.pw_proj", relu=False)
        x = y if first else build.op("Add", x, y)
    for stride, maps in zip((2, 4, 8, 16), [*stages, x], strict=True):
        graph.node.append(helper.make_node("Identity", [maps], [f"stride_{stride}"]))
        graph.output.append(_maps(f"stride_{stride}"))
    own_names(graph, "mobilenet")
    return new_model(graph)


def _maps(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["items", None, None, None])


if __name__ == "__main__":
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    network = first_stages(load_file(hf_hub_download(SOURCE, "model.safetensors")))
    Path(sys.argv[1]).write_bytes(network.SerializeToString())
