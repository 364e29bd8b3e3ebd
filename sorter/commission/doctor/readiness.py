"""Whether the line file says enough for the line to sort."""

from sorter.commission.doctor.check import Check, of_alarm
from sorter.config.line import LineFile
from sorter.core import alarms
from sorter.pipeline.budget.readiness import played_back, unready

NAMES = {
    alarms.UNMEASURED.code: "outlet calibration",
    alarms.STAND_IN_FRAMES.code: "camera source",
    alarms.PLAYED_BACK.code: "camera source",
}
"""Of the checks that stand for these alarms."""


def readiness(config: LineFile) -> list[Check]:
    failures = [of_alarm(NAMES[alarm.code], "fail", alarm) for alarm in unready(config)]
    return failures + [of_alarm(NAMES[alarm.code], "warn", alarm) for alarm in played_back(config)]
