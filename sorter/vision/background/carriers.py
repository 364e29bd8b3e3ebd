"""Tells product from the trays or rollers that carry it.

Carriers move through the view, so they are known by their colours and not by their place in it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np

from sorter.core import alarms
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import NotInspected
from sorter.vision.grid import Grid

_BINS = 32
_BIN = 256 // _BINS
_LEAST_SHARE = 0.0003  # Of the empty view, for a colour to be the carriers'.
_GAINS = np.geomspace(0.55, 1.3, 24)  # Items cast shadows, and the light drifts.
_WARM, _CLEARLY_WARM = 1.12, 1.25
_LEAST_BARE = 0.1
_LIGHT_RANGE = (0.6, 1.6)
_QUANTILES = (0.1, 0.5, 0.95)
_DARKEST = 16
_PLAIN = 24
_SQUARE = 0.98  # Of its box.
_KERNEL = np.ones((3, 3), np.uint8)


def _colours() -> Floats:
    colours: Floats = (np.indices((_BINS,) * 3).reshape(3, -1).T + 0.5) * _BIN
    return colours


def _warmth(colours: Floats) -> Floats:
    warmth: Floats = (colours[:, :2].max(axis=1) - 10) / colours[:, 2]
    return warmth


def _shades(colours: Floats) -> Ints:
    """For each bin, whether one of these colours can fall in it, in other light and with noise."""
    bins = (colours * _GAINS[:, None, None] // _BIN).reshape(-1, 3).astype(int)
    reached = np.zeros((_BINS,) * 3, bool)
    for step in np.indices((3, 3, 3)).reshape(3, -1).T - 1:
        reached[tuple((bins + step).clip(0, _BINS - 1).T)] = True
    return reached.ravel()


@dataclass
class BackdropState:
    strange: Image = field(default_factory=lambda: np.ones(_BINS**3, np.uint8))
    """1 for each bin of colour that the carriers do not have."""
    levels: Floats | None = None
    colour: Floats = field(default_factory=lambda: np.zeros(3))


class Backdrop:
    """Grain, fruit and vegetables are warm: more red or green than blue. Steel, rubber and blue plastic are not."""

    def __init__(self, grid: Grid, any_colour: bool) -> None:
        self._grid = grid
        self._any_colour = any_colour or grid.format.pixels == "Mono8"
        self._sampled, self.picture = grid.new_picture(), grid.new_picture()
        self._bins = np.zeros((grid.rows, grid.columns), np.uint16)
        self.mask, self.warm = grid.new_mask(), grid.new_mask()
        """After `find`, the cells that hold something, and the cells that are warm."""
        self._warm = ((_warmth(_colours()) > _WARM) | self._any_colour).astype(np.uint8)
        self.light = 1.0
        """Of the last frame, against the light in which the carriers were learned."""
        self.forget()

    def forget(self) -> None:
        self.state = BackdropState()

    def learn(self, raw: Image, empty: bool) -> NotInspected | None:
        """Nothing warm is learnt unless the frame is said to be `empty`, and even then nothing shaped like product."""
        self._sample(raw)
        self.mask[:] = 1
        if not self._any_colour:
            for outline in self._outlines(self.warm):
                if not (empty and self._is_machine(outline)):
                    cv2.fillConvexPoly(self.mask, cv2.convexHull(outline), (0,))
            cv2.erode(self.mask, _KERNEL, self.mask, iterations=2)
        bare = self.mask.view(bool)
        if bare.mean() < _LEAST_BARE:
            why = "little but product is in view. If the carriers have a warm colour, give carriers.empty"
            return NotInspected(alarms.COVERED_VIEW(why=why))
        if not empty and np.quantile(self.picture.max(axis=2), 0.99) < 2 * _DARKEST:
            return NotInspected(alarms.DARK_VIEW)
        common = _colours()[np.bincount(self._bins[bare], minlength=_BINS**3) > _LEAST_SHARE * bare.size]
        # The shades of steel come near to those of a pale cob, and must stop short of them.
        pale = _warmth(_colours()) > _CLEARLY_WARM
        self.state.strange[_shades(common) & (~pale | _shades(common[_warmth(common) > _WARM]))] = 0
        self.state.levels, self.state.colour = self._brightness(bare), np.median(self.picture[bare], axis=0)
        return None

    def _is_machine(self, outline: Ints) -> bool:
        """It runs right through the view, or is a whole rectangle."""
        left, top, width, height = cv2.boundingRect(outline)
        rows, columns = self.mask.shape
        whole = min(left, top) > 0 and left + width < columns and top + height < rows
        square = cv2.contourArea(outline) > _SQUARE * (width - 1) * (height - 1)
        return width == columns or height == rows or (whole and square)

    def find(self, raw: Image) -> list[Ints] | NotInspected:
        """The outline of each thing that is no part of the carriers, in cells."""
        if self.state.levels is None and self._any_colour:  # Product in view could not be told from what carries it.
            return NotInspected(alarms.COVERED_VIEW(why="the empty carriers are not known. Give carriers.empty"))
        if self.state.levels is None and (problem := self.learn(raw, empty=False)):
            return problem
        self._sample(raw)
        self.state.strange.take(self._bins, out=self.mask, mode="clip")
        outlines = list(self._outlines(self.mask))
        return self._judge_light(bool(outlines)) or outlines

    def _sample(self, raw: Image) -> None:
        self._grid.sample(raw, self._sampled)
        cv2.medianBlur(self._sampled, 3, self.picture)  # A sharp edge has false colour.
        np.floor_divide(self.picture, _BIN, out=self._sampled)
        self._bins[:] = 0
        for channel in range(3):
            self._bins *= _BINS
            self._bins += self._sampled[..., channel]
        self._warm.take(self._bins, out=self.warm, mode="clip")

    def _outlines(self, mask: Image) -> Iterable[Ints]:
        cv2.morphologyEx(mask, cv2.MORPH_OPEN, _KERNEL, mask)
        return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]

    def _brightness(self, cells: Ints) -> Floats:
        levels: Floats = np.quantile(self.picture[::3, ::3][cells[::3, ::3]].max(axis=1), _QUANTILES)
        return levels

    def _judge_light(self, shows_something: bool) -> NotInspected | None:
        """A dead lamp leaves only the colour of black rollers, and must not pass for empty ones."""
        assert self.state.levels is not None
        bare = self.mask == 0
        if bare[::3, ::3].mean() < _LEAST_BARE:
            return NotInspected(alarms.COVERED_VIEW(why="the carriers do not look as they did at the start"))
        levels, lit = self._brightness(bare), self.state.levels >= _DARKEST
        if not lit.any():
            return None if shows_something else NotInspected(alarms.DARK_VIEW)
        # Items hide parts of the carriers, which moves some of these levels. A change of light moves them all.
        gain = min(levels[lit] / self.state.levels[lit], key=lambda each: abs(each - 1))
        if not _LIGHT_RANGE[0] < gain < _LIGHT_RANGE[1]:
            return NotInspected(alarms.DARK_VIEW if gain < 1 else alarms.BRIGHT_VIEW)
        self.light = float(gain)
        if (
            not shows_something
            and np.ptp(self.state.levels) > _PLAIN
            and np.ptp(levels) < np.ptp(self.state.levels) / 8
        ):
            return NotInspected(alarms.COVERED_VIEW(why="the carriers do not show"))
        return None
