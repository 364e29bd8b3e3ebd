"""The network that a run starts from: new, on a pretrained backbone, trained before, or about to be pruned."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from sorter.core.errors import InputError
from sorter.training.checkpoint import TrainedNetwork, for_classes
from sorter.training.networks import build
from sorter.training.pretrained import BACKBONE_ARCHITECTURE, on_backbone
from sorter.training.pruning import Pruning

_USUAL_ARCHITECTURE = "sieve"


@dataclass(frozen=True, slots=True)
class StartingPoint:
    architecture: str | None = None
    trained: TrainedNetwork | None = None
    backbone: str | None = None
    pruning: Pruning | None = None

    def given(self, names: Sequence[str]) -> dict[str, str]:
        """What must be the same for a command to continue a run. What it leaves unsaid is taken from the run."""
        trained = self.pruning.first if self.pruning else self.trained
        given = {
            "list of classes": json.dumps(names, ensure_ascii=False),
            "pruning target": self.pruning.target if self.pruning else "none",
            "architecture": self.architecture,
            "backbone": self.backbone,
            "first model": trained and _fingerprint(trained),
        }
        return {what: value for what, value in given.items() if value}

    @property
    def peak_rate(self) -> float:
        """Lower where there is something learned to keep."""
        return 1e-3 if self.backbone else 2e-3 if self.trained or self.pruning else 5e-3

    def network(self, names: Sequence[str]) -> TrainedNetwork:
        if self.pruning:
            self.pruning.check()
            return self.pruning.first
        if self.trained:
            self._must_be(self.trained.architecture)
            return for_classes(self.trained, names)
        if self.backbone:
            self._must_be(BACKBONE_ARCHITECTURE)
            return TrainedNetwork(BACKBONE_ARCHITECTURE, tuple(names), on_backbone(self.backbone, len(names)))
        architecture = self.architecture or _USUAL_ARCHITECTURE
        return TrainedNetwork(architecture, tuple(names), build(architecture, len(names)))

    def _must_be(self, architecture: str) -> None:
        if self.architecture not in (None, architecture):
            raise InputError(f"The weights to start from are for {architecture}. Leave out --arch.")


def _fingerprint(trained: TrainedNetwork) -> str:
    digest = hashlib.sha256()
    for tensor in trained.network.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return f"{trained.architecture} #{digest.hexdigest()[:8]}"
