"""Places a real-time camera's frames on the belt, at the middle of their exposure."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from sorter.camera.block_placer import BlockPlacer
from sorter.camera.clock import CameraClock
from sorter.camera.frames import Format, Frame
from sorter.camera.pace import Pace
from sorter.camera.repeats import Repeats
from sorter.camera.tally import FrameCounts
from sorter.core import alarms
from sorter.core.images import Image
from sorter.core.items import NotInspected
from sorter.schedule.position import Track

_FITS_WITHIN_S = 2.0
_LATCH_EVERY_S = 0.25
_FIRST_LATCHES_EVERY_S = 0.01
_PROMPT_S = 0.012  # Between two polls this close, a frame's arrival is known well enough to place it by.
_CLOCK_DOUBT_S = 0.02
_OLDEST_S = 5.0
_MOST_SKIPPED = 64
_MOST_DOUBT_MM = 3.0  # Further off than this, a pulse misses the middle of a seed.


class Exposure(NamedTuple):
    """`ticks` is the camera's clock at the start of the exposure, if it has one."""

    number: int
    ticks: int | None


class _Moment(NamedTuple):
    host_s: float
    doubt_s: float


class CameraDevice(Protocol):
    @property
    def format(self) -> Format: ...

    @property
    def exposure_s(self) -> float: ...

    def grab(self) -> Exposure | NotInspected | None:
        """The oldest frame that has arrived, or word of one that will not. It does not wait."""

    def latch(self) -> int | None:
        """The camera's clock now, or None if it did not answer."""

    def raw(self, number: int) -> Image:
        """A frame at the camera's own depth, which costs nothing to get."""

    def pixels(self, number: int) -> Image: ...

    def release(self, number: int) -> None: ...

    def close(self) -> None: ...


class LiveCamera:
    """With `latency_s`, a frame was exposed that long before it arrived, and the camera's clock is not latched.

    A triggered camera has a `pace`. One that runs free has frames to spare, so a few may be dropped in silence.
    A line-scan camera's frames are `blocks`, of which none after the first is spare.
    """

    exhausted = False
    expose: Callable[[float], float] | None = None

    def __init__(
        self,
        device: CameraDevice,
        latency_s: float | None,
        pace: Pace | None = None,
        tally: FrameCounts | None = None,
        blocks: BlockPlacer | None = None,
    ) -> None:
        self._device, self._latency_s, self._pace = device, latency_s, pace
        self.format, self.exposure_s, self.close = device.format, device.exposure_s, device.close
        self.tally = tally or FrameCounts()
        self._blocks = blocks
        self.clock = CameraClock()
        self._latch_due_s = 0.0
        self._empty_at_s = -math.inf
        self._unplaced_from_s = math.inf
        self._next: Frame | None = None
        self._repeats = Repeats()

    def take(self, track: Track, now_s: float) -> Frame | NotInspected | None:
        if frame := self._next:
            self._next = None
            return frame
        called_s = time.monotonic()
        if self._latency_s is None and now_s >= self._latch_due_s:
            self._latch_due_s = now_s + (_LATCH_EVERY_S if self.clock.ready else _FIRST_LATCHES_EVERY_S)
            latch(self._device, self.clock)
        for _ in range(_MOST_SKIPPED):
            exposure = self._device.grab()
            if exposure is None:
                self._empty_at_s = now_s
                if self._pace and track.knows(now_s) and (self.clock.ready or self._latency_s is not None):
                    self._pace.belt_at(track.at(now_s).belt_mm)
                return None
            if isinstance(exposure, NotInspected):
                if self._blocks:
                    self._blocks.interrupt()
                return exposure
            if result := self._place(exposure, track, now_s + time.monotonic() - called_s):
                return result
        return None

    def _place(self, exposure: Exposure, track: Track, now_s: float) -> Frame | NotInspected | None:
        frame = self._locate(exposure, track, now_s)
        if isinstance(frame, NotInspected):
            self._device.release(exposure.number)
            self.tally.stale += 1
            self._unplaced_from_s = min(self._unplaced_from_s, now_s)
            is_needed = self._pace or (self._blocks and self._blocks.has_begun)
            is_spare = not is_needed and now_s - self._unplaced_from_s <= _FITS_WITHIN_S
            return None if is_spare else frame
        self._unplaced_from_s = math.inf
        ignored = self._pace.frame_at(frame.belt_mm) if self._pace else None
        if self._repeats.seen_elsewhere(self._device.raw(frame.number), frame.belt_mm):
            self._device.release(frame.number)
            self.tally.stale += 1
            return NotInspected(alarms.CAMERA_FROZEN)
        if ignored:
            self._next = frame
            return ignored
        return frame

    def _locate(self, exposure: Exposure, track: Track, now_s: float) -> Frame | NotInspected:
        number, ticks = exposure
        blocks = self._blocks
        if self._latency_s is None:
            moment = self._by_clock(ticks, now_s)
        else:
            is_even = not blocks or blocks.duration_s  # Or a timestamp says nothing of the arrival.
            moment = self._by_arrival(ticks if is_even else None, now_s, self._latency_s)
        host_s = _sure_moment_s(moment, track)
        if isinstance(host_s, NotInspected):
            return (blocks and blocks.follow_on(number, track, now_s)) or host_s
        if blocks:
            return blocks.place(number, track, host_s, is_last_line=self._latency_s is not None)
        return Frame(number, track.at(host_s).belt_mm)

    def _by_clock(self, ticks: int | None, now_s: float) -> _Moment | NotInspected:
        if ticks is None or not self.clock.ready:
            return _unplaced("the camera's clock cannot be latched. State camera.latency_ms instead")
        began_s = self.clock.host_s(ticks)  # Guard: an old frame is queued.
        if not now_s - _OLDEST_S < began_s < now_s + _CLOCK_DOUBT_S:
            self._latch_due_s = now_s  # The camera may have restarted its clock.
            return _unplaced(
                f"a frame's timestamp is {abs(now_s - began_s):.2f} s from the present. "
                "If that lasts, its frames and its latch have different clocks: state camera.latency_ms"
            )
        return _Moment(began_s + self._device.exposure_s / 2, self.clock.doubt_s(ticks))

    def _by_arrival(self, ticks: int | None, now_s: float, latency_s: float) -> _Moment | NotInspected:
        """A frame arrived after the last poll that found none. Arrivals seen promptly serve as latches,
        so that a frame which waited while vision was busy can be dated by its timestamp."""
        seen = None
        waited_s = now_s - self._empty_at_s
        if waited_s <= _PROMPT_S:
            seen = _Moment(now_s - waited_s / 2 - latency_s, waited_s / 2)
            if ticks is not None:
                self.clock.latched(ticks, self._empty_at_s, now_s)
        if ticks is not None and self.clock.ready:
            arrived_s, doubt_s = self.clock.host_s(ticks), self.clock.doubt_s(ticks)
            fits = self._empty_at_s - _CLOCK_DOUBT_S < arrived_s < now_s + _CLOCK_DOUBT_S
            if fits and not (seen and seen.doubt_s <= doubt_s):
                return _Moment(arrived_s - latency_s, doubt_s)
        return seen or _unplaced(
            "a frame came while vision was busy, so its moment is unknown. Lower the computer's load"
        )

    def pixels(self, frame: Frame) -> Image:
        return self._device.pixels(frame.number)

    def release(self, frame: Frame) -> None:
        self._device.release(frame.number)


def _sure_moment_s(moment: _Moment | NotInspected, track: Track) -> float | NotInspected:
    if isinstance(moment, NotInspected):
        return moment
    if not track.knows(moment.host_s):
        return _unplaced("the belt's position at the exposure is unknown")
    doubt_mm = moment.doubt_s * abs(track.at(moment.host_s).speed_mm_s)
    if doubt_mm > _MOST_DOUBT_MM:
        return _unplaced(
            f"the camera's timing leaves {doubt_mm:.1f} mm in doubt. Lower the computer's load or the belt's speed"
        )
    return moment.host_s


def _unplaced(why: str) -> NotInspected:
    return NotInspected(alarms.UNPLACED_FRAMES(why=why))


def latch(device: CameraDevice, clock: CameraClock) -> None:
    before_s = time.monotonic()
    ticks = device.latch()
    if ticks is not None:
        clock.latched(ticks, before_s, time.monotonic())
