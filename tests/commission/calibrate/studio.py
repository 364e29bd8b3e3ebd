"""The camera's steps on a belt that needs no real time: its frames are rendered, and its count is worked out."""

import io

import numpy as np

from sorter.commission.calibrate import belt, motion, scale
from sorter.commission.calibrate.frame_series import FrameSeries, KeptFrame
from sorter.commission.session import CalibrationSession, Options
from sorter.commission.technician import Technician
from sorter.virtual.camera.imager import Imager
from sorter.virtual.camera.mount import Mounted


def series_of(optics, positions_mm, sheet=None, counted=1, sprites=()):
    """Its positions are `counted` times the true ones, and a little unsure."""
    scene, rng = Imager(optics.flat, seed=1), np.random.default_rng(2)
    for sprite in sprites:
        scene.put(*sprite)
    camera, series = Mounted(optics, scene, seed=1), FrameSeries(optics.format)
    camera.lay(sheet)
    for belt_mm in positions_mm:
        camera.expose(belt_mm, 100, raw := np.empty((optics.height_px, optics.width_px), np.uint8))
        series.frames.append(KeptFrame(counted * (belt_mm + rng.normal(0, 0.05)), raw, False))
    return series


def calibrated(monkeypatch, step, config, all_series, answers):
    """The session after the step. `answers` are parted by commas."""
    all_series = iter(all_series)
    for module in (belt, motion, scale):
        monkeypatch.setattr(module, "capture_series", lambda *args, **options: next(all_series))
    session = CalibrationSession(
        config, Technician(io.StringIO(), io.StringIO(answers.replace(",", "\n") + "\n")), Options()
    )
    step.run(session)
    return session
