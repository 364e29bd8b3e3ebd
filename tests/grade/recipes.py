from pathlib import Path

from sorter.config.recipe import load_recipe, route
from sorter.core.items import Item, Place

NAMES = ("white", "yellow", "scab", "bruise", "rot")
CLASSES = '[classes]\nrot = "reject"\nscab = "seconds"\nbruise = "reject"\nwhite = "accept"\nyellow = "accept"\n'


def routes_of(tables="", top="", classes=CLASSES):
    recipe, source = load_recipe(Path("r.toml"), f'model = "m"\n{top}\n{classes}{tables}')
    return route(recipe, source, NAMES, 0.75, ["reject", "seconds", "large"], "reject")


def seed(size_mm=10, belt_mm=0, **scores):
    return Item(
        Place(belt_mm, 0, size_mm, size_mm / 2), tuple(scores.get(name, 0.0) for name in NAMES) if scores else ()
    )
