"""Knows pictures again by their bytes, under any name and in any folder. A picture saved anew is another."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from sorter.training.dataset.photos import Photo

TRAINED_ON = "trained_on"
"""The key, in a model's metadata, of the fingerprints of all that it has learned from."""

_BYTES_READ = 256 * 1024
_DIGITS = 12


def fingerprint(path: Path) -> str:
    """Of a large file, only the middle is read: its ends may be bare belt."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _BYTES_READ, 0) // 2)
        return hashlib.sha256(file.read(_BYTES_READ)).hexdigest()[:_DIGITS]


def packed(fingerprints: Iterable[str]) -> str:
    return "".join(sorted(set(fingerprints)))


def unpacked(text: str) -> set[str]:
    return {text[at : at + _DIGITS] for at in range(0, len(text), _DIGITS)}


def summed_up(photos: Sequence[Photo], fingerprints: Sequence[str]) -> str:
    """Changes with any picture or label. Automatic boxes follow from the picture, to a pixel on another computer."""
    labels = ((photo.classes.tolist(), None if photo.traced else photo.boxes.tolist()) for photo in photos)
    lines = sorted(map(repr, zip(fingerprints, labels, strict=True)))
    return f"{len(photos)} images #{hashlib.sha256(''.join(lines).encode()).hexdigest()[:8]}"
