"""What a rule is set on: the measures of recent items, and the colours in their pictures."""

import base64
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field
from starlette.exceptions import HTTPException

from sorter.config.rules import Measure, Rule
from sorter.console.access import Operator, TheLine, Viewer
from sorter.console.routes.bodies import LARGEST_NUMBER, Body, reply
from sorter.console.thumbnails import ThumbnailCache
from sorter.core.colours import ColourArea, ColourLimit, ColourRange
from sorter.core.errors import InputError
from sorter.recipes.colour_preview import colours_of, picture_of
from sorter.recording.recent.reader import RecentItem

_MOST_JUDGED, _NEWEST, _NEAREST = 500, 40, 6

router = APIRouter(prefix="/api/rule")

_Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
_Share = Annotated[float, Field(ge=0, le=1)]


class ColourQuestion(Body):
    rule: Rule | None = None
    number: _Number | None = None


class PictureTouch(Body):
    number: _Number
    x: _Share
    y: _Share


def lit_picture(recent: ThumbnailCache, number: int, colours: list[ColourRange]) -> str | None:
    """As an address that holds it."""
    picture = picture_of(recent, number)
    return f"data:image/png;base64,{base64.b64encode(picture.lit_png(colours)).decode()}" if picture else None


def _measured(recent: ThumbnailCache) -> list[RecentItem]:
    """The newest first. No rule is asked about a clump, or an item that was cut."""
    items = ((each, each.graded.item) for each in recent.items(newest_first=True))
    return [each for each, item in items if item.measures and item.seen_whole and not item.continues]


@router.get("/measures")
def measures(measure: Measure, line: TheLine, person: Viewer) -> Response:
    """The sorted `values` of that measure, for the recent items that have it."""
    values = (getattr(each.graded.item.measures, measure) for each in _measured(line.thumbnails()))
    return reply({"values": sorted(round(value, 3) for value in values)})


@router.post("/colour")
def colour(body: ColourQuestion, line: TheLine, person: Operator) -> Response:
    """Of how many recent `items` a colour rule has `taken` how many. `shown` is item `number`, and `groups` are others,
    each with its `picture`, `spot_mm2` and `share_percent`."""
    limit = body.rule.colour_limit if body.rule else None
    if body.rule and not limit:
        raise InputError("This rule has no colour. Give it one, or give no rule.")
    recent = line.thumbnails()
    items = _measured(recent)
    areas = _areas(recent, items, limit) if limit else {}
    reached = {number: limit.reached(area) for number, area in areas.items() if limit}
    taken = sorted((number for number in reached if reached[number] >= 1), key=reached.__getitem__)
    kept = sorted((number for number in reached if 0 < reached[number] < 1), key=reached.__getitem__, reverse=True)

    def tiles(numbers: list[int], most: int) -> list[dict[str, Any]]:
        return list(islice(filter(None, (_tile(recent, number, limit) for number in numbers)), most))

    newest = [each.number for each in items]
    groups = {"taken": tiles(taken, _NEAREST), "kept": tiles(kept, _NEAREST), "newest": tiles(newest, _NEWEST)}
    shown = tiles([body.number, *newest] if body.number else newest, 1)
    return reply({"items": len(areas), "taken": len(taken), "groups": groups, "shown": shown[0] if shown else None})


@router.post("/pick")
def pick(body: PictureTouch, line: TheLine, person: Operator) -> Response:
    """The most unusual colour near a place in an item's picture, as `rgb`, and first `tolerances` for each kind of
    colour rule. `x` and `y` are shares of the picture."""
    from sorter.recipes.item_picture import first_tolerances  # It loads numpy.

    recent = line.thumbnails()
    picture = picture_of(recent, body.number)
    if not picture:
        raise HTTPException(404, "That picture is no longer kept.")
    rgb = picture.colour_at(body.x, body.y)
    others = filter(None, (picture_of(recent, each.number) for each in _measured(recent)[:_NEWEST]))
    return reply({"rgb": rgb, "tolerances": first_tolerances(rgb, others)})


def _areas(recent: ThumbnailCache, items: list[RecentItem], limit: ColourLimit) -> dict[int, ColourArea]:
    found = colours_of(recent, items, [limit.colour], _MOST_JUDGED)
    areas = {number: limit.area_in(each) for number, each in found.items()}
    return {number: area for number, area in areas.items() if area}


def _tile(recent: ThumbnailCache, number: int, limit: ColourLimit | None) -> dict[str, Any] | None:
    """Its picture is held, so that there is time to touch it."""
    recent.hold([number])
    item, patch = recent.item(number), recent.picture(number)
    address = lit_picture(recent, number, [limit.colour] if limit else [])
    if not (item and patch and address):
        return None
    tile = {"number": number, "picture": address, "reduced": patch.step > 1}
    area = _areas(recent, [item], limit).get(number) if limit else None
    if not (limit and area):
        return tile
    return tile | {"spot_mm2": area.spot_mm2, "share_percent": area.share_percent, "taken": limit.reached(area) >= 1}
