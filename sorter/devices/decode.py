"""Says what a request and its reply mean, in the words of the line file and its profiles where they have any."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import or_
from typing import NamedTuple

from sorter.config.devices import Module
from sorter.config.line import LineFile
from sorter.devices.board_protocol import REPORT_BYTES, BoardPlan, BoardReport
from sorter.devices.modbus import rtu
from sorter.devices.modbus.frames import Asked, find_reply, parse_request
from sorter.devices.modbus.master import GARBLED, SILENT, refusal_in_words
from sorter.devices.modbus.registers import RegisterValue, Watchdog
from sorter.devices.outputs import OutputImage, output_images
from sorter.devices.profiles import DriveProfile, Profiles
from sorter.devices.roll import roll

_TABLES = {1: "coil", 2: "input", 3: "register", 4: "input register", 5: "coil", 6: "register"}
_TABLES |= {rtu.WRITE_COILS: "coil", rtu.WRITE_REGISTERS: "register", rtu.WRITE_AND_READ: "register"}


class Decoded(NamedTuple):
    """`unit` is None for stray bytes, and `device` is empty for a unit that the line file does not have."""

    unit: int | None
    device: str
    text: str
    problem: str = ""
    varies: bool = False
    """A measurement, which changes at every reading while the belt runs."""
    timed: bool = False
    """It starts a module's timer, and so does something each time that it is repeated."""


class _Read(NamedTuple):
    what: str
    value: Callable[[bytes], str]
    varies: bool = False


def spans(numbers: Iterable[int]) -> str:
    """Such as "0-3, 7"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class Decoder:
    """With no line, it tells only functions, addresses and values."""

    def __init__(self, line: tuple[LineFile, Profiles] | None = None) -> None:
        self._line = line
        self._names = {(each.bus, each.unit): each.name for each in roll(*line)} if line else {}
        self._images = output_images(*line) if line else {}
        self._lanes: dict[tuple[str, int], dict[int, tuple[str, int | None]]] = {place: {} for place in self._images}
        """For each module's coils: an outlet and its lane, or a switch's title."""
        self._reads: dict[tuple[str, bytes], _Read] = {}
        self._writes: dict[tuple[str, bytes], str] = {}
        if line:
            self._learn_motion(*line)
            self._learn_modules(*line)

    def decode(self, bus: str, request: bytes, received: bytes, problem: str = "") -> Decoded:
        """`received` is all that came after the request. `problem` is what its master made of that, if known."""
        if not (asked := parse_request(request)):
            return _unknown(request or received)
        unit, reply = asked.request.unit, find_reply(asked.request, received)
        if reply and reply[1] & rtu.REFUSED:
            problem = refusal_in_words(reply[2])
        elif not reply and unit != rtu.EVERY_UNIT:
            problem = problem or (GARBLED if received.replace(request, b"", 1) else SILENT)
        data = reply[len(asked.request.reply_start) : -2] if reply and not problem else b""
        name = self._names.get((bus, unit), "")
        if read := self._reads.get((bus, request)):
            text = self.reading(bus, request, data) if data else f"read {read.what}"
            return Decoded(unit, name, text, problem, read.varies)
        if asked.function == rtu.WRITE_AND_READ:
            return Decoded(unit, name, self._plan(bus, asked, data) or in_numbers(asked), problem, varies=True)
        timed = asked.function == rtu.WRITE_COIL and asked.values[0] not in (0, rtu.COIL_ON)
        return Decoded(unit, name, self.meaning(bus, asked) or in_numbers(asked, data), problem, timed=timed)

    def _plan(self, bus: str, asked: Asked, data: bytes) -> str:
        """Empty unless it is one for a valve board of the line's."""
        place, plan = (bus, asked.request.unit), BoardPlan.parse(asked.request.frame[11:-2])
        if not plan or place not in self._images or not self._images[place].profile.queue:
            return ""

        def lanes(outputs: int) -> str:
            return spans(lane or 0 for coil, (_, lane) in self._lanes[place].items() if outputs >> coil & 1) or "none"

        opened = reduce(or_, (outputs for _, outputs in plan.spans), 0)
        text = (
            f"plan: open {lanes(opened)}, then {lanes(plan.eject)}" if plan.spans else f"hold open {lanes(plan.eject)}"
        )
        report = BoardReport.parse(data) if len(data) >= REPORT_BYTES else None
        return f"{text}; {report.late} late and {report.dropped} dropped so far" if report else text

    def reading(self, bus: str, request: bytes, data: bytes) -> str:
        """Of a read. Empty unless the line's profiles know it."""
        return f"{read.what}: {read.value(data)}" if (read := self._reads.get((bus, request))) else ""

    def meaning(self, bus: str, asked: Asked) -> str:
        """Of a write. Empty unless the line's profiles know it."""
        known = self._writes.get((bus, asked.request.frame)) or "; ".join(self.switches(bus, asked))
        if known or not self._line or asked.function != rtu.WRITE_REGISTER:
            return known
        (config, profiles), place = self._line, (bus, asked.request.unit, asked.address)
        if (drive := profiles.drive) and place == (config.drive.bus, config.drive.unit, drive.setpoint.address):
            speed = drive.setpoint.speed(asked.values[0], drive.top_speed(config.drive))
            return f"set speed to {_speed(config, drive, speed)}"
        if config.feeder and (level := config.feeder.level) and place == (config.feeder.bus, level.unit, level.address):
            return f"set feed to {(asked.values[0] - level.zero) / (level.full - level.zero or 1):.0%}"
        return ""

    def switches(self, bus: str, asked: Asked) -> Iterator[str]:
        """What a write does to each of the line's outlets, signals and feeder."""
        if not (image := self._images.get(place := (bus, asked.request.unit))):
            return
        states, lasting = _states(image, asked)
        touched: dict[str, dict[int | None, int]] = {}
        for coil, (owner, lane) in self._lanes[place].items():
            if coil in states:
                touched.setdefault(owner, {})[lane] = states[coil]
        for owner, lanes in touched.items():
            opened = [lane for lane, on in lanes.items() if on and lane is not None]
            if None in lanes:
                yield f"{owner} {'on' if lanes[None] else 'off'}{lasting}"
            elif opened:
                yield f"open {owner} {spans(opened)}{lasting}"
            else:
                yield f"close {owner} {spans(lane for lane in lanes if lane is not None)}"

    def _learn(self, bus: str, request: rtu.Request, what: str, reading: RegisterValue) -> None:
        self._reads[bus, request.frame] = _Read(what, lambda data: str(reading.value(data)))

    def _learn_motion(self, config: LineFile, profiles: Profiles) -> None:
        if encoder := profiles.encoder:
            request = encoder.read(config.encoder)
            self._reads[config.encoder.bus, request.frame] = _Read("count", lambda d: str(encoder.count.value(d)), True)
        if not (drive := profiles.drive):
            return
        bus, unit = config.drive.bus, config.drive.unit
        # One word can be a step of several commands, and a stop is then what matters most.
        for verb, writes in (("reset", drive.reset), ("start", drive.start), ("stop", drive.stop)):
            for step, write in enumerate(writes, 1):
                steps = f", step {step} of {len(writes)}" if len(writes) > 1 else ""
                self._writes[bus, write.request(unit).frame] = verb + steps
        if flag := drive.tripped:
            self._reads[bus, flag.request(unit).frame] = _Read("tripped", lambda d: "yes" if flag.value(d) else "no")
        self._reads[bus, drive.fault.request(unit).frame] = _Read("fault", lambda data: _fault(drive, data))
        if speed := drive.speed:
            read = _Read("speed", lambda data: _speed(config, drive, speed.speed(data)), varies=True)
            self._reads[bus, speed.request(unit).frame] = read
        if drive.watchdog:
            self._learn_watchdog(bus, unit, drive.watchdog, [])

    def _learn_modules(self, config: LineFile, profiles: Profiles) -> None:
        for outlet in config.outlets:
            coils = [(module, coil) for module in outlet.spread() for coil in module.coils]
            for lane, (module, coil) in enumerate(coils):
                self._lanes[module.bus, module.unit][coil] = outlet.name, lane
        for _, output in config.outputs:
            if not isinstance(output, Module):
                self._lanes[output.bus, output.unit][output.coil] = output.title.removeprefix("the "), None
        for (bus, unit), image in self._images.items():
            if image.profile.watchdog:
                self._learn_watchdog(bus, unit, image.profile.watchdog, list(self._lanes[bus, unit]))
        for each in config.inputs:
            words = ("on", "off") if each.inverted else ("off", "on")
            request = profiles.modules[each.profile].read(each)
            self._reads[each.bus, request.frame] = _Read(each.name, _one_of(words))

    def _learn_watchdog(self, bus: str, unit: int, watchdog: Watchdog, coils: list[int]) -> None:
        for setting in watchdog.settings:
            for reading, write in setting.each(coils):
                what = f"watchdog setting {setting.name or write.address}"
                self._learn(bus, reading.request(unit), what, reading)
                self._writes[bus, write.request(unit).frame] = f"set {what} to {write.value}"
        if watchdog.tripped:
            self._learn(bus, watchdog.tripped.request(unit), "watchdog tripped", watchdog.tripped)
        if watchdog.clear:
            self._writes[bus, watchdog.clear.request(unit).frame] = "clear the watchdog's trip"
        if watchdog.feed:
            self._writes[bus, watchdog.feed.request(rtu.EVERY_UNIT).frame] = "feed the watchdogs"


def in_numbers(asked: Asked, data: bytes = b"") -> str:
    where = f"{_TABLES[asked.function]}{'s' * (asked.quantity > 1)} "
    where += spans(range(asked.address, asked.address + asked.quantity))
    values = asked.unpack(data) if data else asked.values
    if asked.function == rtu.WRITE_COIL and values[0] in (0, rtu.COIL_ON):
        values = [values[0] // rtu.COIL_ON]
    told = ("" if asked.of_bits else " ").join(map(str, values))
    return f"{'read' if asked.request.is_read else 'write'} {where}{': ' * bool(told)}{told}"


def _states(image: OutputImage, asked: Asked) -> tuple[dict[int, int], str]:
    """What a request sets each of a module's coils to, and for how long if the module times it."""
    first, timer = asked.address - image.address, image.profile.timer
    if asked.request.is_read or asked.of_bits != (image.profile.method == "coils"):
        return {}, ""
    if not asked.of_bits:
        words = enumerate(asked.values, first)
        return {16 * n + bit: word >> bit & 1 for n, word in words for bit in range(16)}, ""
    if timer and asked.function == rtu.WRITE_COIL and 0 <= asked.address - timer.address < image.profile.channels:
        return {asked.address - timer.address: 1}, f" for {asked.values[0] * timer.step_ms:g} ms"
    return dict(enumerate(asked.values, first)), ""


def _one_of(words: tuple[str, str]) -> Callable[[bytes], str]:
    return lambda data: words[data[0] & 1]


def _speed(config: LineFile, drive: DriveProfile, speed: float) -> str:
    return f"{speed:.4g} {'Hz' if drive.set_in == 'hz' else 'rpm'} ({speed * config.drive.mm_s_per_unit:.0f} mm/s)"


def _fault(drive: DriveProfile, data: bytes) -> str:
    code = drive.fault.value(data)
    return ", ".join(filter(None, [str(code or "none"), drive.fault_in_words(code)]))


def _unknown(frame: bytes) -> Decoded:
    if len(frame) >= 4 and rtu.crc(frame) == 0:
        return Decoded(frame[0], "", f"a frame of function {frame[1]}: {frame[2:-2].hex(' ')}")
    return Decoded(None, "", frame.hex(" "), "stray bytes")
