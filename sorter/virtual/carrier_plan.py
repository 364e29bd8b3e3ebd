"""Fits a run of the virtual line to the example line of trays or of rollers."""

from pathlib import Path

import tomlkit

from sorter.config.line import ACCEPT
from sorter.config.recipe import load_recipe
from sorter.config.templates import example_line
from sorter.virtual.camera.carrier_imager import OPTICS
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.carriage import Carriage
from sorter.virtual.product.flaws import CARRIED

_CARRIERS_HZ = 10
_USUAL_FILL = 0.95
_GIGABIT_BYTES_S = 125e6


def example_carriage(kind: str, recipe: Path | None = None) -> Carriage:
    line = tomlkit.parse(example_line(kind)).unwrap()
    classes = load_recipe(recipe)[0].destinations(CARRIED[kind].names, "reject") if recipe else {}
    outlets = tuple((name, None if to == ACCEPT else to) for name, to in classes.items())
    return Carriage(kind, line["carriers"]["pitch_mm"], line["outlet"][0]["lanes"], outlets)


def carrier_plan(carriage: Carriage, speed_mm_s: float | None, rate_hz: float | None) -> RunPlan:
    """By default ten carriers a second pass, or as many as the rate needs, and a few are empty."""
    per_mm = carriage.lanes / carriage.pitch_mm
    speed_mm_s = speed_mm_s or round(max(_CARRIERS_HZ * carriage.lanes, rate_hz or 0) / per_mm, 1)
    most_hz, optics = speed_mm_s * per_mm, OPTICS[carriage.kind]
    rate_hz = rate_hz or _USUAL_FILL * most_hz
    transfer_s = optics.width_px * optics.height_px / _GIGABIT_BYTES_S
    return RunPlan(speed_mm_s, min(rate_hz, most_hz), optics=optics, transfer_s=transfer_s, carriage=carriage)
