"""The real control loop against the virtual line, on a supplied clock, with a perfect stand-in for vision."""

import math
import random

from sorter.control.machine import Machine, Phase
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.core.status import View
from sorter.devices.profiles import load_profiles
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.rig import Rig, belt_for

VIEW = View(width_mm=288, length_mm=216)

# What each profile changes in the example line.
NO_ENCODER = {"profile": "none", "bus": None, "unit": None, "counts_per_mm": None}
NO_DRIVE = {"profile": "none", "bus": None, "unit": None, "mm_s_per_hz": None}
ENCODER_KEYS = {
    "wj153": {},
    "briter": {"profile": "briter", "wraps_at": 1024 * 24},
    "icpdas-m7084": {"profile": "icpdas-m7084", "channel": 2, "reversed": True},
}
DRIVE_KEYS = {
    "delta-ms300": {},
    "inovance-md": {"profile": "inovance-md", "full_scale": 50},
    "abb-acs355": {"profile": "abb-acs355", "full_scale": 50},
    "schneider-atv": {"profile": "schneider-atv", "mm_s_per_hz": None, "mm_s_per_rpm": 0.5},
    "bld-510b": {"profile": "bld-510b", "mm_s_per_hz": None, "mm_s_per_rpm": 0.1},
}


class SimulatedPort:
    def __init__(self, simulation, wire):
        self._simulation, self._wire = simulation, wire
        self.arrived = b""
        self.cut = self.echoes = False
        self.written = []

    def write(self, data):
        self.written.append(data)
        self.arrived += data * self.echoes
        if not self.cut:
            self._wire.hear(data, self._simulation.now_s)

    def read(self):
        data, self.arrived = self.arrived, b""
        return data


class Simulation:
    places_as_control_does = False

    def __init__(self, config, belt=None, wraps_after_mm=1000, prepare=lambda line: None, stretch=0):
        self.now_s = 100.0
        self.rig = Rig(config, VIEW.width_mm, belt or belt_for(config), wraps_after_mm, stretch)
        self.ports = {name: SimulatedPort(self, wire) for name, wire in self.rig.wires.items()}
        self._config = config
        prepare(self)
        self.restart_control()
        self.pieces = []
        self.unseen_mm = (math.inf, math.inf)
        self.report_at_mm = VIEW.length_mm / 2 - 20
        """How far upstream of the image's centre line belt has its verdicts."""
        self.delay_s = 0.0
        """How old the frames are said to be."""
        self._reported_mm = -VIEW.length_mm / 2
        self._unreported = []
        self._drift_mm = 0.0
        self.run(0.3)
        self.run(3, until=lambda: self.machine.phase is not Phase.CHECKING)

    def restart_control(self, config=None):
        self._config = config or self._config
        self.machine = Machine(self._config, load_profiles(self._config), VIEW, self.ports)

    def strew(self, from_mm, to_mm, count, seed=0, outlets=("reject", *[None] * 9)):
        """Items 10 mm across, which do not touch."""
        rng, pieces = random.Random(seed), []
        while len(pieces) < count:
            piece = Piece(rng.uniform(from_mm, to_mm), rng.uniform(5, 283), 5, outlets[len(pieces) % len(outlets)])
            if all(math.hypot(piece.belt_mm - p.belt_mm, piece.across_mm - p.across_mm) > 10 for p in pieces):
                pieces.append(self.put(piece))
        return pieces

    def put(self, piece):
        self.rig.put(piece)
        self.pieces.append(piece)
        self._unreported.append(piece)
        return piece

    @property
    def belt_mm(self):
        return self.rig.belt.at(self.now_s)[0]

    @property
    def speed_mm_s(self):
        return self.rig.belt.at(self.now_s)[1]

    @property
    def air_is_on(self):
        return any(nozzles.air for nozzles in self.rig.nozzles.values())

    @property
    def codes(self):
        """Of the fault and every other alarm."""
        return [alarm.code for alarm in (self.machine.fault, *self.machine.alarms) if alarm]

    def run(self, seconds, until=lambda: False):
        end_s = self.now_s + seconds
        while self.now_s < end_s and not until():
            for name, reply in self.rig.advance(self.now_s).items():
                self.ports[name].arrived += reply
            self._look()
            wake_s = min(self.machine.step(self.now_s), self.rig.next_event_s)
            self.now_s = min(max(wake_s, self.now_s + 5e-5), self.now_s + 0.01)
            counts = self.machine.counts
            gone = counts.accepted + sum(counts.ejected.values()) + counts.missed + counts.lost
            assert counts.seen == gone + counts.on_the_way and counts.on_the_way >= 0

    def run_to(self, belt_mm):
        self.machine.start()
        self.run(120, until=lambda: self.belt_mm >= belt_mm or self.machine.phase is Phase.STOPPED)

    def halt(self):
        self.machine.stop(self.now_s)
        self.run(70, until=lambda: self.machine.at_rest)

    def _look(self):
        from_mm, to_mm = self._reported_mm, self.belt_mm + self.report_at_mm
        if to_mm < from_mm + 20:
            return
        self._reported_mm = to_mm
        due = [piece for piece in self._unreported if piece.belt_mm < to_mm]
        self._unreported = [piece for piece in self._unreported if piece.belt_mm >= to_mm]
        # Vision places a frame where control believes the belt to be, which drifts if there is no encoder.
        before_mm = self._drift_mm
        drifts = self.places_as_control_does or not self.rig.encoder
        drift_mm = self._drift_mm = self.machine.track.at(self.now_s).belt_mm - self.belt_mm if drifts else 0
        if to_mm < self.unseen_mm[0] or from_mm > self.unseen_mm[1]:
            verdicts = [Verdict(Place(p.belt_mm + drift_mm, p.across_mm, 10, 10), p.belongs_in, "") for p in due]
            frame_mm = self.belt_mm + drift_mm - self.delay_s * self.speed_mm_s
            stretch = GradedStretch(from_mm + before_mm, to_mm + drift_mm, verdicts, frame_mm=frame_mm)
            self.machine.inspected(stretch, self.now_s)


def misses(pieces):
    return [piece for piece in pieces if piece.belongs_in and piece.landed_in != piece.belongs_in]


def losses(pieces):
    return [piece for piece in pieces if piece.landed_in and not piece.belongs_in]
