"""The step that measures the outlets."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, replace

from sorter.camera.sources import open_camera
from sorter.commission.calibrate.outlets.passes import Passes, uncompensated
from sorter.commission.calibrate.outlets.piece_finder import PieceFinder
from sorter.commission.calibrate.outlets.search import PIECES, OutletResult, OutletSearch
from sorter.commission.calibrate.outlets.valves import ValveTiming
from sorter.commission.manual.by_hand import by_hand
from sorter.commission.session import CalibrationSession, Step
from sorter.config.devices import Outlet
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.control.limits import least_speed_mm_s, rounds_s, speed_limits
from sorter.core.compiled import load_kernels
from sorter.core.errors import InputError
from sorter.core.status import View
from sorter.devices.profiles import Profiles, load_profiles
from sorter.schedule.spans import Span

_FAST_MM_S, _SLOW_SHARE = 800.0, 0.2
_SPARE = 0.03


def _run(session: CalibrationSession) -> None:
    config = session.config
    if config.camera.source in ("recording", "video"):
        raise config.source.error(("camera", "source"), "shows no test pieces. Name the line's camera first.")
    _check_origin(session)
    load_kernels()
    with by_hand(uncompensated(config)) as line, closing(open_camera(config.camera, config.line)) as camera:
        measure_outlets(session, Passes(line, PieceFinder(config, camera), time.monotonic))


def _check_origin(session: CalibrationSession) -> None:
    """The outlets are measured from one camera's edge and centre line, which must be the line's."""
    config = session.config
    if not Span.of(config.camera, 0).is_the_lines:
        raise config.camera.error(
            (), "measure the outlets with a camera that has no offset_mm, upstream_mm or mirrored."
        )
    if any(each.offset_mm for each in config.cameras):
        for index, outlet in enumerate(config.outlets):
            if not outlet.pitch_mm:
                message = "is missing, and no one camera sees every lane. Add the distance between two nozzles."
                raise config.source.error(("outlet", index, "pitch_mm"), message)
        session.technician.say(f'Drop pieces only where camera "{config.camera.name}" sees them.')


def measure_outlets(session: CalibrationSession, passes: Passes) -> None:
    """The furthest first, so that pieces which stay on the belt never lie before an outlet that is still to come."""
    config, technician = session.config, session.technician
    profiles = load_profiles(config)
    wanted = [each for each in config.outlets if each.name in (session.options.outlets or [each.name])]
    speeds = {
        each.name: _speeds(config, profiles, each, passes.finder.view, session.options.speeds_mm_s) for each in wanted
    }
    where = "where product lands, a hand apart and all across the belt"
    if config.has_carriers:
        where = "upstream of the camera and in every lane, with now one and now two empty carriers between them"
    technician.say(
        f"You need {PIECES} test pieces of one size that stand out in colour and do not roll. Good product will do. "
        f"In each pass, drop them {where}. Then count those that the outlet took. Many are meant to miss.\n"
        "Clear the belt, and turn the air on."
    )
    if config.is_chute:
        technician.say(
            "A chute has one speed, so the whole delay is found, and saved as the distance that it is worth."
        )
    elif not profiles.drive:
        technician.say("With no drive there is one speed, so the delay is taken as the line file gives it.")
    top_mm_s = max(max(each) for each in speeds.values())
    session.ask_to_move(f"The belt will run at up to {top_mm_s:.0f} mm/s, and the outlets will fire")
    facts = session.facts["outlets"] = {}
    for outlet in sorted(wanted, key=lambda each: -each.distance_mm):
        technician.say(f'\nOutlet "{outlet.name}". Empty its bin before each pass.')
        round_s = max(rounds_s(config, profiles)[module.bus] for module in outlet.spread())
        found = OutletSearch(
            config, outlet, speeds[outlet.name], ValveTiming(config, outlet, round_s), passes, technician
        ).run()
        technician.say(
            f"\nConfirmed in {found.passes} passes. The distance is known to {found.distance_within_mm:.1f} mm, "
            f"and the delay to {found.delay_within_ms:.1f} ms."
        )
        if scan_ms := found.keys["scan_ms"]:
            technician.say(f"Its switching scatters over up to {scan_ms} ms, so each pulse will be that much longer.")
        session.save(_values(config, outlet, found, passes.finder.pitch_mm))
        facts[outlet.name] = asdict(found) | {"speeds_mm_s": speeds[outlet.name]}
    technician.say("Take every test piece off the belt and out of the bins.")


def _speeds(config: LineFile, profiles: Profiles, outlet: Outlet, view: View, given: Sequence[float]) -> list[float]:
    """The further apart the two are, the better a delay can be told from a distance."""
    set_mm_s = config.line.speed_mm_s
    if given and not profiles.drive:
        raise InputError("--speeds: this line has no drive, so its speed cannot be set from here. Leave it out.")
    if not profiles.drive:
        return [set_mm_s]
    limits = [
        each.speed_mm_s for each in speed_limits(config, profiles, view) if each.name in ("drive", "camera", "bus")
    ]
    most_mm_s = min([*limits, outlet.max_speed_mm_s or limits[0]])
    least_mm_s = max(least_speed_mm_s(replace(config, outlets=[outlet]), profiles), 10)
    if given and not least_mm_s <= min(given) < max(given) <= most_mm_s:
        allowed = f'outlet "{outlet.name}" can be tried at {least_mm_s:.0f} to {most_mm_s:.0f} mm/s'
        raise InputError(f"--speeds: {allowed}. Give two different speeds in that range.")
    fast_mm_s = min(max(set_mm_s, _FAST_MM_S, 4 * least_mm_s if outlet.flight_ms else 0), (1 - _SPARE) * most_mm_s)
    slow_mm_s = max(min(_SLOW_SHARE * fast_mm_s, set_mm_s), (1 + _SPARE) * least_mm_s)
    return sorted(given or {float(round(fast_mm_s)), float(round(min(slow_mm_s, fast_mm_s)))})


def _values(config: LineFile, outlet: Outlet, found: OutletResult, pitch_mm: float | None) -> dict[Key, object]:
    """An outlet that is placed by a count of carriers stays so."""
    keys, values = dict(found.keys), dict[Key, object]()
    if pitch_mm:
        values = {("carriers", "pitch_mm"): round(pitch_mm, 2), ("camera", "trigger_every_mm"): None}
        if "reach_mm" in keys:
            keys["reach_mm"] = min(keys["reach_mm"], int(pitch_mm))
    pitch_mm = pitch_mm or config.carriers.pitch_mm
    if outlet.pitches and pitch_mm:
        keys = {"pitches": round(keys.pop("distance_mm") / pitch_mm, 3)} | keys
    keys |= {"rough_distance_mm": None, "rough_pitches": None}
    return values | {("outlet", config.outlets.index(outlet), key): value for key, value in keys.items()}


OUTLETS = Step("outlets", "each outlet's distance, delay and lanes", _run)
