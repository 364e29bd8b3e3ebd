"""Picks the frames of a recording or video that show new product, and saves them as pictures."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.frames import DamagedFrame, Stored
from sorter.camera.recording import Recording
from sorter.camera.video import Video
from sorter.config import templates
from sorter.config.line import load_line
from sorter.core.errors import InputError
from sorter.core.images import Floats, Image, write_image

_STEP_VIEWS = 0.4  # The belt between two frames that are taken, so that every item is whole in one.
_THUMBNAIL_PX = 96
_CHANGE_LEVELS = 10
_LEAST_MATCH = 0.15
_LIMIT_FRAMES = 50_000


def is_recording(folder: Path) -> bool:
    return (folder / "frames.csv").is_file()


def save_frames(clip: Path, line: Path | None, folder: Path, most: int, notes: list[str]) -> list[tuple[Path, float]]:
    """Each saved picture, with how far the belt had then moved, in lengths of the view."""
    with closing(_open(clip, line)) as source:
        numbers, thumbnails = _changes(_frames(clip, source))
    notes += source.warnings
    travels = _travels(thumbnails)
    step = max(_STEP_VIEWS, travels[-1] / most)
    firsts = np.unique(travels // step, return_index=True)[1]
    chosen = {numbers[index]: float(travels[index]) for index in firsts}
    saved = []
    with closing(_open(clip, line)) as source:
        for number, rgb in _frames(clip, source, set(chosen)):
            saved.append((folder / f"{clip.stem}-frame-{number:06}.png", chosen[number]))
            write_image(saved[-1][0], rgb)
    return saved


def _frames(clip: Path, source: Stored, wanted: set[int] | None = None) -> Iterator[tuple[int, Image]]:
    """In one buffer, which the next frame overwrites."""
    rgb = np.empty((source.format.height_px, source.format.width_px, 3), np.uint8)
    for frame in source.frames():
        if frame.number >= _LIMIT_FRAMES:
            raise InputError(f"{clip}: is over the limit of {_LIMIT_FRAMES} frames. Cut it into several.")
        if wanted is None or frame.number in wanted:
            try:
                source.format.to_rgb(source.pixels(frame), rgb)
            except DamagedFrame as error:
                raise InputError(f"{error}. Remove its row from frames.csv.") from None
            yield frame.number, rgb
        source.release(frame)


def _open(clip: Path, line: Path | None) -> Recording | Video:
    if clip.is_file():
        config = load_line(line) if line else None
        return Video(clip, config.camera, config.line.speed_mm_s) if config else Video(clip)
    # A line file says only how to read raw frames, so any will do for colour ones.
    recording = Recording(clip, load_line(line or Path(templates.__file__).with_name("line.example.toml")).camera)
    if line is None and recording.format.pixels != "BGR8":
        raise InputError(
            f"{clip}: its frames have one channel, and only camera.pixel_format can say which colour is which. "
            "Copy the line file into the data set's folder, as line.toml."
        )
    return recording


def _changes(frames: Iterator[tuple[int, Image]]) -> tuple[list[int], list[Image]]:
    """The numbers and thumbnails of the frames in which something has moved."""
    numbers: list[int] = []
    thumbnails: list[Image] = []
    for number, rgb in frames:
        stride = max(max(rgb.shape) // (4 * _THUMBNAIL_PX), 1)
        small = cv2.resize(rgb[::stride, ::stride], (_THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
        if not thumbnails or cv2.norm(small, thumbnails[-1], cv2.NORM_INF) > 2 * _CHANGE_LEVELS:
            numbers.append(number)
            thumbnails.append(small)
    return numbers, thumbnails


def _travels(thumbnails: list[Image]) -> Floats:
    """Measured on the pictures, as a video has no positions and a recording no scale."""
    still = np.median(thumbnails[:: len(thumbnails) // 50 + 1], axis=0).astype(np.uint8)
    moves, last = [], None
    for thumbnail in thumbnails:
        moving = (cv2.absdiff(thumbnail, still).max(axis=2) - np.float32(_CHANGE_LEVELS)).clip(0)
        moving = np.pad(moving, (0, _THUMBNAIL_PX))  # Or a shift would be taken for its opposite.
        if last is None:
            moves.append(0.0)
        elif not (moving.any() and last.any()):
            moves.append(1.0)
        else:
            shift, match = cv2.phaseCorrelate(last.copy(), moving.copy())
            moves.append(max(map(abs, shift)) / _THUMBNAIL_PX if match > _LEAST_MATCH else _STEP_VIEWS)
        last = moving
    return np.cumsum(moves)
