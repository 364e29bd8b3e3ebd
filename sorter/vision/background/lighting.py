"""Measures the light of each frame on its bare belt, takes it out, and says when it is too far from the first."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.compiled import FlagTable, Plane, Planes, Values, kernel
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected
from sorter.vision.background.first_view import LIT
from sorter.vision.grid import Grid
from sorter.vision.masks import nth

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

_Levels = Annotated[NDArray[Any], "uint8[:, :, :]"]
_Probes = Annotated[NDArray[Any], "float32[:, :, :]"]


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
        self.by_row, self.by_column = np.ones((grid.rows, 3), np.float32), np.ones(grid.columns, np.float32)
        """The factors that bring the last picture to the light of the empty belt. Those of a row are by colour."""
        self.begin(np.ones((3, grid.rows, grid.columns), np.float32))

    def begin(self, empty: Floats) -> None:
        first = self._probe(empty).copy()
        levels = first.mean(axis=(1, 2))
        self.state = LightingState(first, levels, levels, np.ones(3, np.float32))

    def _probe(self, planes: Image) -> Image:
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
        return bool(max(self.colour.tolist()) < LIT)

    def measure(self, picture: Image, empty: Floats) -> NotInspected | None:
        """Line by line, as a rolling shutter turns flicker into bands."""
        state, probes = self.state, self._probe(picture.transpose(2, 0, 1))
        ratios, light, belt, varied = _against_belt(probes, self._probe(empty), state.gains)
        if state.was_varied and not varied and probes[1, 0, 0] + BLACK > LIT:
            return covered("the frame is blank")
        state.was_varied |= varied
        step = _step(light[belt], light.size)
        if problem := self._judge(step or float(np.median(light))):
            return problem
        if step is None:
            return covered("it no longer looks like the belt")
        bands = _bands(light, belt, step)
        self._note_flicker(step, _follow_colour(ratios, light, belt, bands, step, state.gains))
        _fill_factors(bands, step, state.gains, self._steps[self._axis], bool(self._axis), self.by_row, self.by_column)
        return None

    def _judge(self, step: float) -> NotInspected | None:
        first = sum(self.state.first_levels.tolist()) / 3 - float(BLACK)
        now = float(self.state.levels @ self.state.gains) / 3 * step - float(BLACK)
        if now <= _LIGHT_RANGE[0] * first and first - now > BLACK:  # Guard: the lamp fails.
            return NotInspected(alarms.DARK_VIEW)
        if now >= _LIGHT_RANGE[1] * max(first, LIT) or first + 5 < _WHITE < now:
            return NotInspected(alarms.BRIGHT_VIEW)
        return None

    def _note_flicker(self, step: float, banding: float) -> None:
        """Light that goes up and down from frame to frame, or lies in bands. One step, or a fade, is neither."""
        swing = min(abs(step - 1), abs(self.state.last_step)) if (step - 1) * self.state.last_step < 0 else 0
        self.state.last_step = step - 1
        depth = max(2 * swing, 1.5 * banding)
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


@kernel()
def _against_belt(probes: _Levels, empty: _Probes, gains: Values) -> tuple[Planes, Plane, FlagTable, bool]:
    """Each probe's colours against the belt's in the last frame, their mean, and whether they agree. Then whether any
    probe differs from the next."""
    _, lines, count = probes.shape
    ratios, light = np.empty((3, lines, count), np.float32), np.empty((lines, count), np.float32)
    belt, varied = np.empty((lines, count), np.bool_), False
    for line in range(lines):
        for probe in range(count):
            for colour in range(3):
                level = np.float32(probes[colour, line, probe]) + BLACK
                ratios[colour, line, probe] = level / (empty[colour, line, probe] * gains[colour])
            red, green, blue = ratios[0, line, probe], ratios[1, line, probe], ratios[2, line, probe]
            light[line, probe] = (red + green + blue) / np.float32(3)
            belt[line, probe] = max(red, green, blue) - min(red, green, blue) < _SAME_COLOUR * light[line, probe]
            varied |= probes[1, line, probe] != probes[1, line, 0]
    return ratios, light, belt, varied


@kernel()
def _bands(light: Plane, belt: FlagTable, step: float) -> Values:
    """The median light of each line of probes. One that shows little belt takes that of the lines around it."""
    lines, count = light.shape
    medians, lights, known = np.empty(lines, np.float32), np.empty(count, np.float32), -1
    for line in range(lines):
        found, medians[line] = 0, medians[known] if known >= 0 else step
        for probe in range(count):
            belt[line, probe] &= abs(light[line, probe] - step) < _DEEPEST_BAND * step
            lights[found] = light[line, probe]
            found += belt[line, probe]
        if found > _LEAST_BELT * count:
            medians[line] = nth(lights[:found], found // 2)
            before = medians[known] if known >= 0 else medians[line]
            for between in range(known + 1, line):
                medians[between] = before + (medians[line] - before) * (between - known) / (line - known)
            known = line
    bands = np.empty(lines, np.float32)
    for line in range(lines):  # The median of three.
        before, after = medians[max(line - 1, 0)], medians[min(line + 1, lines - 1)]
        bands[line] = min(max(medians[line], min(before, after)), max(before, after))
    return bands


@kernel()
def _follow_colour(ratios: Planes, light: Plane, belt: FlagTable, bands: Values, step: float, gains: Values) -> float:
    """Brings `gains` up to this frame. Returns the mean depth of its bands."""
    red = green = blue = banding = 0.0
    count = 0
    for line in range(len(bands)):
        banding += abs(bands[line] / step - 1) / len(bands)
        for probe in range(light.shape[1]):
            counts = belt[line, probe] & (abs(light[line, probe] - bands[line]) < _STEPS[0] * bands[line])
            weight, count = counts / bands[line], count + counts
            red, green = red + weight * ratios[0, line, probe], green + weight * ratios[1, line, probe]
            blue += weight * ratios[2, line, probe]
    for colour, total in enumerate((red, green, blue)):
        gains[colour] *= step * total / count if count else step
    return banding


@kernel()
def _fill_factors(
    bands: Values, step: float, gains: Values, every: int, are_columns: bool, by_row: Plane, by_column: Values
) -> None:
    """There is a band for `every` so many of the image's lines, which are the grid's rows unless they `are_columns`."""
    by_line = by_column if are_columns else np.empty(len(by_row), np.float32)
    for line in range(len(by_line)):
        before, share = line // every, line % every / every
        by_line[line] = step * ((1 - share) / bands[before] + share / bands[min(before + 1, len(bands) - 1)])
    for row in range(len(by_row)):
        for colour in range(3):
            by_row[row, colour] = (1 if are_columns else by_line[row]) / gains[colour]
