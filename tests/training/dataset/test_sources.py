import cv2
import numpy as np
import pytest

from sorter.training.dataset.photos import Dataset, Photo
from sorter.training.dataset.sources import with_valid_split


def parted(tmp_path, names, rare=(), copies=()):
    """Every picture is different noise with the same box, apart from the `copies` of the last."""
    photos = []
    for seed, name in enumerate(names):
        noise = np.random.default_rng(len(names) - 1 if name in copies else seed).integers(256, size=(24, 24, 3))
        cv2.imwrite(str(tmp_path / f"{name}.png"), (noise * (0.8 if name in copies else 1)).astype(np.uint8))
        photos.append(Photo(tmp_path / f"{name}.png", np.array([[0.2, 0.2, 0.8, 0.8]]), np.array([int(name in rare)])))
    data = with_valid_split(Dataset(tmp_path, ("usual", "rare"), {"train": lambda: photos}))
    return {split: {photo.path.stem for photo in data.photos(split)} for split in data.splits}, data.notes


@pytest.mark.parametrize("pattern", ["Set04-good.{}.{}", "20220327_{}_1024_{}", "IMG{}_jpg.rf.{}abc"])
def test_the_parts_of_one_photograph_stay_together(tmp_path, pattern):
    splits, _ = parted(tmp_path, [pattern.format(photo, part) for photo in range(5, 12) for part in range(4)])
    assert splits["valid"] == {pattern.format(photo, part) for photo in (10, 11) for part in range(4)}
    assert len(splits["train"]) == 20 and len(splits["all"]) == 28


def test_a_rare_class_is_on_both_sides(tmp_path):
    splits, _ = parted(tmp_path, [f"{n}" for n in range(20)], rare={"0", "1", "2"})
    assert splits["valid"] == {"2", "16", "17", "18", "19"}


def test_a_class_with_one_source_is_trained_on(tmp_path):
    splits, notes = parted(tmp_path, [f"{n}" for n in range(10)], rare={"9"})
    assert "9" in splits["train"] and "Too few sources show rare" in notes[-1]


def test_a_darker_copy_of_a_valid_picture_is_not_trained_on(tmp_path):
    splits, notes = parted(tmp_path, [f"{n}" for n in range(10)], copies={"3"})
    assert "9" in splits["valid"] and splits["all"] - splits["valid"] - splits["train"] == {"3"}
    assert "near-duplicates" in notes[-1]


def test_one_picture_is_not_split_and_a_note_says_so(tmp_path):
    splits, notes = parted(tmp_path, ["only"])
    assert splits == {"train": {"only"}} and "too few sources" in notes[0]
