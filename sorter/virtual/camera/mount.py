"""The virtual camera's lens and the way it is mounted, and a sheet of paper that is laid under it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.texture import rotation
from sorter.virtual.camera.imager import Optics, Sensor
from sorter.virtual.effects import CLEAN, Effects
from sorter.vision.calibration_target import DOTS, SQUARE_MM, board_picture

_SITES = ((0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 2))  # The row, the column and the colour, in BayerRG8.
_HEIGHT_MM = 500.0  # Of the lens above the product.
_INK, _PAPER = 20, 215
_PRINTED_MM_PER_PX = 0.23


@dataclass(frozen=True, slots=True)
class Sheet:
    """`ahead_mm` is how far upstream of the image's centre line its middle is laid, and `above_mm` is from the
    product's height. `dots` are grey squares, whose rows lie across the belt."""

    dots: Image
    dot_mm: float
    ahead_mm: float = 0
    aside_mm: float = 0
    above_mm: float = 0
    turned_deg: float = 2


def printed_board(percent: float = 100, **where: float) -> Sheet:
    """With its white margin."""
    return Sheet(np.pad(board_picture(), DOTS // 2, constant_values=255), SQUARE_MM / DOTS * percent / 100, **where)


def blank_sheet() -> Sheet:
    return Sheet(np.full((21, 30), 255, np.uint8), 10)


class Mounted(Sensor):
    """Shows a `scene`, which is drawn for `optics.flat`, as these optics do."""

    def __init__(self, optics: Optics, scene: Sensor, seed: int, effects: Effects = CLEAN) -> None:
        super().__init__(optics, np.random.default_rng(seed), effects)
        self._scene = scene
        self._sheet: Sheet | None = None
        self._laid_at_mm: float | None = None
        if self._bends:
            self._flat = np.zeros((scene.optics.height_px, scene.optics.width_px), np.uint8)
            self._maps = [cv2.convertMaps(*self._sources(row, column), cv2.CV_16SC2) for row, column, _ in _SITES]

    @property
    def _bends(self) -> bool:
        return self.optics.flat is not self.optics

    def lay(self, sheet: Sheet | None) -> None:
        """From where the belt is at the next exposure. None takes it away."""
        self._sheet, self._laid_at_mm = sheet, None
        if sheet:
            px = round(sheet.dot_mm / _PRINTED_MM_PER_PX)
            sharp = cv2.convertScaleAbs(sheet.dots, None, (_PAPER - _INK) / 255, _INK).repeat(px, 0).repeat(px, 1)
            self._printed, self._printed_mm_per_px = cv2.GaussianBlur(sharp, (0, 0), 1), sheet.dot_mm / px

    def draw(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        flat = self._flat if self._bends else frame
        self._scene.draw(belt_mm, speed_mm_s, flat)
        if self._sheet:
            self._laid_at_mm = belt_mm if self._laid_at_mm is None else self._laid_at_mm
            self._draw_sheet(self._sheet, belt_mm - self._laid_at_mm, flat)
        if self._bends:
            colours = cv2.split(cv2.cvtColor(flat, cv2.COLOR_BayerRGGB2RGB))
            for (row, column, colour), maps in zip(_SITES, self._maps, strict=True):
                plane = cv2.remap(colours[colour], *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                frame[row::2, column::2] = plane

    def _sources(self, row: int, column: int) -> tuple[Floats, Floats]:
        """Where in the scene each pixel of one Bayer site looks."""
        optics = self.optics
        y, x = np.mgrid[row : optics.height_px : 2, column : optics.width_px : 2] + 0.5
        aside, onward = optics.looks_at(x - optics.width_px / 2, y - optics.height_px / 2)
        middles = optics.width_mm / optics.mm_per_px / 2, len(self._flat) / 2
        return (aside + middles[0] - 0.5).astype(np.float32), (onward + middles[1] - 0.5).astype(np.float32)

    def _draw_sheet(self, sheet: Sheet, moved_mm: float, flat: Image) -> None:
        px_per_mm = _HEIGHT_MM / (_HEIGHT_MM - sheet.above_mm) / self.optics.mm_per_px
        turn = rotation(math.radians(sheet.turned_deg)) * self._printed_mm_per_px * px_per_mm
        middle = np.array([self.optics.width_mm / self.optics.mm_per_px, len(flat)]) / 2
        middle += np.array([sheet.aside_mm, moved_mm - sheet.ahead_mm]) * px_per_mm
        corner = middle - 0.5 - turn @ (np.array(self._printed.shape[::-1]) / 2 - 0.5)
        placing = np.column_stack([turn, corner])
        cv2.warpAffine(self._printed, placing, flat.shape[::-1], flat, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
