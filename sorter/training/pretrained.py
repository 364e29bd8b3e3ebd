"""A pretrained backbone, from a folder or the Hugging Face hub. The only module that imports the hub's client."""

from pathlib import Path

from huggingface_hub import hf_hub_download

from sorter.core.errors import InputError
from sorter.core.files import resolved
from sorter.training.checkpoint import Tensors, read_tensors
from sorter.training.networks.resnet import ResNetSieve

BACKBONE_ARCHITECTURE = "sieve-resnet18"
_FILE = "model.safetensors"
_REMEDY = f"Give a ResNet-18 in timm's form, such as timm/resnet18.a1_in1k, or a folder that holds its {_FILE}."


def on_backbone(source: str, classes: int) -> ResNetSieve:
    path, network = _find(source), ResNetSieve(classes)
    stored = _learned(read_tensors(path, _REMEDY)[0])
    own = _learned(network.backbone())
    if {key: each.shape for key, each in stored.items()} != {key: each.shape for key, each in own.items()}:
        raise InputError(f"{source}: is not a ResNet-18. {_REMEDY}")
    for key, tensor in own.items():
        tensor.copy_(stored[key])
    return network


def _learned(tensors: Tensors) -> Tensors:
    """Without the classifier and the batch counters."""
    return {key: each for key, each in tensors.items() if each.ndim and not key.startswith("fc.")}


def _find(source: str) -> Path:
    path = resolved(source)
    if path.exists():
        if path.is_dir() and not (path / _FILE).is_file():
            raise InputError(f"{path}: holds no {_FILE}. Pickles, such as .bin and .pth, are never loaded. {_REMEDY}")
        return path / _FILE if path.is_dir() else path
    try:
        return Path(hf_hub_download(source, _FILE))
    except Exception as error:  # Its errors and its HTTP client's share no narrower base.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"{source}: is no folder, and the model hub gave no {_FILE} ({cause}). {_REMEDY}") from None
