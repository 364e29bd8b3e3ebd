"""A Modbus device. Each kind's map is written out from its maker's facts, apart from the profile that it tests."""

import math
import struct

BAD_FUNCTION, BAD_ADDRESS, BAD_VALUE = 1, 2, 3


class ModbusException(Exception):
    """Its argument is the Modbus exception code."""


class ModbusSlave:
    trips_s = math.inf
    """When its watchdog runs out."""

    def advance(self, now_s: float) -> None:
        if now_s >= self.trips_s:
            tripped_s, self.trips_s = self.trips_s, math.inf
            self.lose_contact(tripped_s)

    def lose_contact(self, now_s: float) -> None:
        """What it does when its watchdog runs out."""

    def overhear(self, request: bytes, now_s: float) -> None:
        """A request to every unit, which none answers."""

    def answer(self, request: bytes, now_s: float) -> bytes:
        """From a request's function code and data to the reply's."""
        function = request[0]
        try:
            if function not in (1, 2, 3, 4, 5, 6, 15, 16):
                raise ModbusException(BAD_FUNCTION)
            address, value = struct.unpack_from(">HH", request, 1)
            if function <= 4:
                if not 1 <= value <= (2000 if function <= 2 else 125):
                    raise ModbusException(BAD_VALUE)
                read = [self.read(function, address + n, now_s) for n in range(value)]
                bits = sum(bit << n for n, bit in enumerate(read))
                data = bits.to_bytes((value + 7) // 8, "little") if function <= 2 else struct.pack(f">{value}H", *read)
                return bytes((function, len(data))) + data
            if function == 5:
                self.write_coil(address, value, now_s)
            elif function == 15:
                bits = int.from_bytes(request[6:], "little")
                self.write_coils(address, [bool(bits >> n & 1) for n in range(value)], now_s)
            else:
                for n, word in enumerate([value] if function == 6 else struct.unpack(f">{value}H", request[6:])):
                    self.write_register(address + n, word, now_s)
        except ModbusException as refusal:
            return bytes((function | 0x80, refusal.args[0]))
        except struct.error:
            return bytes((function | 0x80, BAD_VALUE))
        return request[:5]

    def read(self, function: int, address: int, now_s: float) -> int:
        raise ModbusException(BAD_ADDRESS)

    def write_coil(self, address: int, value: int, now_s: float) -> None:
        if value not in (0, 0xFF00):
            raise ModbusException(BAD_VALUE)
        self.write_coils(address, [bool(value)], now_s)

    def write_coils(self, address: int, values: list[bool], now_s: float) -> None:
        raise ModbusException(BAD_FUNCTION)

    def write_register(self, address: int, value: int, now_s: float) -> None:
        raise ModbusException(BAD_ADDRESS)
