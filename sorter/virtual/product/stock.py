"""What the virtual feeder holds, and the recipe that sorts it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sorter.config.line import ACCEPT
from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.engine.shipped import shipped_models
from sorter.training.dataset.cutouts import Cutout, cut_out
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product import drawn, drawn_carriers
from sorter.virtual.product.feeder import FeedItem

_DRAWN_SEEDS = 800
_MOST_PHOTOS = 2000
_LARGEST_PX = 400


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
        for cutout in self.cutouts:
            radius_px = 1.08 * math.sqrt(np.count_nonzero(cutout.rgba[..., 3] > 127) / math.pi)
            kinds.append(FeedItem(radius_px * mm_per_px, self.belongs_in[cutout.class_index]))
        return kinds

    @property
    def largest_px(self) -> int:
        return max(int(max(cutout.rgba.shape)) for cutout in self.cutouts) if self.cutouts else _LARGEST_PX


def load_stock(items: Path | None, recipe: Path | None, seed: int, kind: str = "belt") -> Stock:
    """Items cut from a data set's held-out photographs, or drawn ones. Cobs and apples are drawn as they come."""
    dataset = open_dataset(items) if items else None
    names = dataset.names if dataset else drawn_carriers.NAMES.get(kind, drawn.NAMES)
    folded = {name.casefold() for name in names}
    for path in [recipe] if recipe else [folder / "recipe.toml" for folder in shipped_models().values()]:
        outlets = load_recipe(path)[0].destinations(names, "reject")
        if folded <= outlets.keys():
            break
    else:
        raise InputError(
            f"{recipe or 'No shipped recipe'}{' does not sort' if recipe else ' sorts'} the classes "
            f"{', '.join(names)}. Train a model with `sorter model train`, and give a recipe for it with --recipe."
        )
    belongs_in = [None if (to := outlets[name.casefold()]) == ACCEPT else to for name in names]
    if kind != "belt":
        return Stock([], belongs_in, path, f"drawn {'cobs' if kind == 'trays' else 'apples'}")
    if dataset is None:
        return Stock(
            drawn.draw_seeds(_DRAWN_SEEDS, np.random.default_rng(seed)), belongs_in, path, "drawn seeds", names
        )
    photos = dataset.photos(dataset.held_out)
    cutouts = [each for photo in photos[:: -(-len(photos) // _MOST_PHOTOS)] for each in cut_out(photo.load())]
    cutouts = [cutout for cutout in cutouts if max(cutout.rgba.shape) <= _LARGEST_PX]
    if not cutouts:
        raise InputError(
            f"{items}: no item could be cut out. Items must lie whole on a plain background, "
            f"and be at most {_LARGEST_PX} px across."
        )
    return Stock(
        cutouts, belongs_in, path, f"{len(cutouts)} items cut from the {dataset.held_out} split of {items}", names
    )
