"""Judges a picture's exposure, focus, colours and evenness of light."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from sorter.commission.doctor.check import Check, of_alarm, of_message
from sorter.commission.doctor.frame import CheckedFrame, FrameContents, contents_of, warm
from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.images import Image
from sorter.vision.grid import Grid
from sorter.vision.view.calibration import Calibration

Recognise = Callable[[Image], float]
"""How much good product the model finds in an RGB picture."""

CLIPPED = 250

_SOFT_PX, _BLURRED_PX = 2.2, 4.5
_DARK = 40
_SOME_CLIPPED, _MOST_CLIPPED = 0.2, 0.7
_LEAST_CELLS = 12
_UNEVEN = 0.7
_SHIFTED_TIMES, _SHIFTED_LEVELS = 3.0, 1.5
_SWAPPED = {"BayerRG8": "BayerBG8", "BayerBG8": "BayerRG8", "BayerGR8": "BayerGB8", "BayerGB8": "BayerGR8"}
_SITES = ("BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8")


def calibrated_picture_checks(config: LineFile, frame: CheckedFrame, recognise: Recognise | None) -> list[Check]:
    """Of a picture as the camera gives it. Where a stored view evens the light out, that is judged afterwards."""
    checks, name = list(picture_checks(config, frame, recognise)), "calibration"
    try:
        calibration = Calibration(config, Grid(config, frame.format))
    except InputError as error:
        return [*checks, of_message(name, "fail", error)]
    calibration.try_on(frame.raw)
    if alarm := calibration.state.refusal or calibration.state.warning:  # Guard: doctor names a stale calibration.
        checks.append(of_alarm(name, "fail" if calibration.state.refusal else "warn", alarm))
    elif calibration.state.fits:
        checks.append(Check(name, "ok", "The camera still shows the stored empty view."))
    evened = calibration.correct(frame.raw)
    if evened is frame.raw:
        return checks
    light = [each for each in picture_checks(config, CheckedFrame(frame.format, evened)) if each.name == "camera light"]
    return [each for each in checks if each.name != "camera light"] + light


def picture_checks(config: LineFile, frame: CheckedFrame, recognise: Recognise | None = None) -> Iterator[Check]:
    contents = contents_of(config, frame)
    in_view = int(contents.things.sum()) >= _LEAST_CELLS
    if np.quantile(contents.picture.max(axis=2), 0.999) < _DARK:
        detail = "The camera's view is dark: the lamp is off, the lens is capped, or a black belt has nothing on it."
        fix = "Check the lamp, the lens and camera.exposure_us, with product in view."
        yield Check("camera exposure", "warn", detail, fix)
        return
    exposure = _exposure(contents, in_view)
    yield exposure
    if shifted := _shifted_pattern(config, frame):
        yield shifted
        return
    blur_px = frame.blur_px(config.camera.sideways)
    if blur_px is not None or in_view:
        yield _focus(blur_px, soft_px(frame), small_items=in_view and not config.has_carriers)
    if contents.problem:
        yield of_alarm("camera view", "warn", contents.problem.alarm)
    elif not in_view:
        unchecked = "its colours" if blur_px is not None else "its focus and colours"
        detail = f"No product shows in the camera's view, so {unchecked} were not checked."
        yield Check("camera view", "warn", detail, "Lay some product under the camera, and run this again.")
    elif frame.format.pixels != "Mono8":
        yield _colours(config, frame, contents, recognise)
    if exposure.status == "ok" and not contents.problem:
        yield _light(contents)


def _exposure(contents: FrameContents, in_view: bool) -> Check:
    """A white belt may be clipped. Product may not be."""
    name, levels = "camera exposure", contents.picture.max(axis=2)
    share = float(np.mean((levels[contents.things] if in_view else levels) >= CLIPPED))
    if share < _SOME_CLIPPED:
        return Check(name, "ok", f"The middle level is {np.median(levels):.0f} of 255, and {share:.0%} is clipped.")
    what = "the product" if in_view else "the view"
    detail = f"The camera's picture is overexposed: {share:.0%} of {what} is clipped, and has lost its true colour."
    fix = "Lower camera.exposure_us or camera.gain_db, close the iris, or dim the lamp."
    return Check(name, "fail" if in_view and share > _MOST_CLIPPED else "warn", detail, fix)


def soft_px(frame: CheckedFrame) -> float:
    """The blur from which a lens needs turning. A picture that was thinned out cannot show as little."""
    return max(_SOFT_PX, 0.75 * frame.step_px)


def _focus(blur_px: float | None, soft_px: float, small_items: bool) -> Check:
    """A large item can be graded through more blur than a seed can."""
    fix = "Clean the lens, and turn its focus ring while `sorter camera focus` runs."
    if blur_px is None:
        return Check("camera focus", "warn", "Nothing in view has a clear edge, so the lens may be blurred.", fix)
    if blur_px < soft_px:
        return Check("camera focus", "ok", f"Edges are {blur_px:.1f} px wide.")
    detail = f"The camera's lens is blurred: edges are {blur_px:.1f} px wide, and should be under {soft_px:g}."
    return Check("camera focus", "fail" if small_items and blur_px >= _BLURRED_PX else "warn", detail, fix)


def _shifted_pattern(config: LineFile, frame: CheckedFrame) -> Check | None:
    """Of a mosaic's four sites, the two green ones see the same."""
    if frame.format.pixels not in _SITES:
        return None
    sites = [cv2.blur(frame.raw[y::2, x::2].astype(np.float32), (8, 8))[::8, ::8] for y, x in np.ndindex(2, 2)]
    rows, columns = np.min([each.shape for each in sites], axis=0)
    sites = [each[:rows, :columns] for each in sites]
    red = _SITES.index(frame.format.pixels)
    greens, others = (float(np.abs(sites[n] - sites[n ^ 3]).mean()) for n in (red ^ 1, red))
    if greens < _SHIFTED_TIMES * others + _SHIFTED_LEVELS:
        return None
    redder = red ^ 1 if ((sites[red ^ 1] - sites[red ^ 2]) ** 3).sum() > 0 else red ^ 2  # Product is mostly warm.
    detail = f"The camera's Bayer pattern is shifted by a pixel from {frame.format.pixels}, so every colour is wrong."
    return Check("camera colours", "fail", detail, _format_fix(config, _SITES[redder]))


def _colours(config: LineFile, frame: CheckedFrame, contents: FrameContents, recognise: Recognise | None) -> Check:
    """Some product is blue, so only the model can turn a suspicion into a failure."""
    name, cells = "camera colours", contents.picture[contents.things]
    warm_cells, blue_cells = (int(warm(each).sum()) for each in (cells, cells[..., ::-1]))
    red, green, blue = cells.astype(np.float32).T
    if _SHIFTED_TIMES * np.abs(red - blue).mean() + _SHIFTED_LEVELS < np.abs(green - red).mean():
        detail = "The product looks pure green or magenta. Unless it is, the camera's Bayer pattern is shifted."
        return Check(name, "warn", detail, _format_fix(config, None))
    if blue_cells < max(3 * warm_cells, _LEAST_CELLS):
        return Check(name, "ok", "What lies in view is not blue, as it would be with red and blue swapped.")
    fix = _format_fix(config, _SWAPPED.get(frame.format.pixels))
    if recognise and not config.has_carriers:
        as_is, swapped = recognise(frame.rgb), recognise(frame.rgb[..., ::-1])
        if swapped >= 2 * as_is + 2:
            detail = "The camera's red and blue are swapped: the model knows the product only once they are put back."
            return Check(name, "fail", detail, fix)
        if as_is > swapped + 1:
            return Check(name, "ok", "What lies in view is blue, and the model knows it so.")
    return Check(name, "warn", "The product looks blue. Unless it is, the camera's red and blue are swapped.", fix)


def _format_fix(config: LineFile, right: str | None) -> str:
    if config.camera.source == "genicam":
        return "Switch ReverseX and ReverseY off, which can shift the pattern, or set another camera.pixel_format."
    if right:
        return f'Set camera.pixel_format = "{right}".'
    return "Correct camera.pixel_format, or save colour frames with their channels in the usual order."


def _light(contents: FrameContents) -> Check:
    """Guides and the belt's edges are left out. Carriers differ along the view, so only its two sides are compared."""
    if contents.belt is not None:
        levels = contents.belt.mean(axis=2)
        rows, columns = (max(size // 10, 1) for size in levels.shape)
        levels = levels[rows:-rows, columns:-columns]
        middle = levels[3 * rows : -3 * rows, 3 * columns : -3 * columns]
        parts = {"downstream": levels[:rows], "upstream": levels[-rows:], "in the middle": middle}
    else:
        levels, parts = np.where(contents.things, np.nan, contents.picture.mean(axis=2)), {}
        levels[np.isnan(levels[:, ::-1])] = np.nan
        columns = levels.shape[1] // 4
    parts |= {"on the side of lane 0": levels[:, :columns], "on the side of the last lane": levels[:, -columns:]}
    means = {place: float(np.nanmean(part)) + 1 for place, part in parts.items() if np.isfinite(part).any()}
    if len(means) < 2:
        return Check("camera light", "warn", "Too little is bare to show how even it is.", "Take some product away.")
    dimmest = min(means, key=means.__getitem__)
    share = means[dimmest] / max(means.values())
    if share >= _UNEVEN:
        return Check("camera light", "ok", f"Its dimmest part has {share:.0%} of the brightest's.")
    detail = f"The light in the camera's view is uneven: {dimmest} it is {share:.0%} of the brightest."
    return Check("camera light", "warn", detail, "Look for a dead or dirty lamp there, and aim the lamps.")
