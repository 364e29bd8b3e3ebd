"""The virtual line's belt, off line: the same feeder and camera, with frames kept in memory."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from sorter.camera.frames import Frame
from sorter.config.line import load_line
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.virtual.camera.imager import Imager
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.line_file import write_line
from sorter.virtual.product.feeder import Feeder
from sorter.virtual.score import match


def strew(plan, stock):
    """The pieces, and the share of the belt that they cover."""
    optics = plan.optics
    feeder = Feeder(stock.kinds(optics.mm_per_px), plan.defect_share, optics.width_mm, plan.seed, plan.effects)
    pieces, time_s = [], 0
    while (time_s := time_s + feeder.wait_s(plan.rate_hz)) < plan.seconds:
        pieces += filter(None, [feeder.drop(optics.length_mm + time_s * plan.speed_mm_s)])
    areas_mm2 = [cutout.rgba[..., 3].sum() / 255 * optics.mm_per_px**2 for cutout in stock.cutouts]
    area_mm2 = sum(math.pi * each.radius_mm**2 if each.cutout is None else areas_mm2[each.cutout] for each in pieces)
    return pieces, area_mm2 / (plan.seconds * plan.speed_mm_s * optics.width_mm)


def rate_for(covered, plan, stock):
    """The feed that covers this share of the belt. On a crowded belt, some of it spills."""
    rate_hz = plan.rate_hz
    for _ in range(4):
        rate_hz *= covered / strew(replace(plan, rate_hz=rate_hz, seconds=10), stock)[1]
    return rate_hz


class RenderedBelt:
    def __init__(self, plan, stock, kept=math.inf):
        """It keeps the last `kept` frames."""
        self._kept = kept
        self.plan, self._stock, self.format = plan, stock, plan.optics.format
        self.pieces, self.covered = strew(plan, stock)
        length_mm = plan.seconds * plan.speed_mm_s + 2 * plan.optics.length_mm
        self._positions_mm = np.arange(0, length_mm, plan.speed_mm_s / plan.frame_rate_hz).tolist()
        self._rendered, self._at_mm = {}, math.inf

    def frames(self):
        return (Frame(number, belt_mm) for number, belt_mm in enumerate(self._positions_mm))

    def pixels(self, frame):
        """They go by the frame's number, so the belt may come round again."""
        if frame.number not in self._rendered:
            frame = Frame(frame.number, self._positions_mm[frame.number])
            if frame.belt_mm < self._at_mm:
                self._imager = Imager(self.plan.optics, self.plan.seed, self.plan.effects)
                self._coming = sorted(self.pieces, key=lambda piece: -piece.belt_mm)
            while self._coming and self._coming[-1].belt_mm < frame.belt_mm + self.plan.optics.length_mm:
                piece = self._coming.pop()
                rgba = picture_of(piece, self._stock.cutouts, self.plan.optics.mm_per_px)
                self._imager.put(rgba, piece.belt_mm, piece.across_mm)
            raw = self._rendered[frame.number] = np.empty((self.format.height_px, self.format.width_px), np.uint8)
            self._imager.expose(frame.belt_mm, self.plan.speed_mm_s, raw)
            self._at_mm = frame.belt_mm
            if len(self._rendered) > self._kept:
                del self._rendered[next(iter(self._rendered))]
        return self._rendered[frame.number]

    def release(self, frame):
        pass


def outlets_given(pieces, verdicts):
    """For each piece, the outlets of the verdicts (belt_mm, across_mm, outlet) that lie on it. A verdict that also has
    a length and a width is a clump's, and holds for every piece whose centre is in that box."""
    given, centres = [[] for _ in pieces], np.array([(piece.belt_mm, piece.across_mm) for piece in pieces])
    for owner, verdict in zip(match(pieces, np.array([each[:2] for each in verdicts])), verdicts, strict=True):
        owners = {owner} - {-1}
        if size := verdict[3:]:
            owners.update(np.flatnonzero((2 * np.abs(centres - verdict[:2]) <= size).all(axis=1)))
        for each in owners:
            given[each].append(verdict[2])
    return given


def placed(verdict, lap_mm=0, told="outlet"):
    place, what = verdict.place, getattr(verdict, told)
    return place.belt_mm - lap_mm, place.across_mm, what, *(() if verdict.seen_whole else place[2:])


def replayed(plan, stock, told="outlet"):
    """Each piece, with the outlets, or labels, that the line's own outlines, packed canvases and recipe give it."""
    belt = RenderedBelt(plan, stock, kept=30)
    with tempfile.TemporaryDirectory() as scratch:
        config = load_line(write_line(Path(scratch), plan, stock))
        verdicts = [placed(each, told=told) for each in replay(config, load_product(config), belt).verdicts]
    return list(zip(belt.pieces, outlets_given(belt.pieces, verdicts), strict=True))
