"""An engine earns trust on the device: on stored frames, it must decide as the ONNX file does in floating point."""

from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

from sorter.core.errors import Fault, InputError
from sorter.core.images import Image, files_under, read_image
from sorter.engine.decisions import Agreement, DecisionRule, ious
from sorter.engine.findings import Detections, candidates
from sorter.engine.interface import USUAL_CANVAS_PX, Canvas
from sorter.engine.model import Model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine

DRAWN_FRAMES = Path(__file__).with_name("check_frames")
LEAST_ITEMS = 10

_SHEET_PX = (1024, 1280)  # Large, so that a loss of precision far from the origin shows.
_MOST_FRAMES = 16
_ENOUGH_ITEMS = 200
_TIE = 0.04
_SAME_PLACE_IOU = 0.7
_BRIEF_SHEETS = 4
_BRIEF_ITEMS = 20
_BRIEF_TIE = 0.1  # Whole-number arithmetic rounds otherwise than its floating-point model, in any layer.


class EngineCheck:
    """Sheets made from stored frames, with what the ONNX file finds on them.

    A `brief` one is for the CPU, at each start. It has a few small sheets, and makes do with the `items` on them.
    With no `folder`, it takes the `check_frames` beside the model, or else the drawn seeds.
    """

    def __init__(self, model: Model, folder: Path | None, confidence: float, threads: int, brief: bool = False) -> None:
        self._brief = brief
        self._rule = DecisionRule(
            confidence, lambda a, b: ious(a[:, None], b) > _SAME_PLACE_IOU, _BRIEF_TIE if brief else _TIE
        )
        self.reference = OnnxRuntimeEngine(model, threads, in_float=True)
        self._reference = self.reference.canvas(*(USUAL_CANVAS_PX if brief else _SHEET_PX))
        self.size_px = self._reference.pixels.shape[:2]
        self._sheets: list[tuple[Image, Detections]] = []
        self.items = 0.0
        if not folder and (model.path.parent / DRAWN_FRAMES.name).is_dir():
            folder = model.path.parent / DRAWN_FRAMES.name
        most = None if not brief else _MOST_FRAMES if folder else _BRIEF_SHEETS
        for sheet, repeats in islice(_sheets(_frames(folder or DRAWN_FRAMES), *self.size_px), most):
            found = self._find(self._reference, sheet, len(sheet))
            if (items := len(self._rule.items(found))) or (brief and not self._sheets):
                self._sheets.append((sheet, found))
            self.items += items / repeats
            if self.items >= (_BRIEF_ITEMS if brief else _ENOUGH_ITEMS):
                break
        if self.items < LEAST_ITEMS and not brief:  # Two engines that find nothing would always agree.
            raise InputError(
                f"{model.path} finds {self.items:.0f} items in {folder or 'the drawn seeds that come with sorter'}, "
                f"and checking an engine takes {LEAST_ITEMS}. Set engine.check_frames, in the line file, to a folder "
                "of colour pictures of your product."
            )

    def examine(self, canvas: Canvas) -> int:
        """Runs every sheet on a canvas of `size_px`, and the first at each height, or at one if it is brief.

        Returns the number of decisions compared. A change in any is a `Fault`.
        """
        first = self._sheets[0][0]
        runs = [(sheet, len(sheet), expected) for sheet, expected in self._sheets]
        heights = canvas.heights[:-1]
        for rows in heights[len(heights) // 3 :][:1] if self._brief else heights:
            runs.append((first, rows, self._find(self._reference, first, rows)))
        total = sum(
            (self._rule.compare(expected, self._find(canvas, sheet, rows)) for sheet, rows, expected in runs),
            Agreement(),
        )
        if total.changed:  # Guard: every score is 0.
            raise Fault(f"it changes {total.changed} of the ONNX file's {total.decisions} decisions on stored frames")
        return total.decisions

    def _find(self, canvas: Canvas, sheet: Image, rows: int) -> Detections:
        canvas.pixels[:] = sheet
        return candidates(canvas.run(rows), self._rule.confidence - self._rule.tie)


def _frames(folder: Path) -> Iterator[Image]:
    if not (paths := files_under(folder)):
        raise InputError(f"{folder}: holds no image. Set engine.check_frames to a folder of pictures of your product.")
    return map(read_image, paths[:: -(-len(paths) // _MOST_FRAMES)])


def _sheets(frames: Iterator[Image], height_px: int, width_px: int) -> Iterator[tuple[Image, float]]:
    """A large frame is cut up and a small one repeated. Each sheet comes with how often its pixels repeat."""
    for frame in frames:
        for top, left in product(range(0, frame.shape[0], height_px), range(0, frame.shape[1], width_px)):
            # The last piece of a row or column is moved back, so that it is no sliver.
            piece = frame[: top + height_px, : left + width_px][-height_px:, -width_px:]
            sheet = np.pad(piece, [(0, height_px - piece.shape[0]), (0, width_px - piece.shape[1]), (0, 0)], "wrap")
            yield sheet, sheet.size / frame[top : top + height_px, left : left + width_px].size
