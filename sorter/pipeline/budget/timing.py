"""The speeds that a line's parts and this computer allow, against the one that it is set to."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sorter.config.line import LineFile
from sorter.control.limits import Limit, least_speed_mm_s, speed_limits
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.engine.findings import candidates
from sorter.engine.interface import Engine
from sorter.pipeline.budget.cameras import check_cameras
from sorter.pipeline.budget.carriers import check_carriers
from sorter.pipeline.budget.devices import Notes
from sorter.pipeline.budget.risks import check_risks
from sorter.schedule.deadline import MOST_OF_A_VIEW
from sorter.vision.carriers.inspector import MOST_INSPECTIONS_A_VIEW
from sorter.vision.evidence import tiles
from sorter.vision.grid import Grid

_USUAL_LOAD = 0.3  # The share of a whole frame's work that a usually loaded belt takes when packed.
_LEAST_SHARE = 0.1  # A line that would run slower than this share of its set speed is set up wrongly.


@dataclass
class Budget(Notes):
    too_fast: list[str] = field(default_factory=list)
    """Limits below the set speed. `check` fails on them, and the daemon runs slower."""
    limits: list[Limit] = field(default_factory=list)
    view: View | None = None
    """None if the frame's size is unknown."""


def work_out(config: LineFile, profiles: Profiles, grid: Grid | None, engine: Engine, exposure_s: float = 0) -> Budget:
    """With no `grid`, only what needs no view of the belt is checked."""
    budget = time_line(config, profiles, measure_view(grid, engine, exposure_s) if grid else None)
    if grid and (zoom := grid.zoom_for(engine.model)) != 1:
        budget.facts.append(f"Patches are scaled to the model's {grid.mm_per_px / zoom:.3g} mm a pixel.")
    check_risks(budget, config, profiles)
    return budget


def work_out_all(config: LineFile, profiles: Profiles, grids: Sequence[Grid | None], engine: Engine) -> Budget:
    """For a grid of each camera. Each is timed as if it had a core of its own."""
    parts = [work_out(each, profiles, grid, engine) for each, grid in zip(config.each_camera, grids, strict=True)]
    if len(parts) == 1:
        return parts[0]
    budget = Budget(limits=sorted((each for part in parts for each in part.limits), key=lambda each: each.speed_mm_s))
    for each, part in zip(config.each_camera, parts, strict=True):
        budget.facts += map(each.about_camera, part.facts)
        budget.warnings += [text for text in part.warnings if text not in budget.warnings]
        budget.failures += [text for text in part.failures if text not in budget.failures]
        budget.too_fast += [text for text in part.too_fast if text not in budget.too_fast]
    check_cameras(budget, config, profiles, [part.view for part in parts])
    return budget


def measure_view(grid: Grid, engine: Engine, exposure_s: float) -> View:
    return replace(grid.view(exposure_s), whole_frame_s=_whole_frame_ms(grid, engine) / 1000)


def time_line(config: LineFile, profiles: Profiles, view: View | None) -> Budget:
    """The timing alone. With a `view` whose whole frame takes no time, it leaves the computer's speed out."""
    budget = Budget(view=view)
    if view:
        if view.whole_frame_s:
            _vision(budget, config, view)
        _distances(budget, config, view)
    else:
        message = (
            "the frame's size is unknown until the camera is opened, so only the buses and devices were checked. "
            "`sorter run` checks the model's speed, the outlets' distances and their lanes before anything moves."
        )
        budget.warnings.append(config.source.say(("camera",), message))
    if len(config.cameras) == 1:  # Of several, whoever has all their views calls it.
        check_cameras(budget, config, profiles, [view])
    check_carriers(budget, config, budget.view)
    _limits(budget, config, profiles)
    return budget


def _whole_frame_ms(grid: Grid, engine: Engine) -> float:
    zoom = grid.zoom_for(engine.model)
    height_px, width_px = int(zoom * grid.format.height_px), int(zoom * grid.format.width_px)
    canvas = engine.canvas(height_px, width_px)
    times_s = []
    for _ in range(2):
        began_s = time.monotonic()
        candidates(canvas.run(len(canvas.pixels)), 1.0)
        times_s.append(time.monotonic() - began_s)
    # A model of fixed size may give a canvas that is smaller than the frame.
    return 1000 * min(times_s) * len(tiles.cut(np.array([0, 0, width_px, height_px]), *canvas.pixels.shape[:2]))


def _vision(budget: Budget, config: LineFile, view: View) -> None:
    """The daemon measures this limit as it runs, since it depends on the product."""
    whole_mm_s = _between_looks_mm(config, view) / view.whole_frame_s
    budget.facts += [
        f"The camera sees {view.width_mm:.0f} mm across and {view.length_mm:.0f} mm along the belt.",
        f"A whole frame takes {1000 * view.whole_frame_s:.0f} ms here, enough for {whole_mm_s:.0f} mm/s.",
    ]
    if view.block_mm:
        budget.facts.append(f"Its frames are stitched from line-scan blocks of {view.block_mm:.1f} mm.")
    remedy = "raise engine.threads, or use a smaller model"
    usual_mm_s = whole_mm_s / (1 if config.vision.mode == "whole" else _USUAL_LOAD)
    problem = f"with a usual load, vision keeps up only to {int(usual_mm_s)} mm/s on this computer"
    budget.limits.append(Limit("load", usual_mm_s, ("line", "speed_mm_s"), problem, remedy))
    if whole_mm_s < config.line.speed_mm_s <= usual_mm_s:
        message = (
            f"whole frames keep up only to {int(whole_mm_s)} mm/s on this computer, "
            f"so a crowded belt would slow the line. Lower the speed, {remedy}."
        )
        budget.warnings.append(config.source.say(("line", "speed_mm_s"), message))


def _between_looks_mm(config: LineFile, view: View) -> float:
    """Trays and cups are looked at in nearly every frame that comes. A recording's are taken to be just enough."""
    camera = config.camera
    if config.frames_are_pulses and config.carriers.pitch_mm:
        return config.carriers.pitch_mm
    if not config.has_carriers or config.frames_are_pulses or camera.source == "recording":
        return MOST_OF_A_VIEW * view.length_mm / config.carriers.views
    least_mm = view.length_mm / MOST_INSPECTIONS_A_VIEW
    frames_mm = camera.pitch_mm or (config.line.speed_mm_s / camera.frame_rate_hz if camera.frame_rate_hz else least_mm)
    return math.ceil(least_mm / frames_mm) * frames_mm


def _distances(budget: Budget, config: LineFile, view: View) -> None:
    speed_mm_s, say = config.line.speed_mm_s, config.source.say
    for index, outlet in enumerate(config.outlets):
        past_mm = outlet.distance_mm - max(view.ahead_mm, 0)
        if past_mm < 0:
            message = (
                f"outlet \"{outlet.name}\" is inside the camera's view. Measure from the image's centre line, "
                f"or move the outlet more than {-past_mm:.0f} mm further away."
            )
            budget.failures.append(say(("outlet", index, "distance_mm"), message))
        if outlet.name == config.reject_outlet and config.max_open_s(outlet, speed_mm_s) * speed_mm_s < past_mm:
            purge_s = math.ceil(10 * past_mm / speed_mm_s) / 10
            message = f"a cold start purges {past_mm:.0f} mm, which takes {purge_s:g} s. Raise it to {1 + purge_s:g} s."
            budget.failures.append(say(("outlet", index, "max_open_s"), message))


def _limits(budget: Budget, config: LineFile, profiles: Profiles) -> None:
    set_mm_s = config.line.speed_mm_s
    least_mm_s = max(least_speed_mm_s(config, profiles), _LEAST_SHARE * set_mm_s) if profiles.drive else set_mm_s
    budget.limits = sorted(
        budget.limits + speed_limits(config, profiles, budget.view), key=lambda each: each.speed_mm_s
    )
    listed = ", ".join(f"{each.name} {int(each.speed_mm_s)} mm/s" for each in budget.limits)
    budget.facts.append(f"Limits on the speed: {listed}.")
    for limit in budget.limits:
        if limit.speed_mm_s < set_mm_s:
            lower_mm_s = max(int(limit.speed_mm_s), 1)
            message = (
                f"at {set_mm_s:g} mm/s, {limit.problem}.\nLower line.speed_mm_s to {lower_mm_s}, or {limit.remedy}."
            )
            hopeless = limit.speed_mm_s < least_mm_s and limit.name != "load"
            (budget.failures if hopeless else budget.too_fast).append(config.source.say(limit.key, message))
