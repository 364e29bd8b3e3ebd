"""Renders the raw Bayer frames of trays or roller cups that run down the image."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sorter.core.images import Image
from sorter.training.dataset.effects import mosaic, with_film
from sorter.training.dataset.texture import mottle
from sorter.virtual.camera.imager import Optics, Sensor
from sorter.virtual.camera.sprites import Glint, paste_raw
from sorter.virtual.effects import CLEAN, Effects
from sorter.virtual.product.carriage import Carriage
from sorter.virtual.product.drawn_apples import Apple
from sorter.virtual.product.drawn_carriers import draw_carrier
from sorter.virtual.product.drawn_cobs import draw_cob
from sorter.virtual.product.piece import Piece

OPTICS = {"trays": Optics(1920, 1200, 0.2), "rollers": Optics(640, 1440, 0.35)}

_ROLLED_PX = 140.0  # Of an apple's skin, in a pitch of chain. The largest turns 68°, and the smallest 91°.
_CLEAR_MM = 60.0
_FILM_CLOUD_MM = 25.0


class _Carried(NamedTuple):
    piece: Piece
    picture: Callable[[float], Image]
    glint: Glint | None
    shadows: list[Image]


class CarrierImager(Sensor):
    """Each item is drawn as it is put on, so no two are alike."""

    def __init__(self, optics: Optics, carriage: Carriage, seed: int, effects: Effects = CLEAN) -> None:
        rng = np.random.default_rng(seed)
        super().__init__(optics, rng, effects)
        self._carriage = carriage
        pitch_px = round(carriage.pitch_mm / optics.mm_per_px)
        chain = draw_carrier(carriage.product.rolls, pitch_px, optics.width_px, carriage.lanes, rng)
        if effects.film:
            clouds = mottle(self._effects_rng, pitch_px, optics.width_px, _FILM_CLOUD_MM / optics.mm_per_px)
            chain = with_film(chain, (clouds + clouds[::-1]) / math.sqrt(2), effects.film).astype(np.uint8)
        doubled = mosaic(np.repeat(chain, 2, axis=0))
        self._chain = np.vstack([doubled[::2], doubled[1::2]])  # As seen by even rows, and by odd ones.
        self._items: list[_Carried] = []

    def lay(self, piece: Piece) -> None:
        picture = self._draw(piece)
        shadows = self._lighting.shadows_of(picture(0)) if self._effects.shadows else []
        self._items.append(_Carried(piece, picture, self._lighting.next_glint(), shadows))

    def _draw(self, piece: Piece) -> Callable[[float], Image]:
        """Its picture, by how many pitches it is past the middle of the view."""
        assert piece.load
        seed, flaws, one_view = piece.load
        if not self._carriage.product.rolls:
            cob = draw_cob(flaws, np.random.default_rng(seed)).image
            return lambda pitches: cob
        apple = Apple(flaws, np.random.default_rng(seed))
        step = _ROLLED_PX / apple.radius_px
        if not one_view:
            return lambda pitches: apple.view(pitches * step)
        sound = Apple((), np.random.default_rng(seed))
        shown = max(range(-2, 3), key=lambda pitches: math.cos(pitches * step - apple.last_mark_roll))
        return lambda pitches: (apple if round(pitches) == shown else sound).view(pitches * step)

    def draw(self, belt_mm: float, speed_mm_s: float, frame: Image) -> None:
        optics, pitch_mm = self.optics, self._carriage.pitch_mm
        rows, pitch_px = np.arange(optics.height_px), len(self._chain) // 2
        along_mm = belt_mm + (optics.height_px / 2 - rows) * optics.mm_per_px - self._carriage.centre_mm(0)
        sources = ((along_mm / pitch_mm + 0.5) % 1 * pitch_px).astype(int) % pitch_px + rows % 2 * pitch_px
        np.take(self._chain, sources, axis=0, out=frame, mode="clip")
        reach_mm = optics.length_mm / 2 + _CLEAR_MM
        self._items = [each for each in self._items if each.piece.belt_mm > belt_mm - reach_mm]
        blur_px = max(round(abs(speed_mm_s) * optics.exposure_s / optics.mm_per_px), 1)
        for piece, picture, glint, shadows in self._items:
            if piece.belt_mm < belt_mm + reach_mm:
                rgba = picture((belt_mm - piece.belt_mm) / pitch_mm)
                y = optics.height_px / 2 + (belt_mm - piece.belt_mm) / optics.mm_per_px
                for layer in (*shadows, glint.on(rgba) if glint else rgba):
                    paste_raw(frame, layer, piece.across_mm / optics.mm_per_px, y, blur_px)
