"""Folders named for their class, of pictures, recordings or videos, in which the items are boxed automatically."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.video import VIDEO_SUFFIXES
from sorter.config.starter import is_good_name
from sorter.core.errors import InputError
from sorter.core.images import IMAGE_SUFFIXES, Floats, Image, Ints, files_under, read_image, read_opaque, write_image
from sorter.training.dataset.clips import is_recording, save_frames
from sorter.training.dataset.labels import LabelErrors
from sorter.training.dataset.photos import Dataset, Photo, Traced, split_called
from sorter.training.dataset.sources import VALID_SHARE
from sorter.vision.stills.lone_item import ALONE, corners_of, find_lone_item, is_plain
from sorter.vision.stills.outlines import find_outlines, fit_background, rim_of, solidity, still_background

_MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES
_LEFT_BY_TEACHING = frozenset({"outlines.png", "check_frames"})
_FRAMES_A_CLASS = 150
_UNREADABLE = frozenset({".arw", ".avif", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".jfif", ".nef"})
_BACKGROUND_FRAMES = 15
_ENOUGH_SOURCES = 3
_CRUMB = 0.05  # These four are areas, as shares of the usual item's.
_MOSTLY_IN_VIEW = 0.5
_HEAP = 2.5
_GIANT = 6.0
_LIT = 40  # A darker background tells too little of the light.
_SURVEYED = 12
_MOSTLY = 0.7
_CUT_OUT = 0.95  # A picture with more opaque pixels than this share has only a border or round corners.
_MOST_SPREAD = 10.0  # From the smallest quarter of the areas to the largest, on a rough background.


@dataclass(frozen=True, slots=True)
class _Picture:
    path: Path
    source: str | None
    size_px: Ints
    outlines: list[Ints]
    belt: Floats
    is_frame: bool
    is_lone: bool = False
    is_plain: bool = True


def open_class_folders(path: Path, line: Path | None, one_class: bool = False) -> Dataset:
    parts = _folders(path)
    if one_class and _media(path) and (not parts or is_good_name(path.resolve().name)) and not is_recording(path):
        parts = [path.resolve()]
    by_split = {split: _folders(folder) for folder in parts if (split := split_called(folder.name))}
    if not any(by_split.values()):
        by_split = {"train": parts}
    elif strays := [folder for folder in parts if not split_called(folder.name)]:
        raise InputError(f"{strays[0]}: lies beside the folders of the splits. Move it into one, or elsewhere.")
    spelled = sorted({folder.name for folders in by_split.values() for folder in folders}, reverse=True)
    names = tuple(name for _, name in sorted({name.casefold(): name for name in spelled}.items()))
    if all(map(split_called, names)) or is_recording(path) or "images" in map(str.casefold, names):
        raise InputError(
            f"{path}: is not a data set. Give a folder with YOLO, COCO, VOC, LabelMe or CVAT labels, "
            "or with a folder of pictures, recordings or videos for each class, such as good and bad."
        )
    notes: list[str] = []
    if "train" in by_split and (
        untaught := set(map(str.casefold, names)) - {each.name.casefold() for each in by_split["train"]}
    ):
        notes.append(f"{path}: has nothing to train on for {', '.join(sorted(untaught))}.")
    unsplit = list(by_split) == ["train"] and split_called(path.resolve().name) in (None, "train")
    readers = {split: partial(_photos, at, names, line, unsplit, notes) for split, at in by_split.items() if at}
    return Dataset(path, names, readers, notes)


def _folders(parent: Path) -> list[Path]:
    inside = (each for each in sorted(parent.iterdir()) if each.is_dir() and not each.name.startswith((".", "__")))
    return [each for each in inside if _media(each)]


def _media(folder: Path) -> list[Path]:
    files = files_under(folder, _MEDIA | _UNREADABLE | {".onnx"})
    # A model that was trained or taught into the data set's folder leaves pictures of its own there.
    runs = {file.parent for file in files if file.suffix.lower() == ".onnx"}
    left = {file for file in files if file.parent in runs or not _LEFT_BY_TEACHING.isdisjoint(file.parts[-2:])}
    media = [file for file in files if file.suffix.lower() in _MEDIA and file not in left]
    converted = {file.with_suffix("") for file in media}
    for file in files:
        if file.suffix.lower() in _UNREADABLE and file.with_suffix("") not in converted:
            raise InputError(f"{file}: {file.suffix} pictures cannot be read. Convert them to .jpg, or remove them.")
    return media


def _photos(
    folders: list[Path], names: tuple[str, ...], line: Path | None, unsplit: bool, notes: list[str]
) -> list[Photo]:
    pictures = {folder: list(_pictures(folder, line, unsplit, notes)) for folder in folders}
    usual_belt = np.mean([np.median([each.belt for each in batch], axis=0) for batch in pictures.values()], axis=0)
    every = [each for batch in pictures.values() for each in batch]
    tells_light = 2 * sum(each.is_plain or not each.is_lone for each in every) > len(every)
    report, photos, counts = LabelErrors(notes), [], []
    for folder, batch in pictures.items():
        class_index = [name.casefold() for name in names].index(folder.name.casefold())
        _check_outlines(folder, batch)
        usual_area = _usual_area(batch)
        read = (_photo(each, class_index, usual_area, usual_belt if tells_light else None, report) for each in batch)
        boxed = [photo for photo in read if photo]
        if not boxed:
            raise InputError(
                f"{folder}: no item stands out from the background. Photograph items apart from each other, "
                "on a plain belt of another colour, or draw boxes."
            )
        photos += boxed
        counts.append(f"{sum(len(photo.classes) for photo in boxed)} {folder.name}")
    notes.append(f"Boxed automatically in {folders[0].parent}: {', '.join(counts)}.")
    report.close()
    return photos


def _pictures(folder: Path, line: Path | None, unsplit: bool, notes: list[str]) -> Iterator[_Picture]:
    files = _media(folder)
    recordings = sorted(
        index.parent for index in files_under(folder, frozenset({".csv"})) if index.name == "frames.csv"
    )
    loose = [file for file in files if set(recordings).isdisjoint(file.parents)]
    stills = [file for file in loose if file.suffix.lower() in IMAGE_SUFFIXES]
    clips = recordings + [file for file in loose if file.suffix.lower() in VIDEO_SUFFIXES]
    top = Path(os.path.commonpath([file.parent for file in stills])) if stills else folder
    read = _lone_picture if _show_one_item_each(stills) else _picture
    for file in stills:
        yield read(file, None if file.parent == top else str(file.parent))
    for clip in clips:
        frames = save_frames(clip, line, _new_folder() / folder.name, max(_FRAMES_A_CLASS // len(clips), 10), notes)
        samples = frames[:: -(-len(frames) // _BACKGROUND_FRAMES)]
        background = still_background([read_image(file) for file, _ in samples])
        # With few clips, the end of each is a source of its own, a whole view away from the rest.
        in_two = unsplit and len(clips) < _ENOUGH_SOURCES and len(frames) >= 2 / VALID_SHARE
        end_views = frames[int(len(frames) * (1 - VALID_SHARE))][1] if in_two else np.inf
        for file, views in frames:
            if not end_views - 1.1 < views < end_views:
                yield _picture(file, f"{clip} {'tail' if views >= end_views else 'head'}", background)


def _to_outline(path: Path) -> Image:
    """An item that was cut out already is white on black, as its file may keep the old background out of sight."""
    image, opaque = read_image(path), read_opaque(path)
    if opaque is not None and opaque.shape == image.shape[:2] and opaque.mean() < _CUT_OUT:
        image[:] = 255 * opaque[..., None]
    return image


def _show_one_item_each(files: list[Path]) -> bool:
    found = [find_lone_item(_to_outline(file)) for file in files[:: len(files) // _SURVEYED + 1]]
    return sum(item is not None and item.share > ALONE for item in found) > _MOSTLY * len(found)


def _lone_picture(path: Path, source: str | None) -> _Picture:
    image = _to_outline(path)
    item = find_lone_item(image)
    if not item or (item.on_plain and item.share < ALONE):
        return _picture(path, source)
    belt = np.median(rim_of(image) if item.on_plain else corners_of(image), axis=0)
    return _Picture(path, source, np.array(image.shape[1::-1]), [item.outline], belt, False, True, item.on_plain)


def _picture(path: Path, source: str | None, clip_background: Image | None = None) -> _Picture:
    image = _to_outline(path)
    background = fit_background(image) if clip_background is None else clip_background
    belt = np.median(cv2.resize(background, (9, 9)).reshape(-1, 3), axis=0)
    is_frame = clip_background is not None
    outlines = find_outlines(image, background, may_be_empty=is_frame)
    plain = is_frame or is_plain(image, background)
    return _Picture(path, source, np.array(image.shape[1::-1]), outlines, belt, is_frame, False, plain)


def _check_outlines(folder: Path, pictures: list[_Picture]) -> None:
    """The grain of a rough background gives outlines of every size."""
    areas = [cv2.contourArea(each) for one in pictures if not (one.is_plain or one.is_lone) for each in one.outlines]
    if len(areas) > 2 * len(pictures) and np.quantile(areas, 0.95) > _MOST_SPREAD * np.quantile(areas, 0.25):
        raise InputError(
            f"{folder}: the background is too rough to find the items on, as {len(pictures)} pictures give "
            f"{len(areas)} outlines of all sizes. Put one item in the middle of each picture, or use a plain belt."
        )


def _usual_area(pictures: list[_Picture]) -> float:
    """Dust can outnumber the items, and heaps can outweigh them. Items that an edge cuts count only if all are."""
    every = [
        (cv2.contourArea(each), _edges(each, picture.size_px).any())
        for picture in pictures
        for each in picture.outlines
    ]
    whole = [area for area, cut in every if not cut]
    areas = np.sort(whole if len(whole) > 0.2 * len(every) else [area for area, _ in every])
    if not len(areas):
        return 0.0
    by_weight = areas[np.searchsorted(np.cumsum(areas), areas.sum() / 2)]
    return float(np.median(areas[areas >= _CRUMB * by_weight]))


def _edges(outline: Ints, size_px: Ints) -> Ints:
    """[2, 2]: whether it touches the left and top edges, and the right and bottom ones."""
    return np.array([outline.min(axis=0) <= 0, outline.max(axis=0) >= size_px - 1])


def _photo(
    picture: _Picture, class_index: int, usual_area: float, usual_belt: Floats | None, report: LabelErrors
) -> Photo | None:
    """There is no `usual_belt` if the backgrounds say nothing of the light."""
    items, hidden = [], []
    for outline in picture.outlines:
        area, edges = cv2.contourArea(outline) / max(usual_area, 1), _edges(outline, picture.size_px)
        is_seam = edges.all(axis=0).any() and area * usual_area < 0.4 * picture.size_px.prod()
        if picture.is_lone:
            items.append(outline)
        elif area > (_HEAP if solidity(outline) < 0.9 else _GIANT) and not is_seam:
            hidden.append(outline)
        elif area >= (_MOSTLY_IN_VIEW if edges.any() else _CRUMB) and not is_seam:
            items.append(outline)
    if hidden:
        name = picture.path.name if picture.is_frame else str(picture.path)
        report.leave_out("heaps, stains or the like, which are painted over, in pictures", name)
    if not items:
        if not picture.is_frame:
            report.leave_out("pictures in which no item was found", str(picture.path))
        return None
    path = picture.path
    if hidden:  # Product without a box would be learned as background.
        image, path = read_image(path), _new_folder() / f"{path.stem}.png"
        cv2.fillPoly(image, hidden, picture.belt.tolist())
        cv2.polylines(image, hidden, True, picture.belt.tolist(), 3)
        write_image(path, image)
    boxes = np.array([(*each.min(axis=0), *each.max(axis=0) + 1) for each in items]) / np.tile(picture.size_px, 2)
    belt, gains = (np.zeros(3), np.ones(3)) if usual_belt is None else (usual_belt, _gains(picture.belt, usual_belt))
    traced = Traced(tuple(items), belt, gains, picture.is_frame, picture.is_lone)
    return Photo(path, boxes.astype(np.float32), np.full(len(items), class_index), traced, picture.source)


def _gains(belt: Floats, usual_belt: Floats) -> Floats:
    """A background far from the usual one is another belt, and not another light."""
    gains: Floats = (usual_belt + 1) / (belt + 1)
    same_belt = gains.min() > 0.4 and gains.max() < 2.5 and gains.max() < 1.7 * gains.min()
    return gains if same_belt and min(belt.mean(), usual_belt.mean()) > _LIT else np.ones(3)


def _new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch()))


@cache
def _scratch() -> str:
    """Holds frames and retouched pictures until the program ends."""
    folder = tempfile.mkdtemp(prefix="sorter-pictures-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
