"""The share of beans that a model grades right, as photographed, with the light changed, and on the virtual belt.

    python -m benchmarks.coffee RUN coffee-beans/valid      (RUN is the folder that `sorter model train` wrote)

Every picture counts, with its folder as the truth. Its grade is the best detection that `sorter detect` would list,
and a picture with none is wrong. On the belt, a bean is right if its one verdict sends it where its class belongs.
Half of that feed is rejects.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import table
from sorter.core.images import Floats, Image, Ints, files_under, read_image
from sorter.engine.detect import ImageDetector
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.dataset.cutouts import paste
from sorter.virtual.effects import MILD
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.vision.stills.outlines import find_outlines, fit_background, rim_of
from tests.vision.rendered import replayed

CONFIDENCE = 0.25


def lit(image: Image, gains: Floats | float) -> Image:
    return np.rint(image * gains).clip(0, 255).astype(np.uint8)


def masked(image: Image) -> Image:
    """With the largest item as its alpha channel."""
    mask = np.zeros(image.shape[:2], np.uint8)
    cv2.fillPoly(mask, sorted(find_outlines(image, fit_background(image)), key=cv2.contourArea)[-1:], (255,))
    return np.dstack([image, cv2.GaussianBlur(cv2.erode(mask, None), (3, 3), 0)])


def on_the_belt(recipe: Path, folder: Path, names: list[str]) -> list[object]:
    stock = load_stock(folder, recipe, 0)
    beans = replayed(RunPlan(defect_share=0.5, seconds=20, effects=replace(MILD, stones=0)), stock)
    right = np.array([outlets == [piece.belongs_in] for piece, outlets in beans])
    truth = np.array([names[stock.cutouts[piece.cutout].class_index] for piece, _ in beans])
    return row(f"On the virtual belt, {len(right)} beans", right, truth, sum(not outlets for _, outlets in beans))


def row(title: str, right: Ints, truth: Ints, not_found: int) -> list[object]:
    shares = [f"{100 * each.mean():.1f} %" for each in (right, *(right[truth == name] for name in np.unique(truth)))]
    return [title, *shares, not_found]


def main(run: Path, folder: Path) -> None:
    model = load_model(str(run / "model.onnx"))
    detector = ImageDetector(OnnxRuntimeEngine(model, 1))
    files = files_under(folder)
    images, truth = [read_image(file) for file in files], np.array([file.parent.name for file in files])
    levels = [np.median(rim_of(each), axis=0) for each in images]
    rng = np.random.default_rng(0)
    other = [rng.choice(np.flatnonzero(truth != name)) for name in truth]

    def in_other_light(n: int) -> Image:
        return lit(images[n], levels[other[n]] / levels[n])

    def on_other_background(n: int) -> Image:
        background = cv2.resize(fit_background(images[other[n]]), images[n].shape[1::-1])
        paste(background, np.dstack([in_other_light(n), masked(images[n])[..., 3]]), 0, 0)
        return background

    changes: dict[str, Callable[[int], Image]] = {
        "As photographed": lambda n: images[n],
        "Every background made grey 200": lambda n: lit(images[n], 200 / levels[n]),
        "In the light of a picture of the other class": in_other_light,
        "Cut out, on that picture's background": on_other_background,
        **{f"Gain {gain}": lambda n, gain=gain: lit(images[n], gain) for gain in (0.7, 0.85, 1.15, 1.3)},
        "Red +8 %, blue -8 %": lambda n: lit(images[n], np.array([1.08, 1, 0.92])),
        "Red -8 %, blue +8 %": lambda n: lit(images[n], np.array([0.92, 1, 1.08])),
    }
    names, rows = sorted(set(truth)), []
    for title, change in changes.items():
        found = [detector.detect(change(n), CONFIDENCE) for n in range(len(files))]
        right = np.array([model.names[each[0].class_index] if each else "" for each in found]) == truth
        rows.append(row(title, right, truth, sum(not each for each in found)))
    rows.append(on_the_belt(run / "recipe.toml", folder, names))
    print(table([f"{len(files)} pictures", "Right", *names, "Nothing found"], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
