"""The camera's steps on a belt that needs no real time: its frames are rendered, and its count is worked out."""

import io

import numpy as np

from sorter.commission.calibrate import belt, motion, scale
from sorter.commission.calibrate.film import Film, Still
from sorter.commission.session import CalibrationSession, Options
from sorter.commission.technician import Technician
from sorter.virtual.camera.imager import Imager
from sorter.virtual.camera.mount import Mounted


def film_of(optics, positions_mm, sheet=None, counted=1, sprites=()):
    """Its positions are `counted` times the true ones, and a little unsure."""
    scene, rng = Imager(optics.flat, seed=1), np.random.default_rng(2)
    for sprite in sprites:
        scene.put(*sprite)
    camera, film = Mounted(optics, scene, seed=1), Film(optics.format)
    camera.lay(sheet)
    for belt_mm in positions_mm:
        camera.expose(belt_mm, 100, raw := np.empty((optics.height_px, optics.width_px), np.uint8))
        film.stills.append(Still(counted * (belt_mm + rng.normal(0, 0.05)), raw, False))
    return film


def calibrated(monkeypatch, step, config, films, answers):
    """The bench after the step. `answers` are parted by commas."""
    films = iter(films)
    for module in (belt, motion, scale):
        monkeypatch.setattr(module, "take_film", lambda *args, **options: next(films))
    bench = CalibrationSession(
        config, Technician(io.StringIO(), io.StringIO(answers.replace(",", "\n") + "\n")), Options()
    )
    step.run(bench)
    return bench
