"""The virtual line's physics and devices, in real time. It alone knows where items truly are."""

import gc
import math
import random
import time
from collections import Counter
from collections.abc import Iterator

from sorter.config.line import LineFile
from sorter.ipc.link import Link
from sorter.ipc.process import take_real_time_priority
from sorter.virtual.effects import CLEAN
from sorter.virtual.hand_feeder import HandFeeder
from sorter.virtual.plan import Drop, FeedFor, FeedOnly, RigOutputs, RigProgress, RunPlan, Shutter
from sorter.virtual.product.carriage import CarrierSensor, Loader
from sorter.virtual.product.chute_feeder import ChuteFeeder
from sorter.virtual.product.feeder import Feeder, FeedItem
from sorter.virtual.product.piece import Piece
from sorter.virtual.rig.rig import Rig, belt_for
from sorter.virtual.rig.terminals import Terminals

_PROGRESS_S = 0.05
_PER_MESSAGE = 500
_SENSED_WITHIN_S = 0.01


class _Supply:
    """Product comes for a given time from the moment that the belt is under way."""

    def __init__(self, rig: Rig, plan: RunPlan, kinds: list[FeedItem], chute_mm: float) -> None:
        self._rig, self._plan, self._chute_mm = rig, plan, chute_mm
        self._feeder: Feeder | Loader
        if plan.carriage:
            self._feeder = Loader(plan.carriage, plan.optics.width_mm, plan.defect_share, plan.seed)
        elif plan.channels:
            width_mm = plan.optics.width_mm
            self._feeder = ChuteFeeder(kinds, plan.defect_share, width_mm, plan.seed, plan.effects, plan.channels)
        else:
            self._feeder = Feeder(kinds, plan.defect_share, plan.optics.width_mm, plan.seed, plan.effects)
        self._random = random.Random(plan.seed)
        self.last(math.inf if plan.fault else plan.seconds)

    def last(self, seconds: float) -> None:
        self._seconds = seconds
        self._drop_s = self.ends_s = math.inf

    def pour(self, batch: FeedOnly) -> None:
        if isinstance(self._feeder, Feeder):
            self._feeder.only = batch.cutouts
        else:
            self._feeder.only_defects, self._feeder.pauses = batch.defects, batch == FeedOnly([])

    @property
    def share(self) -> float:
        """The feeder has its power through the permits. One that the daemon cannot switch follows the drive."""
        rig = self._rig
        is_powered = rig.drive.enabled if rig.config.feeder else rig.driven
        return rig.feed_share if is_powered else 0.0

    def drops(self, now_s: float) -> Iterator[Piece]:
        if self._drop_s == math.inf and self.share and self._rig.belt.at(now_s)[1] > self._plan.speed_mm_s / 20:
            self._drop_s, self.ends_s = now_s, now_s + self._seconds
        if isinstance(self._feeder, Loader):
            is_feeding = self._drop_s <= now_s < self.ends_s
            per_mm = self.share * self._plan.rate_hz / self._plan.speed_mm_s if is_feeding else 0
            yield from self._feeder.load(self._rig.belt.at(now_s)[0] + self._chute_mm, per_mm)
            return
        while self._drop_s <= now_s and self._drop_s < self.ends_s:
            chute_mm = self._rig.belt.at(self._drop_s if self._plan.channels else now_s)[0] + self._chute_mm
            piece = self._feeder.drop(chute_mm) if self._random.random() < self.share else None
            if piece:
                yield piece
            self._drop_s += self._feeder.wait_s(self._plan.rate_hz)


def main(
    parent: Link, cameras: list[Link], config: LineFile, plan: RunPlan, kinds: list[FeedItem], chute_mm: float
) -> None:
    """It takes what `Hardware.tell_rig` sends. None ends it, with its record."""
    belt = belt_for(config, CLEAN if plan.carriage else plan.effects)  # A chain does not wander.
    rig = Rig(config, plan.optics.width_mm, belt, stretch=plan.carriage.stretch if plan.carriage else 0)
    if rig.encoder and plan.fault:
        rig.encoder.refresh_s = plan.fault.refresh_s
    sensor = CarrierSensor(plan.carriage, plan.seed) if plan.carriage else None
    terminals, supply = Terminals(config, rig), _Supply(rig, plan, kinds, chute_mm)
    hand = HandFeeder(plan, kinds, rig.belt, chute_mm)
    take_real_time_priority(45)
    gc.disable()
    pieces, unshown = list[Piece](), list[Piece]()
    trace = [RigOutputs(time.monotonic(), False, False, 0, 0, False, False)]
    settled, pours, outputs = 0, 0, trace[0]
    bins: Counter[tuple[str | None, str | None]] = Counter()
    shutter_s = progress_s = time.monotonic()
    while parent.open:
        now_s = terminals.serve(min(shutter_s, progress_s))
        product = list(supply.drops(now_s))
        pieces += product
        for piece in (*product, *hand.drops(now_s)):
            rig.put(piece)
            unshown.append(piece)
        belt_mm, speed_mm_s = rig.belt.at(now_s)
        purging = rig.nozzles[config.reject_outlet].purging
        speed_share = round(speed_mm_s / plan.speed_mm_s, 2)
        now = RigOutputs(now_s, rig.driven, speed_mm_s != 0, speed_share, supply.share, rig.air_is_on, purging)
        if plan.channels:  # A chute stands when it is empty.
            now = now._replace(driven=bool(supply.share), moving=settled < len(pieces))
        if now[1:] != outputs[1:]:
            outputs = now
            if plan.fault:
                trace.append(now)
        if sensor:
            for pulse_mm in sensor.passed(belt_mm):
                _expose(
                    cameras, unshown, Shutter(now_s - (belt_mm - pulse_mm) / max(speed_mm_s, 1), pulse_mm, speed_mm_s)
                )
            shutter_s = now_s + min((sensor.next_mm - belt_mm) / max(speed_mm_s, 1), _SENSED_WITHIN_S)
        elif now_s >= shutter_s:
            _expose(cameras, unshown, Shutter(now_s, belt_mm, speed_mm_s))
            shutter_s = max(shutter_s + 1 / plan.frame_rate_hz, now_s)
        if now_s >= progress_s:
            progress_s = now_s + _PROGRESS_S
            for message in parent.receive():
                match message:
                    case None:
                        _hand_over(parent, pieces)
                        _hand_over(parent, trace)
                        return
                    case FeedOnly():
                        supply.pour(message)
                    case FeedFor(seconds):
                        supply.last(seconds)
                        pours += 1
                    case Drop():
                        hand.take(message)
                    case fault, on:
                        fault(rig, on, now_s)
            while settled < len(pieces) and pieces[settled].passed:
                bins[pieces[settled].belongs_in, pieces[settled].landed_in] += 1
                settled += 1
            finished = now_s > supply.ends_s and settled == len(pieces)
            parent.send(RigProgress(len(pieces), settled, finished, belt_mm, outputs, pours, bins, hand.seen(now_s)))


def _expose(cameras: list[Link], unshown: list[Piece], shutter: Shutter) -> None:
    """The cameras first learn of the pieces that have come since the last exposure."""
    for camera in cameras:
        for first in range(0, len(unshown), _PER_MESSAGE):
            camera.send(unshown[first : first + _PER_MESSAGE], wait=True)
        camera.send(shutter)
    unshown.clear()


def _hand_over(parent: Link, record: list[Piece] | list[RigOutputs]) -> None:
    for first in range(0, len(record), _PER_MESSAGE):
        parent.send(record[first : first + _PER_MESSAGE], wait=True)
