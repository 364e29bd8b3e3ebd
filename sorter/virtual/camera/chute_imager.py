"""Renders items that fall past a lit backdrop. Their pictures are drawn ahead, so a frame is only copied together."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.blur import motion_blur
from sorter.training.dataset.cutouts import Cutout, paste
from sorter.training.dataset.effects import mosaic
from sorter.virtual.camera.imager import Optics, Sensor
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.effects import Effects
from sorter.virtual.product.chute_feeder import ANGLES
from sorter.virtual.product.piece import Piece

_SPARE_ROWS, _SPARE_COLUMNS = 2 * 101, 2 * 103  # So that the noise takes 10,000 frames to come again.
_MARGIN_PX = 4

_Sprite = tuple[Image, Image]
"""A mosaic, and where it hides the backdrop."""


class ChuteImager(Sensor):
    """From the back, it sees each item's other side, and the lanes in the opposite order."""

    def __init__(
        self, optics: Optics, cutouts: Sequence[Cutout], speed_mm_s: float, from_back: bool, seed: int, effects: Effects
    ) -> None:
        super().__init__(optics, np.random.default_rng([seed, from_back]), effects)
        self._cutouts, self._from_back = cutouts, from_back
        self._blur_px = speed_mm_s * optics.exposure_s / optics.mm_per_px
        self._backdrop = self._noisy(
            mosaic(self._plain(optics.height_px + _SPARE_ROWS, optics.width_px + _SPARE_COLUMNS))
        )
        self._shift_px = 0
        self._falling: list[tuple[float, int, _Sprite]] = []
        self._sprites: dict[tuple[int | None, float, int], _Sprite] = {}
        for cutout in range(len(cutouts)):
            for angle in ANGLES:
                self._sprite(Piece(0, 0, 0, None, cutout, angle))

    def put(self, piece: Piece) -> None:
        optics = self.optics
        if self._from_back:
            piece = replace(piece, cutout=piece.back, across_mm=optics.width_mm - piece.across_mm)
        sprite = self._sprite(piece)
        left = 2 * round((piece.across_mm / optics.mm_per_px - sprite[0].shape[1] / 2) / 2)
        self._falling.append((piece.belt_mm, left, sprite))

    def draw(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        height, width = frame.shape
        self._shift_px += 2
        frame[:] = self._backdrop[self._shift_px % _SPARE_ROWS :, self._shift_px % _SPARE_COLUMNS :][:height, :width]
        mm_per_px, length_mm = self.optics.mm_per_px, self.optics.length_mm
        self._falling = [each for each in self._falling if each[0] > belt_mm - length_mm]
        for at_mm, left, (raw, hides) in self._falling:
            if at_mm > belt_mm + length_mm:
                continue
            top = 2 * round(((belt_mm - at_mm) / mm_per_px + (height - len(raw)) / 2) / 2)
            if -len(raw) < top < height:
                part = slice(max(-top, 0), height - top), slice(max(-left, 0), width - left)
                under = frame[max(top, 0) : top + len(raw), max(left, 0) : left + raw.shape[1]]
                np.copyto(under, raw[part], where=hides[part].view(bool))

    def expose(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        """The noise is in what was drawn ahead, so only a fault needs the sensor."""
        if self.lamp == 1 and not self.image_fault:
            self.draw(belt_mm, speed_mm_s, frame)
        else:
            super().expose(belt_mm, speed_mm_s, frame)

    def _sprite(self, piece: Piece) -> _Sprite:
        key = piece.cutout, piece.angle, round(2 * piece.radius_mm) if piece.cutout is None else 0
        if key not in self._sprites:
            rgba, glint = picture_of(piece, self._cutouts, self.optics.mm_per_px), self._lighting.next_glint()
            margin = _MARGIN_PX + math.ceil(self._blur_px / 2)
            rgba = np.pad(glint.on(rgba) if glint else rgba, ((margin, margin), (0, 0), (0, 0)))
            picture = self._plain(*rgba.shape[:2])
            paste(picture, rgba, 0, 0)
            hides = motion_blur(np.ascontiguousarray(rgba[..., 3]), self._blur_px) > 0
            self._sprites[key] = self._noisy(mosaic(motion_blur(picture, self._blur_px))), hides.view(np.uint8)
        return self._sprites[key]

    def _plain(self, height: int, width: int) -> Image:
        return np.full((height, width, 3), self.optics.belt_rgb, np.uint8)

    def _noisy(self, raw: Image) -> Image:
        noise = self._noise[self._rng.integers(len(self._noise) - raw.size) :][: raw.size].reshape(raw.shape)
        noisy: Image = (raw + noise.astype(np.int16)).clip(0, 255).astype(np.uint8)
        return noisy
