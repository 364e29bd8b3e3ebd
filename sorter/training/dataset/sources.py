"""Holds out whole sources, so that near-duplicates never lie on both sides. The result depends on no seed."""

import re
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from sorter.core.images import Floats, Image, read_image
from sorter.training.dataset.photos import Dataset, Photo

VALID_SHARE = 0.2

_LEAST_SHARE = 0.1
_MOST_SHARES = (0.35, 0.55)  # Of any class. The second is for a set of which nothing could be held out otherwise.
_SAME_BOXES = 0.015
_SAME_LEVELS = 10
_THUMBNAIL_PX = 24
_STRIDES = (211, 23, 1)  # Ever more of a thumbnail's values are compared, as tight crops all have the same boxes.


def with_valid_split(dataset: Dataset) -> Dataset:
    """Parts a data set that has only `train`. The whole of it stays at hand as `all`."""
    photos = dataset.photos("train")
    # Class folders are named each in its own way, so each is parted alone.
    batches: dict[int, list[Photo]] = {}
    for photo in photos:
        batches.setdefault(int(photo.classes[0]) if photo.traced else 0, []).append(photo)
    held = {photo.path for batch in batches.values() for photo in _held_out(batch)}
    valid = [photo for photo in photos if photo.path in held]
    rest = [photo for photo in photos if photo.path not in held]
    duplicates = _near_duplicates(rest, valid)
    train = [photo for photo in rest if photo.path not in duplicates]
    notes = dataset.notes
    if not valid or _classes(train) != _classes(photos):
        notes.append("There are too few sources to hold any out, so the scores are for the training images.")
        return dataset
    notes.append(f"Held out {len(valid)} of {len(photos)} images as the valid split, by source.")
    if duplicates:
        notes.append(f"Left out {len(duplicates)} near-duplicates of valid images, such as {min(duplicates)}.")
    if unseen := sorted(_classes(photos) - _classes(valid)):
        notes.append(f"Too few sources show {', '.join(dataset.names[n] for n in unseen)} for any to be held out.")
    return Dataset(dataset.path, dataset.names, {"train": train.copy, "valid": valid.copy, "all": photos.copy}, notes)


def _classes(photos: Sequence[Photo]) -> set[int]:
    return {index for photo in photos for index in photo.classes.tolist()}


def _held_out(photos: list[Photo]) -> list[Photo]:
    """Crops and tiles start with the name of their photograph, so the shortest start that parts the set is used."""
    words = [(photo.source,) if photo.source else _words(photo.path) for photo in photos]
    for most_share in _MOST_SHARES:
        for depth in range(1, max(map(len, words)) + 1):
            sources: dict[tuple[str, ...], list[Photo]] = {}
            for photo, name in zip(photos, words, strict=True):
                sources.setdefault(name[:depth], []).append(photo)
            held = _last_sources([sources[name] for name in sorted(sources)], most_share)
            if len(held) >= _LEAST_SHARE * len(photos):
                return held
        if held:
            break
    return held


def _words(path: Path) -> tuple[str, ...]:
    """Numbers are padded so that they sort. Roboflow gives each variant of one image its own ending."""
    words = re.findall(r"\d+|[^\W\d_]+", path.stem.casefold().partition(".rf.")[0])
    return tuple(word.zfill(20) if word.isdigit() else word for word in words) or ("",)


def _last_sources(sources: list[list[Photo]], most_share: float) -> list[Photo]:
    """From the end, as neighbours in a numbered series are often alike. One more class counts bare images."""
    labels = [np.concatenate([photo.classes + 1 if len(photo.classes) else [0] for photo in each]) for each in sources]
    totals = np.bincount(np.concatenate(labels))
    taken = np.zeros_like(totals)
    held = []
    for source, classes in zip(sources[::-1], labels[::-1], strict=True):
        counts = np.bincount(classes, minlength=len(totals))
        if (counts[taken < VALID_SHARE * totals] > 0).any() and (taken + counts <= most_share * totals).all():
            taken += counts
            held += source
    return held


def _near_duplicates(photos: Sequence[Photo], others: Sequence[Photo]) -> set[Path]:
    """Those of `photos` that have the boxes and the looks of one of `others`, such as copies under other names."""

    def layout(photo: Photo) -> Floats:
        return np.array([*photo.boxes.mean(axis=0), len(photo.boxes)])

    def thumbnail(path: Path) -> Image:
        small = cv2.resize(read_image(path), (_THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(small, alpha=100 / max(float(small.mean()), 1)).ravel().astype(np.int16)

    others = sorted((each for each in others if len(each.boxes)), key=lambda each: float(layout(each)[0]))
    layouts = np.array([layout(each) for each in others]).reshape(-1, 5).T.copy()
    thumbnails, duplicates = np.full((len(others), 3 * _THUMBNAIL_PX**2), -1, np.int16), set()
    for photo in (each for each in photos if len(each.boxes)):
        own = layout(photo)
        first, last = np.searchsorted(layouts[0], (own[0] - _SAME_BOXES, own[0] + _SAME_BOXES))
        alike = first + np.flatnonzero((np.abs(layouts[:, first:last] - own[:, None]) < _SAME_BOXES).all(axis=0))
        if not len(alike):
            continue
        for unread in alike[thumbnails[alike, 0] < 0]:
            thumbnails[unread] = thumbnail(others[unread].path)
        own_thumbnail = thumbnail(photo.path)
        for step in _STRIDES:
            alike = alike[(np.abs(thumbnails[alike, ::step] - own_thumbnail[::step]) < _SAME_LEVELS).all(axis=1)]
        if len(alike):
            duplicates.add(photo.path)
    return duplicates
