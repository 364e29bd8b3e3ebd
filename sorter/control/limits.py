"""The speeds that a line's parts allow. The daemon keeps to the lowest, and `sorter check` reports them all."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.core.status import View
from sorter.devices.modbus.rtu import WireTime
from sorter.devices.outputs import output_images
from sorter.devices.profiles import Profiles
from sorter.schedule.deadline import MOST_OF_A_VIEW, lead_mm, spare_mm

_COARSEST_PULSE_MM = 30.0
_MOST_OF_A_REACH = 0.9  # Strokes of a purge must overlap.


class Limit(NamedTuple):
    """`problem` says what goes wrong at the line file's speed, if that is above this one."""

    name: str
    speed_mm_s: float
    key: Key
    problem: str
    remedy: str


def speed_limits(config: LineFile, profiles: Profiles, view: View | None) -> list[Limit]:
    """The lowest first. With no `view`, those that need none."""
    limits = [*_of_devices(config, profiles), *_of_camera(config, view), *(_of_distance(config, view) if view else ())]
    return sorted(limits, key=lambda limit: limit.speed_mm_s)


def drive_range_mm_s(config: LineFile, profiles: Profiles) -> tuple[float, float]:
    if not profiles.drive:
        return 1, math.inf
    ratio = config.drive.mm_s_per_unit
    return max(ratio * profiles.drive.setpoint.min, 1), ratio * profiles.drive.top_speed(config.drive)


def least_speed_mm_s(config: LineFile, profiles: Profiles) -> float:
    """What the drive and the outlets need."""
    return max(drive_range_mm_s(config, profiles)[0], *(outlet.min_speed_mm_s or 0 for outlet in config.outlets))


def speed_refusal(speed_mm_s: float, least_mm_s: float, limits: list[Limit]) -> str:
    """Why a speed cannot be set. The other limits only hold the belt back."""
    if not any(limit.name == "drive" for limit in limits):
        return "This line has no drive, so its speed cannot be set from here."
    top_mm_s = min(limit.speed_mm_s for limit in limits if limit.name in ("drive", "flight"))
    if not least_mm_s <= speed_mm_s <= top_mm_s:
        return f"The drive and the outlets allow {math.ceil(least_mm_s)} to {int(top_mm_s)} mm/s. Choose from those."
    return ""


def rounds_s(config: LineFile, profiles: Profiles) -> dict[str, float]:
    """How long each bus takes to write to each of its outlets' modules once. No pulse waits for a valve board."""
    images, rounds = output_images(config, profiles), dict.fromkeys(config.buses, 0.0)
    for outlet in config.outlets:
        for module in outlet.spread():
            image = images[module.bus, module.unit]
            if outlet.stroke_ms or not image.profile.queue:
                rounds[module.bus] += WireTime.of(config.buses[module.bus]).slot_s(image.write(module.coils, 0))
    return rounds


def _of_devices(config: LineFile, profiles: Profiles) -> Iterator[Limit]:
    set_mm_s = config.line.speed_mm_s
    if profiles.drive:
        top_mm_s = drive_range_mm_s(config, profiles)[1]
        problem = f"the drive reaches only {int(top_mm_s)} mm/s"
        remedy = f"correct drive.mm_s_per_{profiles.drive.set_in}"
        yield Limit("drive", top_mm_s, ("line", "speed_mm_s"), problem, remedy)
    rounds = rounds_s(config, profiles)
    for bus, round_s in rounds.items():
        if round_s:
            problem = (
                f"the belt moves {math.ceil(set_mm_s * round_s)} mm between two writes to a valve, "
                f"and may move at most {_COARSEST_PULSE_MM:g} mm"
            )
            remedy = "raise the baud rate, or spread the modules over more buses"
            yield Limit("bus", _COARSEST_PULSE_MM / round_s, ("bus", bus, "baud"), problem, remedy)
    for index, outlet in enumerate(config.outlets):
        if outlet.max_speed_mm_s:
            problem = f'outlet "{outlet.name}" permits only {outlet.max_speed_mm_s:g} mm/s'
            yield Limit("flight", outlet.max_speed_mm_s, ("outlet", index, "max_speed_mm_s"), problem, "raise that")
        if outlet.scan_ms:
            yield _of_scan(config, index)
        if outlet.stroke_ms:
            yield from _of_strokes(config, index, max(rounds[module.bus] for module in outlet.spread()))
        elif outlet.recovery_ms:
            cycle_s = (outlet.min_pulse_ms + outlet.recovery_ms) / 1000
            problem = (
                f'the belt moves {math.ceil(set_mm_s * cycle_s)} mm before outlet "{outlet.name}" can act again, '
                f"and its items may be only {outlet.spacing_mm:g} mm apart"
            )
            key = ("outlet", index, "recovery_ms")
            yield Limit("recovery", outlet.spacing_mm / cycle_s, key, problem, "feed them further apart: spacing_mm")


def _of_scan(config: LineFile, index: int) -> Limit:
    """A pulse is lengthened by a scan. A stroke cannot be, so its reach must take that up."""
    outlet = config.outlets[index]
    scan_s, most_mm = outlet.scan_ms / 1000, outlet.reach_mm / 2 or _COARSEST_PULSE_MM
    problem = (
        f'the belt moves {math.ceil(config.line.speed_mm_s * scan_s)} mm between two scans of outlet "{outlet.name}", '
        f"and may move at most {most_mm:g} mm"
    )
    return Limit("scan", most_mm / scan_s, ("outlet", index, "scan_ms"), problem, "fit a module that switches at once")


def _of_strokes(config: LineFile, index: int, round_s: float) -> Iterator[Limit]:
    """A stroke's end, and the next one's start, may each wait for a round of the bus."""
    outlet, key, set_mm_s = config.outlets[index], ("outlet", index, "recovery_ms"), config.line.speed_mm_s
    away_s, remedy = outlet.recovery_ms / 1000 + max(outlet.tail_s, 0) + round_s, "make it recover sooner"
    cycle_s = outlet.stroke_ms / 1000 + away_s + round_s
    problem = (
        f'the chain moves {math.ceil(set_mm_s * cycle_s)} mm before outlet "{outlet.name}" can act again, '
        f"and its items may be only {outlet.spacing_mm:g} mm apart"
    )
    yield Limit("recovery", outlet.spacing_mm / cycle_s, key, problem, remedy)
    if outlet.name == config.reject_outlet:
        problem = (
            f'in a purge, {math.ceil(set_mm_s * away_s)} mm of chain pass between two strokes of "{outlet.name}", '
            f"which must overlap and so cover only {_MOST_OF_A_REACH * outlet.reach_mm:g} mm"
        )
        yield Limit("purge", _MOST_OF_A_REACH * outlet.reach_mm / away_s, key, problem, f"{remedy} or reach further")


def _of_camera(config: LineFile, view: View | None) -> Iterator[Limit]:
    camera, set_mm_s = config.camera, config.line.speed_mm_s
    exposure_s = (view and view.exposure_s) or (camera.exposure_us or 0) / 1e6
    if exposure_s:
        px_per_mm_s = exposure_s / camera.mm_per_px
        problem = (
            f"an exposure of {1000 * exposure_s:g} ms smears items over {math.ceil(set_mm_s * px_per_mm_s)} px, "
            f"and {config.vision.max_blur_px:g} px are allowed"
        )
        remedy = "give more light and a shorter exposure, or raise vision.max_blur_px"
        yield Limit("blur", config.vision.max_blur_px / px_per_mm_s, ("camera", "exposure_us"), problem, remedy)
    rate_hz = camera.top_rate_hz or (view and view.frame_rate_hz) or camera.frame_rate_hz
    share = 1 / (config.carriers.views + 1) if config.has_carriers else MOST_OF_A_VIEW
    step_mm = camera.pitch_mm or (view and share * view.length_mm)
    if rate_hz and step_mm:
        needed_hz = math.ceil(100 * set_mm_s / step_mm) / 100
        problem = f"the belt needs {needed_hz:g} frames a second, and the camera gives {int(100 * rate_hz) / 100:g}"
        key = ("camera", "top_rate_hz" if camera.top_rate_hz else "frame_rate_hz")
        yield Limit("camera", rate_hz * step_mm, key, problem, "raise the camera's rate")


def _of_distance(config: LineFile, view: View) -> Iterator[Limit]:
    set_mm_s = config.line.speed_mm_s
    verdict_ms = max(config.vision.verdict_ms, 2000 * view.whole_frame_s)  # An audit looks twice.
    for index, outlet in enumerate(config.outlets):
        delay_s = (verdict_ms + outlet.scan_ms + outlet.response_ms) / 1000
        short_mm = -spare_mm(outlet, view.ahead_mm, set_mm_s, verdict_ms)
        if config.has_carriers:  # An item may be looked at until it leaves the view.
            last_mm = max(view.length_mm / 2, (config.carriers.pitch_mm or 0) / 4)
            short_mm = last_mm - lead_mm(outlet, set_mm_s, verdict_ms)
        needed_mm = math.ceil(outlet.distance_mm + short_mm)
        problem = (
            f'outlet "{outlet.name}" is {outlet.distance_mm:g} mm from the image\'s centre line, and needs {needed_mm} '
            f"mm: an item must be seen whole, and then moves {set_mm_s * delay_s:.0f} mm before the air is on"
        )
        remedy = f"move the outlet {math.ceil(short_mm)} mm further away"
        yield Limit("outlet", max(set_mm_s - short_mm / delay_s, 1), ("outlet", index, "distance_mm"), problem, remedy)
