"""Reads an ONNX file. The caller puts the path before each error."""

from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]

from sorter.core.errors import InputError

_LIMIT_MB = 1024


def read_onnx(path: Path) -> onnx.ModelProto:
    too_large = InputError(f"is over the limit of {_LIMIT_MB} MB for a model. Use a smaller one.")
    if path.stat().st_size > _LIMIT_MB * 2**20:
        raise too_large
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
    except (DecodeError, ValueError):
        proto = onnx.ModelProto()
    if not (proto.graph.node and proto.graph.output and proto.opset_import and _has_sound_text(proto)):
        raise InputError(
            "is not an ONNX model, or is damaged. Export the model to ONNX, "
            "or use the model.onnx that `sorter model train` wrote."
        )
    try:
        onnx.load_external_data_for_model(proto, str(path.parent))
    except (onnx.checker.ValidationError, ValueError, OSError) as error:
        raise InputError(f"keeps its weights in another file. Put that file beside it. ({error})") from None
    if sum(len(tensor.raw_data) for tensor in proto.graph.initializer) > _LIMIT_MB * 2**20:
        raise too_large
    if plugins := [node.op_type for node in proto.graph.node if node.op_type.endswith("_TRT")]:
        raise InputError(f"needs TensorRT's plugin {plugins[0]}. Export it without NMS, or with ONNX Runtime's.")
    return proto


def _has_sound_text(message: Any) -> bool:
    """Protobuf hands over a name that is not UTF-8 as bytes, with no error."""
    for field, value in message.ListFields():
        if field.type in (field.TYPE_STRING, field.TYPE_MESSAGE):
            for each in [value] if isinstance(value, str | bytes | Message) else value:
                if not (_has_sound_text(each) if isinstance(each, Message) else isinstance(each, str)):
                    return False
    return True
