"""An item's views with their outlines, as a classifier is shown them: in the ring, and in a file beside its crop."""

import base64
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from sorter.core.errors import InputError
from sorter.core.images import Image, read_image
from sorter.recording.recent.entries import CYAN, RawPatch
from sorter.vision.carriers.track import worst_view
from sorter.vision.evidence.classifier import CropScorer, PicturedItem
from sorter.vision.evidence.interface import Classification
from sorter.vision.stills.lone_item import find_lone_item

_CELL_PX = 160
_SHIFT = 3


def views_in(picture: RawPatch) -> list[PicturedItem]:
    """Each `zoom` is in the camera's pixels. An item that the line did not outline is outlined here, if it can be."""
    patches = [RawPatch(*view) for view in picture.views] or [picture]
    if not patches[0].outline:
        return [] if picture.mark else _outlined_here(picture.rgb(), picture.step)
    return [PicturedItem(patch.rgb(), patch.outline_px() - 0.5, patch.step) for patch in patches]


def _outlined_here(rgb: Image, step: int) -> list[PicturedItem]:
    found = find_lone_item(rgb)
    return [PicturedItem(rgb, found.outline, step)] if found else []


def scores_of(scorer: CropScorer, views: Sequence[tuple[int, PicturedItem]]) -> dict[int, tuple[float, ...]]:
    """Each view comes with its item's number. An item's views are merged as on the line."""
    good, answers = scorer.model.teaching.good if scorer.model.teaching else (), defaultdict(list)
    for (number, _), scores in zip(views, scorer.score([view for _, view in views]).tolist(), strict=True):
        answers[number].append(Classification(tuple(scores), good))
    return {number: worst_view(own) for number, own in answers.items()}


def as_text(views: Sequence[PicturedItem]) -> str:
    stored = [
        {"png": base64.b64encode(png_of(rgb)).decode(), "outline": outline.round(3).tolist(), "zoom": zoom}
        for rgb, outline, zoom in views
    ]
    return json.dumps(stored, separators=(",", ":"))


def read_views(crop: Path, views_file: Path) -> list[PicturedItem]:
    """With no sound file of views, the crop is outlined here. There are none if that fails too."""
    try:
        return [_view(**stored) for stored in json.loads(views_file.read_bytes())]
    except (OSError, ValueError, TypeError, cv2.error):
        pass
    try:
        return _outlined_here(read_image(crop), 1)
    except (InputError, cv2.error):
        return []


def _view(png: str, outline: list[list[float]], zoom: float) -> PicturedItem:
    bgr = cv2.imdecode(np.frombuffer(base64.b64decode(png), np.uint8), cv2.IMREAD_COLOR)
    return PicturedItem(cv2.cvtColor(np.asarray(bgr), cv2.COLOR_BGR2RGB), np.reshape(outline, (-1, 2)), float(zoom))


def png_of(rgb: Image) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes()


def outlined_png(views: Sequence[PicturedItem]) -> bytes:
    """Side by side, in as square a picture as they fill."""
    cells = [_outlined(view) for view in views]
    columns = math.ceil(math.sqrt(len(cells)))
    cells += [np.zeros_like(cells[0])] * (-len(cells) % columns)
    return png_of(np.vstack([np.hstack(cells[first : first + columns]) for first in range(0, len(cells), columns)]))


def _outlined(view: PicturedItem) -> Image:
    size_px = np.array(view.rgb.shape[1::-1])
    scale = _CELL_PX / float(size_px.max())
    offset = (_CELL_PX - 1) / 2 - scale * (size_px - 1) / 2
    to_cell = np.column_stack([scale * np.eye(2), offset])
    cell = cv2.warpAffine(view.rgb, to_cell, (_CELL_PX, _CELL_PX), borderValue=view.rgb[0, 0].tolist())
    points = ((view.outline * scale + offset) * 2**_SHIFT).astype(np.int32)
    return cv2.polylines(cell, [points], True, CYAN, 2, cv2.LINE_AA, _SHIFT)
