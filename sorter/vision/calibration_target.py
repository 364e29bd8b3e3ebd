"""The ChArUco board: its picture, and its corners in a frame."""

from typing import NamedTuple

import cv2
import numpy as np

from sorter.core.images import Floats, Image

SQUARE_MM = 15.0
SQUARES = (17, 12)  # It fits on A4 and on Letter.
DOTS = 8
"""Along a square's side. A marker has six."""

_LEAST_CORNERS = 8
_BOARD = cv2.aruco.CharucoBoard(
    SQUARES, SQUARE_MM, SQUARE_MM * 6 / DOTS, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
)


class Corners(NamedTuple):
    """The same points in the image, and on a board that was printed at its true size."""

    image_px: Floats
    board_mm: Floats


def board_picture() -> Image:
    """One pixel for each dot."""
    return _BOARD.generateImage((SQUARES[0] * DOTS, SQUARES[1] * DOTS))


def find_corners(grey: Image) -> Corners | None:
    """A camera may see it in a mirror, or flip its image."""
    for mirrored in (False, True):
        points, numbers, _, _ = cv2.aruco.CharucoDetector(_BOARD).detectBoard(cv2.flip(grey, 1) if mirrored else grey)
        if numbers is not None and len(numbers) >= _LEAST_CORNERS:
            board_mm = np.asarray(_BOARD.getChessboardCorners(), np.float64)[np.ravel(numbers), :2]
            if np.linalg.matrix_rank(board_mm - board_mm[0]) < 2:
                return None  # Corners in one row give no scale across it.
            image_px = np.asarray(points, np.float64).reshape(-1, 2) + 0.5
            if mirrored:
                image_px[:, 0] = grey.shape[1] - image_px[:, 0]
            return Corners(image_px, board_mm)
    return None
