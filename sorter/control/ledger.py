"""Follows each item from its verdict to its bin: aims its pulse, and counts it once."""

import heapq
import math
from collections.abc import Sequence

from sorter.config.devices import Outlet
from sorter.config.line import LineFile
from sorter.control.breakdown import Breakdown
from sorter.control.line_devices import LineDevices
from sorter.control.timing import Delays
from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.core.items import TEACHING, GradedStretch, Place, Verdict
from sorter.core.status import View
from sorter.schedule.chain import Chain
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Track
from sorter.schedule.reject_share import RejectShare
from sorter.schedule.spans import Span
from sorter.schedule.timetable import Pulse, lanes_under, pulse_mm

_PIECE_MARGIN_MM = 8.0
_ROLL_BACK_MM = 5000.0


class Ledger:
    def __init__(
        self,
        config: LineFile,
        view: View,
        spans: Sequence[Span],
        track: Track,
        coverage: Coverage,
        counts: Counts,
        devices: LineDevices,
    ) -> None:
        self._config, self._view, self._track, self._cameras = config, view, track, coverage.cameras
        self._counts, self._devices = counts, devices
        self._errors_mm = {each.name: config.position_error_mm(each, view.length_mm) for each in config.outlets}
        self.last_outlet_mm = max(outlet.distance_mm for outlet in config.outlets)
        self._purging = devices.outlets[config.reject_outlet][0].outlet
        self.last_item_mm = -math.inf
        self._chain = Chain(config.carriers.pitch_mm) if config.carriers.pitch_mm else None
        self._riding_on: list[float] = []
        self._breakdown = Breakdown(config.outlets, counts)
        self._purged_before_mm, self._leaked_before_mm = counts.purged_mm, counts.leaked_mm
        self._spans = spans
        self._frontiers_mm, self._counted_to_mm = [-math.inf] * len(spans), [-math.inf] * len(spans)
        """By camera: how far it has reported, and how far it had when a vision last restarted."""
        self._early: list[Place] = []
        """Items that were reported ahead of their stretch."""
        self._counted_early: list[Place] = []
        self.acknowledge()

    def acknowledge(self) -> None:
        """Clears its alarms. The normal share of rejects is learnt anew, and so are the delays."""
        self.delays = Delays(self._track, [actuators[0] for actuators in self._devices.outlets.values()])
        self._rejects = RejectShare(self._config.line.reject_alarm_percent / 100)
        self._known_missed, self._known_leaked_mm = self._counts.missed, self._counts.leaked_mm

    def warnings(self) -> list[Alarm]:
        found = []
        missed, leaked_mm = self._counts.missed - self._known_missed, self._counts.leaked_mm - self._known_leaked_mm
        if missed:
            found.append(alarms.MISSED(count=missed))  # Guard: a miss raises an alarm.
        if leaked_mm:
            found.append(alarms.LEAK(belt_mm=max(leaked_mm, 1)))
        if self._rejects.high:
            found.append(alarms.REJECT_RUN(percent=100 * self._rejects.recent))
        return found

    @property
    def clear_mm(self) -> float:
        """How much inspected belt lies before the reject outlet, up to the first that is not."""
        at_mm = self._track.latest_mm - self._purging.distance_mm
        return min(camera.next_gap(at_mm)[0] for camera in self._cameras) - at_mm

    def vision_restarted(self) -> None:
        """It will report again what lies in view. Those verdicts are obeyed, but their items have been counted."""
        self._counted_to_mm, self._counted_early = self._frontiers_mm.copy(), self._early

    def pulsed(self, belt_mm: float) -> None:
        """An outlet that is placed by a count of carriers is as far away as the last so many were long."""
        if self._chain and self._chain.pulse(belt_mm):
            for actuator in self._devices.actuators:
                if actuator.outlet.pitches:
                    actuator.distance_mm = self._chain.span_mm(actuator.outlet.pitches)

    def inspected(self, stretch: GradedStretch, speed_mm_s: float) -> None:
        camera = self._cameras[stretch.camera]
        camera.add(stretch.from_mm, stretch.to_mm)  # Guard: a lost frame is purged.
        camera.scatter_mm = speed_mm_s * self._scatter_s(self._purging)
        for verdict in stretch.verdicts:
            # Guard: what a restarted vision sees again.
            counted = not verdict.continues and not self._was_counted(verdict.place)
            self.last_item_mm = max(self.last_item_mm, verdict.place.belt_mm)
            if counted:
                self._counts.seen += 1
                self._counts.on_the_way += 1
            if counted and verdict.label != TEACHING:
                self._rejects.add(verdict.outlet == self._config.reject_outlet)
            if verdict.outlet is not None:
                self._aim(verdict, verdict.outlet, speed_mm_s, counted, stretch.pulse_share)
            elif counted:
                heapq.heappush(self._riding_on, verdict.place.belt_mm)
                self._breakdown.expect(verdict)
        frontiers_mm = self._frontiers_mm
        frontiers_mm[stretch.camera] = max(frontiers_mm[stretch.camera], stretch.to_mm)
        places = (*self._early, *(verdict.place for verdict in stretch.verdicts))
        least_mm = min(frontiers_mm)
        self._early = [each for each in places if each.belt_mm > least_mm and not self._is_behind(each, frontiers_mm)]

    def _is_behind(self, place: Place, frontiers_mm: list[float]) -> bool:
        """Whether a camera that can see it had got that far. How far the others had says nothing of it."""
        left_mm, right_mm = place.across_mm - place.width_mm / 2, place.across_mm + place.width_mm / 2
        cameras = zip(self._spans, frontiers_mm, strict=True)
        reached_mm = [to_mm for span, to_mm in cameras if span.from_mm < right_mm and left_mm < span.to_mm]
        return place.belt_mm <= max(reached_mm or frontiers_mm)

    def _was_counted(self, place: Place) -> bool:
        if max(self._frontiers_mm) > max(self._counted_to_mm) + 2 * self._view.length_mm:
            return False
        return self._is_behind(place, self._counted_to_mm) or any(
            abs(place.belt_mm - other.belt_mm) < other.length_mm / 2
            and abs(place.across_mm - other.across_mm) < other.width_mm / 2
            for other in self._counted_early
        )

    def _aim(self, verdict: Verdict, name: str, speed_mm_s: float, counted: bool, share: float | None) -> None:
        """Gives each actuator its share of the pulse. The one under the item's centre counts it."""
        actuators, place = self._devices.outlets[name], verdict.place  # Guard: ejection drifts with inference time.
        outlet = actuators[0].outlet
        scatter_s = self._scatter_s(outlet)
        error_mm = self._errors_mm[name] + speed_mm_s * scatter_s
        if not verdict.seen_whole:  # Its centre could be anywhere, so the air covers all that was seen, and more.
            length_mm = (place.length_mm + _PIECE_MARGIN_MM) / min(outlet.pulse_share, 1)
            place = place._replace(length_mm=length_mm, width_mm=2 * place.width_mm)
        elif share:
            place = place._replace(length_mm=place.length_mm * share / outlet.pulse_share)
        lanes, centre = lanes_under(place, outlet, self._view.width_mm)
        if counted:
            self._breakdown.expect(verdict, centre)
        for actuator in actuators:
            own = actuator.lanes
            mask = sum(1 << lane - own.start for lane in lanes if lane in own)
            if not mask:
                continue
            half_mm = pulse_mm(place.length_mm, outlet, speed_mm_s, error_mm, actuator.step_s) / 2
            if outlet.stroke_ms:  # Its timetable takes the span in which the item's centre can lie.
                half_mm = error_mm + (0 if verdict.seen_whole else verdict.place.length_mm / 2)
            ends_mm = place.belt_mm - half_mm, place.belt_mm + half_mm
            pulse = Pulse(mask, *ends_mm, counted and centre in own, scatter_s=scatter_s)
            actuator.timetable.add(pulse, speed_mm_s * outlet.recovery_ms / 1000)
        if not 0 <= centre < outlet.lanes and counted:
            self._counts.passed(name, hit=False)

    def _scatter_s(self, outlet: Outlet) -> float:
        """How far either way a pulse may lie off its aim. A stale count misplaces both the frame and the pulse."""
        return outlet.scan_ms / 2000 + self._devices.position.motion.scatter_s

    def count(self, now_s: float) -> None:
        counts, passed_mm = self._counts, self._track.at(now_s).belt_mm - self.last_outlet_mm
        while self._riding_on and self._riding_on[0] < passed_mm and self._track.knows(now_s):
            heapq.heappop(self._riding_on)
            counts.on_the_way -= 1
            counts.accepted += 1
        self._breakdown.settle()
        for camera in self._cameras:
            camera.forget(passed_mm - _ROLL_BACK_MM)
        purging = self._devices.outlets[self._config.reject_outlet]
        counts.purged_mm = self._purged_before_mm + max(actuator.purged_mm for actuator in purging)
        # Rounded, as the position of a belt at rest creeps by less than a micrometre.
        counts.leaked_mm = self._leaked_before_mm + round(max(actuator.leaked_mm for actuator in purging), 3)

    def void(self) -> None:
        """Nothing that the camera has seen so far can be placed."""
        for camera in self._cameras:
            camera.void(self._track.latest_mm + self._view.length_mm)
        lost = len(self._riding_on) + sum(each.timetable.void() for each in self._devices.actuators)
        self._riding_on.clear()
        self._breakdown.void()
        self._counts.on_the_way -= lost
        self._counts.lost += lost  # Guard: voided items are counted as lost.
