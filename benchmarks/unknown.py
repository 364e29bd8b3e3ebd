"""The share of objects unlike any in training that the line rejects, among ordinary product.

    python -m benchmarks.unknown DATA      (the folder that holds corn-kernels, coffee-beans and apples)

The stones and plastic are drawn here, by other code than that which draws training's strangers.
"""

import dataclasses
import sys
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import table
from sorter.core.images import files_under, read_image
from sorter.training.dataset.cutouts import Cutout, cut_out, trim
from sorter.training.dataset.photos import Scene
from sorter.virtual.effects import MILD
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from tests.vision.rendered import replayed

rng = np.random.default_rng(0)


def photographed(folder, size_px, every):
    for path in files_under(folder)[::every]:
        image = read_image(path)
        if folder.name == "apples":  # These fill their frames, on white.
            image = cv2.copyMakeBorder(image, *[20] * 4, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        image = cv2.resize(image, (size_px, size_px), interpolation=cv2.INTER_AREA)
        box = np.array([[6, 6, size_px - 6, size_px - 6]], np.float32)
        yield from (cutout.rgba for cutout in cut_out(Scene(image, box, np.zeros(1, int))))


def shard(rgb, roughness):
    size = int(rng.integers(30, 70))
    mask = np.zeros((size, size), np.uint8)
    cv2.fillConvexPoly(mask, cv2.convexHull(rng.integers(size, size=(14 if roughness else 6, 2), dtype=np.int32)), 255)
    grain = cv2.GaussianBlur(rng.normal(0, roughness, (size, size)), (0, 0), rng.uniform(0.6, 2))
    slope = np.linspace(-12, 12, size)
    colours = (rgb + (grain + slope)[..., None]).clip(0, 255).astype(np.uint8)
    return trim(np.dstack([colours, cv2.GaussianBlur(mask, (3, 3), 0)]))


def objects(data):
    return {
        "Green coffee beans (photographs)": list(photographed(data / "coffee-beans/valid", 72, 2)),
        "Apples shrunk to a kernel's size (photographs)": list(photographed(data / "apples", 70, 3)),
        "Stones (drawn)": [shard(rng.uniform(40, 210) + rng.normal(0, 8, 3), 70) for _ in range(200)],
        "Plastic of any colour (drawn)": [shard(rng.uniform(0, 255, 3), 0) for _ in range(200)],
        "Plastic of corn's colour (drawn)": [shard(rng.normal((215, 155, 45), 15), 0) for _ in range(200)],
    }


def measure(data):
    kinds = objects(data)
    corn = load_stock(data / "corn-kernels", None, 0)
    plan = RunPlan(defect_share=0.2, seconds=25, effects=dataclasses.replace(MILD, stones=0))
    good = [cutout for cutout in corn.cutouts if corn.belongs_in[cutout.class_index] is None]
    rows = []
    for name, pictures in kinds.items():
        strangers = [Cutout(rgba, len(corn.belongs_in)) for rgba in pictures]
        stock = dataclasses.replace(corn, cutouts=good + strangers, belongs_in=[*corn.belongs_in, "reject"])
        pieces = replayed(plan, stock)
        rejected = ["reject" in outlets for piece, outlets in pieces if piece.belongs_in]
        lost = np.mean(["reject" in outlets for piece, outlets in pieces if not piece.belongs_in])
        removed = f"{sum(rejected)} of {len(rejected)} ({np.mean(rejected):.1%})"
        rows.append([name, len(pictures), removed, f"{lost:.1%}"])
    return table(["Object", "Different ones", "Rejected", "Good corn rejected"], rows)


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
