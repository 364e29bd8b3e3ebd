"""Endless frames of drawn product, in the size and scale of a line's own camera."""

import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sorter.camera.frames import Format, Frame
from sorter.config.line import LineFile
from sorter.core.images import Image
from sorter.engine.findings import candidates
from sorter.engine.interface import USUAL_CANVAS_PX, Engine
from sorter.schedule.deadline import MOST_OF_A_VIEW
from sorter.training.dataset.cutouts import Cutout, paste, turn
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.carrier_plan import example_carriage
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.carriage import Carriage, Loader
from sorter.virtual.product.feeder import Feeder, FeedItem

_LONGEST_PX = 3500  # What the imager's ring of belt holds.
_EMPTY_FRAMES = 2
_DEFECT_SHARE = 0.1
_CELL_PX, _ANGLES, _SURE = 96, (0.3, 2.2, 4.4), 0.9


def drawn_line(config: LineFile, format: Format | None) -> tuple[LineFile, Optics]:
    """The line as it is drawn: running down raw frames, with nothing that was calibrated of its real view."""
    usual = OPTICS.get(config.line.kind, Optics())
    size_px = usual.width_px, usual.height_px
    if format:
        size_px = (format.width_px, format.height_px)
        size_px = size_px[::-1] if config.camera.sideways else size_px
    if size_px[1] > _LONGEST_PX:
        raise config.source.error(("camera",), f"frames over {_LONGEST_PX} px long cannot be drawn. Use --recording.")
    carriers = config.carriers.model_copy(update={"empty": None})
    if config.has_carriers and not carriers.pitch_mm:
        carriers = carriers.model_copy(update={"pitch_mm": example_carriage(config.line.kind).pitch_mm})
    camera = config.camera.model_copy(update={"travel": "down", "pixel_format": "BayerRG8", "lens": None})
    line = config.line.model_copy(update={"data_dir": os.devnull})  # Nothing is stored under that.
    return replace(config, line=line, cameras=[camera], camera=camera, carriers=carriers), Optics(
        *size_px, camera.mm_per_px, lap_mm=None
    )


def surely_classified(seeds: list[Cutout], engine: Engine) -> list[Cutout]:
    """Those that the model is sure of however they lie, as it is of most of its own product. Doubt takes longer."""
    canvas = engine.canvas(*USUAL_CANVAS_PX)
    rows, columns = (max(side_px // _CELL_PX, 1) for side_px in canvas.pixels.shape[:2])
    for angle in _ANGLES:
        kept: list[Cutout] = []
        for first in range(0, len(seeds), rows * columns):
            canvas.pixels[:] = Optics().belt_rgb
            sheet = seeds[first : first + rows * columns]
            for cell, seed in enumerate(sheet):
                paste(canvas.pixels, turn(seed.rgba, angle), *(_CELL_PX * n + 4 for n in divmod(cell, columns)[::-1]))
            centres = candidates(canvas.run(len(canvas.pixels)), _SURE).centres // _CELL_PX
            classified = set((centres[:, 1] * columns + centres[:, 0]).tolist())
            kept += [seed for cell, seed in enumerate(sheet) if cell in classified]
        seeds = kept
    return seeds


class DrawnProduct:
    """`fill` is the share of the belt that `seeds` cover, or of the carriers that hold an item."""

    def __init__(self, config: LineFile, optics: Optics, fill: float, seeds: list[Cutout]) -> None:
        self._config, self._optics, self._seeds, self.format = config, optics, seeds, optics.format
        self.speed_mm_s = config.line.speed_mm_s
        """It sets how far apart a free-running camera's frames are."""
        self._raw = np.empty((optics.height_px, optics.width_px), np.uint8)
        self._first_mm = 0.0
        self._imager: Imager | CarrierImager
        if pitch_mm := config.carriers.pitch_mm:
            lanes = next(each.lanes for each in config.outlets if each.name == config.reject_outlet)
            carriage = Carriage(
                config.line.kind, pitch_mm, lanes if config.line.kind == "rollers" else 1, (), stretch=0
            )
            self._imager, self._first_mm = CarrierImager(optics, carriage, seed=0), carriage.centre_mm(0)
            self._loader = Loader(carriage, optics.width_mm, _DEFECT_SHARE, seed=0)
            self._items_per_mm = fill * carriage.lanes / pitch_mm
        else:
            areas_mm2 = [np.count_nonzero(seed.rgba[..., 3] > 127) * optics.mm_per_px**2 for seed in seeds]
            kinds = [FeedItem(1.08 * math.sqrt(area_mm2 / math.pi), None) for area_mm2 in areas_mm2]
            self._imager, self._feeder = Imager(optics, seed=0), Feeder(kinds, 0, optics.width_mm, seed=0)
            self._items_per_mm = fill * optics.width_mm / float(np.mean(areas_mm2))
        self._fed_to_mm = self._first_mm + self._step_mm + optics.length_mm

    @property
    def _step_mm(self) -> float:
        config, camera = self._config, self._config.camera
        if config.carriers.pitch_mm and (config.frames_are_pulses or camera.source == "recording"):
            return camera.pitch_mm or config.carriers.pitch_mm
        rate_hz = camera.top_rate_hz or camera.frame_rate_hz or RunPlan().frame_rate_hz
        return camera.pitch_mm or min(self.speed_mm_s / rate_hz, MOST_OF_A_VIEW * self._optics.length_mm)

    def frames(self) -> Iterator[Frame]:
        belt_mm = self._first_mm
        for number in itertools.count():
            yield Frame(number, belt_mm, known_empty=number < _EMPTY_FRAMES)
            belt_mm += self._step_mm

    def pixels(self, frame: Frame) -> Image:
        self._feed(frame.belt_mm + self._optics.length_mm)
        self._imager.expose(frame.belt_mm, 0, self._raw)
        return self._raw

    def _feed(self, until_mm: float) -> None:
        if isinstance(self._imager, CarrierImager):
            for piece in self._loader.load(max(until_mm, self._fed_to_mm), self._items_per_mm):
                self._imager.lay(piece)
            return
        while self._fed_to_mm < until_mm:
            self._fed_to_mm += self._feeder.wait_s(self._items_per_mm)
            if seed := self._feeder.drop(self._fed_to_mm):
                self._imager.put(picture_of(seed, self._seeds, self._optics.mm_per_px), seed.belt_mm, seed.across_mm)

    def release(self, frame: Frame) -> None:
        """A frame is drawn only when its pixels are asked for, so it holds no buffer."""

    def close(self) -> None:
        """Nothing is open."""
