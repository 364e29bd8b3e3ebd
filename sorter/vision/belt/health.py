"""Judges each inspection as a whole: whether the camera can have seen what passed, and is clean and in focus."""

import math
from dataclasses import dataclass, field
from statistics import median

import cv2
import numpy as np

from sorter.camera.frames import Frame
from sorter.config.line import Vision
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.compiled import Mask, Plane, kernel
from sorter.core.images import Floats, Image
from sorter.core.items import NotInspected
from sorter.vision.boxes import box_at, cells_in, grown
from sorter.vision.grid import Grid
from sorter.vision.outlines.blobs import at
from sorter.vision.outlines.outlines import Outlines
from sorter.vision.outlines.segmenter import Segmenter
from sorter.vision.view.belt_texture import SHIFT_PX, BeltTexture, Visibility
from sorter.vision.view.blind_strips import BlindStrips
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.sharpness import blur_px

_MANY = 5
_BRIGHT = 80
_EMPTY_SHARE = 0.02
_STANDING_EVERY, _SUSPECT_INSPECTIONS, _STANDING_INSPECTIONS, _SAME_COLOUR = 3, 2, 9, 12
_FAINT = (0.4, 1.6)  # The light of a spot on the belt.
_SPOTS_OVER_MM = 3000.0
_LEAST_SPOT_MM2 = 100.0  # However small it is, a spot costs a pulse.
_MOST_SPOTS_AT_ONCE = 0.02  # So that one large object is not dirt.
_DIRTY_SHARE, _CLEAN_SHARE = 0.005, 0.003
_FOCUS_ITEMS, _FOCUS_EVERY, _FOCUS_PX = 5, 16, 96
_HOPELESS_BLUR = 2.25  # Of the blur that is allowed.
_WIDTH_OF_BLUR = math.sqrt(2 * math.pi)  # Of an edge, in deviations of its blur.
_SQUARE = np.ones((3, 3), np.uint8)


@dataclass
class HealthState:
    standing: Image
    """For how many inspections in a row each cell has held the same thing."""
    last_picture: Image
    inspections: int = 0
    dim_items: int = 0
    spots: float = 0
    spotted: bool = False
    blurs_px: list[float] = field(default_factory=list)


class ViewHealth:
    def __init__(self, options: Vision, grid: Grid, segmenter: Segmenter, calibration: Calibration) -> None:
        self._grid, self._segmenter, self._foreground = grid, segmenter, segmenter.foreground
        # Stored frames may be drawn, with a belt that is perfectly plain or the same in each.
        demanded = grid.camera.is_live and not options.plain_belt
        self.texture = BeltTexture(grid.format, grid.mm_per_px, demanded)
        self.blind = BlindStrips(grid)
        self._calibration = calibration
        self.state = HealthState(grid.new_mask(), grid.new_picture())
        self._same, self._change = grid.new_mask(), grid.new_picture()
        self._most_blur_px = options.max_blur_px

    def vouches_mm(self, frame: Frame, raw: Image, product: Floats) -> float | NotInspected:
        """For how much belt this inspection can stand. `product` in a new place, or moving texture, proves sight."""
        mask = self._foreground.mask
        if not self.state.inspections and cv2.countNonZero(mask) < _EMPTY_SHARE * mask.size:
            self.texture.learn(raw)
        self.state.inspections += 1
        if frame.unchanged_over_mm and self._stayed(product, frame.unchanged_over_mm / self._grid.cell_mm):
            return NotInspected(alarms.CAMERA_FROZEN)
        vouches_mm = math.inf
        if len(product) >= _MANY or ((at(self.state.standing, product) <= 1) & (at(mask, product) > 0)).any():
            self.texture.saw_product()
        elif (sight := self.texture.judge(raw, frame.belt_mm)) is Visibility.BLIND:  # Guard: the lens is covered.
            return NotInspected(alarms.NOTHING_MOVES)
        elif sight is Visibility.UNPROVEN:
            vouches_mm = SHIFT_PX * self._grid.mm_per_px
        self.blind.guides[:] = self._calibration.guides & self._calibration.state.fits
        self.blind.update(self._segmenter.picture, mask, self._foreground.coloured)
        return vouches_mm

    def _stayed(self, boxes: Floats, rows: float) -> bool:
        """A picture can truly come again only if each item has a twin, as far from it as the belt has moved."""
        points = np.vstack([boxes[:, [0, edge, 2, edge]] for edge in (1, 3)])
        inset = (boxes[:, 3] - boxes[:, 1]) / 4
        points[:, [1, 3]] += np.concatenate([inset - rows, rows - inset])[:, None]
        points = points[(points[:, 1] >= 0) & (points[:, 1] < self._grid.rows)]
        return bool(2 * np.count_nonzero(at(self._foreground.mask, points)) < len(points))

    def dim_items(self, items: int) -> int:
        """On a dark belt, only bright product shows that the lamp is on. If this inspection has items and none is
        bright, how many have come since the last that was."""
        if not items or not self._segmenter.background.lighting.is_dark:
            return 0
        colours = self._segmenter.picture[self._foreground.mask.view(bool)]
        lit = np.count_nonzero(colours > _BRIGHT) >= self._grid.least_cells
        self.state.dim_items = 0 if lit else self.state.dim_items + items
        return self.state.dim_items

    def passed(self, raw: Image, belt_mm: float, outlines: Outlines, usual_cells: float) -> None:
        """This much more belt was inspected. `usual_cells` is the product's area, or 0 if a detector names it."""
        if belt_mm < self._grid.cell_mm:
            return
        if self.state.inspections % _STANDING_EVERY == 0 or self.state.standing.max() > _SUSPECT_INSPECTIONS:
            self._count_standing()
        self._count_spots(belt_mm, outlines, usual_cells)
        if len(outlines.boxes) and (
            len(self.state.blurs_px) < _FOCUS_ITEMS or self.state.inspections % _FOCUS_EVERY == 0
        ):
            self._measure_blur(raw, outlines.boxes[len(outlines.boxes) // 2])

    def _count_standing(self) -> None:
        """Product that comes in lanes or pockets fills the same cells too, but with ever other colours."""
        picture, same = self._segmenter.picture, self._same
        cv2.cvtColor(cv2.absdiff(picture, self.state.last_picture, self._change), cv2.COLOR_RGB2GRAY, same)
        cv2.threshold(same, _SAME_COLOUR, 255, cv2.THRESH_BINARY_INV, same)
        same &= self._foreground.mask
        self.state.standing &= cv2.erode(same, _SQUARE, same)
        self.state.standing += self.state.standing < 255
        self.state.standing &= self._foreground.mask
        self.state.last_picture[:] = picture

    def _count_spots(self, belt_mm: float, outlines: Outlines, usual_cells: float) -> None:
        """They are faint and grey. So is rice, so with no detector to name it they must be smaller than the product."""
        grid, light = self._grid, self._segmenter.background.seen.light
        area_mm2 = _spots_mm2(outlines, self._foreground.coloured, light, grid.cell_mm, usual_cells / 2 or math.inf)
        spots_mm = min(area_mm2 / grid.width_mm, _MOST_SPOTS_AT_ONCE * grid.length_mm)
        self.state.spots += (spots_mm - self.state.spots * min(belt_mm, _SPOTS_OVER_MM)) / _SPOTS_OVER_MM
        self.state.spotted = self.state.spots > (_CLEAN_SHARE if self.state.spotted else _DIRTY_SHARE)

    def _measure_blur(self, raw: Image, box: Floats) -> None:
        """On the side of one item."""
        left, top, right, low = self._grid.to_pixels(grown(box[None], 3))[0].clip(0).astype(int) & ~1
        patch = raw[top:low, left:right][:_FOCUS_PX, :_FOCUS_PX]
        if min(patch.shape[:2]) >= 16:
            rgb, sideways = self._grid.format.as_rgb(patch), bool(self._grid.shutter_axis)
            # Edges that are too soft to be found at full size show at half of it.
            half = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            blur = blur_px(rgb, sideways, least_points=10) or 2 * (blur_px(half, sideways, least_points=5) or 0)
            if blur:
                self.state.blurs_px = [*self.state.blurs_px, blur][-_FOCUS_ITEMS:]

    @property
    def _edge_px(self) -> float:
        return _WIDTH_OF_BLUR * median(self.state.blurs_px) if len(self.state.blurs_px) == _FOCUS_ITEMS else 0

    @property
    def is_too_blurred(self) -> bool:
        """For a model's scores to mean anything."""
        return self._edge_px > _HOPELESS_BLUR * self._most_blur_px

    @property
    def warnings(self) -> list[Alarm]:
        grid, lighting = self._grid, self._segmenter.background.lighting
        found = lighting.warnings
        if self.blind.state.strips:
            from_mm, to_mm = (
                edge * grid.cell_mm for edge in max(self.blind.state.strips, key=lambda each: each[1] - each[0])
            )
            found.append(alarms.BLIND_STRIP(from_mm=from_mm, to_mm=to_mm))
        if np.count_nonzero(self.state.standing >= _STANDING_INSPECTIONS) >= grid.least_cells:
            found.append(alarms.SMEARED_WINDOW)
        if self._edge_px > self._most_blur_px:
            found.append(alarms.BLURRED(width_px=self._edge_px))
        if self.state.spotted:
            found.append(alarms.DIRTY_BELT(why="it carries many faint spots"))
        elif lighting.state.filmed:
            found.append(alarms.DIRTY_BELT(why="parts of it have changed their shade since the start"))
        return found


@kernel()
def _spots_mm2(outlines: Outlines, coloured: Mask, light: Plane, cell_mm: float, most_cells: float) -> float:
    area_mm2 = 0.0
    for index in range(len(outlines.scores), len(outlines.boxes)):
        left, top, right, low = cells_in(box_at(outlines.boxes, index, 0), len(light), light.shape[1])
        cells, total, colour = 0, 0.0, 0
        for row in range(top, low):
            for column in range(left, right):
                if outlines.owners[row, column] == index + 1:
                    cells, total, colour = cells + 1, total + light[row, column], colour | coloured[row, column]
        if not colour and cells < most_cells and _FAINT[0] * cells < total < _FAINT[1] * cells:
            area_mm2 += max(cells * cell_mm**2, _LEAST_SPOT_MM2)
    return area_mm2
