"""Moves the belt a little, and says whether the encoder agreed."""

import time
from dataclasses import dataclass

from sorter.commission.manual.by_hand import HandLine
from sorter.config.line import LineFile
from sorter.control.manual import BeltRun, Ending, run_refusal
from sorter.core.errors import InputError
from sorter.devices.profiles import Profiles
from sorter.schedule.position import Fix

_USUAL_MM, _USUAL_MM_S = 200.0, 100.0
_LONGEST_S = 60.0
_AGREES_WITHIN = 0.15
_AT_SPEED_S = 2.0
_SPEED_OVER_READINGS = 20


@dataclass(frozen=True)
class JogResult:
    """`speed_mm_s` is the highest that was measured. `counts` is 0 with no encoder."""

    ended: Ending
    moved_mm: float
    counts: int
    speed_mm_s: float
    warnings: list[str]


def plan_jog(
    config: LineFile, profiles: Profiles, mm: float | None, seconds: float | None, speed_mm_s: float | None
) -> tuple[BeltRun, float]:
    """The run, and about how far it goes."""
    if mm and seconds:
        raise InputError("Give either --mm or --seconds.")
    if drive := profiles.drive:
        usual_mm_s = max(min(_USUAL_MM_S, config.line.speed_mm_s), config.drive.mm_s_per_unit * drive.setpoint.min)
    elif speed_mm_s:
        raise InputError("This line has no drive, so its speed cannot be set. Leave --speed-mm-s out.")
    elif any(each.shows == "running" for each in config.signals):
        usual_mm_s = config.line.speed_mm_s
    else:
        raise InputError('This line has neither a drive nor a "running" signal. Start its belt by hand.')
    speed_mm_s = speed_mm_s or usual_mm_s
    mm = seconds * speed_mm_s if seconds else mm or _USUAL_MM
    if not (seconds or mm / speed_mm_s) <= _LONGEST_S:
        raise InputError(f"A jog lasts at most {_LONGEST_S:.0f} s. Ask for less, or use: sorter clean")
    run = BeltRun(speed_mm_s, seconds) if seconds else BeltRun.over(mm, speed_mm_s)
    if refusal := run_refusal(config, profiles, run):
        raise InputError(refusal)
    return run, mm


def jog(line: HandLine, run: BeltRun) -> JogResult:
    from_mm, from_counts, began_s = line.belt_mm, line.counts, time.monotonic()
    line.run(run)
    ended = line.wait()
    fixes = [each.fix for each in line.readings(began_s)]
    moved_mm, top_mm_s, warnings = line.belt_mm - from_mm, _top_speed_mm_s(fixes), []
    if moved_mm < -1:
        warnings.append("The count runs backwards. If the belt ran forward, run: sorter calibrate")
    reached_its_speed = top_mm_s > run.speed_mm_s or time.monotonic() - began_s > _AT_SPEED_S
    if reached_its_speed and abs(top_mm_s / run.speed_mm_s - 1) > _AGREES_WITHIN and ended is not Ending.STALLED:
        warnings.append(
            f"The drive was set to {run.speed_mm_s:g} mm/s, and {top_mm_s:.0f} mm/s was measured. "
            "The belt slips, or a scale in the line file is wrong. Run: sorter calibrate"
        )
    if ended is Ending.TIME and abs(moved_mm) < run.distance_mm < float("inf"):
        warnings.append("It was stopped short, as that distance should have taken less time.")
    return JogResult(ended, round(moved_mm, 1), line.counts - from_counts, round(top_mm_s, 1), warnings)


def _top_speed_mm_s(fixes: list[Fix]) -> float:
    pairs = zip(fixes, fixes[max(min(_SPEED_OVER_READINGS, len(fixes) - 1), 1) :], strict=False)
    return max((abs(b.belt_mm - a.belt_mm) / (b.host_s - a.host_s) for a, b in pairs), default=0)
