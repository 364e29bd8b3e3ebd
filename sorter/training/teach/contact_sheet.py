"""Examples side by side with their outlines, for a person to check."""

from collections.abc import Sequence

import cv2
import numpy as np

from sorter.core.images import Image
from sorter.training.teach.examples import Example, evenly

_CELL_PX, _COLUMNS, _ROWS_A_CLASS = 112, 12, 4
_HEADING_PX = 28
_PAPER, _INK, _OUTLINE = 245, (0, 0, 0), (255, 0, 255)


def contact_sheet(examples: Sequence[Example], names: Sequence[str]) -> Image:
    """Up to four rows of each class, under its name."""
    bands = []
    for index, name in enumerate(names):
        own = [example for example in examples if example.class_index == index]
        cells = [thumbnail(example) for example in evenly(own, _COLUMNS * _ROWS_A_CLASS)] if own else []
        cells += [np.full((_CELL_PX, _CELL_PX, 3), _PAPER, np.uint8)] * (-len(cells) % _COLUMNS)
        heading = np.full((_HEADING_PX, _COLUMNS * _CELL_PX, 3), _PAPER, np.uint8)
        cv2.putText(heading, f"{name}: {len(own)}", (4, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.6, _INK, 1, cv2.LINE_AA)
        bands += [heading, *(np.hstack(cells[at : at + _COLUMNS]) for at in range(0, len(cells), _COLUMNS))]
    return np.vstack(bands)


def thumbnail(example: Example) -> Image:
    scale = (_CELL_PX - 4) / max(example.rgb.shape[:2])
    width, height = (max(round(side * scale), 1) for side in example.rgb.shape[1::-1])
    small = cv2.resize(example.rgb, (width, height), interpolation=cv2.INTER_AREA)
    cv2.polylines(small, [((example.outline + 0.5) * scale).astype(np.int32)], True, _OUTLINE)
    cell = np.full((_CELL_PX, _CELL_PX, 3), _PAPER, np.uint8)
    cell[:height, :width] = small
    return cell
