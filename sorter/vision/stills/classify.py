"""Outlines the items of a picture and has a classifier name them, as a detector would in one step."""

from collections.abc import Callable

import cv2
import numpy as np

from sorter.core.images import Image, Ints
from sorter.core.items import UNFAMILIAR
from sorter.engine.detect import Detection, ImageDetector
from sorter.engine.interface import Engine
from sorter.vision.evidence.classifier import CropScorer, PicturedItem
from sorter.vision.stills.lone_item import ALONE, find_lone_item
from sorter.vision.stills.outlines import find_outlines, fit_background


def picture_reader(engine: Engine) -> tuple[Callable[[Image, float], list[Detection]], tuple[str, ...]]:
    """For any model: what finds the items in a picture from a least score, and the names of the classes it gives."""
    model = engine.model
    if not model.crops:
        return ImageDetector(engine).detect, model.names
    scorer = CropScorer(engine)

    def read(rgb: Image, confidence: float) -> list[Detection]:
        outlines = _outlines(rgb)
        scores = scorer.score([PicturedItem(rgb, outline) for outline in outlines])
        if model.teaching:
            scores = np.column_stack([scores, 1 - scores.sum(axis=1)])
        found = [
            Detection(int(row.argmax()), float(row.max()), _box(at)) for row, at in zip(scores, outlines, strict=True)
        ]
        return sorted((each for each in found if each.score >= confidence), key=lambda each: -each.score)

    return read, (*model.names, UNFAMILIAR) if model.teaching else model.names


def _outlines(rgb: Image) -> list[Ints]:
    item = find_lone_item(rgb)
    return [item.outline] if item and item.share > ALONE else find_outlines(rgb, fit_background(rgb), may_be_empty=True)


def _box(outline: Ints) -> list[float]:
    left, top, width, height = cv2.boundingRect(outline)
    return [left, top, left + width, top + height]
