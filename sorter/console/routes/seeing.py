"""What the line sees and has seen: the live picture, recent items, trends and history."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from sorter.console.access import TheLanguage, TheLine, Viewer
from sorter.console.line import ConsoleLine
from sorter.console.routes.bodies import ItemNumber, picture, reply
from sorter.console.sides import latest_items
from sorter.console.trends import SPANS_S
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span
from sorter.store.history import read_history

router = APIRouter(prefix="/api")


@router.get("/live")
async def live(line: TheLine, person: Viewer, after: int = 0, camera: str | None = None) -> Response:
    """The latest frame's `number`, `age_s`, `picture` as a data URL, and `items`, each with its `box` in shares of the
    picture. It gives 204 if there is none newer than number `after`."""
    names = line.camera_names
    if camera and camera not in names:
        raise HTTPException(404, "The line has no camera of that name. The status lists them.")
    index = names.index(camera) if camera else 0
    thumbnails = line.opened_thumbnails.get(index) or await run_in_threadpool(line.thumbnails, index)
    document = thumbnails.live_json(after)
    return Response(document, media_type="application/json") if document else Response(status_code=204)


@router.get("/items")
def items(
    line: TheLine,
    person: Viewer,
    t: TheLanguage,
    kind: Literal["ejected", "accepted", "all"] = "ejected",
    label: str | None = None,
    most: Annotated[int, Query(ge=1, le=200)] = 48,
) -> Response:
    """The newest of the last 4,096 items. Each has `number`, `belt_mm`, `across_mm`, `length_mm`, `width_mm`, `outlet`,
    `reason`, `label`, and `tried`: the verdict of the recipe on trial, or null. With several cameras, each has its
    `sides`, with their `camera` and `number`. Listed pictures are held a while, so that they can be marked."""
    records = _latest_records(line, kind, label, most)
    for record in (*records, *(side for each in records for side in each.get("sides", ()))):
        record["reason"] = t.message(record["reason"])
    return reply(records)


def _latest_records(line: ConsoleLine, kind: str, label: str | None, most: int) -> list[dict[str, Any]]:
    names, status = line.camera_names, line.poller.status
    strips_mm = [each["across_mm"] for each in status["cameras"] if each["across_mm"]] if status and names[1:] else []
    if not 1 < len(names) == len(strips_mm):
        return [item.as_record() for item in line.thumbnails().latest(kind, label, most)]
    spans = [Span.of(each, high - low) for each, (low, high) in zip(line.config.cameras, strips_mm, strict=True)]
    caches = [line.thumbnails(camera) for camera in range(len(names))]
    return latest_items(caches, names, Merger(spans, line.config.outlets_by_precedence), kind, label, most)


@router.get("/items/{number}.png")
def item_picture(number: ItemNumber, line: TheLine, person: Viewer) -> Response:
    """An item's picture. On trays and rollers, it is the view that best shows the deciding defect."""
    return picture(line.thumbnails_with(number).png(number))


@router.get("/trends")
async def trends(line: TheLine, person: Viewer, span_s: int = SPANS_S[0]) -> Response:
    """About 60 points over the last 300, 3600 or 28800 s: `ago_s`, `items_per_s`, `yield_percent`, and `defect_percent`
    by label. They outlast a restart."""
    if span_s not in SPANS_S:
        raise HTTPException(400, f"span_s must be one of {', '.join(map(str, SPANS_S))}.")
    return reply(line.trends.over(span_s))


@router.get("/history")
def history(line: TheLine, person: Viewer, t: TheLanguage, most: Annotated[int, Query(ge=1, le=500)] = 50) -> Response:
    """The latest `alarms`, `changes` and `states`, as `sorter history` gives them."""
    found = read_history(line.store_folder, most)
    for alarm in found["alarms"]:
        alarm["fact"] = t.message(alarm["fact"])
    return reply({table: found[table] for table in ("alarms", "changes", "states")})
