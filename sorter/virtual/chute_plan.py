"""A run of the virtual chute: 64 channels, with a camera on each side."""

from dataclasses import replace

from sorter.virtual.camera.imager import Optics
from sorter.virtual.effects import Effects
from sorter.virtual.plan import CameraMount, RunPlan

CHANNELS = 64

_CHANNEL_MM = 12.0
_SPEED_MM_S, _RATE_HZ = 3500.0, 2000.0
_BETWEEN_FRAMES = 0.75  # Of a view.
_LINK_BYTES_S = 590e6  # Five-gigabit Ethernet.


def chute_plan(speed_mm_s: float | None = None, rate_hz: float | None = None) -> RunPlan:
    usual = Optics(height_px=720, vignette=0, lap_mm=None)
    optics = replace(usual, width_px=round(CHANNELS * _CHANNEL_MM / usual.mm_per_px))
    speed_mm_s = speed_mm_s or _SPEED_MM_S
    return RunPlan(
        speed_mm_s,
        rate_hz or _RATE_HZ,
        optics=optics,
        frame_rate_hz=max(speed_mm_s / (_BETWEEN_FRAMES * optics.length_mm), 2),
        transfer_s=optics.width_px * optics.height_px / _LINK_BYTES_S,
        cameras=(CameraMount("front"), CameraMount("back", from_back=True)),
        channels=CHANNELS,
    )


def on_a_chute(effects: Effects) -> Effects:
    """The rest need a belt, or items that do not come in single file."""
    return Effects(glints=effects.glints, stones=effects.stones)
