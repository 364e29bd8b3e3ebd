import cv2
import numpy as np
import pytest

from sorter.camera.frames import DamagedFrame
from sorter.camera.playback import Playback
from sorter.camera.recording import Recording
from sorter.camera.sources import open_stored
from sorter.core.errors import InputError
from sorter.schedule.position import Fix, Track
from tests.lines import make_line

CLEAN = "file,time_s,belt_mm\n0.png,0,0\n1.png,0.1,12.5\n2.png,0.2,1025\n"


def recording(folder, index=CLEAN, **camera):
    for number in range(3):
        cv2.imwrite(str(folder / f"{number}.png"), np.full((64, 96), 50 + number, np.uint8))
    (folder / "frames.csv").write_bytes(index.encode())
    return Recording(folder, make_line(folder, camera=camera).camera)


@pytest.mark.parametrize(
    "index",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Belt 3, Monday\n\n" + CLEAN.replace("file,time_s,belt_mm", '"File", "Time_s", "Belt_mm"') + ",,\n\n",
        "sep=;\nfile;time_s;belt_mm\n0.png;0;0\n1.png;0,1;12,5\n2.png;0,2;1025\n",
        CLEAN.replace(",", "\t"),
        *(CLEAN.replace("1025", f'"{grouped}"') for grouped in ("1,025.0", "1.025,00", "1\xa0025")),
        "belt_mm,note,file\n0,,0.png\n12.5,x,.\\1.png\n1.025e3,,2.png",
    ],
)
def test_an_index_as_people_save_it_means_the_same(tmp_path, index):
    stored = recording(tmp_path, index)
    frames = [(frame.belt_mm, frame.known_empty, stored.pixels(frame)[0, 0]) for frame in stored.frames()]
    assert frames == [(0, True, 50), (12.5, True, 51), (1025, False, 52)]


@pytest.mark.parametrize(
    ("index", "says"),
    [
        (CLEAN.replace("12.5", "twelve"), 'frames.csv:3: belt_mm is "twelve"'),
        (CLEAN.replace("12.5", "nan"), "frames.csv:3: belt_mm"),
        (CLEAN.replace("12.5", "12,5"), "frames.csv:3: has more cells"),
        (CLEAN.replace("1025", '"1,025"'), 'frames.csv:4: belt_mm is "1,025"'),
        (CLEAN.replace("2.png", "9.png"), "frames.csv:4: .*9.png does not exist"),
        (CLEAN.replace("2.png", "frames.csv"), "frames.csv:4: .* is not an image"),
        (CLEAN.replace("belt_mm", "position"), "has no header"),
        ("file,time_s,belt_mm\n", "lists no frames"),
    ],
)
def test_a_bad_index_is_named_with_its_line(tmp_path, index, says):
    with pytest.raises(InputError, match=says):
        recording(tmp_path, index)


def test_one_channel_is_never_guessed_to_be_bayer_or_grey(tmp_path):
    with pytest.raises(InputError, match=r"camera\.pixel_format"):
        recording(tmp_path, pixel_format=None)


@pytest.mark.parametrize("kind", ["png", "jpg", "tif", "bmp", "junk", "smaller", "gone"])
def test_a_damaged_frame_never_shows_the_one_before(tmp_path, kind):
    stored = recording(tmp_path)
    first, second, _ = stored.frames()
    stored.pixels(first)
    noise = np.random.default_rng(0).integers(256, size=(64, 96), dtype=np.uint8)
    if kind == "gone":
        (tmp_path / "1.png").unlink()
    elif kind in ("junk", "smaller"):
        (tmp_path / "1.png").write_bytes(b"junk" if kind == "junk" else cv2.imencode(".png", noise[:32])[1].tobytes())
    else:
        (tmp_path / "1.png").write_bytes(cv2.imencode(f".{kind}", noise)[1].tobytes()[:3000])
    with pytest.raises(DamagedFrame):
        stored.pixels(second)


def test_a_live_recording_follows_the_belt_and_then_falls_silent(tmp_path):
    camera, track, taken = Playback(recording(tmp_path)), Track(max_age_s=1), []
    for second, belt_mm in enumerate([0, 0, 5, 12, 13, 1024, 1030, 2000]):
        track.add(Fix(second, belt_mm, 0))
        taken.append(frame.belt_mm if (frame := camera.take(track, second)) else None)
    assert taken == [None, None, 0, None, 12.5, None, 1025, None] and camera.exhausted


def deep_recording(folder, levels, pixel_format):
    for number, level in enumerate(levels):
        cv2.imwrite(str(folder / f"{number}.png"), np.full((32, 32), level, np.uint16))
    (folder / "frames.csv").write_text("file,belt_mm\n" + "".join(f"{n}.png,{n}\n" for n in range(len(levels))))
    return Recording(folder, make_line(folder, camera={"pixel_format": pixel_format}).camera)


@pytest.mark.parametrize(("stated", "bits"), [(10, 10), (12, 12), (8, 16), (12, 16), (10, 16), (10, 12), (8, 12)])
def test_16_bit_files_are_read_wherever_their_bits_lie(tmp_path, stated, bits):
    recording = deep_recording(tmp_path, [10 << bits - 8, 200 << bits - 8], f"BayerRG{stated}")
    assert recording.format.pixels == "BayerRG8"
    assert [np.unique(recording.pixels(frame)).tolist() for frame in recording.frames()] == [[10], [200]]


def test_a_depth_that_is_in_doubt_is_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"camera\.pixel_format: .* reach only 800"):
        deep_recording(tmp_path, [800], "BayerRG8")
    recording = deep_recording(tmp_path, [800, 60_000, *[800] * 8], "BayerRG12")
    with pytest.raises(DamagedFrame, match="more than the 12 bits"):
        recording.pixels(list(recording.frames())[1])


def placed(folder, positions_mm):
    """A view is 64 mm long, the line runs at 300 mm/s, and a frame comes every 0.1 s."""
    cv2.imwrite(str(folder / "0.png"), np.zeros((64, 64), np.uint8))
    rows = "".join(f"0.png,{number / 10},{belt_mm}\n" for number, belt_mm in enumerate(positions_mm))
    (folder / "frames.csv").write_text(f"file,time_s,belt_mm\n{rows}")
    config = make_line(folder, camera={"mm_per_px": 1}, line={"speed_mm_s": 300})
    return open_stored(folder, config.camera, config.line)


@pytest.mark.parametrize("positions_mm", [[0, 10, 20, 30, 40, 0, 10], [65_450, 65_470, 65_490, 65_510, 65_530, 14]])
def test_a_position_that_starts_again_is_refused_at_its_row(tmp_path, positions_mm):
    with pytest.raises(InputError, match=r"frames\.csv:7: belt_mm falls from"):
        placed(tmp_path, positions_mm)


@pytest.mark.parametrize("positions_mm", [[0, 30, 60, 90, 120, 80, 110], [0, 0, 0, 30, 0, 30], [0, 5, 10, 15]])
def test_a_belt_may_stand_roll_back_or_be_jogged(tmp_path, positions_mm):
    assert placed(tmp_path, positions_mm).warnings == []


def test_positions_in_centimetres_are_told_by_the_speed_that_they_give(tmp_path):
    [warning] = placed(tmp_path, [0, 3, 6, 9]).warnings
    assert "moves 30 mm/s" in warning and "centimetres, multiply it by 10" in warning
