"""A machine that has just been bolted together: what it truly is, and what its line file says."""

import random
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

from sorter.config.devices import NONE
from sorter.virtual.line_file import describe_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import Stock

Tables = dict[str, Any]

_SHARP_UP_TO_MM_S = 1000
_BENT_FRAMES_HZ = 30  # They take longer to render, and the camera must leave a small computer to the daemon.


class HiddenMachine(NamedTuple):
    plan: RunPlan
    true: Tables
    stated: Tables
    """Both are line files."""


def hide(plan: RunPlan, stock: Stock, folder: str, calibrated: bool) -> HiddenMachine:
    """The same seed gives the same machine. Its camera and its ports are in `folder`, beside the line file."""
    chance = random.Random(plan.seed)

    def off(least: float, most: float) -> float:
        return (1 + chance.uniform(least, most)) ** chance.choice((-1, 1))

    optics = replace(plan, speed_mm_s=max(plan.speed_mm_s, _SHARP_UP_TO_MM_S)).exposed_briefly().optics
    optics = replace(optics, mm_per_px=round(optics.mm_per_px * off(0.01, 0.04), 5))
    if not calibrated and optics.flat is optics:  # A line file alone cannot hold all of a lens and its light.
        plan = replace(plan, frame_rate_hz=min(plan.frame_rate_hz, _BENT_FRAMES_HZ))
        mount = random.Random(plan.seed + 3)
        optics = replace(
            optics,
            travel=mount.choice(("down", "up")),
            barrel=mount.uniform(0.02, 0.06),
            skew_deg=mount.uniform(-1, 1),
            cast=(mount.uniform(0.85, 1), 1, mount.uniform(0.85, 1)),
        )
    plan = replace(plan, seconds=0, optics=optics)
    stated = describe_line(plan, stock, folder)
    true = deepcopy(stated)
    stated["camera"]["travel"] = "down"
    stated["camera"]["mm_per_px"] = round(plan.optics.mm_per_px * off(0.1, 0.25), 2)
    if true["encoder"]["profile"] != NONE:
        true["encoder"]["counts_per_mm"] = round(true["encoder"]["counts_per_mm"] * off(0.1, 0.3), 3)
    further = chance.uniform(1.15, 1.6) if plan.carriage or chance.random() < 0.7 else chance.uniform(0.8, 0.9)
    for outlet in true["outlet"]:
        key = "pitches" if "pitches" in outlet else "distance_mm"
        outlet[key] = round(outlet[key] * further, 2)
        outlet["response_ms"] = round(outlet.get("response_ms", 0) + chance.uniform(6, 25), 1)
        outlet.pop("release_ms", None)
        if not plan.carriage:
            over_mm = [chance.uniform(0, 12) for _ in range(2)]
            pitch_mm = (plan.optics.width_mm + sum(over_mm)) / outlet["lanes"]
            outlet.update(offset_mm=round(-over_mm[0], 1), pitch_mm=round(pitch_mm, 3))
        if outlet["lanes"] > 1 and chance.random() < 0.5:
            outlet["reversed"] = not outlet.get("reversed")
    return HiddenMachine(plan, true, deepcopy(true) if calibrated else stated)
