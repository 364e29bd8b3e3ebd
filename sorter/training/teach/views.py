"""An example's crop, as it was photographed and as a line's camera might show it."""

import math

import cv2
import numpy as np

from sorter.core.images import Floats, Image
from sorter.training.dataset.blur import motion_blur
from sorter.training.dataset.effects import add_glint
from sorter.training.teach.description import CROP_PX
from sorter.training.teach.examples import Example
from sorter.vision.evidence.outline_crop import draw_outline_crop
from sorter.vision.pictures import reduction_of

MOST_VIEWS = 4

_LIGHT, _CAST, _SCALE = 0.07, 0.025, 0.06  # Deviations, as shares.
_SAME_CAMERA = 0.4  # Of those, for pictures from the line itself.
_MOST_BLUR_PX, _MOST_NOISE = 2.5, 3.0
_OUTLINE_PX, _WOBBLE = 0.6, 0.008
_MOST_ROUNDING = 0.03  # Of an item's length. A line's outline is smoother than one that was cut from a photograph.
_BITES, _BITE = 0.25, (0.03, 0.12)  # The share of outlines that miss a bit of the rim, and its size over the item's.
_GLINTS = 0.25
_LEAST_EXPOSURE = 0.6  # The line makes up for a dim picture, and its glints and noise grow by as much.
_RESOLUTION = 1.5  # By this factor at most, a camera has more or fewer pixels on an item.
_LARGEST_PX = 128  # In a larger item, the sensor's pattern and noise are too fine to reach the crop.


def views_of(example: Example, count: int, rng: np.random.Generator) -> Image:
    """The plain one comes first."""
    return np.stack([plain_view(example), *(camera_view(example, rng) for _ in range(1, count))])


def plain_view(example: Example) -> Image:
    crop = np.zeros((CROP_PX, CROP_PX, 3), np.uint8)
    draw_outline_crop(example.rgb, example.outline, crop, example.zoom)
    return crop


def camera_view(example: Example, rng: np.random.Generator) -> Image:
    """Turned, in a slightly different light and scale, and with the outline a little off."""
    rgb, outline, zoom = example.rgb, example.outline, example.zoom
    if not example.from_camera:
        rgb, outline, zoom = _on_a_belt(example, rng)
    centre = outline.mean(axis=0)
    radius_px = max(float(np.linalg.norm(outline - centre, axis=1).mean()), 2)
    outwards_px = rng.normal(0, _OUTLINE_PX)
    outline = centre + (outline - centre) * (1 + outwards_px / radius_px)
    outline = outline + rng.normal(0, _OUTLINE_PX / 2, 2) + _wobble(outline - centre, rng) * radius_px
    doubt = _SAME_CAMERA if example.from_camera else 1
    gains = np.exp(doubt * (rng.normal(0, _LIGHT) + rng.normal(0, _CAST, 3)))
    crop = np.zeros((CROP_PX, CROP_PX, 3), np.uint8)
    draw_outline_crop(rgb, outline, crop, zoom * math.exp(doubt * rng.normal(0, _SCALE)), gains)
    return _mirrored(crop, int(rng.integers(4)))


def _wobble(offsets: Floats, rng: np.random.Generator) -> Floats:
    """For each point, a move towards or away from the centre, which changes smoothly around the outline."""
    angles = np.arctan2(offsets[:, 1], offsets[:, 0])[:, None]
    waves = np.sin(angles * np.arange(2, 8) + rng.uniform(0, math.tau, 6)) @ rng.normal(0, _WOBBLE * rng.random(), 6)
    moves: Floats = waves[:, None] * np.hstack([np.cos(angles), np.sin(angles)])
    return moves


def _on_a_belt(example: Example, rng: np.random.Generator) -> tuple[Image, Image, float]:
    """On a belt of any colour, smeared, and through a noisy Bayer sensor."""
    size_px = np.array(example.rgb.shape[1::-1])
    fineness = min(_LARGEST_PX / float(size_px.max()), 1)
    scale = fineness * _RESOLUTION ** rng.uniform(-1, 1)
    rgb = cv2.resize(
        example.rgb,
        np.ceil(size_px * scale).astype(int).tolist(),
        interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR,
    )
    side_px = 2 * math.ceil(math.hypot(*rgb.shape[:2]) / 2) + 4
    turn = cv2.getRotationMatrix2D((rgb.shape[1] / 2, rgb.shape[0] / 2), rng.uniform(0, 360), 1)
    turn[:, 2] += (side_px - np.array(rgb.shape[1::-1])) / 2
    outline = ((example.outline + 0.5) * rgb.shape[1::-1] / size_px - 0.5) @ turn[:, :2].T + turn[:, 2]
    turned = cv2.warpAffine(rgb, turn, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.fillPoly(np.zeros((side_px, side_px), np.uint8), [np.rint(outline).astype(np.int32)], (1,))
    exposure = rng.uniform(_LEAST_EXPOSURE, 1)
    turned = cv2.convertScaleAbs(turned, alpha=exposure)
    if rng.random() < _GLINTS:
        x, y = outline.mean(axis=0) + rng.uniform(-0.2, 0.2, 2) * np.ptp(outline, axis=0)
        add_glint(turned, x, y, *rng.uniform(4, 13, 2) * scale)
    belt = np.full_like(turned, (rng.uniform(40, 200) + rng.normal(0, 20, 3)).clip(0, 255))
    scene = motion_blur(cv2.copyTo(turned, inside, belt), rng.uniform(1, _MOST_BLUR_PX) * fineness)

    raw = scene[..., 1].astype(np.float32)
    raw[::2, ::2], raw[1::2, 1::2] = scene[::2, ::2, 0], scene[1::2, 1::2, 2]
    raw += rng.standard_normal(raw.shape, np.float32) * rng.uniform(0, _MOST_NOISE) * fineness
    seen = cv2.cvtColor(raw.clip(0, 255).round().astype(np.uint8), cv2.COLOR_BayerRGGB2RGB)
    step = reduction_of(outline)
    reduced = cv2.resize(seen, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    lit = cv2.convertScaleAbs(reduced, alpha=1 / exposure)
    return lit, (_as_traced(inside, outline, rng) + 0.5) / step - 0.5, example.zoom / scale * step


def _as_traced(inside: Image, outline: Floats, rng: np.random.Generator) -> Floats:
    """The outline as a line might find it."""
    length_px = float(np.ptp(outline, axis=0).max())
    mask = cv2.GaussianBlur(inside * np.uint8(255), (0, 0), 0.3 + rng.uniform(0, _MOST_ROUNDING) * length_px)
    if rng.random() < _BITES:
        centre = np.rint(rng.choice(outline)).astype(int).tolist()
        radii = np.ceil(rng.uniform(*_BITE, 2) * math.sqrt(cv2.countNonZero(inside))).astype(int).tolist()
        cv2.ellipse(mask, centre, radii, rng.uniform(0, 180), 0, 360, (0,), -1)
    found = cv2.findContours((mask > 127).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    return max(found, key=cv2.contourArea)[:, 0].astype(float) if found else outline


def _mirrored(crop: Image, way: int) -> Image:
    """Which end of a nearly even item is the heavier is a matter of chance."""
    measures = crop[0, 0].copy()
    crop[0, 0] = 0
    crop = crop[:: -1 if way & 1 else 1, :: -1 if way & 2 else 1].copy()
    crop[0, 0] = measures
    return crop
