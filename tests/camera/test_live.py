"""Where frames are placed, in simulated time. The belt runs at 1 m/s, so a millisecond is a millimetre."""

from types import SimpleNamespace

import numpy as np
import pytest

from sorter.camera import live
from sorter.camera.frames import Format, Frame
from sorter.camera.live import Exposure, LiveCamera
from sorter.camera.pace import Pace
from sorter.camera.tally import FrameCounts
from sorter.core.items import NotInspected
from sorter.schedule.position import Fix, Track

TRANSFER_S = 0.012


class Line:
    """A device, with the belt and the polling around it. `truth_mm[n]` is frame n's true position."""

    format, exposure_s = Format("Mono8", 16, 16), 0.004

    def __init__(self, monkeypatch, latency_s=None, pitch_mm=None, software=False, triggered=False):
        monkeypatch.setattr("sorter.camera.live.time", SimpleNamespace(monotonic=lambda: self.now_s))
        self.now_s, self.origin_s, self.track, self.tally = 0.0, -500.0, Track(0.05), FrameCounts()
        self.stamps = self.latches = self.encoder = True
        self.period_s = None if triggered or pitch_mm else 0.0153
        self.truth_mm, self.coming, self.held, self.demands, self._software = [], [], set(), 0, software
        pace = None if self.period_s else Pace(pitch_mm, software, self.demand, self.tally)
        self.camera = LiveCamera(self, latency_s, pace, self.tally)
        self._next_s = 0.0

    def _ticks(self, host_s):
        return round((host_s - self.origin_s) * 69.4e6)

    def expose(self, middle_s):
        ticks = self._ticks(middle_s - self.exposure_s / 2) if self.stamps else None
        self.coming.append((middle_s + TRANSFER_S, Exposure(len(self.truth_mm), ticks)))
        self.truth_mm.append(1000 * middle_s)

    def demand(self):
        self.demands += 1
        if self._software:
            self.expose(self.now_s + self.exposure_s / 2)
        return True

    def grab(self):
        if not self.coming or self.coming[0][0] > self.now_s:
            return None
        exposure = self.coming.pop(0)[1]
        self.held.add(exposure.number)
        self.tally.received += 1
        return exposure

    def latch(self):
        return self._ticks(self.now_s) if self.latches else None

    def raw(self, number):
        return np.random.default_rng(number).integers(256, size=(16, 16), dtype=np.uint8)

    def release(self, number):
        self.held.remove(number)

    def close(self):
        pass

    def run(self, seconds, poll_s=0.004):
        """The error of each frame's position, and the reasons given for frames that were not placed."""
        errors_mm, reasons = [], []
        for _ in range(round(seconds / 0.004)):
            self.now_s += 0.004
            if self.encoder:
                self.track.add(Fix(self.now_s, 1000 * self.now_s, 1000))
            while self.period_s and self._next_s <= self.now_s:
                self.expose(self._next_s)
                self._next_s += self.period_s
            while round(self.now_s / 0.004) % round(poll_s / 0.004) == 0:
                result = self.camera.take(self.track, self.now_s)
                if isinstance(result, Frame):
                    errors_mm.append(abs(result.belt_mm - self.truth_mm[result.number]))
                    self.camera.release(result)
                elif isinstance(result, NotInspected):
                    reasons.append(result.why)
                else:
                    break
        assert not self.held
        return errors_mm, reasons


@pytest.mark.parametrize("poll_s", [0.004, 0.2])
def test_a_frame_is_placed_at_the_middle_of_its_exposure_however_late_it_is_taken(monkeypatch, poll_s):
    line = Line(monkeypatch)
    line.run(1)
    errors_mm, reasons = line.run(2, poll_s)
    assert len(errors_mm) > 120
    assert max(errors_mm) < 0.01
    assert not reasons


def test_no_frame_is_misplaced_when_the_camera_restarts_its_clock(monkeypatch):
    line = Line(monkeypatch)
    line.run(1.1)
    line.coming.clear()
    line.origin_s = line.now_s - 0.1
    errors_mm, _ = line.run(1)
    assert len(errors_mm) > 45
    assert max(errors_mm) < 0.01


def test_a_clock_that_cannot_be_latched_is_reported_with_the_remedy(monkeypatch):
    line = Line(monkeypatch)
    line.latches = False
    errors_mm, reasons = line.run(3)
    assert not errors_mm
    assert "State camera.latency_ms" in reasons[0]


def test_timestamps_in_another_unit_than_the_latch_place_no_frame(monkeypatch):
    line = Line(monkeypatch)
    line.latch = lambda: round(line.now_s * 1e9)
    errors_mm, reasons = line.run(3)
    assert not errors_mm
    assert "different clocks" in reasons[0]


def test_a_frame_is_not_placed_where_the_belts_position_is_unknown(monkeypatch):
    line = Line(monkeypatch)
    line.run(1)
    line.encoder = False
    line.run(0.1)
    errors_mm, reasons = line.run(2.2)
    assert not errors_mm
    assert set(reasons) == {"Frames cannot be placed on the belt: the belt's position at the exposure is unknown"}


def test_with_a_stated_latency_a_frame_that_waited_is_dated_by_its_timestamp(monkeypatch):
    line = Line(monkeypatch, latency_s=TRANSFER_S)
    line.latches = False
    assert max(line.run(1)[0]) <= 2.01
    errors_mm, reasons = line.run(0.2, poll_s=0.1)
    assert len(errors_mm) >= 12
    assert max(errors_mm) < 2
    assert not reasons


def test_with_no_timestamps_a_frame_that_waited_is_dropped_and_not_misplaced(monkeypatch):
    line = Line(monkeypatch, latency_s=TRANSFER_S)
    line.stamps = False
    line.run(1)
    stale = line.tally.stale
    assert line.run(0.2, poll_s=0.1) == ([], [])
    assert line.tally.stale - stale >= 12
    assert "vision was busy" in line.run(3, poll_s=0.1)[1][0]


def test_a_triggered_frame_is_never_dropped_in_silence(monkeypatch):
    line = Line(monkeypatch, latency_s=TRANSFER_S, triggered=True)
    line.stamps = False
    line.expose(0.05)
    assert len(line.run(0.1, poll_s=0.1)[1]) == 1


def test_a_software_trigger_fires_by_distance(monkeypatch):
    line = Line(monkeypatch, pitch_mm=50, software=True)
    errors_mm, reasons = line.run(2)
    assert (len(errors_mm) > 30, reasons) == (True, [])
    assert all(50 <= b - a <= 54.01 for a, b in zip(line.truth_mm, line.truth_mm[1:], strict=False))


def test_a_gap_between_encoder_frames_is_an_ignored_trigger_unless_a_frame_was_lost(monkeypatch):
    line = Line(monkeypatch, pitch_mm=50)
    line.run(0.4)
    for belt_mm in (450, 500, 650, 700):
        line.expose(belt_mm / 1000)
    errors_mm, reasons = line.run(0.32)
    assert len(errors_mm) == 4
    assert ["the camera ignored 2 triggers" in why for why in reasons] == [True]
    line.tally.lost += 1
    line.expose(0.8)
    assert line.run(0.1)[1] == []


def test_a_frame_is_demanded_of_an_encoder_trigger_only_once_it_is_overdue(monkeypatch):
    line = Line(monkeypatch, pitch_mm=500)
    for belt_mm in (500, 1000):
        line.expose(belt_mm / 1000)
    line.run(1.7)
    assert line.demands == 0
    line.run(0.1)
    assert line.demands == 1


@pytest.mark.parametrize("pool", [1, 16])
def test_old_pictures_under_new_numbers_are_no_frames(monkeypatch, pool):
    line = Line(monkeypatch)
    line.run(1)
    fresh, last = line.raw, len(line.truth_mm) - len(line.coming) - 1
    line.raw = lambda number: fresh(last - number % pool)
    errors_mm, reasons = line.run(1)
    assert not errors_mm and set(reasons) == {"The camera sends the same picture again while the belt moves"}
    line.raw = fresh
    errors_mm, reasons = line.run(1)
    assert len(errors_mm) > 60 and not reasons


def test_a_belt_clipped_to_black_is_no_frozen_camera(monkeypatch):
    line = Line(monkeypatch)
    line.raw = lambda number: np.zeros((16, 16), np.uint8)
    line.run(1)
    errors_mm, reasons = line.run(1)
    assert len(errors_mm) > 60 and not reasons


def starve(line, wait_s):
    """The camera reads its clock only at the end of each latch, which then takes `wait_s`."""
    waited = []

    def monotonic():
        return line.now_s + (waited.pop() if waited else 0)

    def latch():
        waited.append(wait_s)
        return line._ticks(line.now_s + wait_s)

    line.latch, live.time.monotonic = latch, monotonic


@pytest.mark.parametrize("wait_s", [0.008, 0.012, 0.02])
def test_slow_latches_place_no_frame_and_say_why(monkeypatch, wait_s):
    line = Line(monkeypatch)
    starve(line, wait_s)
    errors_mm, reasons = line.run(3)
    assert not errors_mm
    assert "mm in doubt" in reasons[0]


def test_quick_latches_outlast_a_long_spell_of_slow_ones(monkeypatch):
    line = Line(monkeypatch)
    line.run(4)
    starve(line, 0.012)
    errors_mm, reasons = line.run(12)
    assert len(errors_mm) > 770 and max(errors_mm) < 0.2 and not reasons


def test_frames_are_not_placed_for_ever_by_a_clock_that_is_no_longer_latched(monkeypatch):
    line = Line(monkeypatch)
    starve(line, 0.002)
    assert len(line.run(3)[0]) > 150
    line.latch = lambda: None
    line.run(4)
    errors_mm, reasons = line.run(2)
    assert not errors_mm and "mm in doubt" in reasons[-1]


def test_an_arrival_that_is_known_too_roughly_places_no_frame(monkeypatch):
    line = Line(monkeypatch, latency_s=TRANSFER_S)
    line.stamps = False
    errors_mm, reasons = line.run(3, poll_s=0.008)
    assert not errors_mm and "4.0 mm in doubt" in reasons[-1]
