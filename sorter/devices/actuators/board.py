"""A valve board with a queue. It is sent the timetable ahead, and keeps the time itself.

Each reply says where the board is. What it has played since the last is then counted, as coils count each write.
"""

import math
from typing import NamedTuple

from sorter.core import alarms
from sorter.devices.actuators.base import ActuatorParts, BaseActuator
from sorter.devices.actuators.board_clock import BoardClock
from sorter.devices.actuators.board_queue import BoardQueue
from sorter.devices.actuators.interface import Switched, ValveMode
from sorter.devices.actuators.switching import Switching
from sorter.devices.board_protocol import (
    LONGEST_SPAN,
    LONGEST_TIME_S,
    MOST_SPANS,
    BoardPlan,
    BoardReport,
    PlanBase,
    plan_with,
    unwrapped,
)
from sorter.devices.bus_device import BusDevice
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import Request
from sorter.schedule.position import Fix, Odometer
from sorter.schedule.timetable import Pulse, ValveSpan, lanes_in

_AHEAD_S = 0.15
_PLAN_EVERY_S = 0.01
_KEEP_ALIVE_S = 0.1
_TOLERANCE_MM, _TOLERANCE_SHARE = 0.25, 0.01  # The share is of the way to the edge, which is looked at again.
_RAMP_OVER_S, _STEADY_SHARE = 0.1, 0.01
_LEAST_AHEAD_MM = 20.0
_MOST_AHEAD = LONGEST_SPAN * 9 // 10
_BEGUN_WITHIN_MM = 2.0


class _Sent(NamedTuple):
    mode: ValveMode
    base: PlanBase
    eject: int
    """In lanes, as the `spans` are."""
    start: int
    spans: list[ValveSpan]


class _Sighting(NamedTuple):
    """The board's clock and count at one moment, unwrapped."""

    host_s: float
    clock: int
    encoder_count: int

    def position(self, base: PlanBase) -> int:
        return (self.clock, self.encoder_count, -self.encoder_count)[base]


class BoardDevice(BusDevice):
    """Its plans have no deadlines, so it takes its turn among the polls."""

    patience_s = 0.025

    def __init__(self, parts: ActuatorParts, actuator: "BoardActuator") -> None:
        super().__init__(parts.config, f'outlet "{parts.outlet.name}"', parts.module)
        self._actuator = actuator
        self.slot_s = self._wire.slot_s(plan_with(1))

    def request(self, now_s: float, stands_until_s: float) -> Request:
        self.due_s = now_s + (_KEEP_ALIVE_S if self._actuator.mode is ValveMode.CLOSED else _PLAN_EVERY_S)
        request = self._actuator.plan(now_s).request(self.unit)
        self.slot_s = self._wire.slot_s(request)
        return request

    def _take(self, outcome: Transaction) -> None:
        if outcome.problem:
            self.due_s = outcome.ended_s
            self._actuator.unanswered(outcome.ended_s)
        else:
            number = outcome.request.reply_start[-2:]
            self._actuator.answered(BoardReport.parse(number + outcome.data), outcome.acted_s)


class BoardActuator(BaseActuator):
    """It fires by count if the line's encoder is wired to it, and otherwise by its clock."""

    def __init__(self, parts: ActuatorParts) -> None:
        self.device = BoardDevice(parts, self)
        self._mode = ValveMode.CLOSED
        super().__init__(parts, len(plan_with(1).frame))
        config, self._coils = parts.config, parts.module.coils
        self._config, self._belt_track = config, parts.track
        counts_itself = (config.encoder.bus, config.encoder.unit) == (parts.module.bus, parts.module.unit)
        self._odometer = parts.motion if counts_itself and isinstance(parts.motion, Odometer) else None
        self._ejects = self.timetable.every_lane if parts.purges else 0  # Guard: a board ejects unless told.
        self._clock, self._queue = BoardClock(), BoardQueue()
        self._number = self._first_number = 0
        self._sent = self._held = _Sent(ValveMode.CLOSED, PlanBase.CLOCK, 0, 0, [])
        """The last plan that was sent, and the last that was answered."""
        self._sighting: _Sighting | None = None
        self._trusted = False
        """Whether the board can only have played the queue as it is known, or a later plan of the same timetable."""
        self._counted_to = Fix(-math.inf, 0, 0)
        self._switchings: list[tuple[float, Switching]] = []

    @property
    def mode(self) -> ValveMode:
        return self._mode

    @mode.setter
    def mode(self, mode: ValveMode) -> None:
        if mode is not self._mode:
            self._mode, self.device.due_s = mode, -math.inf

    def has_begun(self, pulse: Pulse, host_s: float) -> bool:
        return self._met(host_s).belt_mm > pulse.open_mm - _BEGUN_WITHIN_MM

    def known_to_mm(self, now_s: float) -> float:
        return self.at_nozzles(self._counted_to.host_s).belt_mm

    def switchings(self, outcome: Transaction) -> list[tuple[float, Switching]]:
        return self._switchings

    def _met(self, switched_s: float) -> Fix:
        return self.at_nozzles(switched_s - self._wire_s)

    def plan(self, now_s: float) -> BoardPlan:
        self._switchings = []
        base = PlanBase.CLOCK
        if self._odometer and self.track is self._belt_track:
            base = PlanBase.COUNT_DOWN if self._config.encoder.reversed else PlanBase.COUNT
        start, spans = 0, list[ValveSpan]()
        if self.mode is ValveMode.TIMETABLE and self._sighting:
            start, spans = self._changes(now_s, base, self._sighting)
        else:
            self.timetable.close()
        eject = {ValveMode.CLOSED: 0, ValveMode.TIMETABLE: self._ejects, ValveMode.ALL_OPEN: self.timetable.every_lane}
        self._sent = _Sent(self.mode, base, eject[self.mode], start, spans)

        # Control stops the line for a valve that is open for too long, and then purges until the belt stands.
        silence_s = self._config.max_open_s(self.outlet, self.aimed_mm_s) + self._config.drive.stop_s
        open_s = silence_s if self.purging_since_s == math.inf else LONGEST_TIME_S
        open_tenths, silence_tenths = (math.ceil(10 * min(each, LONGEST_TIME_S)) for each in (open_s, silence_s))
        starts = [start, *(span.until for span in spans)]
        on_wire = [
            (int(span.until - begins), self._outputs(span.lanes)) for begins, span in zip(starts, spans, strict=False)
        ]
        number = self._next_number(now_s)
        return BoardPlan(number, base, open_tenths, silence_tenths, self._outputs(self._sent.eject), start, on_wire)

    def _next_number(self, now_s: float) -> int:
        """The first is by the clock, as the board takes the number of the last daemon's last plan for a repeat."""
        self._number = (self._number or int(1000 * now_s)) % 0xFFFF + 1
        return self._next_number(now_s) if self._number == self._first_number else self._number

    def _outputs(self, lanes: int) -> int:
        return sum(1 << self._coils[lane] for lane in lanes_in(lanes))

    def _changes(self, now_s: float, base: PlanBase, sighting: _Sighting) -> tuple[int, list[ValveSpan]]:
        """The part of the timetable that the queue lacks, or has wrongly."""
        at, acts_s = self.at_nozzles(now_s), now_s + self._wire_s
        speed_mm_s = max(at.speed_mm_s, 1e-3)
        if self._odometer and base is not PlanBase.CLOCK:
            count = self._odometer.count_at(self.track.at(acts_s).belt_mm)
            count += unwrapped(int(count), sighting.encoder_count) - int(count)
            # The board acts as it enters a count, which is half a count before that is read on average.
            here, per_mm = (count if base is PlanBase.COUNT else -count) + 0.5, self._config.encoder.counts_per_mm
            ahead, margin_mm = max(speed_mm_s * _AHEAD_S, _LEAST_AHEAD_MM) * per_mm, 0.0
        else:
            here, per_mm = self._clock.ticks(acts_s), self._clock.ticks_per_s / speed_mm_s
            ahead, margin_mm = _AHEAD_S * self._clock.ticks_per_s, self._ramp_error_mm(now_s, sighting)
        ahead = min(max(math.ceil(ahead), 20), _MOST_AHEAD)
        self.timetable.tail_mm = speed_mm_s * self.outlet.tail_s
        spans = self.timetable.spans(at.belt_mm, at.belt_mm + ahead / per_mm, self.room(), margin_mm)
        wanted = [
            ValveSpan(round(here + (until - at.belt_mm) * per_mm), lanes, purged) for until, lanes, purged in spans
        ]

        def tolerance(position: float) -> float:
            return max(_TOLERANCE_MM * per_mm + _TOLERANCE_SHARE * (position - here), 1)

        if self._trusted and self._held.spans and base is self._held.base:
            agreed = self._queue.agrees_until(wanted, math.floor(here), tolerance)
        else:
            agreed = here - ahead // 10  # If it were ahead of the board, that would eject until it got there.
        start = math.floor(min(agreed, wanted[-1].until - 1))  # A plan with no spans would empty the queue.
        return start, [span for span in wanted if span.until > start][:MOST_SPANS]

    def _ramp_error_mm(self, now_s: float, sighting: _Sighting) -> float:
        """A plan by the clock takes the speed to hold. This is how wrong that may be before the next puts it right."""
        speed_mm_s = self.track.at(now_s).speed_mm_s
        before_mm_s = self.track.mean_speed_mm_s(now_s, _RAMP_OVER_S)
        change_mm_s = abs(speed_mm_s - before_mm_s) - _STEADY_SHARE * abs(speed_mm_s)
        return max(change_mm_s, 0) * min(2 * (now_s + self._wire_s - sighting.host_s), _RAMP_OVER_S)

    def unanswered(self, now_s: float) -> None:
        self.confirmed_mode = None
        self._queue.doubt(self._sent.start)
        if self._sent[:2] != self._held[:2] or self.device.failing:
            self._trusted = False
        if not self._trusted:
            self._count_unconfirmed(now_s)

    def answered(self, report: BoardReport, acted_s: float) -> None:
        before, sent = self._sighting, self._sent
        if report.first_number != self._first_number:
            if before and ValveMode.CLOSED not in (self._held.mode, self.mode):  # Guard: a board's reset is a fault.
                self.device.fault = alarms.BOARD_RESET(device=self.device.title)
            before, self._first_number, self._clock = None, report.first_number, BoardClock()
        ticks = self._clock.read(report.clock, acted_s)
        count = unwrapped(report.encoder_count, before.encoder_count if before else 0)
        now = self._sighting = _Sighting(self._clock.host_s(ticks), ticks, count)
        cut = sum(1 << lane for lane, coil in enumerate(self._coils) if report.cut >> coil & 1) if report.cut else 0
        if cut:
            self.device.fault = alarms.LONG_OPEN(device=self.device.title)

        if before and self._trusted:
            self._count_played(before, now, cut)
        else:
            self._count_unconfirmed(now.host_s)
        # A plan that was placed by the clock from before a reset has put nothing known into the queue.
        self._trusted = bool(before or not sent.spans)
        if not (sent.spans and before and sent.base is self._held.base):
            self._queue.clear()
        if sent.spans and before:
            self._queue.replace(sent.start, sent.spans, unwrapped(report.queued_until, sent.start))
        self._held, self.confirmed_mode = sent, sent.mode
        *_, current = self._queue.play(now.position(sent.base), sent.eject)
        self._note_span(current, now.host_s, cut if self._trusted else current.lanes)

    def _count_played(self, before: _Sighting, now: _Sighting, cut: int) -> None:
        base = self._held.base
        first, moved = before.position(base), max(now.position(base) - before.position(base), 1)
        began_s = None
        for span in self._queue.play(now.position(base), self._held.eject):
            if began_s is not None:
                self._note_span(span, began_s, cut)
            share = 1 if span.until == now.position(base) else max(span.until - first, 0) / moved
            began_s = before.host_s + share * (now.host_s - before.host_s)
            self._count_until(self._met(began_s), span.lanes & ~cut, span.purged)

    def _count_unconfirmed(self, until_s: float) -> None:
        """Nothing is known of the valves since they were last counted, so they are taken to have been closed."""
        at, last = self._met(until_s), self._counted_to
        if last.host_s > -math.inf:
            self._note_span(ValveSpan(0, 0, 0), last.host_s + self._wire_s, 0)
        if self._held.mode is ValveMode.TIMETABLE and at.belt_mm > last.belt_mm:
            self._count_purge(self.timetable.uninspected_mm(last.belt_mm, at.belt_mm), was_open=False)
        self._count_until(at, 0, self._held.eject if self._held.mode is ValveMode.ALL_OPEN else 0)

    def _count_until(self, at: Fix, lanes: int, purged: int) -> None:
        if purged:
            self._count_purge(at.belt_mm - self._counted_to.belt_mm, was_open=lanes & purged == purged)
        if self.track.knows(at.host_s):
            self._count_items(at, lanes)
        self._counted_to = at

    def _note_span(self, span: ValveSpan, began_s: float, cut: int) -> None:
        lanes, (_, at_mm, speed_mm_s) = span.lanes & ~cut, self._met(began_s)
        self._note_open(lanes, bool(span.purged), began_s)
        self.switched.append(Switched(began_s, 0.0, lanes))
        module = self.outlet.name, self.lanes.start, len(self.lanes)
        switching = Switching(*module, lanes, at_mm, speed_mm_s, 0.0, bool(span.purged), self._has_air)
        self._switchings.append((began_s, switching))
