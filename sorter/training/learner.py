"""A network in training, with its optimiser and the running average of its weights, which is what gets exported."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn

from sorter.training.checkpoint import Tensors
from sorter.training.distributed import ProcessGroup
from sorter.training.loss import Targets
from sorter.training.networks import DetectorNetwork

_DECAY = 0.1
_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def number_type(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 where the hardware has it, and otherwise fp16 on a GPU and fp32 on a CPU."""
    if precision != "auto":
        return _PRECISIONS[precision]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def section(tensors: Tensors, name: str) -> Tensors:
    return {key.removeprefix(f"{name}/"): tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")}


def as_section(name: str, tensors: Tensors) -> Tensors:
    return {f"{name}/{key}": tensor for key, tensor in tensors.items()}


class _Pass(nn.Module):
    """Gradients are shared between processes only for what runs in `forward`."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        return self.network.loss_and_output(images, targets)


class Learner:
    def __init__(self, network: DetectorNetwork, group: ProcessGroup, precision: str) -> None:
        self._device, self._type = group.device, number_type(precision, group.device)
        self.network = self.placed(network).train().requires_grad_()
        self.average = self.placed(network)
        self._pass = group.in_step(_Pass(self.network))
        weights = [each for each in self.network.parameters() if each.ndim > 1]
        others = [each for each in self.network.parameters() if each.ndim <= 1]
        by_decay = [{"params": weights, "weight_decay": _DECAY}, {"params": others, "weight_decay": 0.0}]
        self._optimiser = torch.optim.AdamW(by_decay, betas=(0.9, 0.99), foreach=True)
        # Small gradients vanish in fp16 unless the loss is scaled up.
        self._scaler = torch.GradScaler(self._device.type, init_scale=1024, enabled=self._type == torch.float16)

    def placed(self, network: DetectorNetwork) -> DetectorNetwork:
        """A copy for inference, on the device."""
        network = copy.deepcopy(network).eval().requires_grad_(False)
        network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return network

    def mixed_precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._type, enabled=self._type != torch.float32)

    def learn(self, images: Tensor, targets: Targets, rate: float, more: Callable[[Tensor], Tensor | float]) -> float:
        """One step, and its loss. `more` gives what is to be added to the loss, from the network's output."""
        with self.mixed_precision():
            loss, output = self._pass(images, targets)
        loss = loss + more(output)
        self._optimiser.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimiser)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), 5.0)
        for parameters in self._optimiser.param_groups:
            parameters["lr"] = rate
        self._scaler.step(self._optimiser)
        self._scaler.update()
        # The scaler skips a step whose gradients overflow. Without it, such a step has ruined the weights.
        return float(loss.detach()) if norm.isfinite() or self._scaler.is_enabled() else math.nan

    def update_average(self, steps_averaged: int) -> None:
        for kept, live in zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(live, max(20 / (steps_averaged + 20), 0.001))

    def state(self) -> Tensors:
        tensors = as_section("network", self.network.state_dict()) | as_section("average", self.average.state_dict())
        for number, moments in self._optimiser.state_dict()["state"].items():
            tensors |= as_section(f"optimiser/{number}", moments)
        return tensors

    def restore(self, tensors: Tensors) -> None:
        """All but the network itself, from which this learner was made."""
        self.average.load_state_dict(section(tensors, "average"))
        state: dict[int, Tensors] = defaultdict(dict)
        for key, tensor in section(tensors, "optimiser").items():
            number, name = key.split("/")
            state[int(number)][name] = tensor
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
