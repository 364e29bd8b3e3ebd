"""The belt: how fast it may run, whether it does, and when it stands."""

import math
from itertools import chain

from sorter.config.line import LineFile
from sorter.control.limits import Limit, least_speed_mm_s, speed_limits, speed_refusal
from sorter.control.line_devices import LineDevices
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.status import VISION_SPEAKS_S, View
from sorter.devices.profiles import Profiles
from sorter.devices.ramp import RampTimer, Turning
from sorter.schedule.governor import MOST_CLUMPED, Governor
from sorter.schedule.position import Track
from sorter.schedule.speed import SpeedHold

LONGEST_STOP_S = 60.0
STALLED_S = 2.0
_PICKS_UP_S = 0.5
STARTED_BY_HAND_S = 10.0
_OFF_SPEED_SHARE, _OFF_SPEED_S = 0.1, 2.0
_LEAST_PACE = 0.1
_CREEP, _STILL_PULLS = 0.05, 0.2  # Of the speed that it was set to. A loaded motor may stall between the two.
_LAGS_S = 0.5
_TWO_READINGS_S = 0.2


class Conveyor:
    def __init__(self, config: LineFile, profiles: Profiles, view: View, track: Track, devices: LineDevices) -> None:
        self._config, self._profiles, self._track, self._devices = config, profiles, track, devices
        self._drive, self._motion = devices.drive, devices.position.motion
        self.reckoned = bool(profiles.drive and not profiles.encoder)
        self.set_mm_s, self._least_mm_s = config.line.speed_mm_s, least_speed_mm_s(config, profiles)
        self.feeder_mm = config.feeder.distance_mm if config.feeder else view.length_mm
        crowded = math.inf if config.has_carriers else config.vision.crowded_percent / 100
        self.governor = Governor(bool(config.feeder), self.feeder_mm, crowded)
        self._hold = SpeedHold(self.set_mm_s, config.drive.mm_s_per_unit or 1)
        self._ramp, self._timer = devices.ramp, RampTimer(track)
        self._flight_s = max(outlet.flight_ms for outlet in config.outlets) / 1000
        self._due_s = self._advanced_s = self._on_speed_s = self.started_s = self._stopped_s = 0.0
        self._told_s, self._needs_s = math.inf, config.drive.stop_s
        self.position_lost = self.runs_on = self._vision_is_stuck = False
        self.vision_spoke_s, self._view_mm = math.inf, view.length_mm
        self.may_run_on = False
        """Its drive has not heard the stop, has no watchdog, and no encoder says that it stands."""
        self._limits_by_camera: dict[int, list[Limit]] = {}
        self.see(view)

    def see(self, view: View, camera: int = 0) -> None:
        self._limits_by_camera[camera] = speed_limits(self._config.each_camera[camera], self._profiles, view)
        self._limits = sorted(chain(*self._limits_by_camera.values()), key=lambda limit: limit.speed_mm_s)
        self._aim()

    def set_speed(self, speed_mm_s: float) -> str:
        """Returns why not."""
        refusal = speed_refusal(speed_mm_s, self._least_mm_s, self._limits)
        if not refusal:
            self.set_mm_s = speed_mm_s
            self._aim()
        return refusal

    @property
    def _full_mm_s(self) -> float:
        return max(min(self.set_mm_s, self._limits[0].speed_mm_s), self._least_mm_s)

    @property
    def allowed_mm_s(self) -> float:
        return max(self._full_mm_s * self.governor.pace, self._least_mm_s) if self._drive else self.set_mm_s

    @property
    def limit(self) -> str | None:
        if self.governor.pace < 1 or self.governor.feed < 1:
            return "load"
        return self._limits[0].name if self.allowed_mm_s < self.set_mm_s else None

    def warnings(self) -> list[Alarm]:
        """Of a belt that runs."""
        governor, found = self.governor, []
        if self._drive and self._full_mm_s < self.set_mm_s:
            found.append(alarms.SLOWED(speed_mm_s=self._full_mm_s, set_mm_s=self.set_mm_s, limit=self._limits[0].name))
        held_by_clumps = governor.feed < 1 and governor.clumped > MOST_CLUMPED / 2
        if governor.clumps or held_by_clumps:
            found.append(alarms.CLUMPS(percent=100 * governor.clumped, feed_percent=100 * governor.feed))
        if (self.limit == "load" and not held_by_clumps) or governor.pace < 1 or governor.load > 1:
            found.append(alarms.OVERLOAD(feed_percent=100 * governor.feed, speed_percent=100 * governor.pace))
        if governor.crowded:
            found.append(alarms.CROWDED(percent=min(100 * governor.covered, 100)))
        return found

    def _aim(self) -> None:
        self._hold.aim(self.allowed_mm_s)
        self._devices.expect_speed(self.allowed_mm_s)

    @property
    def feed(self) -> float:
        """It pauses while a look takes so long that belt leaves the view unseen, and until that look is judged."""
        return 0.0 if self._vision_is_stuck else self.governor.feed

    @property
    def stop_s(self) -> float:
        """The longest that the belt takes to stop, by all that is known of it."""
        timed_s = self._timer.stop_s(self._top_mm_s)
        return min(max(self._config.drive.stop_s, self._ramp.set_s if self._ramp else 0, timed_s), LONGEST_STOP_S)

    def at_risk(self) -> tuple[float, float]:
        """If this computer failed now: the belt that would pass, and any speed that it would keep."""
        halted_s, speed_mm_s = self._devices.halted_within_s, self._top_mm_s
        stopping_s = self._config.passes_while_stopping_s(self.stop_s)
        if halted_s is None or self.runs_on:
            return speed_mm_s * stopping_s, speed_mm_s
        return speed_mm_s * (halted_s + stopping_s), 0.0

    @property
    def _top_mm_s(self) -> float:
        """It may still be slowing to a lower speed."""
        speed_mm_s = self._track.latest.speed_mm_s if self._track.latest else 0
        return speed_mm_s if speed_mm_s > (1 + _OFF_SPEED_SHARE) * self.allowed_mm_s else self.allowed_mm_s

    def moving(self, now_s: float) -> bool:
        return self._motion.moved_since(now_s - self._flight_s)

    def may_run_unseen(self, now_s: float, clear_mm: float) -> bool:
        """An encoder that shows nothing of a driven belt may be dead. `clear_mm` is inspected belt still to come."""
        if self.reckoned or not self._drive or not self._motion.driven or self._motion.moved_since(now_s):
            return False
        unseen_s = now_s - max(self.started_s, self._motion.moved_s)
        return unseen_s > _PICKS_UP_S or unseen_s * self.allowed_mm_s > clear_mm

    def start(self, now_s: float) -> None:
        self._on_speed_s = self.started_s = now_s
        self._advanced_s = now_s + (0 if self._drive else STARTED_BY_HAND_S - STALLED_S)
        self.governor.resume(-math.inf)
        self._motion.driven = True
        if self._drive:
            self._drive.start(self._hold.setpoint)

    def run(self, now_s: float) -> Alarm | None:
        """Returns the fault, if the belt does not do as it is told."""
        self._timer.step(now_s)
        if now_s - self._advanced_s > STALLED_S:
            if self.reckoned:
                return alarms.DRIVE_STANDS
            if self._track.mean_speed_mm_s(now_s, SpeedHold.PERIOD_S) < -_CREEP * self.allowed_mm_s:
                return alarms.REVERSED
            return alarms.STALLED if self._drive else alarms.BELT_STANDS
        stuck = now_s - self.vision_spoke_s > VISION_SPEAKS_S + self._view_mm / self.allowed_mm_s
        self._vision_is_stuck |= stuck
        if now_s < self._due_s or not self._track.knows(now_s):
            return None
        self._due_s = now_s + SpeedHold.PERIOD_S
        speed_mm_s, aimed_mm_s = self._track.mean_speed_mm_s(now_s, SpeedHold.PERIOD_S), self.allowed_mm_s
        if speed_mm_s > _CREEP * aimed_mm_s:
            self._advanced_s = now_s
        settled = self._hold.settled(speed_mm_s)
        if not self.reckoned:
            if settled:
                self._hold.correct(speed_mm_s)
        # Nothing checks a reckoned position, except that the drive must report what it was told.
        elif not settled or abs(speed_mm_s / aimed_mm_s - 1) < _OFF_SPEED_SHARE:
            self._on_speed_s = now_s
        elif now_s - self._on_speed_s > _OFF_SPEED_S:
            self.position_lost = True
            return alarms.OFF_SPEED(speed_mm_s=speed_mm_s, set_mm_s=aimed_mm_s)
        full_mm_s = self._full_mm_s if self._drive else self.set_mm_s
        least_mm_s = max(self._least_mm_s, _LEAST_PACE * full_mm_s) if self._drive else full_mm_s
        self.governor.step(now_s, self._track.at(now_s).belt_mm, full_mm_s, least_mm_s)
        self._vision_is_stuck = stuck
        self._aim()
        if self._drive:
            self._drive.set_speed(self._hold.setpoint)
        return None

    def stop(self, now_s: float) -> None:
        if self._drive:
            self._drive.stop()
        self.position_lost |= self._motion.driven and (now_s - self._advanced_s > STALLED_S or self._motion.frozen)
        self.position_lost |= self.may_run_unseen(now_s, math.inf)
        self._motion.driven &= self.position_lost
        self._stopped_s, self._told_s, self._needs_s = now_s, math.inf, self.stop_s

    def has_stopped(self, now_s: float, coasts: bool) -> bool:
        """A drive that `coasts` has let go of its motor, and reports no speed."""
        self._timer.step(now_s)
        if not self._drive or self._drive.obeyed:
            self._told_s = min(self._told_s, now_s)
        turning = self._ramp.turning(now_s) if self._ramp else None
        self.position_lost |= coasts if self.reckoned else bool(turning and self._outlasts_the_count(turning))
        # An encoder that is silent, or was already not counting, cannot say that the belt stands.
        unseen = self.position_lost or not self._track.knows(now_s)
        self.may_run_on = unseen and bool(self._drive and not self._drive.obeyed) and not self._watchdog_s
        stopped = self._must_stand(now_s, turning) if unseen else self._is_seen_to_stand(now_s, turning)
        self._motion.driven &= not stopped
        if self._ramp:
            self._ramp.watch(self._told_s < math.inf and not stopped)
        return stopped

    def _outlasts_the_count(self, turning: Turning) -> bool:
        """Whether the encoder has died on the ramp. A drive's report may lag, so one that is nearly at rest is not."""
        far_from_rest = 0 < turning.slows_mm_s2 < turning.speed_mm_s / _LAGS_S
        pulls = turning.speed_mm_s > _STILL_PULLS * self.allowed_mm_s
        return far_from_rest and pulls and self._motion.should_have_moved(turning.speed_mm_s, turning.host_s)

    def rest(self, now_s: float) -> None:
        """While the line is stopped: a belt that ran on may since have been halted."""
        self.runs_on &= self.moving(now_s) or not self._track.knows(now_s)
        self.may_run_on &= bool(self._drive and not self._drive.obeyed)

    @property
    def _watchdog_s(self) -> float | None:
        watchdog = self._devices.drive_watchdog
        return watchdog.timeout_s if watchdog and watchdog.armed else None

    @property
    def _unheard_s(self) -> float:
        """How long a drive that cannot be reached is taken to run on. With no watchdog, that is until someone acts."""
        return self._watchdog_s or min(
            self._config.max_open_s(each, self.allowed_mm_s) for each in self._config.outlets
        )

    def _must_stand(self, now_s: float, turning: Turning | None) -> bool:
        """A drive that reports no speed may have let the belt coast, so it is given its whole time even then."""
        if not turning:  # Guard: the drive's ramp outlasts stop_s.
            return now_s > min(self._told_s, self._stopped_s + self._unheard_s) + self._needs_s
        if turning.slows_mm_s2 <= 0:
            self._repeat_stop(now_s)
        self.runs_on = now_s - self._stopped_s > LONGEST_STOP_S
        return self.runs_on

    def _repeat_stop(self, now_s: float) -> None:
        """To a drive that said yes, but did not."""
        if self._drive and self._drive.obeyed and now_s > max(self._due_s, self._stopped_s + SpeedHold.PERIOD_S):
            self._drive.stop()
            self._due_s = now_s + SpeedHold.PERIOD_S

    def _is_seen_to_stand(self, now_s: float, turning: Turning | None) -> bool:
        waited_s, period_s, stop_s = now_s - self._stopped_s, SpeedHold.PERIOD_S, self._needs_s
        speed_mm_s, before_mm_s = (abs(self._track.mean_speed_mm_s(now_s - s, period_s)) for s in (0, period_s))
        slowing = speed_mm_s < max(0.99 * before_mm_s, _CREEP * self.allowed_mm_s)
        if not slowing:
            self._repeat_stop(now_s)
        self.runs_on = waited_s > (LONGEST_STOP_S if self._drive and slowing else stop_s)
        told = not self._drive or self._drive.obeyed or waited_s > stop_s
        ramps = turning and turning.slows_mm_s2 > 0
        return self.runs_on or (told and waited_s > _TWO_READINGS_S and not ramps and not self.moving(now_s))
