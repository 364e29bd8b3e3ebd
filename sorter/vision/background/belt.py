"""The background model of a belt: its colour at each cell, and how far bare belt strays from that."""

from dataclasses import dataclass

import cv2
import numpy as np

from sorter.core import alarms
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import NotInspected
from sorter.vision.background.comparison import GREY, Comparison, Limits, add_tinted, compare_light
from sorter.vision.background.first_view import LIT, first_view, roughness
from sorter.vision.background.lighting import BLACK, Lighting, covered
from sorter.vision.grid import Grid

_DARKEST = 16.0
_LEAST_BARE_AT_START, _LEAST_BARE = 0.45, 0.15
_LARGEST_SHEET = 0.05
_ROUGH, _HEAPED, _MANY_COLOURS = 0.025, 0.5, 0.06  # Of the belt's brightness.
_TEXTURED = 2.0  # Times the contrast. A belt that strays further is averaged.
_MEAN_DEVIATIONS = 5.5, 3.0  # Of light and of tint.
_TINT_FOR_CONTRAST, _LEAST_TINT = 0.45, 7.0
_SHADED = 0.8
_COLOUR_CELLS = (1, 13)
_FIRST_INSPECTIONS = 4
_WANDER_MM = 4.0
_BLEACHED = 0.65  # Of the way from the belt's colour to grey. Film, wear and glare go no further.
_FOLLOW_EVERY, _FOLLOW_RATE, _SPREAD_RATE = 8, 0.2, 0.5
_MANY_STRAYS, _STRAY_RATE = 0.004, 0.05
_FILLED, _EVEN, _MOST_SHIFTED = 0.85, 0.7, 0.1
_AROUND = np.ones((5, 5), np.uint8)


@dataclass
class BackgroundState:
    empty: Floats
    """Red, green and blue, each a plane."""
    spreads: Floats
    """How far bare belt strays in each column, in light and in tint."""
    smoothing: int = 1
    """A textured belt is averaged over so many cells a side."""
    is_rough: bool = False
    inspections: int = 0


class BeltBackground:
    """`compare` fills `seen`."""

    def __init__(self, grid: Grid, contrast: float) -> None:
        shape = grid.rows, grid.columns
        self._grid, self.contrast = grid, contrast
        self._wander = np.ones((1, 2 * round(_WANDER_MM / grid.cell_mm) + 1), np.uint8)
        self.state = BackgroundState(np.ones((3, *shape), np.float32), np.zeros((2, grid.columns), np.float32))
        direction, self._evened = np.ones((2, 3, *shape), np.float32)
        self.limits = Limits(direction, *np.ones((4, *shape), np.float32), *np.ones((2, grid.columns), np.float32))
        self.seen = Comparison(*np.ones((2, *shape), np.float32), *np.zeros((4, *shape), np.uint8))
        self._edges, self._partners = np.zeros(0, int), np.zeros((3, 0), np.float32)
        """The columns to which one of another colour could wander, and that colour's direction."""
        self._picture, self._smooth, self._bare = grid.new_picture(), grid.new_picture(), grid.new_mask()
        self.lighting = Lighting(grid)

    @property
    def picture(self) -> Floats:
        """The empty belt in the present light."""
        colours: Floats = self.state.empty.transpose(1, 2, 0) * self.lighting.state.gains - BLACK
        return colours

    def learn(self, picture: Image, known_empty: bool) -> NotInspected | None:
        level = float(np.median(picture[::7, ::7], axis=(0, 1)).max())
        # A black belt is told from a dead lamp only by something bright that lies on it.
        if level < _DARKEST and np.count_nonzero(picture > LIT) < 12:
            return NotInspected(alarms.DARK_VIEW)
        problem = self._learn(picture, known_empty, smoothing=1)
        spread = float(np.median(self.state.spreads[0] / self.limits.length[0].clip(GREY * LIT)))
        self.state.is_rough = bool(problem) or spread > _ROUGH
        if not problem and spread * _MEAN_DEVIATIONS[0] < _TEXTURED * self.contrast:
            return None
        smoothing = max(int(self._grid.smallest_cells / 4) * 2 + 1, 3)
        if roughness(picture) < _HEAPED * max(level, LIT) and not self._learn(picture, known_empty, smoothing):
            return None
        return problem or self._learn(picture, known_empty, smoothing=1)

    def _learn(self, picture: Image, known_empty: bool, smoothing: int) -> NotInspected | None:
        smooth, self.state.smoothing = cv2.blur(picture, (smoothing, smoothing)), smoothing
        empty, bare = first_view(smooth, self.contrast, roughness(smooth) if smoothing > 1 else 0)
        if doubt := _doubt(smooth, bare, self.contrast, known_empty):
            return covered(doubt)
        self.state.empty[:] = empty.transpose(2, 0, 1) + BLACK
        self.lighting.begin(self.state.empty)
        self.state.spreads[:], self.state.inspections = 0, 0
        self.derive_limits()
        if problem := self.compare(picture, least_bare=0):
            return problem
        # A texture is of light and shade. A heap has many colours.
        if (
            smoothing > 1
            and np.median(self.seen.squared_tint / (self.seen.light * self.limits.length) ** 2) > _MANY_COLOURS**2
        ):
            return covered("it is as uneven as a heap")
        np.multiply(bare, np.uint8(255), out=self._bare)
        self._measure_spreads(1)
        self.derive_limits()
        return None

    def compare(self, picture: Image, least_bare: float = _LEAST_BARE) -> NotInspected | None:
        """`picture` must last until `follow`."""
        seen, lighting, smoothing = self.seen, self.lighting, self.state.smoothing
        self._picture = cv2.blur(picture, (smoothing, smoothing), self._smooth) if smoothing > 1 else picture
        if problem := lighting.measure(self._picture, self.state.empty):
            return problem
        least_tint = (_TINT_FOR_CONTRAST * self.contrast) ** 2
        compare_light(self._picture, lighting.by_row, lighting.by_column, self.limits, least_tint, seen)
        if len(self._edges):
            seen.tinted[:, self._edges] &= self._unlike_partners(least_tint)
        if add_tinted(seen) > (1 - least_bare) * seen.light.size:
            return covered("almost no bare belt is in view")
        return None

    def _evened_out(self, columns: Ints | slice) -> Floats:
        """These columns of the last picture as planes, in the light of the empty belt. Valid until the next call."""
        planes = self._picture[:, columns].transpose(2, 0, 1)
        evened = np.add(planes, BLACK, out=self._evened[..., : planes.shape[2]], dtype=np.float32)
        evened *= self.lighting.by_row.T[..., None]
        evened *= self.lighting.by_column[columns]
        return evened

    def follow(self, taken: Image) -> None:
        """Follows slow changes, away from the cells that items and their shadows have `taken`. It does so now and then,
        and whenever much else differs."""
        self.state.inspections += 1
        if self._follow_edges(taken):
            self.derive_limits()
        strays = cv2.countNonZero(cv2.subtract(self.seen.differing, taken, self._bare))
        is_due = self.state.inspections <= _FIRST_INSPECTIONS or self.state.inspections % _FOLLOW_EVERY == 0
        if not is_due and strays < _MANY_STRAYS * taken.size:
            return
        cv2.dilate(taken, _AROUND, self._bare)
        cv2.bitwise_not(self._bare, self._bare)
        self._measure_spreads(_SPREAD_RATE)
        # The first picture saw nothing of the belt under its product, so the next few count for more.
        rate = max(1 / (self.state.inspections + 1), _FOLLOW_RATE)
        evened = self._evened_out(np.s_[:])
        self._accumulate(evened, _STRAY_RATE)
        cv2.subtract(self._bare, self.seen.differing, self._bare)
        self._accumulate(evened, rate)
        self.lighting.absorb(self.state.empty)
        self.derive_limits()

    def _accumulate(self, evened: Floats, rate: float) -> None:
        for seen, empty in zip(evened, self.state.empty, strict=True):
            cv2.accumulateWeighted(seen, empty, rate, self._bare)

    def _follow_edges(self, taken: Image) -> bool:
        """A grey strip along the whole view, in the shade of a strip near it, is a rail or a belt that has shifted."""
        rows = taken[:: 1 + len(taken) // 24]
        filled = np.flatnonzero(np.add.reduce(rows, dtype=np.int32) > _FILLED * 255 * len(rows))
        moved = False
        for column in filled.tolist() if len(filled) < _MOST_SHIFTED * self._grid.columns else ():
            reach = 2 * self._wander.size
            near = self.limits.length[:, max(column - reach, 0) : column + reach + 1].mean(axis=0)
            along = self.seen.light[:, column] * self.limits.length[:, column]
            shade = np.median(along)
            even = (np.abs(along / shade - 1) < 3 * self.contrast) & (self.seen.coloured[:, column] == 0)
            if near.min() * 0.9 < shade < near.max() * 1.1 and even.mean() > _EVEN:
                self.state.empty[:, :, column] = np.median(self._evened_out(np.array([column])), axis=1)
                moved = True
        return moved

    def settle(self, taken: Image) -> None:
        """Widens the limits to take in the specks of the first picture, such as holes."""
        cv2.bitwise_not(cv2.dilate(taken, _AROUND, self._bare), self._bare)
        self._measure_spreads(1)
        self.derive_limits()

    def _measure_spreads(self, rate: float) -> None:
        """Of the `_bare` cells. One far beyond its limit counts as one at it, so that specks weigh little."""
        rows = np.s_[:: 1 + len(self._bare) // 64]
        weights = self._bare[rows] > 0
        along = self.seen.light[rows] * self.limits.length[rows]
        light = np.abs(along.clip(self.limits.least[rows], self.limits.most[rows]) - self.limits.length[rows])
        most_tint = np.maximum(self.limits.most_tint, (_TINT_FOR_CONTRAST * self.contrast * along) ** 2)
        tint = np.sqrt(self.seen.squared_tint[rows].clip(0, most_tint))
        lit = weights & (self.seen.light[rows] > _SHADED)  # Shade takes its colour from what casts it.
        for spread, strays, cells in zip(self.state.spreads, (light, tint), (weights, lit), strict=True):
            count = cells.sum(axis=0, dtype=np.float32)
            # A column with few bare cells keeps most of what it had.
            spread += rate * (np.einsum("rc,rc->c", strays, cells) - spread * count) / (count + 2)

    def derive_limits(self) -> None:
        """The limits of bare belt. Near a rail or a groove they take in both sides of it, since a belt wanders."""
        direction, length, slack, least, most, most_tint, own_colour = self.limits
        # Holes and grooves are too dark to have a colour of their own.
        for empty, plane in zip(self.state.empty, direction, strict=True):
            cv2.blur(empty, _COLOUR_CELLS, plane)
        direction /= np.sqrt(np.einsum("krc,krc->rc", direction, direction, out=length), out=length)
        np.einsum("krc,krc->rc", self.state.empty, direction, out=length)
        light, tint = self.state.spreads * np.array(_MEAN_DEVIATIONS, np.float32)[:, None]
        light = cv2.dilate(light[None], self._wander)
        np.maximum(length, GREY * LIT, out=slack)
        slack *= self.contrast
        np.maximum(slack, light, out=slack)
        cv2.erode(length, self._wander, least)
        cv2.dilate(length, self._wander, most)
        least -= slack
        most += slack
        most_tint[:] = np.maximum(tint, _LEAST_TINT) ** 2
        colours = self.state.empty[:, ::8].mean(axis=1)
        directions = colours / np.linalg.norm(colours, axis=0)
        own_colour[:] = np.tan(_BLEACHED * np.arccos((directions.sum(axis=0) / GREY).clip(0, 1))) ** 2
        columns, reach = np.arange(self._grid.columns), self._wander.size // 2
        beside = (columns + np.arange(-reach, reach + 1)[:, None]).clip(0, len(columns) - 1)
        cosines = (directions[:, beside] * directions[:, None]).sum(axis=0)
        self._edges = np.flatnonzero(cosines.min(axis=0) < np.cos(_TINT_FOR_CONTRAST * self.contrast / 2))
        self._partners = directions[:, beside[cosines.argmin(axis=0), columns][self._edges]]

    def _unlike_partners(self, least_tint: float) -> Image:
        seen = self._evened_out(self._edges)
        along = np.einsum("krc,kc->rc", seen, self._partners) ** 2
        tint = np.einsum("krc,krc->rc", seen, seen) - along
        unlike: Image = (tint > np.maximum(least_tint * along, self.limits.most_tint[self._edges])) * np.uint8(255)
        return unlike


def _doubt(picture: Image, bare: Image, contrast: float, known_empty: bool) -> str:
    """Why what was taken for belt may not be."""
    if bare.mean() < _LEAST_BARE_AT_START:
        return "too little bare belt is in view to learn it"
    if known_empty or bare.all():
        return ""
    if cv2.resize(bare.astype(np.float32), (3, 3), interpolation=cv2.INTER_AREA).min() < _LEAST_BARE:
        return "a part of it shows too little bare belt to learn it"
    colour = np.median(picture[~bare], axis=0)
    slack = 8 + contrast * colour.mean()
    alike = cv2.inRange(picture, colour - slack, colour + slack) * ~bare
    wide = cv2.countNonZero(cv2.erode(alike, np.ones((15, 15), np.uint8))) > _LARGEST_SHEET * alike.size
    return "it shows two wide surfaces, and either could be the belt" if wide else ""
