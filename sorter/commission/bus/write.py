"""One raw write, which may not start a line's belt or leave one of its outputs on."""

import time
from contextlib import closing

from sorter.commission.bus.target import BusTarget
from sorter.commission.interruption import uninterruptible, unsuspendable
from sorter.config.line import LineFile
from sorter.control.interlocks import WHEN_OFF
from sorter.core.errors import Fault, InputError
from sorter.devices.bus_device import BusDevice
from sorter.devices.decode import Decoder
from sorter.devices.modbus import rtu
from sorter.devices.modbus.frames import Asked, find_reply, parse_request
from sorter.devices.outputs import OutputImage, output_images
from sorter.devices.probe import Probe, Probes
from sorter.devices.profiles import Profiles
from sorter.devices.signals import InputDevice
from sorter.devices.watchdog import WatchdogDevice

_TRIES = 3
_TICK_S = 0.02


def write_of(unit: int, coils: bool, address: int, values: list[int]) -> Asked:
    most = min(1968 if coils else 123, 0x10000 - address)
    if len(values) > most:
        raise InputError(f"One request reaches at most {most} addresses from there. Give fewer values.")
    if coils and max(values) > 1:
        raise InputError("A coil is on or off. Give 1 or 0.")
    if len(values) == 1:
        function, value = (rtu.WRITE_COIL, values[0] * rtu.COIL_ON) if coils else (rtu.WRITE_REGISTER, values[0])
        request = rtu.write_one(unit, function, address, value)
    elif coils:
        request = rtu.write_coils(unit, address, len(values), sum(on << n for n, on in enumerate(values)))
    else:
        request = rtu.write_registers(unit, address, values)
    asked = parse_request(request.frame)
    assert asked
    return asked


class RawWrite:
    def __init__(self, target: BusTarget, bus: str, asked: Asked) -> None:
        self._target, self._bus, self._asked = target, bus, asked
        self._image = output_images(*target.line).get((bus, asked.request.unit)) if target.line else None
        decoder = Decoder(target.line)
        self.meaning = decoder.meaning(bus, asked)
        self.switches = any(decoder.switches(bus, asked))
        """Whether it sets outputs of the line's, which are then switched off again."""
        if target.line:
            self._refuse_a_start(*target.line)

    def _refuse_a_start(self, config: LineFile, profiles: Profiles) -> None:
        asked, unit = self._asked, self._asked.request.unit
        drive = profiles.drive
        if not drive or (self._bus, unit) != (config.drive.bus, config.drive.unit):
            return
        written = range(asked.address, asked.address + asked.quantity)
        harmless = [write.request(unit) for write in (*drive.stop, *drive.reset)]
        if any(w.address in written and w.coil == asked.of_bits for w in drive.start) and asked.request not in harmless:
            raise InputError("That could start the belt, with no interlock and no end. Move it with: sorter jog")

    def hold_s(self, wanted_s: float) -> float:
        """No longer than any outlet on this module may be open."""
        if not self._target.line:
            return wanted_s
        config, place = self._target.line[0], (self._bus, self._asked.request.unit)
        own = [each for each in config.outlets if place in ((module.bus, module.unit) for module in each.spread())]
        return min([wanted_s, *(config.max_open_s(each, config.line.speed_mm_s) for each in own)])

    def send(self, hold_s: float) -> list[str]:
        """Raises Fault if it was not acknowledged. Returns warnings."""
        with unsuspendable(), closing(Probes(self._target.wiring)) as probes:
            probe, image, watchdog = probes[self._bus], self._image, None
            if not image or not self._target.line or not (self.switches or self._asked.of_bits):
                self._write(probe)
                return []
            config, profiles = self._target.line
            coils = config.coils_at(self._bus, image.device.unit)
            if self.switches:
                _check_inputs(config, profiles, probes)
                watchdog = _armed_watchdog(config, image, coils, probe)
            try:
                self._write(probe)
                until_s = time.monotonic() + (hold_s if self.switches else 0)
                while time.monotonic() < until_s:
                    if watchdog and watchdog.due_s < time.monotonic():
                        _serve(watchdog, probe)
                    _check_inputs(config, profiles, probes)
                    time.sleep(_TICK_S)
            finally:
                with uninterruptible():  # Even a coil that its profile does not know may have switched them.
                    if problem := probe.ask(image.write(coils, 0), _TRIES).problem:
                        raise Fault(f"Could not switch the outputs of unit {image.device.unit} off: {problem}.")
            return [watchdog.warning] if watchdog and watchdog.warning else []

    def _write(self, probe: Probe) -> None:
        """Once only, since a timed pulse whose reply was lost would fire again."""
        request = self._asked.request
        if problem := probe.ask(request).problem:
            reply = find_reply(request, probe.heard)
            refused = reply and reply[1] & rtu.REFUSED
            remedy = "Check the address and the value." if refused else "Read it back, as it may have been done."
            raise Fault(f"Unit {request.unit}: {problem}. {remedy}")


def _serve(device: BusDevice, probe: Probe) -> None:
    device.done(probe.ask(device.request(time.monotonic(), 0), _TRIES))


def _check_inputs(config: LineFile, profiles: Profiles, probes: Probes) -> None:
    for each in config.inputs:
        if each.means in ("permit", "emergency-stop"):
            device = InputDevice(config, each, profiles.modules[each.profile])
            _serve(device, probes[each.bus])
            if device.problem:
                raise Fault(f"Cannot tell whether {device.title} is on: {device.problem}. Check its wiring.")
            if not device.on:
                raise Fault(WHEN_OFF[each.means](device=device.title))


def _armed_watchdog(config: LineFile, image: OutputImage, coils: list[int], probe: Probe) -> WatchdogDevice | None:
    if not image.profile.watchdog:
        return None
    watchdog = WatchdogDevice(config, f"the {image.profile.title}", image.device, image.profile.watchdog, coils)
    while not watchdog.checked:
        _serve(watchdog, probe)
    return watchdog
