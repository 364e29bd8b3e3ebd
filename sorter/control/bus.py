"""Shares out one bus: openings first, then closings, then polls and keep-alives in the gaps."""

import math
from collections import deque
from collections.abc import Callable, Sequence

from sorter.control.traffic import Traffic
from sorter.devices.actuators.coils import CoilModule
from sorter.devices.actuators.interface import Actuator
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Master, Transaction
from sorter.schedule.position import Track

_WAKING_S = 0.0003  # What the host adds to each slot, at least.
_NOISY_FAILURES, _NOISY_WITHIN, _NOISY_FOR = 4, 1000, 5000  # In requests.


class BusTimetable:
    def __init__(self, master: Master, devices: Sequence[BusDevice]) -> None:
        self._master, self._devices = master, devices
        self._modules = [device for device in devices if isinstance(device, CoilModule)]
        self._longest_write_s = max((module.slot_s for module in self._modules), default=0)
        self._asking: BusDevice | None = None
        self._tell: Callable[[BusDevice, Transaction], None] | None = None
        self._ended: Traffic | None = None
        self._requests = self._noisy_until = 0
        self._failed: deque[int] = deque(maxlen=_NOISY_FAILURES)
        """The requests that began the last few runs of failures."""

    @property
    def noise(self) -> float:
        """The share of requests that fail, or zero on a bus that is good enough."""
        return len(self._failed) / (self._requests - self._failed[0] + 1) if self._requests < self._noisy_until else 0

    def tap(self, name: str, track: Track, actuators: Sequence[Actuator], listener: Callable[[Traffic], None]) -> None:
        """What a valve board has switched by itself is told before the request that made it known, with no bytes."""

        def hear(sent_s: float, ended_s: float, request: bytes, received: bytes, outcome: Transaction | None) -> None:
            problem = outcome.problem if outcome else ""
            self._ended = Traffic(name, sent_s, ended_s, request, received, problem, track.at(sent_s).belt_mm, None)
            if not outcome:
                listener(self._ended)

        def tell(device: BusDevice, outcome: Transaction) -> None:
            assert self._ended
            switchings = [
                each for actuator in actuators if actuator.device is device for each in actuator.switchings(outcome)
            ]
            for host_s, switching in switchings[:-1]:
                listener(Traffic(name, host_s, host_s, b"", b"", "", track.at(host_s).belt_mm, switching))
            listener(self._ended._replace(switching=switchings[-1][1]) if switchings else self._ended)

        self._master.tap, self._tell = hear, tell

    def step(self, now_s: float) -> float:
        """Returns when it must run again, unless bytes arrive first."""
        outcome = self._master.poll(now_s)
        if outcome and self._asking:
            self._asking.done(outcome)
            if self._tell:
                self._tell(self._asking, outcome)
            self._count_request(began_failing=self._asking.failures == 1)
            self._asking = None
        if self._asking or now_s < self._master.wake_s:
            return self._master.wake_s

        lag_s = max(self._master.lag_s, _WAKING_S)
        write_s = self._longest_write_s + lag_s
        # A device that keeps failing waits its turn, or its timeouts would starve the others.
        answering = [module for module in self._modules if not module.failing]
        writes = [(*module.actuator.next_writes_s(now_s), module) for module in answering]
        writes.sort(key=lambda write: write[0])
        opening_s = min((write[0] - n * write_s for n, write in enumerate(writes)), default=math.inf)
        closing_s, closer = min(((s, each) for _, s, each in writes), key=lambda c: c[0], default=(math.inf, None))
        # Only a pulse cannot wait for a device's late reply to pass.
        chore_s, chore = min(
            ((max(each.due_s, self._master.free_s(each.unit)), each) for each in self._devices),
            key=lambda pair: (max(pair[0], now_s), pair[1].due_s + pair[1].patience_s),
        )

        overdue = chore_s <= now_s and now_s - chore.due_s > chore.patience_s
        fits = chore_s <= now_s and now_s + self._slot_s(chore) + lag_s <= min(opening_s, closing_s)
        wanted = chore if overdue or fits else closer if closing_s <= now_s else None
        busy_until_s = now_s + (self._slot_s(wanted) + lag_s if wanted else 0)
        if opening_s <= busy_until_s:
            first_s, _, opener = writes[0]
            # The write must hold until this module's next turn, which comes after the others that are due.
            turns = sum(write[0] <= busy_until_s + len(writes) * write_s for write in writes)
            next_turn_s = (now_s if wanted is opener else busy_until_s) + turns * write_s
            return self._send(opener, now_s, max(first_s + _WAKING_S, next_turn_s))
        if wanted:
            return self._send(wanted, now_s, now_s + write_s)
        return min(opening_s, closing_s, chore_s if chore_s > now_s else chore.due_s + chore.patience_s)

    def _count_request(self, began_failing: bool) -> None:
        self._requests += 1
        if began_failing:
            self._failed.append(self._requests)
            if len(self._failed) == _NOISY_FAILURES and self._requests - self._failed[0] < _NOISY_WITHIN:
                self._noisy_until = self._requests + _NOISY_FOR

    def _slot_s(self, device: BusDevice) -> float:
        return device.slot_s + self._master.extra_s(device.unit)

    def _send(self, device: BusDevice, now_s: float, stands_until_s: float) -> float:
        self._asking = device
        self._master.send(device.request(now_s, stands_until_s), now_s)
        return self._master.wake_s
