"""Tells the log and the store when the state changes, and when an alarm comes or goes."""

import logging
from collections.abc import Callable, Iterable

from sorter.core.alarms import Alarm
from sorter.core.status import State
from sorter.store.events import Cleared, Entered, Event, Raised

log = logging.getLogger("sorter")


class AlarmLog:
    def __init__(self, record: Callable[[Event], None]) -> None:
        self._record = record
        self._state = State.CHECKING
        self._alarms: dict[str, Alarm] = {}

    def note(self, state: State, alarms: Iterable[Alarm]) -> None:
        before, self._alarms = self._alarms, {}
        for alarm in alarms:
            self._alarms.setdefault(alarm.code, alarm)
        for code in before.keys() - self._alarms.keys():
            log.info("[%s] is over.", code)
            self._record(Cleared(code))
        for code, alarm in self._alarms.items():
            if code not in before:
                log.log(logging.ERROR if alarm.stops else logging.WARNING, "[%s] %s", code, alarm)
                self._record(Raised(alarm))
        if state is not self._state:
            self._state = state
            log.info("The line is %s.", state.value)
            self._record(Entered(state.value))
