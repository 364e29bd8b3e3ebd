"""Writes a trained network as ONNX, with the metadata that other YOLO tools read."""

import copy
import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch

from sorter.core.files import write_whole
from sorter.training.networks import DetectorNetwork

# GridSample needs 16. From 20 its mode has another name, which TensorRT takes for "nearest" without a word.
_OPSET = 17  # Guard: GridSample is wrong from opset 20.


def export(
    network: DetectorNetwork, names: Sequence[str], architecture: str, path: Path, more: Mapping[str, str] | None = None
) -> None:
    """`more` is added to the metadata."""
    network = copy.deepcopy(network).cpu().eval().fuse()
    written = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            (torch.zeros(1, 3, 4 * network.stride, 6 * network.stride),),
            written,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=["output0"],
            dynamic_axes={"images": {2: "height", 3: "width"}, "output0": {2: "candidates"}},
            opset_version=_OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(written.getvalue())
    batch, rows, _ = model.graph.output[0].type.tensor_type.shape.dim
    batch.dim_value, rows.dim_value = 1, 4 + len(names)
    # With an `imgsz`, Ultralytics would scale every image to it, whatever size it was told.
    onnx.helper.set_model_props(
        model,
        {
            **(more or {}),
            "names": repr(dict(enumerate(names))),
            "stride": str(network.stride),
            "task": "detect",
            "batch": "1",
            "layout": "yolov8",
            "resize": "none",
            "architecture": architecture,
            "patches": "tight",
            "scores": "chance" if network.scores_are_chances else "overlap",
        },
    )
    write_whole(path, model.SerializeToString())
