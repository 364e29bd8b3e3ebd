"""The engine: that it is the model's own and decides as the ONNX file does, and how long a canvas takes."""

import time
from pathlib import Path
from statistics import median

from sorter.commission.doctor.check import Check, of_message
from sorter.config.line import LineFile
from sorter.core.images import Image
from sorter.engine.backends import open_engine
from sorter.engine.interface import USUAL_CANVAS_PX
from sorter.engine.model import Model
from sorter.engine.tensorrt import cache
from sorter.pipeline.product import Product, Routed, engine_options
from sorter.vision.stills.classify import picture_reader

_RUNS = 5


def open_product(model: Model, routed: Routed) -> Product:
    """Raises `Unbuilt` where that would take minutes."""
    options, confidence = engine_options(routed.config), routed.routes.confidence
    return Product(open_engine(model, options, confidence, lambda news: None, build="never"), routed)


def unbuilt(config: LineFile) -> Check:
    given = engine_options(config).cache_dir
    folder = Path(given) if given else cache.default_folder()
    detail = f"No engine has been built yet, in {folder}."
    if any(folder.glob("*.plan")):  # Guard: doctor names a stale engine.
        detail = f"The engine in {folder} is stale: it is damaged, or is for another model, TensorRT or GPU."
    fix = f"Run `sorter model build {config.source.path}`, or the next start takes minutes to do so."
    return Check("engine", "warn", f"{detail} Its decisions and its speed were not checked.", fix)


def trusted(description: str, warning: str) -> Check:
    """An engine that is open has passed its trial, or has given way to one that did."""
    if warning:
        return of_message("engine", "warn", f"{description}. {warning}")
    return Check("engine", "ok", f"{description}. On stored frames, it decides as the ONNX file does.")


def canvas_time(product: Product) -> Check:
    canvas, times_ms = product.engine.canvas(*USUAL_CANVAS_PX), []
    for _ in range(_RUNS):
        began_s = time.monotonic()
        canvas.run(len(canvas.pixels))
        times_ms.append(1000 * (time.monotonic() - began_s))
    height_px, width_px = canvas.pixels.shape[:2]
    return Check("engine time", "ok", f"{median(times_ms):.1f} ms for a canvas of {width_px}×{height_px}.")


def good_product(product: Product, rgb: Image) -> float:
    """The summed scores of what the recipe would accept."""
    routes, find = product.routes, picture_reader(product.engine)[0]
    accepted = {index for index, outlet in enumerate(routes.outlets) if outlet is None}
    return sum(each.score for each in find(rgb, routes.confidence) if each.class_index in accepted)
