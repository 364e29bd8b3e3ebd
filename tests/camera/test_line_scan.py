"""Line-scan blocks, from recordings and from a live camera, cut from a strip that is known."""

import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from sorter import Sorter
from sorter.camera.block_placer import BlockPlacer
from sorter.camera.frames import DamagedFrame, Format, Frame
from sorter.camera.line_scan import StitchedCamera
from sorter.camera.live import Exposure, LiveCamera
from sorter.camera.sources import camera_format, open_stored
from sorter.camera.stitcher import Stitcher
from sorter.core.errors import InputError
from sorter.core.items import NotInspected
from sorter.devices.profiles import load_profiles
from sorter.pipeline.budget.timing import time_line
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.schedule.position import Fix, Track
from sorter.vision.grid import Grid
from tests.lines import make_line
from tests.recording.flight.bench import Bench

LINE = {"scan": "line", "travel": "up", "mm_per_px": 0.5, "pixel_format": "BayerRG8"}
TURNED = {
    "up": lambda image: image,
    "down": lambda image: image[::-1],
    "left": lambda image: image.swapaxes(0, 1),
    "right": lambda image: image.swapaxes(0, 1)[:, ::-1],
}
DISCS_MM = [(150 + 40 * n, 20 + 25 * (n % 4)) for n in range(10)]
"""Each is 16 mm across. Every other one is centred where two blocks of 80 mm would meet, if they started at -10."""


def discs(along_mm_per_px=0.5):
    """640 mm of blue belt, 120 mm wide, whose first row is at -10 mm."""
    strip = np.full((2560, 480, 3), (170, 90, 30), np.uint8)
    for belt_mm, across_mm in DISCS_MM:
        cv2.circle(strip, (4 * across_mm, 4 * (belt_mm + 10)), 32, (60, 170, 220), cv2.FILLED)
    strip += np.random.default_rng(0).integers(8, size=strip.shape, dtype=np.uint8)
    return cv2.resize(strip, (240, round(640 / along_mm_per_px)), interpolation=cv2.INTER_AREA)


def without_model(folder, **camera):
    config = make_line(folder, camera=LINE | camera)
    config.resolve(config.line.recipe).write_text('model = "none"\n')
    return config


def record(folder, blocks, edges_mm, leave_out=()):
    rows = ["file,belt_mm"]
    for number, block in enumerate(blocks):
        if number not in leave_out:
            cv2.imwrite(str(folder / f"{number}.bmp"), block)
            rows.append(f"{number}.bmp,{(edges_mm[number] + edges_mm[number + 1]) / 2}")
    (folder / "frames.csv").write_text("\n".join(rows))


def replayed(folder, **camera):
    config = without_model(folder, **camera)
    with closing(open_stored(folder, config.camera, config.line)) as stored:
        outcome = replay(config, load_product(config), stored)
    outcome.warnings += stored.warnings
    return outcome


def assert_whole(verdicts, expected_mm=DISCS_MM, within_mm=1.1):
    assert [each.outlet for each in verdicts] == [None] * len(expected_mm)
    np.testing.assert_allclose([each.place[:2] for each in verdicts], expected_mm, atol=within_mm)
    np.testing.assert_allclose([each.place[2:] for each in verdicts], 16, atol=2.1)  # In cells of 1 mm.


@pytest.mark.parametrize("travel", TURNED)
@pytest.mark.parametrize("pixels", ["BayerRG8", "RGB8"])
@pytest.mark.parametrize("lines", [6, 64, 500])
def test_each_frame_is_its_part_of_the_strip_and_none_of_the_strip_is_left_out(tmp_path, travel, pixels, lines):
    camera, turn = make_line(tmp_path, camera=LINE | {"travel": travel, "view_mm": 50}).camera, TURNED[travel]
    strip = np.random.default_rng(0).integers(256, size=(6000, 32, 3), dtype=np.uint8)
    strip = strip if pixels == "RGB8" else strip[..., 0]
    stitcher = Stitcher(camera, Format(pixels, *turn(strip[:lines]).shape[1::-1]), lines / 2, exact=True)
    firsts, held = [], []
    for number, first in enumerate(range(0, len(strip) - lines + 1, lines)):
        new = stitcher.add(Frame(number, (first + lines / 2) / 2), turn(strip[first : first + lines]).copy())
        for frame in held + new:
            top = round(2 * frame.belt_mm) - 50
            assert np.array_equal(stitcher.pixels(frame), turn(strip[top : top + 100]))
        firsts += [round(2 * frame.belt_mm) - 50 for frame in new]
        held = new[-1:]
    assert (firsts[0], firsts[-1]) == (0, first + lines - 100) and 0 < min(np.diff(firsts)) <= max(
        np.diff(firsts)
    ) <= 22


@pytest.mark.parametrize("travel", ["down", "left"])
def test_resampling_keeps_the_bayer_pattern_and_allocates_no_image(tmp_path, travel):
    camera, format = make_line(tmp_path, camera=LINE | {"travel": travel}).camera, Format("BayerRG8", 600, 600)
    stitcher, block = Stitcher(camera, format, 210, exact=True), np.empty((600, 600), np.uint8)
    format.paint(block, np.array([200, 100, 20]))
    tracemalloc.start()
    frames = [stitcher.pixels(each) for n in range(20) for each in stitcher.add(Frame(n, 210 * n), block)[-1:]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < block.size / 4 and (stitcher.format.as_rgb(frames[-1]) == (200, 100, 20)).all()


def test_a_frame_that_later_blocks_have_overwritten_is_damaged(tmp_path):
    stitcher = Stitcher(make_line(tmp_path, camera=LINE).camera, Format("Mono8", 32, 32), 16, exact=True)
    frames = [each for n in range(30) for each in stitcher.add(Frame(n, 16 * n), np.zeros((32, 32), np.uint8))]
    with pytest.raises(DamagedFrame):
        stitcher.pixels(frames[0])


@pytest.mark.parametrize(("line_mm", "travel"), [(0.5, "up"), (0.25, "right"), (0.8, "down")])
def test_items_across_two_blocks_are_graded_whole_at_any_scale_along_the_belt(tmp_path, line_mm, travel):
    record(tmp_path, map(TURNED[travel], np.split(discs(line_mm), 8)), range(-10, 640, 80))
    outcome = replayed(tmp_path, travel=travel)
    assert_whole(outcome.verdicts)
    assert not outcome.warnings and not outcome.uninspected_mm


def test_a_recording_at_a_fixed_line_rate_follows_the_belts_speed(tmp_path):
    strip, edges = discs(), np.linspace(0, 1, 41) ** 1.25 * 1700 + np.linspace(0, 1280, 41)
    edges = (edges / edges[-1] * 1280).round().astype(int)
    blocks = [cv2.resize(part, (240, 32)) for part in np.split(strip, edges[1:-1])]
    record(tmp_path, blocks, edges / 2 - 10)
    assert_whole(replayed(tmp_path).verdicts, within_mm=2)


@pytest.mark.parametrize("damaged", [False, True])
def test_a_lost_block_is_not_inspected_and_what_it_cuts_is_ejected(tmp_path, damaged):
    record(tmp_path, np.split(discs(), 8), range(-10, 640, 80), leave_out=() if damaged else (4,))
    if damaged:
        (tmp_path / "4.bmp").write_bytes((tmp_path / "4.bmp").read_bytes()[:2000])
    outcome = replayed(tmp_path)
    assert outcome.uninspected_mm == [pytest.approx((310, 390))] and "80 mm of belt" in outcome.warnings[0]
    assert [each.reason for each in outcome.verdicts if each.outlet] == ["never seen whole"] * 2
    assert_whole([each for each in outcome.verdicts if not each.outlet], DISCS_MM[:4] + DISCS_MM[7:])


def test_a_region_cuts_only_across_the_belt(tmp_path):
    record(tmp_path, np.split(discs(), 8), range(-10, 640, 80))
    outcome = replayed(tmp_path, region={"x_px": 10, "width_px": 220, "height_px": 100})
    assert_whole(outcome.verdicts, [(belt_mm, across_mm - 5) for belt_mm, across_mm in DISCS_MM])


def test_blocks_that_do_not_adjoin_at_the_stated_scale_are_refused(tmp_path):
    record(tmp_path, np.split(discs(), 8), range(-10, 640, 80))
    with pytest.raises(InputError, match="no 100 mm of its blocks adjoin, if each is 64 mm long"):
        replayed(tmp_path, mm_per_line=0.4)


def test_the_python_api_takes_blocks(tmp_path):
    line = Sorter(without_model(tmp_path).source.path)
    run = line.sort(zip(np.split(discs(), 8), range(30, 640, 80), strict=True), pixel_format="BGR8")
    assert_whole(sorted(verdict for _, verdict in run))


def test_a_flight_holds_stitched_frames_and_replays_as_it_was_live(tmp_path):
    record(tmp_path, np.split(discs(), 8), range(-10, 640, 80))
    config = without_model(tmp_path)
    bench = Bench(config, open_stored(tmp_path, config.camera, config.line), 40, load_product(config))
    bench.run()
    outcome = bench.replay(bench.save(tmp_path / "flight"))
    assert outcome.as_live
    assert_whole(outcome.verdicts)


def test_an_outlet_is_measured_from_the_scan_line_and_waits_for_a_block(tmp_path):
    record(tmp_path, np.split(discs(), 8), range(-10, 640, 80))
    config = make_line(tmp_path, camera=LINE | {"source": "recording", "path": "."}, outlet={"distance_mm": 100})
    budget = time_line(config, load_profiles(config), Grid(config, camera_format(config.camera, config.line)).view())
    assert "100 mm from the image's centre line, and needs 15" in " ".join(budget.failures + budget.too_fast)


@pytest.mark.parametrize(
    ("model", "camera", "message"),
    [
        ("drawn-corn", {"scan": "area", "view_mm": 80}, "view_mm has no effect"),
        ("drawn-corn", {"trigger": "line"}, "at a fixed rate or by encoder"),
        ("drawn-corn", {"line_rate_hz": 900, "mm_per_line": 0.3}, "Remove mm_per_line"),
        ("drawn-corn", {"source": "genicam"}, "needs line_rate_hz"),
        ("drawn-corn", {"source": "genicam", "line_rate_hz": 900, "travel": "down"}, 'travel = "up"'),
        ("drawn-cobs", {"trigger": None, "trigger_line": None}, "trays need an area camera"),
    ],
)
def test_keys_that_do_not_fit_the_scan_are_refused(tmp_path, model, camera, message):
    with pytest.raises(InputError, match=message):
        make_line(tmp_path, model, camera=LINE | camera)


class Scanner:
    """A live camera of 40 lines a block over a belt whose rows are each 0.5 mm, and show their own number."""

    format, exposure_s = Format("Mono8", 64, 40), 0.0

    def __init__(self, folder, monkeypatch, line_rate_hz, latency_s=None):
        monkeypatch.setattr("sorter.camera.live.time", SimpleNamespace(monotonic=lambda: self.now_s))
        self.now_s, self.belt_mm, self.track, self.losing = 0.0, 0.0, Track(0.05), False
        self._rate_hz, self._lines, self._blocks, self._sent = line_rate_hz, [], [], 0
        blocks = LiveCamera(self, latency_s, blocks=BlockPlacer(20, line_rate_hz and 40 / line_rate_hz))
        self.camera = StitchedCamera(blocks, make_line(folder, camera=LINE | {"view_mm": 40}).camera, 20)
        self._due = 0

    def run(self, seconds, speed_mm_s):
        """Each frame's position with how far its middle row is from that, and the troubles."""
        frames, troubles = [], []
        for _ in range(round(1000 * seconds)):
            self.now_s, self.belt_mm = self.now_s + 0.001, self.belt_mm + speed_mm_s / 1000
            self.track.add(Fix(self.now_s, self.belt_mm, speed_mm_s))
            while self._due < (self.now_s * self._rate_hz if self._rate_hz else self.belt_mm / 0.5):
                self._due += 1
                self._lines.append((self.now_s, self.belt_mm))
                if len(self._lines) == 40:
                    self._blocks += [] if self.losing else [self._lines]
                    self._lines = []
            result = self.camera.take(self.track, self.now_s)
            if isinstance(result, NotInspected):
                troubles.append(result.why)
            elif result:
                frames.append((result.belt_mm, self.camera.pixels(result)[40, 0] - result.belt_mm))
                self.camera.release(result)
        return frames, troubles

    def grab(self):
        if self._sent == len(self._blocks):
            return None
        self._sent += 1
        return Exposure(self._sent - 1, round(1e9 * self._blocks[self._sent - 1][0][0]))

    def latch(self):
        return round(1e9 * self.now_s)

    def pixels(self, number):
        return np.array([[round(belt_mm)] * 64 for _, belt_mm in self._blocks[number]], np.uint8)

    raw = pixels

    def release(self, number):
        pass

    def close(self):
        pass


@pytest.mark.parametrize("line_rate_hz", [None, 250])
@pytest.mark.parametrize("latency_s", [None, 0])
def test_live_frames_lie_where_they_say_through_a_change_of_speed_and_a_long_stop(
    tmp_path, monkeypatch, line_rate_hz, latency_s
):
    scanner = Scanner(tmp_path, monkeypatch, line_rate_hz, latency_s)
    scanner.run(0.48, 0)
    runs = [scanner.run(seconds, speed) for seconds, speed in ((0.64, 125), (0.8, 62), (6.4, 0), (0.96, 125))]
    frames = [frame for each, _ in runs for frame in each]
    assert not [trouble for _, troubles in runs for trouble in troubles]
    assert max(abs(error_mm) for _, error_mm in frames) < 1.5
    assert frames[0][0] < 22 and frames[-1][0] > 205 and max(np.diff([belt_mm for belt_mm, _ in frames])) < 10


@pytest.mark.parametrize("line_rate_hz", [None, 250])
def test_no_live_frame_spans_a_block_that_never_came(tmp_path, monkeypatch, line_rate_hz):
    scanner = Scanner(tmp_path, monkeypatch, line_rate_hz)
    scanner.run(0.48, 0)
    before, _ = scanner.run(0.66, 125)
    scanner.losing = True
    scanner.run(0.16, 125)
    scanner.losing = False
    after, (trouble,) = scanner.run(0.8, 125)
    assert "20 mm from adjoining" in trouble and after[0][0] - before[-1][0] == pytest.approx(60, abs=1.5)
