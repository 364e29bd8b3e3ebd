"""Why one item went where it did."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sorter.camera.frames import DamagedFrame, Stored
from sorter.camera.sources import open_stored
from sorter.config.line import ACCEPT, LineFile
from sorter.config.recipe import load_recipe
from sorter.core.errors import InputError
from sorter.core.images import Image
from sorter.core.items import (
    AMBIGUOUS,
    BLIND,
    CLEAN,
    CLUMP,
    CUT,
    TEACHING,
    UNEXPLAINED,
    UNFAMILIAR,
    UNKNOWN,
    UNSEEN,
    UNSURE,
    GradedStretch,
    Item,
    Place,
    Verdict,
)
from sorter.pipeline.product import Product, load_product
from sorter.recording.flight.conditions import recipe_of
from sorter.recording.flight.entries import LoggedStretch
from sorter.recording.flight.journal import SWITCHES, Journal, read_traffic
from sorter.recording.item_log import item_id
from sorter.recording.replay import replay
from sorter.recording.sides import Side
from sorter.recording.valve_activity import ValveActivity, valve_activity
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span
from sorter.vision.grid import Grid
from sorter.vision.pictures import patches_around

_POSITION = re.compile(r"\s*([-+]?\d{1,12}(?:\.\d*)?)\s*(?:[xX×]\s*([-+]?\d{1,12}(?:\.\d*)?)\s*)?")
_SLACK_MM = 1.0
_MOST_LISTED, _MOST_VIEWS = 12, 8


@dataclass(frozen=True)
class ItemRecord:
    item: Item
    verdict: Verdict
    recipe: dict[str, Any]
    """As in a recording's notes."""
    live: LoggedStretch | None = None
    """The stretch in which the daemon reported it. None if it was decided by a replay."""


class NoItem(InputError):
    pass


class ItemSearch:
    """Finds an item by its id, by any point on it, or by a position along the belt at which it lies alone."""

    def __init__(self, wanted: str) -> None:
        if not (position := _POSITION.fullmatch(wanted)):
            raise InputError(f"{wanted[:40]!r} is not an item's place. Write belt_mm x across_mm, such as 1250.5x84.2.")
        self._belt_mm, self._across_mm = float(position[1]), position[2] and float(position[2])
        self._found: list[ItemRecord] = []
        self._nearest: Place | None = None

    def in_journal(self, journal: Journal) -> ItemRecord:
        for stretch in journal.stretches():
            for item, verdict, _ in stretch.graded:
                self._consider(ItemRecord(item, verdict, journal.notes["recipe"], stretch))
        return self._conclude()

    def in_replay(self, product: Product, stored: Stored, span: Span) -> ItemRecord:
        recipe = recipe_of(product.routed)

        def listen(inspector: object, items: Sequence[Item], stretch: GradedStretch) -> None:
            items, stretch = span.placed(items, stretch)
            for item, verdict in zip(items, stretch.verdicts, strict=True):
                self._consider(ItemRecord(item, verdict, recipe))

        replay(product.routed.config, product, stored, listener=listen)
        return self._conclude()

    def _offsets_mm(self, place: Place) -> tuple[float, float]:
        across_mm = 0 if self._across_mm is None else place.across_mm - float(self._across_mm)
        return abs(place.belt_mm - self._belt_mm), abs(across_mm)

    def _apart_mm(self, place: Place) -> float:
        return math.hypot(*self._offsets_mm(place))

    def _consider(self, record: ItemRecord) -> None:
        place = record.item.place
        along_mm, across_mm = self._offsets_mm(place)
        if along_mm <= place.length_mm / 2 + _SLACK_MM and across_mm <= place.width_mm / 2 + _SLACK_MM:
            self._found.append(record)
        self._nearest = min(self._nearest or place, place, key=self._apart_mm)

    def _conclude(self) -> ItemRecord:
        if not self._nearest:
            raise NoItem("No item was found in this recording.")
        if not self._found:
            raise NoItem(f"No item was found there. The nearest is {item_id(self._nearest)}.")
        found = sorted(self._found, key=lambda record: self._apart_mm(record.item.place))
        if self._across_mm is None and len(found) > 1:
            ids = "".join(f"\n  {item_id(record.item.place)}" for record in found[:_MOST_LISTED])
            raise InputError(f"{len(found)} items lie at that position. Name one of them:{ids}")
        return found[0]


def find_item(sides: Sequence[Side], wanted: str) -> tuple[list[tuple[Side, Span, ItemRecord]], float]:
    """As each camera saw it, with the one that decided first, and how wide all their views are together."""
    spans, found, misses = [], {}, []
    for camera, side in enumerate(sides):
        config, search = side.config, ItemSearch(wanted)
        with closing(open_stored(side.path, config.camera, config.line)) as stored:
            span = Span.of(config.camera, Grid(config, stored.format).width_mm)
            spans.append(span)
            try:
                if side.journal:
                    found[camera] = search.in_journal(side.journal)
                else:
                    found[camera] = search.in_replay(load_product(config), stored, span)
            except NoItem as miss:
                misses.append(miss)
    if not found:
        raise misses[0]
    merger, decided = Merger(spans, sides[0].config.outlets_by_precedence), []
    for camera in range(len(sides)):
        verdicts = [found[camera].verdict] if camera in found else []
        decided += merger.add(GradedStretch(0, math.inf, verdicts, camera=camera))
    verdict, seen = decided[0]
    order = sorted(seen, key=lambda camera: seen[camera].reason != verdict.reason)
    found[order[0]] = replace(found[order[0]], verdict=verdict)
    return [(sides[camera], spans[camera], found[camera]) for camera in order], max(span.to_mm for span in spans)


def deciding_rule(record: ItemRecord) -> str:
    """The part of the recipe that decided, as it would be written there."""
    verdict, about = record.verdict, record.recipe
    recipe = load_recipe(Path(about["path"]), about["text"])[0]
    for title, rule in zip(about["rules"], recipe.rule, strict=True):
        if verdict.reason.startswith(f"{title}: "):
            keys = rule.model_dump(exclude_unset=True).items()
            return "[[rule]] " + ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys)
    under = f"confidence = {about['confidence']:g}"
    unknown = f'unknown = "{verdict.outlet or ACCEPT}", for what has no name or is under {under}'
    by_label = {
        TEACHING: "teach mode, in which nothing is sorted",
        **dict.fromkeys(
            (UNSEEN, CUT, BLIND, CLUMP, UNEXPLAINED), "line.reject_outlet, which takes whatever cannot be graded"
        ),
        AMBIGUOUS: "[classes], which ejects a class that it may well be of",
        UNFAMILIAR: f'unknown = "{verdict.outlet or ACCEPT}", for what is unlike the product',
        UNKNOWN: unknown,
        UNSURE: unknown,
        CLEAN: f"{under}, which no finding reaches",
    }
    if verdict.label in by_label and not re.match(rf"{verdict.label} \d", verdict.reason):  # No class of that name.
        return by_label[verdict.label]
    listed = {name.casefold(): to for name, to in recipe.classes.items()}.get(verdict.label.casefold())
    rule_text = f'[classes] {verdict.label} = "{listed}"' if listed else f"keep_only = {json.dumps(recipe.keep_only)}"
    if recipe.allowance and verdict.reason.endswith("allowance"):
        return f"{rule_text}, and [allowance] percent = {recipe.allowance.percent:g}"
    return rule_text


def valve_activities(
    record: ItemRecord, config: LineFile, journal: Journal, view_width_mm: float
) -> Iterator[ValveActivity]:
    """At each outlet in turn, up to its own. Another item's pulse or a purge can take it sooner."""
    assert record.live
    last = [traffic for _, traffic in read_traffic(journal.folder, only_the_last=True)]
    for outlet in sorted(config.outlets, key=lambda each: each.distance_mm):
        switches = read_traffic(journal.folder, SWITCHES)
        yield valve_activity(record.item.place, record.live.host_s, outlet, view_width_mm, switches, last)
        if outlet.name == record.verdict.outlet:
            return


def item_picture(place: Place, config: LineFile, stored: Stored) -> Image:
    """From the frame that shows it most centrally. A fruit turns, so there the views stand side by side."""
    grid, views, best_mm = Grid(config, stored.format), list[Image](), math.inf
    for frame in stored.frames():
        apart_mm = abs(frame.belt_mm - place.belt_mm)
        another = config.line.kind == "rollers" and apart_mm + place.length_mm / 2 < grid.length_mm / 2
        if another or apart_mm < min(best_mm, (grid.length_mm + place.length_mm) / 2):
            try:
                (patch,) = patches_around(grid, frame.belt_mm, stored.pixels(frame), [place])
            except DamagedFrame:
                continue
            if min(patch.shape[:2]) >= 4:
                rgb = stored.format.as_rgb(patch)
                views = [*views, rgb] if another and best_mm < 0 else [rgb]
                best_mm = -1 if another else apart_mm
        stored.release(frame)
    if not views:
        raise InputError("No frame of this recording shows that item. Ask without --picture.")
    views = views[:: math.ceil(len(views) / _MOST_VIEWS)]
    height_px = max(map(len, views))
    return np.hstack([np.pad(each, ((0, height_px - len(each)), (0, 0), (0, 0))) for each in views])
