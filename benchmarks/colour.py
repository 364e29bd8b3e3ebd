"""Sorting by colour with no model: dark spots of 1 mm², and the CPU time against a plain OpenCV script.

python -m benchmarks.colour DATA [--metres 5] [--seed 1]
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from time import process_time

import cv2
import numpy as np

from benchmarks.belt import our_lap
from benchmarks.timing import one_core, table
from sorter.pipeline.product import load_product
from sorter.training.dataset.cutouts import Cutout, trim
from sorter.virtual.camera.imager import Optics
from sorter.virtual.effects import MILD
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.spots import NAMES, load_spotted, with_spots
from sorter.virtual.product.stock import Stock
from tests.vision.rendered import RenderedBelt, rate_for
from tests.vision.spotted import LONE, UNGLINTING, dark_spots, line_for, score

SPOT_MM2, MM_PER_PX, RICE_MM_PER_PX = 1, 0.2, 0.04
BELTS = {"Mild, no glints": UNGLINTING, "Mild": LONE}
LOADS = {"Sparse": 0.05, "Usual": 0.15, "Crowded": 0.4}
BLUE = (40, 80, 170)
ROUNDS = 5
BROKEN = '[[rule]]\nmeasure = "long_mm"\nbelow = 6\noutlet = "reject"\n'


def rice(data, seed):
    """Photographed on black, and brought to the virtual camera's scale."""
    grains, zoom = [], RICE_MM_PER_PX / MM_PER_PX
    for path in sorted((data / "rice/valid").glob("*/*")):
        rgb = cv2.imread(str(path))[..., ::-1]
        inside = (rgb.min(axis=2, keepdims=True) > 60).astype(np.float32)
        small = cv2.resize(np.dstack([rgb * inside, inside]), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        rgba = np.dstack([small[..., :3] / small[..., 3:].clip(0.01), 255 * small[..., 3]])
        grains.append(Cutout(trim(rgba.clip(0, 255).astype(np.uint8)), 0))
    cutouts = with_spots(grains, SPOT_MM2, MM_PER_PX, np.random.default_rng(seed))
    return Stock(cutouts, [None, "reject"], Path(), "rice", NAMES)


def plan_for(stock, covered, metres, seed, effects, optics):
    plan = RunPlan(seconds=metres / RunPlan().speed_mm_s * 1000, seed=seed, effects=effects, optics=optics)
    return replace(plan, rate_hz=rate_for(covered, plan, stock))


def spot_rows(data, metres, seed):
    """Each product has its own belt, tolerance and smallest item, which were chosen on another seed."""
    grey, blue = Optics(lap_mm=None), Optics(lap_mm=None, belt_rgb=BLUE)
    products = [
        ("Drawn seeds", load_spotted(None, None, seed, SPOT_MM2, MM_PER_PX), grey, 0.05, 20, 3),
        ("Corn", load_spotted(data / "corn-kernels", None, seed, SPOT_MM2, MM_PER_PX), grey, 0.05, 12, 3),
        ("Rice", rice(data, seed), blue, 0.01, 28, 1.5),
    ]
    for name, stock, optics, covered, tolerance, smallest_mm in products:
        for title, effects in BELTS.items():
            plan = plan_for(stock, covered, metres, seed, effects, optics)
            belt = RenderedBelt(replace(plan, defect_share=0.5), stock)
            spotted, good, *shares = score(belt, stock, dark_spots(tolerance=tolerance), smallest_mm)
            yield [name, title, f"{spotted:,}", f"{good:,}", *(f"{share:.1%}" for share in shares)]


def plain_script(raw):
    """What one would write first. It follows no item, parts none, and knows no belt, light, glint or shadow."""
    rgb = cv2.cvtColor(raw, cv2.COLOR_BayerRGGB2RGB)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV)
    product, dark = cv2.inRange(hsv, (0, 30, 0), (180, 255, 255)), cv2.inRange(hsv, (0, 0, 0), (180, 255, 95))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(product)
    items = []
    for label in np.flatnonzero(boxes[:, cv2.CC_STAT_AREA] > 100)[1:]:
        left, top, width, height, area = boxes[label]
        window = np.s_[top : top + height, left : left + width]
        own = (labels[window] == label).view(np.uint8)
        outline = max(cv2.findContours(own, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
        sides, colour = cv2.minAreaRect(outline)[1], cv2.mean(rgb[window], own)
        items.append((max(sides), min(sides), area, colour, cv2.countNonZero(dark[window] & own)))
    return items


def script_s(frames):
    began_s = process_time()
    for raw in frames:
        plain_script(raw)
    return process_time() - began_s


def cpu_rows(metres, seed):
    """The two sides take turns."""
    stock = load_spotted(None, None, seed, SPOT_MM2, MM_PER_PX)
    for load, covered in LOADS.items():
        belt = RenderedBelt(plan_for(stock, covered, metres, seed, MILD, Optics()), stock)
        with tempfile.TemporaryDirectory() as folder:
            config = line_for(Path(folder), belt, stock, dark_spots() + BROKEN)
            product, frames = load_product(config), list(belt.frames())
            # The fewest frames in which every item is whole at least once.
            every = int((belt.plan.optics.length_mm - stock.largest_px * MM_PER_PX) / frames[1].belt_mm)
            fewest = [belt.pixels(frame) for frame in frames[::every]]
            our_lap(config, product, belt)  # Renders the frames that it needs.
            times_s = [(our_lap(config, product, belt)[0], script_s(fewest)) for _ in range(ROUNDS)]
        ours, theirs = (1000 * statistics.median(each) / metres for each in zip(*times_s, strict=True))
        on_all = theirs * len(frames) / len(fewest)
        times = f"{theirs:.1f}", f"{theirs / ours:.2f}×", f"{on_all:,.0f}", f"{on_all / ours:.0f}×"
        yield [f"{load}: {belt.covered:.0%}, {len(belt.pieces):,} items", f"{ours:.1f}", *times]


def measure(data, metres=5, seed=1):
    cv2.setNumThreads(0)
    heads = ["Product", "Belt", "Spotted", "Good", "Removed", "Good lost", "Of that, to the rule"]
    spots = table(heads, spot_rows(Path(data).absolute(), metres, seed))
    heads = ["Belt covered", "Ours", "The script, fewest frames", "Times ours", "The script, every frame", "Times ours"]
    with one_core():
        return f"{spots}\n\n{table(heads, cpu_rows(metres, seed))}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--metres", type=float, default=5)
    parser.add_argument("--seed", type=int, default=1)
    print(measure(**vars(parser.parse_args())))
