"""What a line's buses and devices can do at its speed, worked out from the line file alone."""

import math
from dataclasses import dataclass, field

from sorter.config.line import LineFile
from sorter.control.limits import least_speed_mm_s, rounds_s
from sorter.core.status import View
from sorter.devices.position.kinds import position_source
from sorter.devices.profiles import Profiles
from sorter.pipeline.budget.boards import MOST_COUNTS_PER_S, boards_by_bus, most_pulses_per_s, plan_round_s
from sorter.schedule.position import Track
from sorter.schedule.timetable import pulse_mm


@dataclass
class Notes:
    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def check_devices(notes: Notes, config: LineFile, profiles: Profiles, view: View | None) -> None:
    writes_s = rounds_s(config, profiles)
    _outlets(notes, config, profiles, view, writes_s)
    _boards(notes, config, profiles)
    _position(notes, config, profiles, view, writes_s)
    if config.line.speed_mm_s < (least_mm_s := least_speed_mm_s(config, profiles)):
        message = f"the drive runs no slower than {math.ceil(least_mm_s)} mm/s. Raise it, or correct the drive's ratio."
        notes.failures.append(config.source.say(("line", "speed_mm_s"), message))
    for profile in (profiles.encoder, profiles.drive, *profiles.modules.values()):
        if profile and profile.unconfirmed:
            notes.facts.append(f"Unconfirmed for the {profile.title}: {' '.join(profile.unconfirmed)}")


def _outlets(notes: Notes, config: LineFile, profiles: Profiles, view: View | None, writes_s: dict[str, float]) -> None:
    say, speed_mm_s = config.source.say, config.line.speed_mm_s
    for index, outlet in enumerate(config.outlets):
        modules = outlet.spread()
        slowest = max((module.bus for module in modules), key=writes_s.__getitem__)
        step_s = max(writes_s[slowest], *(profiles.modules[module.profile].step_s for module in modules))
        error_mm = config.position_error_mm(outlet, view.length_mm if view else 0) + speed_mm_s * outlet.scan_ms / 2000
        shortest_mm = pulse_mm(0, outlet, speed_mm_s, error_mm, step_s)
        lane_mm = outlet.lane_mm(view.width_mm) if view else outlet.pitch_mm
        lanes = f"lanes of {lane_mm:.1f} mm" if lane_mm else f"{outlet.lanes} lanes"
        notes.facts.append(f'Outlet "{outlet.name}" has {lanes}, and its shortest pulse is {shortest_mm:.1f} mm.')
        for bus in sorted(
            {module.bus for module in modules if writes_s[module.bus]} & {config.encoder.bus, config.drive.bus}
        ):
            message = f'a poll that times out delays the pulses of "{outlet.name}". Give valves their own bus.'
            notes.warnings.append(say(("bus", bus), message))
        if view and lane_mm:
            from_mm, to_mm = outlet.offset_mm, outlet.offset_mm + outlet.lanes * lane_mm
            if from_mm > 0.5 or to_mm < view.width_mm - 0.5:
                message = (
                    f'the lanes of "{outlet.name}" reach from {from_mm:.0f} to {to_mm:.0f} mm of a view that is '
                    f"{view.width_mm:.0f} mm wide, and nothing beside them can be ejected. Fit guides, or add lanes."
                )
                beside = to_mm <= 0 or from_mm >= view.width_mm
                key = ("outlet", index, "offset_mm" if outlet.offset_mm else "pitch_mm")
                (notes.failures if beside else notes.warnings).append(say(key, message))


def _boards(notes: Notes, config: LineFile, profiles: Profiles) -> None:
    say, encoder = config.source.say, config.encoder
    for bus in boards_by_bus(config, profiles):
        round_ms = 1000 * plan_round_s(config, profiles, bus)
        notes.facts.append(
            f'Bus "{bus}" reaches each of its valve boards every {round_ms:.0f} ms, '
            f"and carries up to {most_pulses_per_s(config, profiles, bus):.0f} pulses a second."
        )
        if round_ms > config.vision.verdict_ms / 2:
            message = (
                f"a verdict may wait {round_ms:.0f} ms for its valve board, which is most of vision.verdict_ms. "
                "Raise that or the baud rate, or spread the boards over more buses."
            )
            notes.warnings.append(say(("bus", bus, "baud"), message))
    counts_per_s = encoder.counts_per_mm * config.line.speed_mm_s
    board = profiles.modules.get(encoder.profile)
    if board and board.queue and counts_per_s > MOST_COUNTS_PER_S:
        message = (
            f"gives {counts_per_s:.0f} counts a second, and a valve board keeps its time only up to "
            f"{MOST_COUNTS_PER_S}. Fit a coarser encoder, or a larger wheel."
        )
        notes.failures.append(say(("encoder", "counts_per_mm"), message))


def _position(
    notes: Notes, config: LineFile, profiles: Profiles, view: View | None, writes_s: dict[str, float]
) -> None:
    say, encoder = config.source.say, config.encoder
    poller = position_source(config, profiles, Track(0), lambda: None).device
    if not poller:
        for outlet in config.outlets:
            error_mm = config.position_error_mm(outlet, view.length_mm if view else 0)
            notes.facts.append(
                f"An item that is {encoder.error_percent:g} % slow or fast is {error_mm:.1f} mm off at outlet "
                f'"{outlet.name}", so each pulse is {2 * error_mm:.1f} mm longer. One that is further off is missed.'
            )
        return
    silences_s = sum(profiles.silences_s(config, poller.bus).values()) if config.buses[poller.bus].baud else 0
    plans_s = plan_round_s(config, profiles, poller.bus) if poller.bus in boards_by_bus(config, profiles) else 0
    age_ms = 1000 * (3 * poller.slot_s + 2 * (writes_s[poller.bus] + plans_s) + silences_s)
    if age_ms > encoder.max_age_ms:
        message = (
            f"the belt's position would be {math.ceil(age_ms)} ms old, and counts as unknown from "
            f"{encoder.max_age_ms:.0f} ms. Raise the baud rate, or encoder.max_age_ms."
        )
        notes.failures.append(say(("bus", poller.bus, "baud"), message))
    if profiles.encoder:
        lap_mm = (encoder.wraps_at or profiles.encoder.wraps_at) / encoder.counts_per_mm
        if lap_mm < 4 * config.line.speed_mm_s * encoder.max_age_ms / 1000:
            message = f"the count wraps every {lap_mm:.0f} mm, too soon to be followed. Check it, and encoder.wraps_at."
            notes.failures.append(say(("encoder", "counts_per_mm"), message))
        return
    for outlet in config.outlets:
        error_mm = config.position_error_mm(outlet, view.length_mm if view else 0)
        notes.facts.append(
            f"With no encoder, a speed that is wrong by {encoder.error_percent:g} % puts an item {error_mm:.1f} mm off "
            f'at outlet "{outlet.name}", so each pulse is {2 * error_mm:.1f} mm longer. '
            "More slip than that, a jam or roll-back goes unnoticed."
        )
    assert profiles.drive and profiles.drive.speed
    rounding_percent = 50 * config.drive.mm_s_per_unit / profiles.drive.speed.scale / config.line.speed_mm_s
    if rounding_percent > encoder.error_percent:
        message = (
            f"the drive rounds this speed by up to {math.ceil(100 * rounding_percent) / 100:g} %, and "
            f"{encoder.error_percent:g} % is allowed for. Raise it past that, or fit an encoder."
        )
        notes.failures.append(say(("encoder", "error_percent"), message))
