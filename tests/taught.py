"""Folders of drawn seeds, and a model that is taught from them once for all tests."""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np

from sorter.core.images import write_image
from sorter.training.dataset.cutouts import paste, turn
from sorter.training.teach.teacher import read_pictures, teach
from sorter.virtual.product import drawn

CLASSES = {"good": "amber-sweet", "mouldy": "mouldy"}


@functools.cache
def seeds(name, seed=0):
    """Some hundred of one of the drawn classes, as RGBA."""
    index = drawn.NAMES.index(CLASSES.get(name, name))
    return [each.rgba for each in drawn.draw_seeds(900, np.random.default_rng(seed)) if each.class_index == index]


def photograph(folder, items, belt=(120, 122, 125)):
    """One in each picture."""
    rng = np.random.default_rng(0)
    for number, rgba in enumerate(items):
        rgba = turn(rgba, rng.uniform(0, 6.3))
        image = (belt + rng.normal(0, 1.5, (len(rgba) + 30, rgba.shape[1] + 30, 3))).clip(0, 255).astype(np.uint8)
        paste(image, rgba, 15, 15)
        write_image(folder / f"{number:03}.png", image)
    return folder


@functools.cache
def taught_seeds(*classes):
    """Good and mouldy ones, unless others are named. The pictures are in ../pictures."""
    folder = Path(tempfile.mkdtemp(prefix="sorter-taught-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in classes or CLASSES:
        photograph(folder / "pictures" / name, seeds(name)[: 100 if name == "good" else 40])
    return teach(read_pictures(folder / "pictures"), folder / "out")
