"""Trained networks on disk. The files are safetensors: numbers and text, so loading one cannot run code."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from sorter.core.errors import InputError
from sorter.core.files import resolved, write_whole
from sorter.engine.model import load_model
from sorter.engine.shipped import shipped_models
from sorter.training.networks import DetectorNetwork, build

WEIGHTS = "weights.safetensors"
_VERSION_KEY, _VERSION = "sorter_format", "1"

Tensors = dict[str, Tensor]


@dataclass(frozen=True, slots=True)
class TrainedNetwork:
    architecture: str
    names: tuple[str, ...]
    network: DetectorNetwork
    taught: dict[str, str] = field(default_factory=dict)
    """What it learned from, as entries of the exported file's metadata."""


def write_tensors(path: Path, tensors: Tensors, notes: dict[str, str]) -> None:
    plain = {key: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True) for key, tensor in tensors.items()}
    write_whole(path, save(plain, notes | {_VERSION_KEY: _VERSION}))


def read_tensors(path: Path, remedy: str) -> tuple[Tensors, dict[str, str]]:
    try:
        with safe_open(path, "pt") as file:
            keys, notes = file.keys(), file.metadata() or {}
            if notes.pop(_VERSION_KEY, _VERSION) != _VERSION:
                raise InputError(f"{path}: is from a newer version of sorter. Upgrade this one.")
            return {key: file.get_tensor(key) for key in keys}, notes
    except SafetensorError:
        raise InputError(f"{path}: is damaged, or is not safetensors. Pickles are never loaded. {remedy}") from None


def save_weights(trained: TrainedNetwork, folder: Path) -> None:
    notes = {"architecture": trained.architecture, "names": json.dumps(trained.names)} | trained.taught
    write_tensors(folder / WEIGHTS, trained.network.state_dict(), notes)


def find_weights(name: str) -> Path:
    """`name` is a run's folder, a model or the weights in it, or a shipped model."""
    shipped = shipped_models()
    path = shipped.get(name) or resolved(name)
    if not path.exists():
        raise InputError(f'there is no model "{name}". Give the folder of a run, or one of: {", ".join(shipped)}.')
    if path.is_file() and path.suffix.lower() != ".onnx":
        return path
    weights = (path if path.is_dir() else path.parent) / WEIGHTS
    if not weights.is_file() or (path.is_file() and not _is_ours(path)):
        raise InputError(
            f"{path}: has no {WEIGHTS} of its own, and an ONNX file alone cannot be trained further. "
            "Give the folder that `sorter model train` wrote."
        )
    return weights


def _is_ours(model: Path) -> bool:
    return bool(load_model(str(model.absolute())).stated("architecture"))


def load_weights(path: Path) -> TrainedNetwork:
    remedy = "Give the folder that `sorter model train` wrote."
    tensors, notes = read_tensors(path, remedy)
    try:
        architecture, names = notes.pop("architecture"), TypeAdapter(tuple[str, ...]).validate_json(notes.pop("names"))
        if "boxes" in notes:  # Its name in older files.
            notes["kind"] = notes.pop("boxes")
        return TrainedNetwork(architecture, names, rebuild(architecture, len(names), tensors), notes)
    except (KeyError, ValueError, InputError) as error:
        raise InputError(f"{path}: does not hold one of this project's networks ({error}). {remedy}") from None


def rebuild(architecture: str, classes: int, tensors: Mapping[str, Tensor]) -> DetectorNetwork:
    """Layers take the sizes of `tensors`, which may be pruned. Raises ValueError if they make no working network."""
    network = build(architecture, classes).eval()
    try:
        _resize(network, tensors)
        with torch.no_grad():
            output = network(torch.zeros(1, 3, 2 * network.stride, 2 * network.stride))
    except (KeyError, IndexError, RuntimeError):
        raise ValueError(f"its tensors do not fit {architecture}") from None
    if output.shape[1] != 4 + classes or not output.isfinite().all():
        raise ValueError(f"it does not give finite scores for {classes} classes")
    return network


def _resize(network: DetectorNetwork, tensors: Mapping[str, Tensor]) -> None:
    for key, tensor in network.state_dict(keep_vars=True).items():
        tensor.data = torch.empty(tensors[key].shape, dtype=tensor.dtype)
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            if 1 < layer.groups == layer.in_channels:
                layer.groups = len(layer.weight)
            layer.out_channels, layer.in_channels = len(layer.weight), layer.weight.shape[1] * layer.groups
        elif isinstance(layer, nn.BatchNorm2d):
            layer.num_features = len(layer.weight)
    network.load_state_dict(tensors)


def for_classes(trained: TrainedNetwork, names: Sequence[str]) -> TrainedNetwork:
    """The same network for another list of classes. A class that it knows by name keeps what was learned."""
    fresh, one_more = (build(trained.architecture, len(names) + more) for more in (0, 1))
    heads = {layer for module in fresh.unpruned() for layer in module.modules() if isinstance(layer, nn.Conv2d)}
    tensors = trained.network.state_dict()
    learned = {name.casefold(): number for number, name in enumerate(trained.names)}
    for key, head in fresh.named_modules():
        # A head gives, for each anchor, the rows of a box and then one for each class.
        anchors = len(one_more.get_parameter(f"{key}.weight")) - len(head.weight) if head in heads else 0
        if not anchors:
            continue
        box_rows = len(head.weight) // anchors - len(names)
        known = [box_rows + learned[name.casefold()] if name.casefold() in learned else -1 for name in names]
        rows = torch.tensor([*range(box_rows), *known])
        for kind, untrained in head.named_parameters():
            taken = tensors[f"{key}.{kind}"].unflatten(0, (anchors, -1))[:, rows]
            taken[:, rows < 0] = untrained.detach().view(anchors, -1)[:, rows < 0] if kind == "bias" else 0
            tensors[f"{key}.{kind}"] = taken.flatten(0, 1)
    return replace(trained, names=tuple(names), network=rebuild(trained.architecture, len(names), tensors))
