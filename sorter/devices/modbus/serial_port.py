"""A serial port, through pyserial."""

import errno
import fcntl
import os
import sys
import termios
from contextlib import suppress
from pathlib import Path

import serial
import serial.rs485

from sorter.config.wiring import Wiring
from sorter.core.errors import Fault

_PARITY = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_REMEDIES: dict[int | None, str] = {
    errno.ENOENT: "Check that the adapter is plugged in, and look for its name in /dev/serial/by-id.",
    errno.EACCES: 'Add this user to the group "dialout".',
}
_GET_RS485 = 0x542E
_RS485_ENABLED, _RS485_RTS_ON_SEND, _RS485_RTS_AFTER_SEND = 1, 2, 4
_USB_SERIAL = Path("/sys/bus/usb-serial/devices")


class SerialPort:
    def __init__(self, config: Wiring, bus_name: str) -> None:
        bus, self._say, self._key = config.buses[bus_name], config.source.say, ("bus", bus_name, "port")
        self._path = config.resolve(bus.port).resolve()
        try:
            self._serial = serial.Serial(
                str(self._path),
                bus.baud,
                parity=_PARITY[bus.parity],
                stopbits=bus.stop_bits,
                timeout=0,
                exclusive=True,
            )
        except (OSError, ValueError, termios.error) as error:
            number = getattr(error, "errno", None)
            remedy = _REMEDIES.get(number, "Check the port, baud rate and parity.")
            if number in (errno.EAGAIN, errno.EBUSY):
                remedy = f"Another program holds it{self._holders()}. Stop that program."
            raise Fault(self._say(self._key, f"cannot open {bus.port}. {remedy}")) from None
        if bus.direction != "adapter" and not self._let_the_kernel_turn(rts_high=bus.direction == "rts-high"):
            self.close()
            message = (
                f"the driver of {bus.port} cannot switch RTS that way for RS485. "
                "Remove this key, and use an adapter or transceiver that changes direction by itself."
            )
            raise Fault(self._say(("bus", bus_name, "direction"), message))
        with suppress(ValueError):  # Only some drivers have it. FTDI's then sets its latency timer to 1 ms.
            self._serial.set_low_latency_mode(True)
        with suppress(OSError):
            if self._latency_ms() > 1:  # Guard: an FTDI adapter holds replies.
                (_USB_SERIAL / self._path.name / "latency_timer").write_text("1")

    def _let_the_kernel_turn(self, rts_high: bool) -> bool:
        try:
            self._serial.rs485_mode = serial.rs485.RS485Settings(rts_high, not rts_high)
            # The kernel drops the flags that a driver lacks, and reports no error.
            flags = int.from_bytes(fcntl.ioctl(self.fileno(), _GET_RS485, bytes(32))[:4], sys.byteorder)
        except (OSError, ValueError):
            return False
        wanted = _RS485_ENABLED | (_RS485_RTS_ON_SEND if rts_high else _RS485_RTS_AFTER_SEND)
        return flags & (_RS485_ENABLED | _RS485_RTS_ON_SEND | _RS485_RTS_AFTER_SEND) == wanted

    def _latency_ms(self) -> int:
        try:
            return int((_USB_SERIAL / self._path.name / "latency_timer").read_text())
        except (OSError, ValueError):
            return 0

    def _holders(self) -> str:
        """The other processes that have this port open, as far as this user may see them."""
        names = set()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if process.name != str(os.getpid()) and any(map(self._is_port, (process / "fd").iterdir())):
                    names.add(f"{(process / 'comm').read_text().strip()}, process {process.name}")
        return f" ({'; '.join(sorted(names))})" if names else ""

    def _is_port(self, descriptor: Path) -> bool:
        with suppress(OSError):
            return descriptor.readlink() == self._path
        return False

    def warnings(self) -> list[str]:
        warnings = []
        if (latency_ms := self._latency_ms()) > 1:
            warnings.append(
                f"the adapter holds each reply for up to {latency_ms} ms, which makes pulses coarse. "
                "Install deploy/99-sorter-serial.rules, and plug it in again."
            )
        # Whoever makes a pseudo-terminal holds it open, and reads nothing from it.
        if self._path.parent.name != "pts" and (holders := self._holders()):
            warnings.append(f"another program has it open{holders} and may take replies. Stop that program.")
        return [self._say(self._key, warning) for warning in warnings]

    def fileno(self) -> int:
        return self._serial.fileno()

    def write(self, data: bytes) -> None:
        os.write(self.fileno(), data)  # pyserial's own write spins while the port is full.

    def read(self) -> bytes:
        return self._serial.read(512)

    def close(self) -> None:
        with suppress(OSError, termios.error):
            self._serial.reset_output_buffer()  # Or a stuck adapter sends an old opening when it recovers.
        with suppress(OSError):
            self._serial.close()
