"""Batches of canvases. Each depends only on the seed and its number, so a resumed run sees what it would have seen."""

import itertools
import signal
from collections.abc import Generator
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils import data

from sorter.training.augment.canvases import Canvases
from sorter.training.dataset.photos import Dataset, Scene
from sorter.training.distributed import ProcessGroup
from sorter.training.loss import Targets
from sorter.training.plan import TrainingPlan, TrainingProgress

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_APART = 24  # Steps between the views of a canvas. Most counts of workers divide it, so the same worker has them all.


class Batches(data.Dataset[tuple[Tensor, Tensor, Tensor]]):
    def __init__(self, dataset: Dataset, plan: TrainingPlan, group: ProcessGroup, mirrored: bool = False) -> None:
        """If `mirrored`, a canvas comes back in its three mirror images in later batches, which spares drawing."""
        self._plan, self._group, self._views = plan, group, 4 if mirrored else 1
        self._rng = np.random.default_rng(plan.seed)
        self._canvases = Canvases(dataset.photos("train"), self._rng, plan.boxes, plan.blur_px, plan.foreign)
        self._scene = lru_cache((_APART + 1) * plan.batch if mirrored else 0)(self._draw)

    @property
    def kind(self) -> str:
        """Whether the boxes are around "items", or around "parts" of items."""
        return self._canvases.kind

    @property
    def shows_foreign_objects(self) -> bool:
        return self._canvases.shows_foreign_objects

    def _draw(self, step: int, number: int, closing: bool) -> Scene:
        self._rng.bit_generator.state = np.random.PCG64([self._plan.seed, self._group.rank, step, number]).state
        return self._canvases.draw(closing)

    def __getitem__(self, order: tuple[int, bool]) -> tuple[Tensor, Tensor, Tensor]:
        step, closing = order
        places = (divmod(place, self._views) for place in range(self._plan.batch))
        scenes = [_mirror(self._scene(step + view * _APART, number, closing), view) for number, view in places]
        most = max(1, *(len(scene.classes) for scene in scenes))
        boxes, classes = np.zeros((len(scenes), most, 4), np.float32), np.full((len(scenes), most), -1)
        for index, scene in enumerate(scenes):
            boxes[index, : len(scene.boxes)], classes[index, : len(scene.boxes)] = scene.boxes, scene.classes
        images = np.stack([scene.image for scene in scenes])
        return torch.from_numpy(images), torch.from_numpy(boxes), torch.from_numpy(classes)

    def following(self, progress: TrainingProgress, workers: int) -> Generator[tuple[Tensor, Targets], None, None]:
        """Without end, on the group's device. `workers` processes draw ahead."""
        orders = ((step, progress.is_closing(step)) for step in itertools.count(progress.step + 1))
        # Forked, they share the decoded photographs.
        context = "fork" if workers else None
        for batch in data.DataLoader(
            self,
            None,
            sampler=orders,
            num_workers=workers,
            worker_init_fn=_ignore_stop_signals,
            multiprocessing_context=context,
        ):
            images, boxes, classes = (tensor.to(self._group.device) for tensor in batch)
            yield images.permute(0, 3, 1, 2) / 255, Targets(boxes, classes)


def _mirror(scene: Scene, view: int) -> Scene:
    """Bit 0 of `view` swaps left and right, and bit 1 top and bottom."""
    image, boxes = scene.image, scene.boxes.copy()
    for axis in (0, 1):
        if view >> axis & 1:
            image = cv2.flip(image, 1 - axis)
            boxes[:, [axis, axis + 2]] = image.shape[1 - axis] - boxes[:, [axis + 2, axis]]
    return Scene(image, boxes, scene.classes)


def _ignore_stop_signals(worker: int) -> None:
    """A signal to the whole process group must leave the trainer time to save. Workers end when it does."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
