"""Belts of items with painted spots, and what a colour rule makes of them."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sorter.config.line import load_line
from sorter.core.items import COLOUR
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.virtual.effects import MILD
from sorter.virtual.line_file import write_line
from tests.vision.rendered import outlets_given, placed

LONE = replace(MILD, overlap=0, edges=0, stones=0)
"""All that a real belt does to the picture, with no item that must be ejected whatever its colour."""
UNGLINTING = replace(LONE, glints=0)
"""A glint can hide a small spot from any camera."""


class SpotScore(NamedTuple):
    spotted: int
    good: int
    removed: float
    lost: float
    lost_to_the_rule: float


def dark_spots(rgb="#3a2c1e", tolerance=20, least_mm2=0.3):
    return (
        f'model = "none"\n[[rule]]\nname = "dark spot"\ndarker_than = "{rgb}"\ntolerance = {tolerance}\n'
        f'min_spot_mm2 = {least_mm2}\noutlet = "reject"\n'
    )


def line_for(folder, belt, stock, recipe, smallest_mm=3):
    (folder / "spots.toml").write_text(recipe, encoding="utf-8")
    config = load_line(write_line(folder, belt.plan, replace(stock, recipe=folder / "spots.toml")))
    return replace(config, vision=config.vision.model_copy(update={"smallest_item_mm": smallest_mm}))


def score(belt, stock, recipe, smallest_mm=3):
    with tempfile.TemporaryDirectory() as folder:
        config = line_for(Path(folder), belt, stock, recipe, smallest_mm)
        verdicts = replay(config, load_product(config), belt).verdicts
    by_the_rule = [each if each.label == COLOUR else each._replace(outlet=None) for each in verdicts]
    ejected, by_rule = (
        np.array(list(map(any, outlets_given(belt.pieces, list(map(placed, each))))))
        for each in (verdicts, by_the_rule)
    )
    spotted = np.array([bool(piece.belongs_in) for piece in belt.pieces])
    shares = ejected[spotted].mean(), ejected[~spotted].mean(), by_rule[~spotted].mean()
    return SpotScore(int(spotted.sum()), int((~spotted).sum()), *map(float, shares))
