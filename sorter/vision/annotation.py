"""Draws on a frame what vision made of it."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.core.items import Place, Verdict
from sorter.vision.grid import Grid

_ACCEPTED, _EJECTED, _EARLIER, _SHADOW = (0, 200, 0), (0, 0, 255), (255, 255, 255), (255, 160, 0)
_TEXT_PX = 1600  # The frame's width for which the text has its own size.


def annotated(
    grid: Grid,
    view: tuple[float, Image],
    verdicts: Sequence[Verdict],
    traced: Mapping[Place, Floats],
    masks: Sequence[Image],
) -> Image:
    """In blue, green and red. `masks` are of the foreground and, if they are known, of the shadows."""
    frame_mm, raw = view
    picture = cv2.cvtColor(grid.format.as_rgb(raw), cv2.COLOR_RGB2BGR)
    for mask, colour in zip(masks, (_EARLIER, _SHADOW), strict=False):
        outlines = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        cv2.polylines(picture, [grid.centres_px(each).astype(np.int32) for each in outlines], True, colour)
    boxes = grid.to_pixels(grid.to_boxes(frame_mm, [verdict.place for verdict in verdicts])).astype(int).tolist()
    size = max(picture.shape[1] / _TEXT_PX, 0.7) / 2
    for verdict, (left, top, right, low) in zip(verdicts, boxes, strict=True):
        colour = _EJECTED if verdict.outlet else _ACCEPTED
        if verdict.seen_whole and verdict.place in traced:
            cv2.polylines(picture, [traced[verdict.place].astype(np.int32)], True, colour, 2)
        else:
            cv2.rectangle(picture, (left, top), (right, low), colour, 2)
        corner = max(left, 0), max(top - 4, 12)
        cv2.putText(picture, verdict.reason, corner, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
    return picture
