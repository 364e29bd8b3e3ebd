"""Holds each reason for which vision could not look, until it has gone."""

from sorter.core import alarms
from sorter.core.alarms import Alarm

_SHOWN_S = 3.0  # So that a cause which comes and goes is one alarm, and lasts long enough to be read.
_ENDED_BY_A_FRAME = frozenset(
    each.code for each in (alarms.CAMERA_GONE, alarms.CAMERA_SILENT, alarms.LOST_FRAMES, alarms.UNPLACED_FRAMES)
)


class Troubles:
    """Time alone ends none: a dark view is dark until an inspection succeeds, even if none is tried."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[float, Alarm]] = {}
        self._lasting: set[str] = set()

    def met(self, alarm: Alarm, now_s: float) -> None:
        if alarm.code == alarms.CAMERA_SILENT.code and self._lasting & {
            each.code for each in (alarms.CAMERA_GONE, alarms.CAMERA_FROZEN, alarms.UNPLACED_FRAMES)
        }:
            return
        if alarm.code not in _ENDED_BY_A_FRAME:
            self.inspected()  # It takes the place of whatever else was wrong with the picture.
        self._latest[alarm.code] = now_s, alarm
        self._lasting.add(alarm.code)

    def frame_came(self) -> None:
        self._lasting -= _ENDED_BY_A_FRAME

    def inspected(self) -> None:
        self._lasting &= _ENDED_BY_A_FRAME

    def at(self, now_s: float) -> list[Alarm]:
        return [
            alarm for code, (met_s, alarm) in self._latest.items() if code in self._lasting or now_s < met_s + _SHOWN_S
        ]
