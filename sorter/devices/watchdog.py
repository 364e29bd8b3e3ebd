"""Arms a device's own loss-of-contact watchdog, feeds it, and notices when it has tripped."""

import math
from collections.abc import Generator, Sequence

from sorter.config.devices import Drive, OutputsConfig
from sorter.config.line import LineFile
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.registers import RegisterValue, Watchdog
from sorter.devices.modbus.rtu import EVERY_UNIT, Request

FEED_S = 0.25
_TRIES = 3


class WatchdogDevice(BusDevice):
    """A setting is read first and written only if it differs, since most live in EEPROM.

    A watchdog that cannot be armed is a warning: the line can still sort.
    """

    patience_s = 0.1

    def __init__(
        self, config: LineFile, title: str, device: Drive | OutputsConfig, watchdog: Watchdog, coils: Sequence[int] = ()
    ) -> None:
        super().__init__(config, title, device)
        self._watchdog, self._coils, self._may_arm = watchdog, coils, device.watchdog
        self._feed = watchdog.feed.request(EVERY_UNIT) if watchdog.feed else None
        self.timeout_s = watchdog.timeout_s
        self.slot_s = self._wire.slot_s(watchdog.settings[0].request(self.unit))
        self.restart()

    @property
    def armed(self) -> bool:
        return self.checked and self._may_arm and not self.warning

    def restart(self) -> None:
        self.checked = self.tripped = False
        self.warning = ""
        self.due_s = -math.inf
        self._steps = self._work()
        self._next = next(self._steps, None)
        if self._next is None:
            self.due_s = math.inf

    def request(self, now_s: float, stands_until_s: float) -> Request:
        assert self._next
        return self._next

    def _take(self, outcome: Transaction) -> None:
        if outcome.request is self._next:
            self.due_s = outcome.ended_s
            try:
                self._next = self._steps.send(outcome)
            except StopIteration:
                self.due_s = math.inf

    def _work(self) -> Generator[Request, Transaction, None]:
        flag, clear, feed = self._watchdog.tripped, self._watchdog.clear, self._feed
        tripped = (yield from self._read(flag)) if flag else None
        if flag and clear and tripped:
            yield from self._ask(clear.request(self.unit))
            tripped = yield from self._read(flag)
            self.tripped = bool(tripped)
        problem = (yield from self._arm()) if self._may_arm else ""
        if problem:
            self.warning = (
                f"The watchdog of {self.title} is not armed: {problem}. "
                f"If this computer fails, the device stays as it is. {self._watchdog.by_hand}"
            )
        self.checked = True
        while feed or tripped is not None:
            if feed:
                yield feed
            if flag and tripped is not None:
                outcome = yield flag.request(self.unit)
                if not outcome.problem:
                    before, tripped = tripped, flag.value(outcome.data)
                    self.tripped |= bool(tripped and not before)
            self.due_s += FEED_S

    def _arm(self) -> Generator[Request, Transaction, str]:
        for setting in self._watchdog.settings:
            for reading, write in setting.each(self._coils):
                value = yield from self._read(reading)
                if value not in (None, write.value) and not setting.read_only:
                    outcome = yield from self._ask(write.request(self.unit))
                    if outcome.problem:
                        return outcome.problem
                    value = yield from self._read(reading)
                if value != write.value:
                    return self.problem if value is None else setting.mismatch(write.address, value)
        return ""

    def _read(self, reading: RegisterValue) -> Generator[Request, Transaction, int | None]:
        if self._feed:  # On a slow bus, checking the settings takes longer than an armed watchdog waits.
            yield self._feed
        outcome = yield from self._ask(reading.request(self.unit))
        return None if outcome.problem else reading.value(outcome.data)

    def _ask(self, request: Request) -> Generator[Request, Transaction, Transaction]:
        for _ in range(_TRIES):
            outcome = yield request
            if not outcome.problem:
                break
        return outcome
