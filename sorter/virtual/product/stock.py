"""What the virtual feeder holds, and the recipe that sorts it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sorter.config.line import ACCEPT
from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.engine.shipped import shipped_models
from sorter.training.dataset.cutouts import Cutout, cut_out
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product import drawn
from sorter.virtual.product.feeder import FeedItem
from sorter.virtual.product.flaws import CARRIED

_DRAWN_SEEDS = 800
_MOST_PHOTOS = 2000
_LARGEST_PX, _FITTING = 400, 0.98


@dataclass(frozen=True)
class Stock:
    cutouts: list[Cutout]
    belongs_in: list[str | None]
    """Each class's outlet."""
    recipe: Path
    origin: str
    names: Sequence[str] = ()

    def kinds(self, mm_per_px: float) -> list[FeedItem]:
        kinds = []
        for cutout, twin in zip(self.cutouts, self._sound_twins(), strict=True):
            radius_px = 1.08 * math.sqrt(np.count_nonzero(cutout.rgba[..., 3] > 127) / math.pi)
            kinds.append(FeedItem(radius_px * mm_per_px, self.belongs_in[cutout.class_index], twin))
        return kinds

    def _sound_twins(self) -> list[int]:
        """With no other good cut-out, each is its own."""
        sizes = np.array([cutout.rgba.shape[:2] for cutout in self.cutouts]).reshape(-1, 2)
        good = np.array([self.belongs_in[cutout.class_index] is None for cutout in self.cutouts], bool)
        twins = []
        for index, size in enumerate(sizes):
            others = np.flatnonzero(good & (np.arange(len(sizes)) != index))
            twins.append(int(others[np.abs(sizes[others] - size).sum(axis=1).argmin()]) if others.size else index)
        return twins

    @property
    def largest_px(self) -> int:
        return max(int(max(cutout.rgba.shape)) for cutout in self.cutouts) if self.cutouts else _LARGEST_PX


def load_stock(items: Path | None, recipe: Path | None, seed: int, kind: str = "belt") -> Stock:
    """Items cut from a data set's held-out photographs, or drawn ones. Cobs and apples are drawn as they come."""
    dataset = open_dataset(items) if items else None
    carried = CARRIED.get(kind)
    drawn_names = carried.names if carried else drawn.NAMES
    names = dataset.names if dataset else drawn_names
    path, belongs_in = _recipe_for(names, recipe)
    if carried:
        return Stock([], belongs_in, path, f"drawn {carried.plural}")
    if dataset is None:
        seeds = drawn.draw_seeds(_DRAWN_SEEDS, np.random.default_rng(seed))
        return Stock(seeds, belongs_in, path, "drawn seeds", names)
    photos = dataset.photos(dataset.held_out)
    cutouts = [each for photo in photos[:: -(-len(photos) // _MOST_PHOTOS)] for each in cut_out(photo.load())]
    lost = {index for photo in photos for index in photo.classes.tolist()} - {each.class_index for each in cutouts}
    if lost or not cutouts:
        which = f' of "{names[min(lost)]}"' if lost else ""
        raise InputError(f"{items}: no item{which} could be cut out. Items must lie whole on a plain background.")
    origin = f"{len(cutouts)} items cut from the {dataset.held_out} split of {items}"
    scale = _LARGEST_PX / float(np.quantile([max(each.rgba.shape) for each in cutouts], _FITTING))
    if scale < 1:
        origin += f", at {scale:.0%} of their size"
    return Stock([_shrunk(each, min(scale, 1)) for each in cutouts], belongs_in, path, origin, names)


def _shrunk(cutout: Cutout, scale: float) -> Cutout:
    """One of the few that are then still too large is shrunk further."""
    scale = min(scale, _LARGEST_PX / max(cutout.rgba.shape))
    size_px = [max(int(side * scale), 1) for side in cutout.rgba.shape[1::-1]]
    return Cutout(cv2.resize(cutout.rgba, size_px, interpolation=cv2.INTER_AREA), cutout.class_index)


def _recipe_for(names: Sequence[str], given: Path | None) -> tuple[Path, list[str | None]]:
    """With each class's outlet."""
    for path in [given] if given else [folder / "recipe.toml" for folder in shipped_models().values()]:
        recipe = load_recipe(path)[0]
        outlets = recipe.destinations(names, "reject")
        # A taught model should eject a class that it never saw.
        strangers = (recipe.unknown or "reject") if recipe.good_lost_percent else None
        destinations = [outlets.get(name.casefold(), strangers) for name in names]
        if all(destinations) and (ACCEPT in destinations or not strangers):
            return path, [None if each == ACCEPT else each for each in destinations]
    problem = f"{given} does not sort" if given else "No shipped recipe sorts"
    raise InputError(
        f"{problem} the classes {', '.join(names)}. "
        "Make a model with `sorter teach` or `sorter model train`, and give its recipe with --recipe."
    )
