"""What a badly set camera makes of a BayerRG8 frame. Each changes the frame in place."""

from collections.abc import Callable

import cv2
import numpy as np

from sorter.core.images import Image

_BLUR_PX = 7.0
_OVEREXPOSED, _DARK = 2.6, 0.05
_DIM_SIDE = 0.45


def _blur(frame: Image) -> None:
    for row, column in np.ndindex(2, 2):
        frame[row::2, column::2] = cv2.GaussianBlur(frame[row::2, column::2], (0, 0), _BLUR_PX / 2)


def _overexpose(frame: Image) -> None:
    cv2.convertScaleAbs(frame, frame, _OVEREXPOSED)


def _darken(frame: Image) -> None:
    cv2.convertScaleAbs(frame, frame, _DARK)


def _swap_colours(frame: Image) -> None:
    frame[::2, ::2], frame[1::2, 1::2] = frame[1::2, 1::2].copy(), frame[::2, ::2].copy()


def _shift_pattern(frame: Image) -> None:
    frame[:, :-1] = frame[:, 1:]


def _dim_one_side(frame: Image) -> None:
    frame[:] = frame * np.linspace(1, _DIM_SIDE, frame.shape[1], dtype=np.float32)


IMAGE_FAULTS: dict[str, Callable[[Image], None]] = {
    "blurred-lens": _blur,
    "overexposure": _overexpose,
    "lamp-off": _darken,
    "swapped-colours": _swap_colours,
    "shifted-pattern": _shift_pattern,
    "uneven-light": _dim_one_side,
}
