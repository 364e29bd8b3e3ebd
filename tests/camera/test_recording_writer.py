import math
import resource
import signal
from contextlib import closing

import numpy as np
import pytest

from sorter.camera.frames import DamagedFrame
from sorter.camera.recording import Recording
from sorter.camera.recording_writer import FrameHeader, RecordingWriter
from sorter.core.errors import InputError
from tests.lines import make_line


def noise(number, shape=(16, 16)):
    return np.random.default_rng(number).integers(256, size=shape, dtype=np.uint8)


def write(writer, count, pixels="BayerGB8", shape=(16, 16)):
    for number in range(count):
        picture = FrameHeader(number, 1000 + number / 3, False, number, pixels, 16, 16)
        writer.add_frame(picture, noise(number, shape).tobytes())


def read_back(folder, shape=(16, 16)):
    recording = Recording(folder, make_line(folder.parent).camera)
    for frame in recording.frames():
        assert (frame.belt_mm, frame.known_empty) == (1000 + frame.number / 3, False)
        assert np.array_equal(recording.pixels(frame), noise(frame.number, shape))
    return recording


@pytest.mark.parametrize(("pixels", "shape"), [("BayerGB8", (16, 16)), ("Mono8", (16, 16)), ("BGR8", (16, 16, 3))])
def test_pixels_positions_and_format_come_back_exactly_and_no_frame_is_taken_for_empty(tmp_path, pixels, shape):
    write(RecordingWriter(tmp_path / "new", lambda: math.inf), 3, pixels, shape)
    recording = read_back(tmp_path / "new", shape)
    assert (recording.format.pixels, len(recording.names)) == (pixels, 3)


def test_a_folder_that_holds_anything_is_refused(tmp_path):
    (tmp_path / "mine").touch()
    for folder in (tmp_path, tmp_path / "mine"):
        with pytest.raises(InputError, match="exists already"):
            RecordingWriter(folder, lambda: math.inf)


@pytest.mark.parametrize("room_bytes", [1000, 1210, 1240])
def test_a_recording_that_runs_out_of_room_can_be_used(tmp_path, room_bytes):
    used = []
    used.append(writer := RecordingWriter(tmp_path / "new", lambda: room_bytes - sum(each.size_bytes for each in used)))
    with pytest.raises(OSError, match="room"):
        write(writer, 9)
    assert len(read_back(writer.folder).names) == writer.frames == len(list(writer.folder.glob("*.pgm"))) >= 3


def test_a_row_that_the_disk_takes_only_a_part_of_is_taken_back(tmp_path):
    writer, limits = RecordingWriter(tmp_path / "new", lambda: math.inf), resource.getrlimit(resource.RLIMIT_FSIZE)
    before = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write(writer, 20)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, before)
    assert len(read_back(writer.folder).names) == writer.frames == len(list(writer.folder.glob("*.pgm"))) > 3


@pytest.mark.parametrize(("notes", "says"), [('{"version": 3}', "newer version"), ("[]", "damaged"), ("{", "damaged")])
def test_notes_that_cannot_be_read_are_not_passed_over(tmp_path, notes, says):
    write(RecordingWriter(tmp_path / "new", lambda: math.inf), 1)
    (tmp_path / "new/sorter.json").write_text(notes)
    with pytest.raises(InputError, match=says):
        read_back(tmp_path / "new")


def test_reading_ahead_gives_each_frame_its_own_pixels_whatever_the_order(tmp_path):
    write(RecordingWriter(tmp_path / "new", lambda: math.inf), 60)
    with closing(Recording(tmp_path / "new", make_line(tmp_path).camera)) as recording:
        frames = list(recording.frames())
        recording.read_ahead()
        (tmp_path / "new" / recording.names[6]).write_bytes(b"junk")
        for number in (*range(10), 9, *range(10, 30, 3), 29, 4, *range(40, 60, 2), 59):
            if number == 6:
                with pytest.raises(DamagedFrame):
                    recording.pixels(frames[number])
            else:
                assert np.array_equal(recording.pixels(frames[number]), noise(number))
