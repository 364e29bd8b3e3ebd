"""The outlets' step at a hidden machine, in simulated time, with a scripted technician and no camera."""

import heapq
import itertools
import math
import random
import re
from collections import Counter
from dataclasses import dataclass, replace
from types import SimpleNamespace

from sorter.commission.calibrate.outlets.passes import Passes, uncompensated
from sorter.commission.calibrate.outlets.step import measure_outlets
from sorter.commission.manual.manual_process import ManualStatus, PositionReading
from sorter.commission.session import CalibrationSession, Options
from sorter.commission.technician import Technician
from sorter.control.machine import Phase
from sorter.control.manual import ManualMachine
from sorter.control.shots import Fired
from sorter.core.items import Place
from sorter.devices.profiles import load_profiles
from sorter.schedule.position import Fix, Track
from sorter.virtual.hand_feeder import HandFeeder
from sorter.virtual.plan import Drop, RunPlan
from sorter.virtual.product.carriage import Carriage
from sorter.virtual.product.feeder import FeedItem
from sorter.virtual.rig.rig import Rig, belt_for
from tests.control.simulation import VIEW, Simulation

STRETCH = 0.02
FLIGHT = {
    "line": {"speed_mm_s": 1000},
    "outlet": {"flight_ms": 80, "response_ms": 5, "min_speed_mm_s": 500, "max_speed_mm_s": 1400},
}


class WiredLine(Simulation):
    """Stands in for a `HandLine`, with the real manual machine and Modbus behind it."""

    report, most_open = ManualStatus(), 0

    def __init__(self, stated, true):
        self._stated, self._numbers, self._readings = uncompensated(stated), itertools.count(), []
        super().__init__(true, stretch=STRETCH)
        self.track, self.step, self.run = self.machine.track, self.run, self._start

    def restart_control(self):
        self.machine = ManualMachine(self._stated, load_profiles(self._stated), self.ports)

    def _look(self):
        self.most_open = max(self.most_open, len(self.rig.nozzles["reject"].air))
        if (fix := self.machine.track.latest) and not (self._readings and self._readings[-1].fix is fix):
            self._readings.append(PositionReading(fix, 0))

    @property
    def belt_mm(self):
        return self.machine.track.latest_mm

    @property
    def running(self):
        return self.machine.phase is Phase.RUNNING

    def _start(self, run):
        assert self.machine.run(run, self.now_s) == ""

    def sleep(self, seconds):
        self.step(0.02)
        assert not self.machine.fault

    def stop(self):
        self.machine.stop(self.now_s)
        self.step(10, until=lambda: self.machine.phase is Phase.STOPPED)

    def fire(self, shot):
        number = next(self._numbers)
        assert self.machine.fire(number, shot, self.now_s) == ""
        return number

    def fired(self, number):
        return next(each for each in self.machine.shots.fired if each.number == number)

    def readings(self, since_s):
        return self._readings


class DirectLine:
    """The same, many times as quick: it switches the virtual valves itself, up to a millisecond late."""

    report, config = ManualStatus(), None

    def __init__(self, stated, true):
        self.rig, self.now_s = Rig(true, VIEW.width_mm, belt_for(true), stretch=STRETCH), 0.0
        self._turned = {a.name: a.reversed != b.reversed for a, b in zip(stated.outlets, true.outlets, strict=True)}
        self._scans_s = {each.name: each.scan_ms / 1000 for each in true.outlets}
        self._lanes = {each.name: each.lanes for each in true.outlets}
        self.track, self.running, self.belt_mm = Track(1), False, 0.0
        self._edges, self._fired, self._open, self._readings = [], {}, Counter(), []
        self._random = random.Random(0)

    def run(self, run):
        self.running, self._readings = True, []
        self.rig.belt.drive(self.now_s, run.speed_mm_s / (1 - self.rig.belt.slip))

    def sleep(self, seconds):
        from_mm, end_s = self.belt_mm, self.now_s + 0.03
        self.belt_mm, speed_mm_s = self.rig.belt.at(end_s)
        while self._edges and self._edges[0][0] <= self.belt_mm:
            edge_mm, number, on, shot = heapq.heappop(self._edges)
            at_s = end_s - (self.belt_mm - max(edge_mm, from_mm)) / speed_mm_s + self._random.random() / 1000
            self.now_s = max(self.now_s, min(at_s, end_s))
            self._fired[number].append(Fix(self.now_s, *self.rig.belt.at(self.now_s)))
            scan_s = self._scans_s[shot.outlet]
            scanned_s = self.now_s + (-self.now_s % scan_s if scan_s else 0)
            for lane in shot.lanes:
                self._open[shot.outlet, lane] += 1 if on else -1
                wired = self._wired(shot.outlet, lane)
                self.rig.nozzles[shot.outlet].switch(wired, scanned_s, self._open[shot.outlet, lane] > 0)
        self.now_s = end_s
        for nozzles in self.rig.nozzles.values():
            nozzles.advance(end_s)
        self.track.add(fix := Fix(end_s, self.belt_mm, speed_mm_s))
        self._readings.append(PositionReading(fix, 0))

    def change(self, config, reset):
        self._edges, self.report = [], ManualStatus()
        for outlet, lane in self._open:
            self.rig.nozzles[outlet].switch(self._wired(outlet, lane), self.now_s, False)
        self._open.clear()

    def _wired(self, outlet, lane):
        return self._lanes[outlet] - 1 - lane if self._turned[outlet] else lane

    def stop(self):
        assert not self._edges or self.report.fault
        self.running = False
        self.rig.belt.drive(self.now_s, 0)
        while self.track.latest.speed_mm_s:
            self.sleep(0)

    def fire(self, shot):
        self._fired[number := len(self._fired)] = []
        for side in (-1, 1):
            heapq.heappush(self._edges, (shot.belt_mm + side * shot.length_mm / 2, number, side < 0, shot))
        return number

    def fired(self, number):
        return Fired(number, *self._fired[number])

    def readings(self, since_s):
        return self._readings


@dataclass(frozen=True)
class Habits:
    pieces: int = 12
    wrong_at: tuple[int, ...] = ()
    """The passes whose answers are mistaken."""
    reach_mm: float = 0
    """Air takes a piece whose centre is this far beyond it."""
    wander_mm: float = 0.1
    """The deviation of a piece's place between camera and outlet."""
    goes_on: bool = False


class SimulatedMachine:
    """It is the technician's two streams, and the piece finder."""

    view = VIEW
    expects_more = False

    def __init__(self, stated, true, seed=0, habits=Habits(), line=DirectLine):
        self.line, self._habits, self._random = line(stated, true), habits, random.Random(seed)
        carriage = None
        if true.has_carriers:
            carriage = Carriage(true.line.kind, true.carriers.pitch_mm, true.outlets[0].lanes, (), STRETCH)
        self.pitch_mm = carriage and carriage.pitch_mm
        self._hand = HandFeeder(RunPlan(seed=seed, carriage=carriage), [FeedItem(4, None)], self.line.rig.belt, 200)
        self.said, self._answers = "", 0
        self.session = CalibrationSession(stated, Technician(self, self), Options())

    def calibrate(self):
        measure_outlets(self.session, Passes(self.line, self, lambda: self.line.now_s))
        return self.session.config

    def passes(self, outlet="reject"):
        return self.session.facts["outlets"][outlet]["passes"]

    def begin(self):
        self._coming, self._dropped = [], []

    def poll(self, track, now_s):
        belt_mm = self.line.rig.belt.at(now_s)[0]
        # A chute's position stands between passes, while the rig's runs on.
        behind_mm = belt_mm - track.at(now_s).belt_mm if self.session.config.is_chute else 0
        self.inspected_mm = belt_mm - behind_mm
        for piece in self._hand.drops(now_s):
            reach_mm, wander_mm = self._habits.reach_mm, self._habits.wander_mm
            along_mm, across_mm = (each + self._random.gauss(0, wander_mm) for each in (piece.belt_mm, piece.across_mm))
            spots = itertools.product({-reach_mm, -reach_mm / 3, reach_mm / 3, reach_mm}, {-reach_mm, 0, reach_mm})
            self._dropped.append([replace(piece, belt_mm=along_mm + a, across_mm=across_mm + b) for a, b in spots])
            for spot in self._dropped[-1]:
                self.line.rig.put(spot)
            self._coming.append(Place(piece.belt_mm - behind_mm, piece.across_mm, *[2 * piece.radius_mm] * 2))
        return [self._coming.pop(0)] if self._coming and self._coming[0].belt_mm <= self.inspected_mm else []

    def write(self, text):
        self.said += text
        if text.startswith("Drop"):
            self._hand.take(Drop(self._habits.pieces, 0))

    def flush(self):
        pass

    def isatty(self):
        return False

    def readline(self, limit):
        question = self.said.splitlines()[-2]
        if not (asked := re.search(r'How many did "(.*)" take', question)):
            return "no\n" if question == "Go on?" and not self._habits.goes_on else "yes\n"
        self._answers += 1
        taken = sum(any(spot.landed_in == asked[1] for spot in spots) for spots in self._dropped)
        if self._answers in self._habits.wrong_at:
            taken = self._random.choice([each for each in range(len(self._dropped) + 1) if each != taken])
        return f"{taken}\n"


def hidden(stated, seed, **fixed):
    """The machine that a line file is wrong about."""
    chance, outlets = random.Random(seed), []
    further = math.exp(chance.uniform(math.log(0.5), math.log(4)))
    for outlet in stated.outlets:
        keys = {"distance_mm": outlet.distance_mm * further, "response_ms": chance.uniform(0, 60)}
        keys["reversed"] = outlet.lanes > 1 and chance.random() < 0.5
        if not stated.has_carriers:
            first_mm, last_mm = chance.uniform(-20, 10), VIEW.width_mm + chance.uniform(-10, 20)
            keys |= {"offset_mm": first_mm, "pitch_mm": (last_mm - first_mm) / outlet.lanes}
        if outlet.flight_ms:
            keys["flight_ms"] = outlet.flight_ms * chance.uniform(0.7, 1.8)
        if outlet.stroke_ms:
            keys["reach_mm"] = chance.uniform(35, 60)
        outlets.append(outlet.model_copy(update=keys | fixed))
    return replace(stated, outlets=outlets)


def errors(found, true, number=0):
    """`lanes_mm` is the worse of two places near the sides."""
    a, b = found.outlets[number], true.outlets[number]
    lanes_mm = max(
        abs((across_mm - a.offset_mm) / a.lane_mm(VIEW.width_mm) * b.lane_mm(VIEW.width_mm) - across_mm + b.offset_mm)
        for across_mm in (0.1 * VIEW.width_mm, 0.9 * VIEW.width_mm)
    )
    return SimpleNamespace(
        distance_mm=abs(a.distance_mm - b.distance_mm * (1 + STRETCH * bool(b.pitches))),
        delay_ms=abs(a.delay_ms - b.delay_ms),
        lanes_mm=lanes_mm if a.reversed == b.reversed else math.inf,
    )
