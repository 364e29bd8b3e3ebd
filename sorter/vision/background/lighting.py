"""Measures the light of each frame on its bare belt, takes it out, and says when it is too far from the first."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.images import Floats
from sorter.core.items import NotInspected
from sorter.vision.background.first_view import LIT
from sorter.vision.grid import Grid

BLACK = np.float32(8)
"""It is added to every level, so that a black belt has a colour to compare with."""

_PROBES = 40  # On each side.
_WHITE = 250
_LIGHT_RANGE = (0.5, 2.0)
_SAME_COLOUR = 0.3  # Between the gains of red, green and blue.
_STEPS = (0.08, 0.25)  # A change of light is looked for near the last light first, since product must not pass for one.
_LEAST_BELT = 0.15
_DEEPEST_BAND = 0.3
_DRIFTED, _DRIFTED_BACK = 0.2, 0.15
_FILMED_SHARE, _FILMED_BACK, _FILMED_BY = 0.1, 0.07, 0.05
_FLICKER, _FLICKER_BACK, _FLICKER_RATE = 0.035, 0.02, 0.15


def covered(why: str) -> NotInspected:
    return NotInspected(alarms.COVERED_VIEW(why=why))


@dataclass
class LightingState:
    first: Floats
    """The probes of the belt as it was first learned."""
    first_levels: Floats
    levels: Floats
    gains: Floats
    """Of red, green and blue, from the background model to the last frame."""
    flicker: float = 0
    last_step: float = 0
    was_varied: bool = False
    flickers: bool = False
    drifted: bool = False
    filmed: bool = False


class Lighting:
    def __init__(self, grid: Grid) -> None:
        self._axis = grid.shutter_axis
        self._steps = max(grid.rows // _PROBES, 1), max(grid.columns // _PROBES, 1)
        self._lines = np.arange((grid.rows, grid.columns)[self._axis])
        self.begin(np.ones((3, grid.rows, grid.columns), np.float32))

    def begin(self, empty: Floats) -> None:
        first = self._probe(empty).copy()
        levels = first.mean(axis=(1, 2))
        self.state = LightingState(first, levels, levels, np.ones(3, np.float32))

    def _probe(self, planes: Floats) -> Floats:
        """A few cells, as [colour, line of the image, cell in that line]."""
        probes = planes[:, :: self._steps[0], :: self._steps[1]]
        return probes.transpose(0, 2, 1) if self._axis else probes

    @property
    def colour(self) -> Floats:
        """The belt's, in the last frame."""
        levels: Floats = self.state.levels * self.state.gains - BLACK
        return levels

    @property
    def first_colour(self) -> Floats:
        """The belt's, when it was learned."""
        return self.state.first_levels - BLACK

    @property
    def is_dark(self) -> bool:
        return bool(self.colour.max() < LIT)

    def even_out(self, seen: Floats, empty: Floats) -> NotInspected | None:
        """Brings `seen` to the light of `empty`, line by line, as a rolling shutter turns flicker into bands."""
        probes = self._probe(seen)
        varied = bool((probes[1, :, 1:] != probes[1, :, :-1]).any())
        if self.state.was_varied and not varied and probes[1, 0, 0] > LIT:
            return covered("the frame is blank")
        self.state.was_varied |= varied
        ratios = probes / self._probe(empty) / self.state.gains[:, None, None]
        light = ratios.sum(axis=0) / 3
        belt = ratios.max(axis=0) - ratios.min(axis=0) < _SAME_COLOUR * light
        step = _step(light[belt], light.size)
        if problem := self._judge(step or float(np.median(light))):
            return problem
        if step is None:
            return covered("it no longer looks like the belt")
        belt &= np.abs(light - step) < _DEEPEST_BAND * step
        bands = _bands(light, belt, step)
        ratios /= bands[:, None]
        belt &= np.abs(light / bands[:, None] - 1) < _STEPS[0]
        colour = np.einsum("krc,rc->k", ratios, belt) / max(np.count_nonzero(belt), 1) if belt.any() else 1
        self.state.gains *= colour * np.float32(step)
        self._note_flicker(step, bands / step)
        by_line = np.interp(self._lines, self._lines[:: self._steps[self._axis]], step / bands).astype(np.float32)
        seen *= (by_line[None, None] if self._axis else by_line[None, :, None]) / self.state.gains[:, None, None]
        return None

    def _judge(self, step: float) -> NotInspected | None:
        first, now = (
            float((self.state.first_levels - BLACK).mean()),
            float((self.state.levels * self.state.gains).mean() * step - BLACK),
        )
        if now <= _LIGHT_RANGE[0] * first and first - now > BLACK:  # Guard: the lamp fails.
            return NotInspected(alarms.DARK_VIEW)
        if now >= _LIGHT_RANGE[1] * max(first, LIT) or first + 5 < _WHITE < now:
            return NotInspected(alarms.BRIGHT_VIEW)
        return None

    def _note_flicker(self, step: float, bands: Floats) -> None:
        """Light that goes up and down from frame to frame, or lies in bands. One step, or a fade, is neither."""
        swing = min(abs(step - 1), abs(self.state.last_step)) if (step - 1) * self.state.last_step < 0 else 0
        self.state.last_step = step - 1
        depth = max(2 * swing, 1.5 * float(np.abs(bands - 1).mean()))
        self.state.flicker += _FLICKER_RATE * (min(depth, 3 * _FLICKER) - self.state.flicker)
        self.state.flickers = self.state.flicker > (_FLICKER_BACK if self.state.flickers else _FLICKER)

    def absorb(self, empty: Floats) -> None:
        """Compares the belt with the first one learned, since changes that are followed add up."""
        probes = self._probe(empty)
        self.state.levels = probes.mean(axis=(1, 2))
        shades = probes[1] / self.state.first[1] * (self.state.first_levels[1] / self.state.levels[1])
        uneven = np.abs(shades - 1) * self.state.first[1] > _FILMED_BY * np.maximum(self.state.first[1], LIT)
        self.state.filmed = (
            np.count_nonzero(uneven) > (_FILMED_BACK if self.state.filmed else _FILMED_SHARE) * uneven.size
        )
        # Guard: the light fades.
        self.state.drifted = bool(np.abs(self._changes).max() >= (_DRIFTED_BACK if self.state.drifted else _DRIFTED))

    @property
    def _changes(self) -> Floats:
        first = self.first_colour
        changes: Floats = (self.colour - first) / np.maximum(first, 2 * BLACK)
        return changes

    @property
    def warnings(self) -> list[Alarm]:
        found = [alarms.FLICKER] if self.state.flickers else []
        if self.state.drifted and not self.state.flickers:
            changes = self._changes
            worst = int(np.abs(changes).argmax())
            colour = "" if np.ptp(changes) < _DRIFTED / 2 else ("red ", "green ", "blue ")[worst]
            found.append(alarms.LIGHT_DRIFT(light=f"{colour}light", percent=100 * (1 + changes[worst])))
        return found


def _step(lights: Floats, probes: int) -> float | None:
    """The change of light since the last frame, from the probes that have the belt's colour."""
    lights.sort()
    for spread, least_share in zip(_STEPS, (_LEAST_BELT, 0.5), strict=True):
        first, end = lights.searchsorted((1 - spread, 1 + spread)).tolist()
        if end - first > least_share * probes:
            return float(lights[(first + end) // 2])
    # A larger step is believed only if it is even.
    step = float(lights[len(lights) // 2]) if len(lights) else 1.0
    return step if np.count_nonzero(np.abs(lights / step - 1) < _STEPS[1]) > probes / 2 else None


def _bands(light: Floats, belt: Floats, step: float) -> Floats:
    """The median light of each line of probes. One that shows little belt takes that of the lines around it."""
    counts, lines = belt.sum(axis=1), np.arange(len(light))
    medians = np.sort(np.where(belt, light, np.inf), axis=1)[lines, counts // 2]
    known = counts > _LEAST_BELT * light.shape[1]
    if not known.any():
        return np.full(len(light), step, np.float32)
    bands = np.interp(lines, lines[known], medians[known]).astype(np.float32)
    smooth: Floats = cv2.medianBlur(bands[None], 3)[0]
    return smooth
