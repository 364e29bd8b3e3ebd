"""Drawn belts, rendered on demand and decided by the real vision code and the shipped model."""

import functools
import math

import cv2
import numpy as np

from sorter.camera.frames import Format, Frame
from sorter.grade.library import Library
from sorter.pipeline.product import Product, load_product, route_choice
from sorter.recording.replay import replay
from sorter.training.dataset.cutouts import turn
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.camera.mount import Mounted
from sorter.virtual.product import drawn
from sorter.virtual.product.piece import Piece
from sorter.virtual.score import match
from tests.lines import make_line

SMALL = {"width_px": 640, "height_px": 480, "lap_mm": None}
"""A view 128 mm across and 96 mm along."""
_engines = {}


def _product_of(config):
    """Each engine is opened and checked once, as that takes longer than most scenes do."""
    model, routed = route_choice(config, Library(config).chosen())
    key = routed.proven_for, repr(model.given), repr(config.engine)
    if key not in _engines:
        _engines[key] = load_product(config).engine
    return Product(_engines[key], routed)


@functools.cache
def seeds():
    return drawn.draw_seeds(160, np.random.default_rng(7))


def lump(width_mm, length_mm, rgb=(40, 70, 200)):
    """An ellipse that is no seed."""
    rgba = np.zeros((round(length_mm * 5), round(width_mm * 5), 4), np.uint8)
    rgba[..., :3] = rgb
    height, width = rgba.shape[:2]
    cv2.ellipse(rgba, ((width / 2, height / 2), (width - 1, height - 1), 0), (*rgb, 255), cv2.FILLED)
    return rgba


class Scene:
    def __init__(self, **optics):
        self.optics = Optics(**SMALL | optics)
        self.format = self.optics.format
        self.pieces, self.sprites = [], []
        self.positions_mm, self.known_empty = [], 0
        self.spoil = lambda frame, raw: raw
        self.claimed = set()
        self._rng = np.random.default_rng(0)

    def put(self, rgba, belt_mm, across_mm, belongs_in="reject"):
        self.sprites.append((rgba, belt_mm, across_mm))
        self.pieces.append(Piece(belt_mm, across_mm, max(rgba.shape[:2]) / 10, belongs_in))

    def mark(self, rgba, belt_mm, across_mm):
        self.sprites.insert(0, (rgba, belt_mm, across_mm))

    def seed(self, belt_mm, across_mm, name=None, angle=None, scale=1):
        index = int(self._rng.integers(len(drawn.NAMES))) if name is None else drawn.NAMES.index(name)
        cutout = seeds()[index + len(drawn.NAMES) * int(self._rng.integers(20))]
        rgba = turn(cutout.rgba, self._rng.uniform(0, math.tau) if angle is None else angle, np.eye(2) * scale)
        self.put(rgba, belt_mm, across_mm, "reject" if index >= 5 else None)

    def strew(self, from_mm, to_mm, count, apart_mm=12):
        for _ in range(count):
            for _ in range(1000):
                spot = self._rng.uniform((from_mm, 8), (to_mm, self.optics.width_mm - 8))
                if all(math.dist(spot, (piece.belt_mm, piece.across_mm)) > apart_mm for piece in self.pieces):
                    self.seed(*spot)
                    break

    def frames(self):
        self._imager = Imager(self.optics.flat, seed=0)
        for sprite in self.sprites:
            self._imager.put(*sprite)
        if self.optics.flat is not self.optics:
            self._imager = Mounted(self.optics, self._imager, seed=0)
        self._raw = np.empty((self.optics.height_px, self.optics.width_px), np.uint8)
        self._exposed = None, None
        for number, belt_mm in enumerate(self.positions_mm):
            self.claimed.add(number)
            yield Frame(number, float(belt_mm), number < self.known_empty)

    def pixels(self, frame):
        assert frame.number in self.claimed
        if self._exposed[0] != frame:  # A camera gives the same pixels however often it is asked.
            self._imager.expose(frame.belt_mm, 300, self._raw)
            self._exposed = frame, self.spoil(frame, self._raw)
        return self._exposed[1]

    def release(self, frame):
        self.claimed.remove(frame.number)

    def convert(self, pixel_format, travel):
        """As another camera, mounted another way, would show the belt."""
        turned = {
            "down": lambda image: image,
            "up": lambda image: image[::-1],
            "right": lambda image: image.transpose(1, 0, 2),
            "left": lambda image: image.transpose(1, 0, 2)[:, ::-1],
        }[travel]

        def spoil(frame, raw):
            rgb = turned(cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB))
            if not pixel_format.startswith("Bayer"):
                return np.ascontiguousarray(rgb if pixel_format == "RGB8" else rgb[..., ::-1])
            tile = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}[pixel_format[5:7]]
            mosaic = np.empty(rgb.shape[:2], np.uint8)
            for site, colour in enumerate(tile):
                mosaic[site // 2 :: 2, site % 2 :: 2] = rgb[site // 2 :: 2, site % 2 :: 2, "RGB".index(colour)]
            return mosaic

        size = self.optics.width_px, self.optics.height_px
        self.format, self.spoil = Format(pixel_format, *(size if travel in ("down", "up") else size[::-1])), spoil

    def decide(self, folder, positions_mm, **tables):
        self.positions_mm = positions_mm
        config = make_line(folder, **tables)
        self.outcome = replay(config, _product_of(config), self)
        assert not self.claimed
        places = np.array([verdict.place[:2] for verdict in self.outcome.verdicts]).reshape(-1, 2)
        self.verdicts = [[] for _ in range(len(self.pieces) + 1)]
        for owner, verdict in zip(match(self.pieces, places), self.outcome.verdicts, strict=True):
            self.verdicts[owner].append(verdict)
        self.phantoms = self.verdicts.pop()
        return self.outcome

    @property
    def not_once(self):
        return [(p, v) for p, v in zip(self.pieces, self.verdicts, strict=True) if len(v) != 1] + self.phantoms

    @property
    def wrong(self):
        return [(p, v) for p, v in zip(self.pieces, self.verdicts, strict=True) if v and v[0].outlet != p.belongs_in]
