"""How well a model boxes and names items, through the code that `sorter detect` runs."""

from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Image
from sorter.engine.detect import ImageDetector
from sorter.engine.interface import Engine
from sorter.engine.model import Model
from sorter.training.dataset.photos import Dataset, Photo, Scene
from sorter.training.evaluate.coco import Boxes, ClassScore, SizeScore, score_boxes

_LEAST_SCORE = 0.001
_MOST_PER_IMAGE = 300
_MOST_PER_LABEL = 3  # In a crowded image. COCO's own limit of 100 would count found items as missed.


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Means are over the classes that the split holds. Precision, recall and F1 are at `confidence`."""

    split: str
    images: int
    confidence: float
    precision: float
    recall: float
    f1: float
    map50: float
    map50_95: float
    classes: list[ClassScore]
    sizes: list[SizeScore]


def evaluate(engine: Engine, dataset: Dataset, split: str) -> Evaluation:
    """One pass over the split, cheap enough to run during training."""
    detections = DetectionTable(engine)
    for photo in photos_for(engine.model, dataset, split):
        detections.add(photo, photo.load())
    return detections.score(split, engine.model.usual_confidence)


def photos_for(model: Model, dataset: Dataset, split: str) -> list[Photo]:
    """The split's photographs, with their classes numbered as the model numbers them."""
    known = {name.casefold(): number for number, name in enumerate(model.names)}
    numbers = np.array([known.get(name.casefold(), -1) for name in dataset.names])
    photos = [replace(photo, classes=numbers[photo.classes]) for photo in dataset.photos(split)]
    if any((photo.classes < 0).any() for photo in photos):
        raise InputError(
            f"{model.path} knows {', '.join(model.names)}, but {dataset.path} is labelled "
            f"{', '.join(dataset.names)}. Use a data set with the model's classes."
        )
    if not any(len(photo.classes) for photo in photos):
        raise InputError(f"{dataset.path}: the {split} split holds no labelled item. Label it, or use another split.")
    return photos


class DetectionTable:
    """Keeps each image's boxes, and none of its pixels."""

    def __init__(self, engine: Engine) -> None:
        self._names, self._detector = engine.model.names, ImageDetector(engine)
        self._labels: list[Boxes] = []
        self._found: list[Boxes] = []

    def add(self, photo: Photo, scene: Scene) -> None:
        try:
            found = self._detector.detect(scene.image, _LEAST_SCORE, _most_candidates(scene.image))
        except InputError as error:
            raise InputError(f"{photo.path}: {error}") from None
        found = found[: max(_MOST_PER_IMAGE, _MOST_PER_LABEL * len(scene.classes))]
        self._labels.append(Boxes(scene.boxes, scene.classes, np.ones(len(scene.classes))))
        classes, scores, corners = (np.array([each[column] for each in found]) for column in range(3))
        self._found.append(Boxes(corners, classes, scores))

    def score(self, split: str, confidence: float) -> Evaluation:
        classes, sizes = score_boxes(self._names, self._labels, self._found, confidence)
        return Evaluation(
            split,
            len(self._labels),
            confidence,
            precision=fmean(each.precision for each in classes),
            recall=fmean(each.recall for each in classes),
            f1=fmean(each.f1 for each in classes),
            map50=fmean(each.ap50 for each in classes),
            map50_95=fmean(each.ap50_95 for each in classes),
            classes=classes,
            sizes=sizes,
        )


def _most_candidates(image: Image) -> int:
    """One for every 100 pixels is far more than a trained model needs, and an untrained one would give them all."""
    return min(max(image.shape[0] * image.shape[1] // 100, 1000), 10_000)
