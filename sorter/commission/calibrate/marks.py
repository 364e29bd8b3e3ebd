"""Maps the marks and the guides of an empty belt, from frames that show it going by."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from sorter.camera.frames import Format
from sorter.commission.calibrate.frame_series import KeptFrame
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.core.images import Image
from sorter.vision.background.belt import BeltBackground
from sorter.vision.background.first_view import runs
from sorter.vision.background.marks import BARE
from sorter.vision.grid import Grid
from sorter.vision.outlines.foreground import Foreground
from sorter.vision.view.blind_strips import BlindStrips
from sorter.vision.view.calibration import Calibration
from sorter.vision.view.stored_view import StoredView

_MOST_CELLS = 8_000_000
_STEP = 0.4  # Of a view, from one frame that is used to the next.
_SQUARE = np.ones((3, 3), np.uint8)


def with_marks(config: LineFile, view: StoredView, format: Format, frames: Iterable[KeptFrame]) -> StoredView:
    """What has a colour of its own is left out, since it may be product."""
    grid = Grid(config, format)
    light, picture, mask = Calibration(config, grid, view), grid.new_picture(), grid.new_mask()
    background, strips = BeltBackground(grid, config.vision.contrast), BlindStrips(grid)
    foreground = Foreground(grid, background)
    light.try_on(view.raw)
    grid.sample(light.correct(view.raw), picture)
    if problem := background.learn(picture, known_empty=True):
        raise Fault(f"The belt cannot be stored. {problem.alarm}")
    parts: list[Image] = []
    first_mm, mapped = math.nan, 0
    for kept in frames:
        first_mm = first_mm if parts else kept.belt_mm
        row = round((kept.belt_mm - first_mm) / grid.cell_mm)
        if parts and row < mapped - (1 - _STEP) * grid.rows:
            continue
        if row > mapped:  # No frame shows the belt between.
            parts.append(np.full((min(row - mapped, grid.rows), grid.columns), BARE, np.uint8))
            first_mm, mapped = first_mm + (row - mapped - len(parts[-1])) * grid.cell_mm, mapped + len(parts[-1])
            row = mapped
        if (row + grid.rows) * grid.columns > _MOST_CELLS:
            longest_m = _MOST_CELLS / grid.columns * grid.cell_mm / 1000
            raise InputError(f"The recording shows over {longest_m:.0f} m of belt. Two laps are enough.")
        raw = light.correct(kept.raw)
        grid.sample(raw, picture)
        if problem := background.compare(picture):
            raise Fault(f"The belt cannot be mapped at {kept.belt_mm:.0f} mm. {problem.alarm}")
        foreground.find(kept.belt_mm, raw)
        strips.update(picture, foreground.mask, foreground.coloured)
        cv2.subtract(foreground.mask, cv2.dilate(foreground.surely_coloured(), _SQUARE), mask)
        parts.append(np.where(mask, cv2.convertScaleAbs(background.seen.light, alpha=BARE), BARE)[mapped - row :])
        mapped = row + grid.rows
        background.follow(foreground.mask)
    marks = np.concatenate(parts)
    guides_mm = np.array(runs(strips.state.lacking), float).reshape(-1, 2) * grid.cell_mm
    return replace(view, marks=marks if (marks != BARE).any() else None, guides_mm=guides_mm)
