"""What the trainer, the pruner and the exporter know of a network."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from sorter.training.loss import Targets
from sorter.training.networks.blocks import RepConv


class DetectorNetwork(nn.Module, ABC):
    """`forward` takes RGB in 0..1 and gives [batch, 4 + classes, candidates]: x, y, width, height, scores.

    Boxes are decoded in float32, whatever the convolutions ran in. No layer's channel count is stored outside
    its tensors, so a network whose layers were resized still runs.
    """

    stride: int
    """Both sides of an image must be a multiple of this."""
    scores_are_chances = True
    """False if they are trained towards a box's overlap with its item, and so run lower."""

    @abstractmethod
    def loss_and_output(self, images: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        """The loss and what `forward` would give, from one pass. Gradients flow through both."""

    @abstractmethod
    def unpruned(self) -> list[nn.Module]:
        """The modules whose output channels pruning must leave alone."""

    def loss(self, images: Tensor, targets: Targets) -> Tensor:
        return self.loss_and_output(images, targets)[0]

    def fuse(self) -> "DetectorNetwork":
        """Merges parallel branches in place, for inference only. Export does this to a copy."""
        for block in [each for each in self.modules() if isinstance(each, RepConv)]:
            block.fuse()
        return self
