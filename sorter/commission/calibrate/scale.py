"""The step in which a printed board rides through the view: the scale, the lens, the travel and the belt's count.

The count is taken in the board's millimetres, and the outlets' distances in the count's. So a misread gauge changes the
sizes that rules see, and moves no pulse. A board that lies too low leaves the count right, and only the scale wrong.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sorter.commission.calibrate.frame_series import FrameSeries, capture_series
from sorter.commission.calibrate.lens_fit import fit_lens
from sorter.commission.calibrate.motion import MeasuredTravel, five_figures, measure_motion, motion_values
from sorter.commission.calibrate.printout import PRINTED_PERCENT
from sorter.commission.session import CalibrationSession, Step
from sorter.config.camera import LensConfig
from sorter.config.toml_file import Key
from sorter.core.errors import Fault
from sorter.core.images import Floats
from sorter.vision.calibration_target import Corners, find_corners
from sorter.vision.lens import Flattener

_MOST_FRAMES = 16
_MOST_MISS_PX = 1.5
_MOST_SKEW_DEG, _MOST_TILT = 10, 0.1
_HARMLESS_MM = 0.25
_COVERED = 0.7  # Of the view's width.
_MOST_PASSES = 4
_LAY = (
    "Lay the board flat under the camera, with its long side across the belt. Raise it to the height of the "
    "product's widest part, on card or on a book, so that it rides along without slipping."
)


class BoardPass(NamedTuple):
    belt_mm: Floats
    corners: list[Corners]


class Geometry(NamedTuple):
    mm_per_px: float
    lens: LensConfig
    motion: MeasuredTravel
    miss_px: float
    covered: float
    """The share of the view's width that the board has been in."""

    @property
    def bends_mm(self) -> float:
        """How far out a point at the image's rim would be with no lens."""
        shares = np.stack(np.meshgrid(*[np.linspace(0, 1, 5)] * 2), axis=-1).reshape(-1, 2)
        errors = Flattener(self.lens).flatten(shares * self.lens.size_px) - (shares - 0.5) * self.lens.size_px
        return float(np.hypot(*errors.T).max()) * self.mm_per_px


def find_board(series: FrameSeries) -> BoardPass:
    """Without the first frame if it can be spared: a wrong latency cancels only at a steady speed."""
    frames = series.frames[:: math.ceil(len(series.frames) / _MOST_FRAMES)]
    found = [(each.belt_mm, corners) for each in frames if (corners := find_corners(series.grey(each)))]
    if len(found) < 2:
        raise Fault(
            f"The board was found in {len(found)} of {len(frames)} frames. Lay it in the view, face up, "
            "and check the focus and the exposure with `sorter camera focus`."
        )
    positions_mm, seen = zip(*(found[1:] if len(found) > 3 else found), strict=True)
    return BoardPass(np.array(positions_mm), list(seen))


def measure_geometry(board_passes: Sequence[BoardPass], size_px: list[int], printed_percent: float) -> Geometry:
    fit = fit_lens([board_pass.corners for board_pass in board_passes], size_px)
    if not fit.miss_px <= _MOST_MISS_PX:
        raise Fault(f"No lens explains the board to within {fit.miss_px:.1f} px. It must lie flat, and must not turn.")
    mm_per_px = fit.mm_per_px * printed_percent / 100
    motion = measure_motion(board_passes[0].belt_mm, fit.places_px[0], mm_per_px)
    if abs(motion.skew_deg) > _MOST_SKEW_DEG:
        raise Fault(f"The camera is {abs(motion.skew_deg):.0f}° askew. Turn it until the belt runs along an edge.")
    if np.abs(fit.lens.tilt).max() > _MOST_TILT:
        raise Fault("The camera looks at the board from the side. Level the board, and aim the camera straight at it.")
    across = 1 if motion.travel in ("left", "right") else 0
    reached_px = np.concatenate([each.image_px[:, across] for one in board_passes for each in one.corners])
    lens = fit.lens.model_copy(update={"skew_deg": motion.skew_deg})
    return Geometry(mm_per_px, lens, motion, fit.miss_px, float(np.ptp(reached_px)) / size_px[across])


def lens_values(geometry: Geometry, had_one: bool) -> dict[Key, object]:
    """A line whose lens is true enough is spared the work."""
    lens = geometry.lens
    if geometry.bends_mm < _HARMLESS_MM:
        return {("camera", "lens"): None} if had_one else {}
    places = {"size_px": 0, "distortion": 5, "off_centre_px": 1, "tilt": 5, "skew_deg": 3}
    return {("camera", "lens", key): (np.round(getattr(lens, key), n) + 0).tolist() for key, n in places.items()}


def _run(session: CalibrationSession) -> None:
    technician, board_passes = session.technician, []
    technician.say("This needs the pages that `sorter calibrate --board board.pdf` makes.")
    if session.config.camera.scan == "line":
        message = "a board cannot measure a line-scan camera. State mm_per_px, as docs/machines.md describes."
        raise session.config.camera.error(("scan",), message)
    percent = technician.number("What does the gauge on page 2 read, with a bank card on it?", *PRINTED_PERCENT, 100)
    technician.wait(_LAY)
    while True:
        series = capture_series(session, views=1, at_set_speed=False)
        board_passes.append(find_board(series))
        geometry = measure_geometry(board_passes, [series.format.width_px, series.format.height_px], percent)
        again = f"The board has covered {100 * geometry.covered:.0f} % of the view's width. Measure further out too?"
        if (
            geometry.covered >= _COVERED
            or len(board_passes) == _MOST_PASSES
            or not technician.agrees(again, usually=True)
        ):
            break
        technician.wait("Lay it under the camera again, against a side of the view that it has not reached.")
    technician.say(
        f"The board fits to {geometry.miss_px:.2f} px. The camera is {abs(geometry.motion.skew_deg):.1f}° askew, "
        f"and with its lens would misplace items by up to {geometry.bends_mm:.1f} mm."
    )
    session.facts["board"] = {key: round(getattr(geometry, key), 3) for key in ("miss_px", "bends_mm", "covered")}
    values: dict[Key, object] = {("camera", "mm_per_px"): five_figures(geometry.mm_per_px)}
    session.save(
        values | motion_values(session, geometry.motion) | lens_values(geometry, bool(session.config.camera.lens))
    )


SCALE = Step(
    "scale",
    "the scale, the lens, the direction of travel and the belt's count, from a printed board",
    _run,
    applies=lambda config: not config.is_chute,
)
