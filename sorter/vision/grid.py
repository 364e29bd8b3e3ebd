"""The coarse grid on which items are found, and its conversions to pixels and millimetres.

Whatever way the belt travels in the image, columns run across it from lane 0, and rows run from the
downstream edge (row 0, where items leave) to the upstream edge, so that `belt_mm` grows with the row.
Boxes are [left, downstream, right, upstream], in cells. With `camera.lens`, the cells are square on the belt and
bent in the image, so only sampling and the conversions to and from pixels know of the lens.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from sorter.camera.frames import Format, lag_mm
from sorter.camera.raw import shape_of
from sorter.config.line import LineFile
from sorter.core.compiled import Picture, Strided, kernel
from sorter.core.images import Floats, Image, Ints
from sorter.core.items import Place
from sorter.core.status import View
from sorter.engine.model import Model
from sorter.vision.lens import Flattener

_LEAST_CELLS, _USUAL_CELLS = 4, 32  # On the view's shorter side.
_LOOSE_CELL_PX, _CARRIED_CELL_PX = 6, 16  # Loose items touch, and a coarser grid would not show where.
_LEAST_FILL = 0.6  # Of the square around the smallest item.
_SIDES = np.array([[0, 0.5], [0.5, 0], [1, 0.5], [0.5, 1]])
_RIM = np.vstack([_SIDES, [[0, 0], [1, 0], [0, 1], [1, 1]]])
_FROM_PLACES = np.array([[0, 1, 0, 1], [1, 0, 1, 0], [0, -0.5, 0, 0.5], [-0.5, 0, 0.5, 0]])
_TO_PLACES = np.array([[0, 0.5, 0, -1], [0.5, 0, -1, 0], [0, 0.5, 0, 1], [0.5, 0, 1, 0]])


class Grid:
    def __init__(self, config: LineFile, format: Format) -> None:
        self.format, self.camera, self._config = format, config.camera, config
        camera, mm_per_px = self.camera, self.camera.mm_per_px
        self.mm_per_px, self.smallest_mm = mm_per_px, config.vision.smallest_item_mm
        cell_px = min(self.smallest_mm / 2 / mm_per_px, _CARRIED_CELL_PX)
        if not config.has_carriers:
            cell_px = min(cell_px, _LOOSE_CELL_PX, min(format.width_px, format.height_px) / _USUAL_CELLS)
        self.cell_px = max(int(cell_px) // 2 * 2, 2)
        self.cell_mm = self.cell_px * mm_per_px  # Guard: a known image gives known millimetres.
        self.smallest_cells = max(self.smallest_mm / self.cell_mm, 2.0)
        """The width of the smallest item."""
        self.least_cells = round(_LEAST_FILL * self.smallest_cells**2)
        self._sideways = camera.sideways
        self._flipped = camera.travel in ("down", "right")
        size_px, lens, self._lens = [format.width_px, format.height_px], camera.lens, None
        if lens:
            if lens.size_px != size_px:
                message = "was measured on images of {}×{} px, and these have {}×{}.".format(*lens.size_px, *size_px)
                raise camera.error(("lens",), f"{message} Run `sorter calibrate scale`, or remove it.")
            self._lens = Flattener(lens)
            self._corner_px, flat_px = self._lens.view(self._sideways)
            size_px = [round(each) for each in flat_px]
        along_px, across_px = size_px[:: 1 if self._sideways else -1]
        self.length_mm, self.width_mm = along_px * mm_per_px, across_px * mm_per_px
        self.rows, self.columns = along_px // self.cell_px, across_px // self.cell_px
        if min(self.rows, self.columns) < _LEAST_CELLS:
            message = f"its frames of {format.width_px}×{format.height_px} px are too small to find items in."
            raise camera.error((), f"{message} Use at least {_LEAST_CELLS * self.cell_px} px a side.")
        left_over_px = along_px % self.cell_px if self._flipped else 0
        # Boxes go from cells to pixels by a matrix and an offset.
        self._offset_px = self._swap(self._flip(np.zeros((1, 4)))) * self.cell_px
        self._to_px = self._swap(self._flip(np.eye(4))) * self.cell_px - self._offset_px
        self._from_px = self._to_px.T / self.cell_px**2
        self.block_mm = format.block_px * mm_per_px
        self.lag_mm = lag_mm(camera, format)
        """How far the belt is past a frame's position when that frame is complete."""
        self._first_row_mm = left_over_px * mm_per_px - self.length_mm / 2

    def in_rgb(self) -> "Grid":
        """The same, for demosaiced frames."""
        return Grid(self._config, replace(self.format, pixels="RGB8"))

    def view(self, exposure_s: float = 0, frame_rate_hz: float = 0) -> View:
        return View(self.width_mm, self.length_mm, exposure_s, frame_rate_hz, block_mm=self.block_mm)

    def zoom_for(self, model: Model) -> float:
        return model.zoom(self.mm_per_px, self.format.height_px, self.format.width_px)

    def new_picture(self) -> Image:
        return np.zeros((self.rows, self.columns, 3), np.uint8)

    def new_mask(self) -> Image:
        return np.zeros((self.rows, self.columns), np.uint8)

    def sample(self, raw: Image, picture: Image) -> None:
        """One RGB sample from the middle of each cell, with no demosaicing."""
        if self._lens:
            raw.take(self._sites, out=picture, mode="clip")
            return
        middle, step = self.cell_px // 4 * 2, self.cell_px
        planes = (plane[middle::step, middle::step] for plane in self.format.planes(raw))
        cells = [(each.T if self._sideways else each)[: self.rows, : self.columns] for each in planes]
        red, green, blue = (each[::-1] for each in cells) if self._flipped else cells
        _interleave(red, green, blue, picture)

    @cached_property
    def _sites(self) -> Ints:
        """Where each of the picture's values lies in a frame. A cell beyond the image's side repeats that side."""
        rows, columns = np.indices((self.rows, self.columns)).reshape(2, -1) + 0.5
        points = self._bent(np.column_stack([columns, rows] * 2), _SIDES[:1])[:, 0]
        format = self.format
        x, y = (
            2 * np.rint((points - 1) / 2).astype(int).clip(0, (format.width_px // 2 - 1, format.height_px // 2 - 1)).T
        )
        sites = np.arange(np.prod(shape_of(format)), dtype=np.int32).reshape(shape_of(format))
        colours = np.column_stack([plane[y, x] for plane in format.planes(sites)])
        return colours.astype(np.intp).reshape(self.rows, self.columns, 3)

    def row_mm(self, frame_mm: float, row: float) -> float:
        return frame_mm + self._first_row_mm + row * self.cell_mm

    def row_at(self, frame_mm: float, belt_mm: float) -> float:
        return (belt_mm - frame_mm - self._first_row_mm) / self.cell_mm

    def to_pixels(self, boxes: Floats) -> Floats:
        """Each result holds all of its box."""
        if self._lens:
            rims = self._bent(boxes, _RIM)
            return np.hstack([rims.min(axis=1), rims.max(axis=1)])
        return self._straight(boxes)

    def from_pixels(self, boxes: Floats) -> Floats:
        if self._lens:  # An item touches its box near the middle of each side, and seldom at a corner.
            sides = self._lens.flatten(_points(boxes, _SIDES)) - self._corner_px
            boxes = sides[:, [0, 1, 2, 3], [0, 1, 0, 1]]
        cells: Floats = (boxes - self._offset_px) @ self._from_px
        return cells

    def to_places(self, frame_mm: float, boxes: Floats) -> Floats:
        """Rows of `Place` fields."""
        places: Floats = boxes @ _TO_PLACES * self.cell_mm
        places[:, 0] += self.row_mm(frame_mm, 0)
        return places

    def to_boxes(self, frame_mm: float, places: Sequence[Place]) -> Floats:
        rows = np.fromiter(chain.from_iterable(places), np.float64).reshape(-1, 4)
        rows[:, 0] -= self.row_mm(frame_mm, 0)
        boxes: Floats = rows @ _FROM_PLACES / self.cell_mm
        return boxes

    def centres_px(self, cells: Ints) -> Floats:
        """Where these cells, each a column and a row, lie in the image."""
        return self.to_pixels(np.tile(cells.reshape(-1, 2) + 0.5, 2))[:, :2]

    def as_in_image(self, cells: Floats) -> Floats:
        """A part of the grid, turned as the image shows it."""
        cells = cells[::-1] if self._flipped else cells
        return np.ascontiguousarray(cells.swapaxes(0, 1) if self._sideways else cells)

    def flattened(self, points_px: Floats) -> Floats:
        """Points of the image, as a true lens would show them."""
        return self._lens.flatten(points_px) if self._lens else points_px

    @property
    def shutter_axis(self) -> int:
        """The axis of the grid along which the image's rows follow each other."""
        return int(self._sideways)

    def _straight(self, boxes: Floats) -> Floats:
        pixels: Floats = boxes @ self._to_px + self._offset_px
        return pixels

    def _bent(self, boxes: Floats, shares: Floats) -> Floats:
        assert self._lens
        return self._lens.bend(_points(self._straight(boxes), shares) + self._corner_px)

    def _flip(self, boxes: Floats) -> Floats:
        return boxes[:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, self.rows, 0, self.rows) if self._flipped else boxes

    def _swap(self, boxes: Floats) -> Floats:
        return boxes[:, [1, 0, 3, 2]] if self._sideways else boxes


def _points(boxes: Floats, shares: Floats) -> Floats:
    """[boxes, shares, 2]: the points at these shares of each box's width and height."""
    points: Floats = boxes[:, None, :2] * (1 - shares) + boxes[:, None, 2:] * shares
    return points


@kernel(checked=False)
def _interleave(red: Strided, green: Strided, blue: Strided, picture: Picture) -> None:
    assert red.shape == green.shape == blue.shape == picture.shape[:2]
    for row in range(len(picture)):
        for column in range(picture.shape[1]):
            picture[row, column, 0], picture[row, column, 1] = red[row, column], green[row, column]
            picture[row, column, 2] = blue[row, column]
