"""Pulses that a person asks for, on the timetable that sorts."""

import math
from dataclasses import dataclass, field

from sorter.control.line_devices import LineDevices
from sorter.devices.actuators.interface import Actuator, ValveMode
from sorter.schedule.position import Fix, Track
from sorter.schedule.timetable import Pulse

_MM_S = 1000.0
_SOON_S = 0.03


@dataclass(frozen=True, slots=True)
class AtPosition:
    """As for an item at `belt_mm`: the air covers `length_mm`, centred where the belt reads that plus `distance_mm`.

    A pusher or gate makes its one stroke, centred likewise.
    """

    outlet: str
    lanes: tuple[int, ...]
    belt_mm: float
    length_mm: float


@dataclass(frozen=True, slots=True)
class AtTime:
    """The air is on for `seconds` from `host_s`, or else at once. A pusher or gate makes its one stroke."""

    outlet: str
    lanes: tuple[int, ...]
    seconds: float
    host_s: float | None = None


Shot = AtPosition | AtTime


@dataclass(frozen=True, slots=True)
class Fired:
    """When the devices switched, and where the belt then was. Both are None if it came too late to be fired."""

    number: int
    on: Fix | None
    off: Fix | None
    late_s: float = 0.0
    """How much later than that either may have been, going by the replies."""


class _Clock(Track):
    """A belt that never stands, so that a timetable of millimetres can be one of milliseconds."""

    def __init__(self) -> None:
        super().__init__(math.inf)

    def knows(self, host_s: float) -> bool:
        return True

    def at(self, host_s: float) -> Fix:
        return Fix(host_s, _MM_S * host_s, _MM_S)


@dataclass(slots=True)
class _Part:
    """An actuator's share of a shot."""

    actuator: Actuator
    lanes: int
    pulse: Pulse | None = None
    on_s: float | None = None
    off_s: float | None = None
    late_s: float = 0.0
    dropped: bool = False
    over: bool = False


@dataclass(slots=True)
class _Live:
    number: int
    shot: Shot
    parts: list[_Part] = field(default_factory=list)


class Shots:
    def __init__(self, devices: LineDevices, track: Track) -> None:
        self._devices, self._track, self._clock = devices, track, _Clock()
        self._live: list[_Live] = []
        self.fired: list[Fired] = []
        """The caller takes them away."""

    @property
    def pending(self) -> list[Shot]:
        return [each.shot for each in self._live]

    def add(self, number: int, shot: Shot) -> None:
        live = _Live(number, shot)
        for actuator in self._devices.outlets[shot.outlet]:
            lanes = sum(1 << bit for bit, lane in enumerate(actuator.lanes) if lane in shot.lanes)
            if lanes:
                live.parts.append(_Part(actuator, lanes))
        self._live.append(live)

    def drop(self) -> None:
        for part in (part for live in self._live for part in live.parts):
            part.dropped = True
            part.actuator.timetable.void()

    def step(self, now_s: float) -> None:
        """Sets each actuator's mode. One with nothing to fire is closed."""
        firing = set()
        for live in self._live:
            for part in (part for part in live.parts if not part.over):
                if not part.pulse and not part.dropped:
                    self._aim(part, live.shot, now_s)
                self._follow(part, now_s)
                if not part.dropped and not part.over:
                    firing.add(part.actuator)
        for actuator in self._devices.actuators:
            actuator.switched.clear()
            if actuator not in firing:
                actuator.mode = ValveMode.CLOSED
        for live in [live for live in self._live if all(part.over for part in live.parts)]:
            self._live.remove(live)
            self.fired.append(self._outcome(live))

    def _aim(self, part: _Part, shot: Shot, now_s: float) -> None:
        actuator, outlet = part.actuator, part.actuator.outlet
        # A write that is still under way was placed on the last track, and would be judged on this one.
        if actuator.mode is actuator.confirmed_mode is ValveMode.CLOSED:
            actuator.track = self._track if isinstance(shot, AtPosition) else self._clock
            actuator.mode, actuator.aimed_mm_s = ValveMode.TIMETABLE, 1.0
        if not actuator.mode is actuator.confirmed_mode is ValveMode.TIMETABLE:
            return
        if isinstance(shot, AtPosition):
            centre_mm, length_mm = shot.belt_mm, shot.length_mm
        else:
            length_mm = _MM_S * (outlet.stroke_ms / 1000 or shot.seconds)
            from_mm = actuator.at_nozzles(now_s + _SOON_S).belt_mm
            if shot.host_s is not None:
                from_mm = _MM_S * (shot.host_s - outlet.flight_ms / 1000) - actuator.distance_mm
            centre_mm = from_mm + length_mm / 2
        half_mm = 0 if outlet.stroke_ms else length_mm / 2
        part.pulse = Pulse(part.lanes, centre_mm - half_mm, centre_mm + half_mm, counted=False)
        actuator.timetable.add(part.pulse)

    def _follow(self, part: _Part, now_s: float) -> None:
        actuator, pulse = part.actuator, part.pulse
        for host_s, late_s, lanes in actuator.switched:
            if part.on_s is None:
                if pulse and lanes & part.lanes == part.lanes and actuator.has_begun(pulse, host_s):
                    part.on_s, part.late_s = host_s, late_s
            elif not lanes & part.lanes:
                part.off_s, part.late_s, part.over = host_s, max(part.late_s, late_s), True
                break
        passed = pulse and actuator.known_to_mm(now_s) > pulse.close_mm + actuator.outlet.reach_mm
        if part.on_s is None and (passed or part.dropped) and not actuator.open_lanes & part.lanes:
            part.over = True
        part.over |= part.dropped and actuator.device.failing

    def _outcome(self, live: _Live) -> Fired:
        times = [(part.on_s, part.off_s) for part in live.parts if part.on_s is not None and part.off_s is not None]
        if len(times) < len(live.parts):
            return Fired(live.number, None, None)
        on_s, off_s = min(on_s for on_s, _ in times), max(off_s for _, off_s in times)
        return Fired(live.number, self._track.at(on_s), self._track.at(off_s), max(each.late_s for each in live.parts))
