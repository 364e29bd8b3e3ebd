"""Whether the line file says enough for the line to sort, and whether it keeps up, by `sorter check`'s sums."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sorter.commission.doctor.check import Check, of_alarm, of_message
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.core.status import View
from sorter.devices.profiles import Profiles
from sorter.pipeline.budget.cameras import check_cameras
from sorter.pipeline.budget.devices import Notes
from sorter.pipeline.budget.readiness import played_back, unready
from sorter.pipeline.budget.timing import time_line

NAMES = {
    alarms.UNMEASURED.code: "outlet calibration",
    alarms.STAND_IN_FRAMES.code: "camera source",
    alarms.PLAYED_BACK.code: "camera source",
}
"""Of the checks that stand for these alarms."""


def readiness(config: LineFile) -> list[Check]:
    failures = [of_alarm(NAMES[alarm.code], "fail", alarm) for alarm in unready(config)]
    return failures + [of_alarm(NAMES[alarm.code], "warn", alarm) for alarm in played_back(config)]


def of_camera(config: LineFile, checks: Iterable[Check]) -> list[Check]:
    return [replace(check, detail=config.about_camera(check.detail)) for check in checks]


def timing(config: LineFile, profiles: Profiles, views: Sequence[View | None]) -> list[Check]:
    checks, notes = [], Notes()
    for each, view in zip(config.each_camera, views, strict=True):
        checks += of_camera(each, _timing(each, profiles, view))
    if len(views) > 1:
        check_cameras(notes, config, profiles, views)
    return checks + [of_message("timing", "fail", each) for each in notes.failures]


def _timing(config: LineFile, profiles: Profiles, view: View | None) -> list[Check]:
    """A limit that comes only from how fast this computer or its camera was just now is a warning."""
    budget = time_line(config, profiles, view)
    stated = time_line(config, profiles, view and replace(view, whole_frame_s=0, frame_rate_hz=0))
    failures = stated.failures + stated.too_fast or budget.failures
    checks = [of_message("timing", "fail", each) for each in failures]
    checks += [of_message("timing", "warn", each) for each in ([] if failures else budget.too_fast)]
    if not checks and view and view.whole_frame_s:
        nearest = budget.limits[0]
        limit = f"The {nearest.name} limit is {int(nearest.speed_mm_s)} mm/s."
        checks.append(Check("timing", "ok", f"It keeps up at {config.line.speed_mm_s:g} mm/s. {limit}"))
    elif not checks:
        lacking = "the engine's speed" if view else "the size of the view"
        detail = f"It could be worked out only in part, without {lacking}."
        checks.append(Check("timing", "warn", detail, "Put the other checks right, and run this again."))
    return checks + [of_message("timing", "warn", each) for each in budget.warnings if view]
