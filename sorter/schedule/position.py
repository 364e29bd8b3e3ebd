"""Where the belt is at any moment, from an encoder or a drive that is read now and then."""

import math
from bisect import bisect_right
from typing import NamedTuple

from sorter.schedule.scatter import Scatter

_HISTORY_S = 5.0
_ACCELERATION_MM_S2 = 1000.0
_SAMPLE_JITTER_S = 0.0003
_STILL_FOR_S = 0.15
_LONGEST_SILENCE_S = 2.0
_PART_STEP_S, _STALE_S = 0.03, 0.015
_MISPLACED_MM = 4.0


class Fix(NamedTuple):
    host_s: float
    belt_mm: float
    speed_mm_s: float

    def reaches_s(self, belt_mm: float) -> float:
        """When the belt gets there at this speed, and no sooner than now."""
        return self.host_s + max(belt_mm - self.belt_mm, 0) / max(self.speed_mm_s, 1e-3)


class Track:
    """The belt's recent past, and its near future at its present speed."""

    def __init__(self, max_age_s: float) -> None:
        self._max_age_s = max_age_s
        self._fixes: list[Fix] = []

    @property
    def latest(self) -> Fix | None:
        return self._fixes[-1] if self._fixes else None

    @property
    def latest_mm(self) -> float:
        return self._fixes[-1].belt_mm if self._fixes else 0.0

    def add(self, fix: Fix) -> None:
        self._fixes.append(fix)
        if fix.host_s - self._fixes[0].host_s > 2 * _HISTORY_S:
            del self._fixes[: self._count_until(fix.host_s - _HISTORY_S)]

    def _count_until(self, host_s: float) -> int:
        return bisect_right(self._fixes, (host_s, math.inf))

    def knows(self, host_s: float) -> bool:
        """Whether a reading came shortly before this moment."""
        count = self._count_until(host_s)
        return count > 0 and host_s - self._fixes[count - 1].host_s <= self._max_age_s

    def at(self, host_s: float) -> Fix:
        if not self._fixes:
            return Fix(host_s, 0.0, 0.0)
        count = self._count_until(host_s)
        if count == 0:
            return Fix(host_s, self._fixes[0].belt_mm, 0.0)
        before = self._fixes[count - 1]
        speed_mm_s = before.speed_mm_s
        if count < len(self._fixes):
            after = self._fixes[count]
            speed_mm_s = (after.belt_mm - before.belt_mm) / (after.host_s - before.host_s)
        return Fix(host_s, before.belt_mm + speed_mm_s * (host_s - before.host_s), speed_mm_s)

    def reached_s(self, belt_mm: float) -> float:
        """When a belt that runs forward was here. Minus infinity if that is longer ago than it remembers."""
        count = bisect_right(self._fixes, belt_mm, key=lambda fix: fix.belt_mm)
        if count == 0:
            return -math.inf
        fix = self.at(self._fixes[count - 1].host_s)
        return fix.host_s + ((belt_mm - fix.belt_mm) / fix.speed_mm_s if fix.speed_mm_s > 0 else 0)

    def mean_speed_mm_s(self, until_s: float, over_s: float) -> float:
        return (self.at(until_s).belt_mm - self.at(until_s - over_s).belt_mm) / over_s


class Motion:
    """Whether the belt has moved lately."""

    def __init__(self, least_mm: float) -> None:
        self._least_mm = least_mm
        self._moved_mm, self.moved_s = 0.0, -math.inf
        self.counts = 0
        """An encoder's own, since its first reading."""
        self.frozen = False
        self.driven = False
        """Whether the belt has been told to run."""
        self.aimed_mm_s = 0.0
        """The speed that it has when it does."""

    @property
    def scatter_s(self) -> float:
        """How much its readings differ in age."""
        return 0.0

    def moved_since(self, host_s: float) -> bool:
        return self.moved_s > host_s - _STILL_FOR_S

    def should_have_moved(self, speed_mm_s: float, host_s: float) -> bool:
        """Whether it has shown nothing for longer than a belt at this speed could."""
        return host_s - self.moved_s > _STILL_FOR_S + 2 * self._least_mm / speed_mm_s

    def _reached(self, belt_mm: float, host_s: float) -> None:
        if abs(belt_mm - self._moved_mm) > self._least_mm:
            self._moved_mm, self.moved_s = belt_mm, host_s


class Reckoner(Motion):
    """Adds up the speeds that a drive reports. Slip, a jam and roll-back are hidden from it."""

    def __init__(self, track: Track) -> None:
        super().__init__(least_mm=0.1)
        self._track = track

    def read(self, speed_mm_s: float, host_s: float) -> bool:
        """Returns whether the belt ran for a time at a speed that nobody read."""
        last = self._track.latest or Fix(host_s, 0.0, 0.0)
        belt_mm = last.belt_mm + (last.speed_mm_s + speed_mm_s) / 2 * (host_s - last.host_s)
        guessed = belt_mm != last.belt_mm and not self._track.knows(host_s)
        self._track.add(Fix(host_s, belt_mm, speed_mm_s))
        self._reached(belt_mm, host_s)
        return guessed


class Odometer(Motion):
    """Turns a wrapping count into millimetres since the first reading, with a Kalman filter.

    A reading carries no time of its own. The later its reply, the less sure that time is, and the less
    the reading counts.
    """

    def __init__(self, mm_per_count: float, wraps_at: int, aimed_mm_s: float, track: Track) -> None:
        super().__init__(least_mm=max(0.1, 1.5 * abs(mm_per_count)))
        self._mm_per_count, self._wraps_at = mm_per_count, wraps_at
        self.aimed_mm_s, self._track = aimed_mm_s, track
        self._count = 0
        self._counted_mm = 0.0
        self._covariance = (0.0, 0.0, aimed_mm_s**2)
        self._scatter = Scatter(abs(mm_per_count))

    @property
    def scatter_s(self) -> float:
        return self._scatter.spread_s

    def count_at(self, belt_mm: float) -> float:
        """What the counter will read there, on average and before it wraps."""
        return self._count + (belt_mm - self._counted_mm) / self._mm_per_count

    def _coast(self, last: Fix, dt: float) -> bool:
        """If the belt was at speed, lets the track go on at it. The last reading may hold only a part of its step."""
        before_s = last.host_s - _PART_STEP_S
        speed_mm_s = self._track.mean_speed_mm_s(before_s, _PART_STEP_S)
        slowest_mm_s = min(speed_mm_s, self.aimed_mm_s)  # It may just have slowed to less than a count a poll.
        if speed_mm_s <= self.aimed_mm_s / 3 or slowest_mm_s * dt <= 4 * abs(self._mm_per_count):
            return False
        belt_mm = self._track.at(before_s).belt_mm + speed_mm_s * _PART_STEP_S
        self._track.add(Fix(math.nextafter(last.host_s, math.inf), belt_mm, speed_mm_s))
        return True

    def read(self, count: int, host_s: float, doubt_s: float) -> bool:
        """Returns whether the count jumped, or could have unseen. Position carries on as if it had not."""
        half = self._wraps_at // 2
        step = (count - self._count + half) % self._wraps_at - half  # Guard: the counter wraps.
        step_mm, self._count = step * self._mm_per_count, count
        last = self._track.latest
        if last is None:
            self._track.add(Fix(host_s, 0.0, 0.0))
            return False
        self.counts += step
        dt, scatter_s = host_s - last.host_s, self.scatter_s
        if step == 0 and self._scatter.may_repeat(dt) and last.speed_mm_s * dt > abs(self._mm_per_count):
            return False
        # No belt goes from speed to rest between two polls. The count has frozen, and says nothing.
        was_frozen = self.frozen
        self.frozen = self.driven and step_mm == 0 and (was_frozen or self._coast(last, dt))
        if self.frozen:
            return False
        # A counter that was only slow to answer catches up.
        lost = was_frozen and (not self._track.knows(host_s) or step_mm < last.speed_mm_s * (dt - _STALE_S) / 2)
        expected_mm = last.belt_mm + last.speed_mm_s * dt
        reach_mm = 1.5 * max(self.aimed_mm_s, abs(last.speed_mm_s)) * (dt + doubt_s + scatter_s)
        # Guard: roll-back keeps verdicts.
        jumped = abs(self._counted_mm + step_mm - expected_mm) > 5 + 2 * abs(self._mm_per_count) + reach_mm
        self._counted_mm = expected_mm if jumped else self._counted_mm + step_mm
        self._reached(self._counted_mm, host_s)
        if step:
            self._scatter.add(host_s, self._counted_mm, doubt_s)

        xx, xv, vv = self._covariance
        push = _ACCELERATION_MM_S2**2 * dt * dt
        xx, xv, vv = xx + 2 * xv * dt + (vv + push / 4) * dt * dt, xv + (vv + push / 2) * dt, vv + push
        noise = (self._mm_per_count**2 + (last.speed_mm_s * scatter_s) ** 2) / 12
        noise += (last.speed_mm_s * (_SAMPLE_JITTER_S + doubt_s)) ** 2
        position_gain, speed_gain = xx / (xx + noise), xv / (xx + noise)
        self._covariance = (xx * (1 - position_gain), xv * (1 - position_gain), vv - speed_gain * xv)
        surprise_mm = self._counted_mm - expected_mm
        # The belt changed its speed unseen, so the frames of that time were put in the wrong place.
        explained_mm = _MISPLACED_MM + abs(last.speed_mm_s) * (dt / 10 + doubt_s + 2 * scatter_s)
        lost |= dt > _PART_STEP_S and abs(surprise_mm) > explained_mm
        self._track.add(  # Guard: the belt ramps.
            Fix(host_s, expected_mm + position_gain * surprise_mm, last.speed_mm_s + speed_gain * surprise_mm)
        )
        # In a long silence the counter may have lost its power, or wrapped more than once.
        # Guard: an encoder jump voids verdicts.
        return jumped or lost or dt > _LONGEST_SILENCE_S or self.aimed_mm_s * dt > half * abs(self._mm_per_count)
