"""The default network, shaped for a sorting line."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sorter.training.loss import Targets, centre_loss
from sorter.training.networks.blocks import conv, scaled
from sorter.training.networks.detector import DetectorNetwork
from sorter.training.networks.heads import cell_centres, common_layout


class Sieve(DetectorNetwork):
    """Dense convolutions and ReLU alone, with one anchor-free head at stride 8.

    Every layer fuses into one INT8 kernel on ONNX Runtime and TensorRT. Nothing looks at the whole
    image, so an item scores the same on a packed canvas. No residual sum ties layers' channels together,
    so each can be pruned alone. Depthwise convolutions would be faster, but would tie them too.
    """

    stride = 32
    _CELL_PX = 8

    def __init__(self, classes: int, width: float = 1.0) -> None:
        super().__init__()
        at4, at8, at16, at32 = (scaled(channels, width) for channels in (32, 48, 64, 96))
        self.to8 = nn.Sequential(conv(3, at4, 4, 4), conv(at4, at8, 3, 2), conv(at8, at8))
        self.to16 = nn.Sequential(conv(at8, at16, 3, 2), conv(at16, at16), conv(at16, at16))
        self.to32 = nn.Sequential(conv(at16, at32, 3, 2), conv(at32, at32), conv(at32, at16, 1))
        self.from32 = nn.Sequential(conv(2 * at16, at16, 1), conv(at16, at16), conv(at16, at8, 1))
        self.from16 = nn.Sequential(conv(2 * at8, at8, 1), conv(at8, at8))
        self.head = nn.Conv2d(at8, 4 + classes, 1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias[:4], 1.0)
        nn.init.constant_(self.head.bias[4:], -4.0)

    def _predict(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's centre [2, cells], its box's corners [batch, 4, cells] and its class logits."""
        at8 = self.to8(images)
        at16 = self.to16(at8)
        at16 = self.from32(torch.cat([at16, functional.interpolate(self.to32(at16), scale_factor=2.0)], 1))
        raw = self.head(self.from16(torch.cat([at8, functional.interpolate(at16, scale_factor=2.0)], 1)))
        cells = cell_centres(raw) * self._CELL_PX
        raw = raw.flatten(2).float()
        reach = raw[:, :4].square() * (2 * self._CELL_PX)
        return cells, torch.cat([cells - reach[:, :2], cells + reach[:, 2:]], 1), raw[:, 4:]

    def forward(self, images: Tensor) -> Tensor:
        _, corners, logits = self._predict(images)
        return common_layout(corners, logits.sigmoid())

    def loss_and_output(self, images: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
        cells, corners, logits = self._predict(images)
        return centre_loss(cells, corners, logits, targets, self._CELL_PX), common_layout(corners, logits.sigmoid())

    def unpruned(self) -> list[nn.Module]:
        return [self.head]
