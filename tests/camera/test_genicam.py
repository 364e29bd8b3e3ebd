"""The device, with frames and faults that a bench puts into a real producer's buffers."""

import gc
import time
import tracemalloc
import weakref
from contextlib import closing

import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.camera.genicam import GenicamDevice
from sorter.camera.gentl import Discovery
from sorter.camera.live import Exposure
from sorter.camera.raw import bits_of, to_eight_bits
from sorter.camera.sources import open_camera
from sorter.camera.tally import FrameCounts
from sorter.config.camera import CameraSettings
from sorter.core import alarms
from sorter.core.errors import Fault
from sorter.core.items import NotInspected
from sorter.schedule.position import Fix, Track
from tests.camera.bench import SERIAL, TICKS_PER_S, Bench, next_frame, until
from tests.camera.makes import COLOURS, DEPTHS, HIKROBOT, SFNC, SFNC_LINE_SCAN
from tests.lines import make_line

ORANGE = (200, 120, 40)
REGION = {"x_px": 8, "y_px": 4, "width_px": 96, "height_px": 32}


def sensor_view(pixel_format, height=48, width=64):
    """Orange, laid out as PFNC says: a Bayer name gives the first two pixels of the first row."""
    layout = pixel_format.rstrip("0128")
    bits = int(pixel_format.removeprefix(layout))
    level = dict(zip("RGB", ORANGE, strict=True))
    if layout.startswith("Bayer"):
        tile = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}[layout[-2:]]
        image = np.tile(np.reshape([level[each] for each in tile], (2, 2)), (height // 2, width // 2))
    else:
        image = (
            np.full((height, width), 120)
            if layout == "Mono"
            else np.tile([level[c] for c in layout], (height, width, 1))
        )
    return image.astype(np.uint8) if bits == 8 else ((image + 1 << bits - 8) - 1).astype("<u2")


def drain(device):
    """All that has arrived. Frames are released."""
    results = list(iter(device.grab, None))
    for result in results:
        if isinstance(result, Exposure):
            device.release(result.number)
    return results


def reasons(results):
    return [result.why for result in results if isinstance(result, NotInspected)]


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "BayerGB10", "BGR12"])
def test_a_known_colour_comes_out_right_with_and_without_row_padding(on_bench, pixel_format):
    bench, device = on_bench(pixel_format=pixel_format)
    for padding in (0, 3, 8):
        bench.padding = padding
        bench.expose(sensor_view(pixel_format))
        raw, rgb = device.pixels(device.grab().number), np.zeros((48, 64, 3), np.uint8)
        device.format.to_rgb(raw, rgb)
        assert raw.flags.c_contiguous
        assert (rgb == ORANGE).all()
        assert [np.unique(plane[::2, ::2]).item() for plane in device.format.planes(raw)] == list(ORANGE)


def test_every_format_is_read_as_its_buffer_describes_it(tlsimu, stack):
    bench = stack.enter_context(Bench(SFNC))
    stack.callback((connection := Discovery([tlsimu]).open(SERIAL)).close)
    bench.free_hz, bench.padding = 0, 4
    connection.start(8)
    for pixel_format in DEPTHS + COLOURS:
        bench.registers["PixelFormat"] = pixel_format
        bench.expose(sensor_view(pixel_format))
        frame, rgb = connection.fetch(), np.zeros((48, 64, 3), np.uint8)
        frame.format.to_rgb(to_eight_bits(frame.raw, bits_of(frame.pixels), np.empty(frame.raw.shape, np.uint8)), rgb)
        assert (rgb == (120 if pixel_format.startswith("Mono") else ORANGE)).all(), pixel_format
        frame.give_back()


def test_big_endian_pixels_are_read_as_the_buffer_says(on_bench):
    bench, device = on_bench(pixel_format="Mono12")
    bench.expose(sensor_view("Mono12").astype(">u2"), pixel_endianness=2)
    assert (device.pixels(device.grab().number) == 120).all()


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerRG12"])
def test_no_image_is_allocated_for_a_frame(tlsimu, stack, pixel_format):
    bench = stack.enter_context(Bench(SFNC, buffer_px=(2048, 1080)))
    region = {"width_px": 1024, "height_px": 1080}
    device = GenicamDevice([tlsimu], CameraSettings(serial=SERIAL, region=region, pixel_format=pixel_format, buffers=5))
    stack.callback(device.close)
    device.release(next_frame(device).number)
    bench.free_hz = 0
    drain(device)
    bench.expose()
    tracemalloc.start()
    stack.callback(tracemalloc.stop)
    assert device.pixels(device.grab().number).shape == (1080, 1024)
    assert tracemalloc.get_traced_memory()[1] < 100_000


def test_a_held_frame_keeps_its_pixels_while_others_come_and_go(on_bench):
    bench, device = on_bench(buffers=5)
    bench.expose(np.full((48, 64), 7, np.uint8))
    held = device.grab()
    for _ in range(15):
        bench.expose(np.zeros((48, 64), np.uint8))
        drain(device)
    assert (device.pixels(held.number) == 7).all()


def test_after_1000_damaged_frames_the_pool_is_whole(on_bench):
    bench, device = on_bench(trigger="software", trigger_every_mm=10, buffers=8)
    damages = [
        {"complete": False},
        {"size_filled": 1000},
        {"delivered_image_height": 20},
        {"pixel_format": 0x7777},
        {"payload_type": 6},
        {"width": 32},
        {"height": 4000},
        {"complete": False},
    ]
    for _ in range(1000 // len(damages)):
        for damage in damages:
            bench.expose(**damage)
        results = drain(device)
        assert len(results) == len(reasons(results)) == len(damages)
    assert device.tally == FrameCounts(damaged=1000)
    assert bench.free_buffers() == 8
    assert all(isinstance(device.grab(), Exposure) for _ in range(8))
    assert bench.opened == 1


def test_frames_that_found_no_free_buffer_are_reported_lost(on_bench):
    bench, device = on_bench(buffers=5)
    for _ in range(8):
        bench.expose()
    assert reasons(drain(device)) == []
    bench.expose(complete=False)
    bench.expose()
    *problems, frame = drain(device)
    assert "incomplete" in problems[0].why
    assert "3 frames never came" in problems[1].why
    assert isinstance(frame, Exposure)
    assert device.tally == FrameCounts(received=6, lost=3, damaged=1)


def test_the_16_bit_id_wraps_with_no_frame_lost_and_a_repeated_frame_is_stale(on_bench):
    bench, device = on_bench()
    bench.frame_id = 65_532
    for _ in range(6):
        bench.expose()
    assert reasons(drain(device)) == []
    bench.expose(frame_id=3)
    assert drain(device) == [NotInspected(alarms.LOST_FRAMES(why="frame 3 came again, or out of order"))]
    assert bench.free_buffers() == 16


def test_a_software_trigger_waits_for_its_frame_and_an_ignored_one_is_noticed(on_bench):
    bench, device = on_bench(trigger="software", trigger_every_mm=10)
    assert [device.demand(), device.demand()] == [True, False]
    assert [type(each) for each in drain(device)] == [Exposure]
    bench.hung = True
    assert device.demand()
    assert "ignored 1 trigger" in until(device.grab).why
    bench.hung = False
    assert device.demand()
    assert isinstance(device.grab(), Exposure)


@pytest.mark.parametrize("order", ["<u4", ">u4"])
def test_hikrobots_trigger_count_shows_triggers_that_left_no_gap_in_the_ids(on_bench, order):
    bench, device = on_bench(HIKROBOT, trigger="line")
    scene = np.zeros((48, 64), np.uint8)
    for count in (2**32 - 2, 2**32 - 1, 0, 3, 4):
        scene[0, :4] = np.array([count], order).view(np.uint8)
        bench.expose(scene.copy())
    assert ["the camera ignored 2 triggers" in why for why in reasons(drain(device))] == [True]
    assert device.tally == FrameCounts(received=5, untaken=2)


def test_a_standard_counter_shows_triggers_that_left_no_gap_in_the_ids(on_bench):
    bench, device = on_bench(trigger="line")
    assert bench.registers["CounterEventSource"] == "Line0"
    drain(device)
    for _ in range(3):
        bench.expose()
    bench.registers["CounterValue"] = 5
    assert "ignored 2 triggers" in until(lambda: reasons(drain(device)))[0]


@pytest.mark.parametrize("trigger", ["free", "line"])
def test_an_unplugged_camera_comes_back_by_itself_with_its_settings(on_bench, monkeypatch, trigger):
    monkeypatch.setattr("sorter.camera.stream.SILENT_S", 0.5)
    bench, device = on_bench(trigger=trigger, region=REGION, pixel_format="BayerGB8", exposure_us=300)
    bench.expose(np.full((32, 96), 7, np.uint8))
    held, first = device.grab(), weakref.ref(bench.acquirer)
    bench.unplug()
    assert "is being reconnected" in until(device.grab).why
    assert f"Camera {SERIAL} does not answer" in until(device.grab).why
    assert (device.latch(), device.demand()) == (None, False)
    bench.plug_in()
    until(lambda: device.grab() is None and device.tally.reconnects)
    bench.expose()
    assert [type(each) for each in drain(device)] == [Exposure]
    assert [bench.registers[name] for name in ("Width", "PixelFormat", "ExposureTime")] == [96, "BayerGB8", 300]
    assert bench.registers["TriggerMode", "FrameStart"] == ("Off" if trigger == "free" else "On")
    assert (device.pixels(held.number) == 7).all()
    device.release(held.number)
    assert bench.free_buffers() == 16
    gc.collect()
    assert first() is None


def test_an_exposure_that_is_set_while_streaming_outlasts_a_reconnection(on_bench, monkeypatch):
    monkeypatch.setattr("sorter.camera.stream.SILENT_S", 0.5)
    bench, device = on_bench(exposure_us=300)
    assert device.expose(500) == device.exposure_s == 0.0005 and bench.registers["ExposureTime"] == 500
    bench.unplug()
    until(device.grab)
    with pytest.raises(Fault, match="not connected"):
        device.expose(700)
    bench.plug_in()
    until(lambda: device.grab() is None and device.tally.reconnects)
    assert bench.registers["ExposureTime"] == 500


def test_a_view_that_the_line_file_does_not_state_is_restored_after_a_power_cut(tlsimu, stack, monkeypatch):
    monkeypatch.setattr("sorter.camera.genicam.RETRY_S", 0.01)
    bench = stack.enter_context(Bench(SFNC))
    view = {"Width": 96, "OffsetY": 20, "PixelFormat": "BayerBG8", "ExposureTime": 321.0, "Gain": 4.0}
    view |= {"ReverseX": True, ("BalanceRatio", "Blue"): 2.5}
    for name, value in view.items():
        bench.registers[name] = value
    stack.callback((device := GenicamDevice([tlsimu], CameraSettings(serial=SERIAL))).close)
    next_frame(device)
    bench.unplug()
    assert device.latch() is None
    bench.plug_in()
    next_frame(device)
    assert {name: bench.registers[name] for name in view} == view


def test_a_camera_that_returns_with_another_format_or_size_is_not_used(on_bench):
    bench, device = on_bench(region=REGION)
    bench.unplug()
    device.latch()
    bench.plug_in()
    bench.registers.on_write["Width"] = lambda width: 64
    until(lambda: any("refuses Width = 96" in why for why in reasons(drain(device))))
    del bench.registers.on_write["Width"]
    until(lambda: device.grab() is None and device.tally.reconnects)
    bench.expose(pixel_format=0x0108000B)
    assert "now sends 96×32 BayerBG8, not 96×32 BayerRG8" in device.grab().why
    assert device.tally.received == 0


def test_a_camera_that_answers_but_stays_silent_is_opened_again_and_then_reset(on_bench, monkeypatch):
    monkeypatch.setattr("sorter.camera.stream.SILENT_S", 0.1)
    bench, device = on_bench()
    bench.hung, bench.free_hz = True, 100
    assert "has sent no frame" in until(device.grab).why
    next_frame(device)
    assert (bench.opened, bench.registers.written.count("DeviceReset")) == (3, 1)


def test_a_camera_that_waits_for_its_trigger_is_not_taken_for_a_silent_one(on_bench, monkeypatch):
    monkeypatch.setattr("sorter.camera.stream.SILENT_S", -1)
    _, device = on_bench(trigger="encoder", trigger_every_mm=10)
    assert [device.grab() for _ in range(5)] == [None] * 5
    device.demand()
    assert "has sent no frame" in device.grab().why


def test_endless_packet_loss_ends_the_wait_for_the_first_frame_and_frees_the_camera(tlsimu, stack, monkeypatch):
    monkeypatch.setattr("sorter.camera.genicam.SILENT_S", 0.3)
    bench = stack.enter_context(Bench(SFNC))
    with monkeypatch.context() as lossy:
        lossy.setattr(bench, "run_free", lambda: bench.expose(complete=False))
        with pytest.raises(Fault, match=r"no whole frame.*MTU"):
            GenicamDevice([tlsimu], CameraSettings(serial=SERIAL))
    monkeypatch.undo()
    GenicamDevice([tlsimu], CameraSettings(serial=SERIAL)).close()


def test_a_line_scan_cameras_blocks_are_stitched_and_a_lost_one_is_in_no_frame(tlsimu, stack, tmp_path):
    bench = stack.enter_context(Bench(SFNC_LINE_SCAN))
    keys = {"source": "genicam", "producer": str(tlsimu), "serial": SERIAL, "path": None, "scan": "line"}
    keys |= {"travel": "up", "line_rate_hz": 4800, "mm_per_px": 0.25, "view_mm": 24, "pixel_format": "Mono8"}
    config = make_line(tmp_path, camera=keys, line={"speed_mm_s": 1200})
    camera, track = stack.enter_context(closing(open_camera(config.camera, config.line))), Track(60)
    bench.free_hz, began_s = 0, time.monotonic()
    track.add(Fix(began_s, 0, 1200))
    while time.monotonic() < began_s + 0.6:  # For the clock's first latches.
        camera.take(track, time.monotonic())
        time.sleep(0.005)
    first_ticks, shown = bench.ticks() - round(0.1 * TICKS_PER_S), []
    for number in (0, 1, 2, 4, 5):
        bench.frame_id += number == 4
        bench.expose(np.full((48, 64), number, np.uint8), timestamp=first_ticks + round(number * TICKS_PER_S / 100))
        for result in iter(lambda: camera.take(track, time.monotonic()), None):
            shown.append(result.why if isinstance(result, NotInspected) else set(camera.pixels(result)[:, 0]))
    assert camera.format == Format("Mono8", 64, 96) and "1 frame never came" in shown[-2]
    assert (shown[0], shown[-3], shown[-1]) == ({0, 1}, {1, 2}, {4, 5})
