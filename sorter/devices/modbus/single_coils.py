"""A master that also serves modules with no function 15, by writing their coils one at a time."""

import struct
from dataclasses import replace

from sorter.devices.modbus import rtu
from sorter.devices.modbus.master import Master, Port, Transaction
from sorter.devices.modbus.rtu import Request, WireTime

_Coil = tuple[int, bool]  # Its address, and whether it is on.


class FallbackMaster(Master):
    """Its caller still sees one request and one outcome, which is as late as the last coil that it switched on."""

    def __init__(self, port: Port, wire: WireTime, timeout_s: float, numbered: bool = False) -> None:
        super().__init__(port, wire, timeout_s, numbered)
        self.singly: dict[int, dict[int, bool]] = {}
        """The units that have refused function 15, each with what its coils are known to hold."""
        self._whole: Request | None = None
        self._coils: list[_Coil] = []
        """Those of `_whole` that are still to be written."""
        self._between = False
        self._first_acted_s: float | None = None
        self._late_s = 0.0

    def send(self, request: Request, now_s: float) -> None:
        self._whole, self._between = None, False  # Ctrl-C may have cut the last one short.
        if request.unit in self.singly and request.frame[1] == rtu.WRITE_COILS:
            self._split(request)
            return self._send_next(now_s)
        if request.unit in self.singly and not request.is_read:
            self.singly[request.unit].clear()
        return super().send(request, now_s)

    def _split(self, request: Request) -> None:
        """Only the coils that change, and first those that switch on."""
        known = self.singly[request.unit]
        first, count = struct.unpack_from(">HH", request.frame, 2)
        bits = int.from_bytes(request.frame[7:-2], "little")
        wanted = {first + n: bool(bits >> n & 1) for n in range(count)}
        changed = [(address, on) for address, on in wanted.items() if known.get(address) != on]
        # With nothing to change, the write keeps contact, and renews the coil that was written longest ago.
        self._coils = sorted(changed, key=lambda coil: not coil[1]) or [
            next(c for c in known.items() if c[0] in wanted)
        ]
        self._whole, self._first_acted_s, self._late_s = request, None, 0.0

    def _send_next(self, now_s: float) -> None:
        assert self._whole
        address, on = self._coils[0]
        self._between = False
        self.singly[self._whole.unit].pop(address, None)
        super().send(rtu.write_one(self._whole.unit, rtu.WRITE_COIL, address, rtu.COIL_ON if on else 0), now_s)

    def poll(self, now_s: float) -> Transaction | None:
        outcome = super().poll(now_s)
        if self._between and now_s >= self.wake_s:
            self._send_next(now_s)
        if outcome is None:
            return None
        if self._whole:
            return self._take_part(self._whole, outcome)
        if outcome.request.frame[1] == rtu.WRITE_COILS and outcome.no_such_function:
            self.singly[outcome.request.unit] = {}
            self._split(outcome.request)
            self._first_acted_s, self._between = outcome.acted_s, True
            return None
        return outcome

    def _take_part(self, whole: Request, outcome: Transaction) -> Transaction | None:
        known, (address, on) = self.singly[whole.unit], self._coils.pop(0)
        first_acted_s = self._first_acted_s = self._first_acted_s or outcome.acted_s
        if outcome.no_such_function:  # Function 5 is no way out.
            del self.singly[whole.unit]
        elif outcome.problem:
            known.clear()
        else:
            known[address] = on
            if on:
                # Guard: a coil that is written singly is late.
                self._late_s = outcome.acted_s - first_acted_s + outcome.late_s
            if self._coils:
                self._between = True
                return None
        self._whole = None
        return replace(outcome, request=whole, acted_s=first_acted_s, late_s=self._late_s)
