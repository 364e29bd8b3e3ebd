"""The line's status, and the commands that move it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from sorter.console.access import Operator, TheLanguage, TheLine, Viewer
from sorter.console.line import ConsoleLine
from sorter.console.routes.bodies import Body, reply
from sorter.console.trends import TrendPoint
from sorter.core.language import Language
from sorter.core.line_status import AlarmJson, LineStatus
from sorter.recipes.messages import can_eject_everything
from sorter.store.reports.titles import TITLES

router = APIRouter(prefix="/api")

# Commands wait behind no other work, and Stop behind no other command.
_stopper, _commander = ThreadPoolExecutor(1, "stop"), ThreadPoolExecutor(1, "command")


class SpeedRequest(Body):
    speed_mm_s: float


class ConsoleStatus(LineStatus):
    """The line's status, with its trend over the last 10 s."""

    lately: TrendPoint | None


def latest(line: ConsoleLine) -> LineStatus:
    if not (status := line.poller.status):
        raise HTTPException(503, "The daemon does not answer. If the belt runs, use the emergency stop.")
    return status


@router.get("/status", response_model=ConsoleStatus)
async def status(line: TheLine, person: Viewer, t: TheLanguage) -> Response:
    """[The status](#the-status), at most 0.25 s old. It also has `lately`, a point of the trends over the last 10 s."""
    status = ConsoleStatus(**latest(line), lately=line.trends.now())
    status["alarms"] = [_translated(alarm, t) for alarm in status["alarms"]]
    status["fault"] = status["fault"] and _translated(status["fault"], t)
    return reply(status)


def _translated(alarm: AlarmJson, t: Language) -> AlarmJson:
    return {
        **alarm,
        "fact": t.message(alarm["fact"]),
        "cause": t.message(alarm["cause"]),
        "step": t.message(alarm["step"]),
    }


@router.get("/openapi.json")
def schema(request: Request, person: Viewer) -> Response:
    """The OpenAPI schema: every route's arguments, and the status with the type of each field."""
    return reply(request.app.openapi())


@router.get("/line")
async def description(line: TheLine, person: Viewer, t: TheLanguage) -> Response:
    """The line's `kind`, `has_carriers` (trays or rollers), `speed_mm_s`, `outlets`, `reject_outlet`, `cameras`,
    `teaches_by_cleaning`, and `reasons`: the words for each label that is not a class."""
    config = line.config
    return reply(
        {
            "kind": config.line.kind,
            "speed_mm_s": config.line.speed_mm_s,
            "outlets": [{"name": outlet.name, "lanes": outlet.lanes} for outlet in config.outlets],
            "reject_outlet": config.reject_outlet,
            "has_carriers": config.has_carriers,
            "cameras": [each.name for each in config.cameras if each.name],
            "teaches_by_cleaning": not can_eject_everything(config),
            "reasons": {label: t.message(title) for label, title in TITLES.items()},
        }
    )


@router.post("/stop", response_model=LineStatus)
async def stop(line: TheLine, person: Viewer) -> Response:
    """Stops the line, and drops the commands that still wait their turn."""
    line.stops += 1
    return reply(await asyncio.wrap_future(_stopper.submit(line.command, person.who, "stop")))


async def _give(line: ConsoleLine, who: str, command: str, **arguments: float) -> Response:
    stops = line.stops

    def unless_stopped() -> LineStatus:
        if line.stops != stops:
            raise HTTPException(409, "Stop was pressed while that waited its turn.")
        status = line.command(who, command, **arguments)
        return status if line.stops == stops else line.command(who, "stop")  # The stop may have overtaken it.

    return reply(await asyncio.wrap_future(_commander.submit(unless_stopped)))


@router.post("/start", response_model=LineStatus, description="Starts the belt and the feeder.")
@router.post("/drain", response_model=LineStatus, description="Stops the feeder, sorts what is on the belt, and stops.")
@router.post("/clean", response_model=LineStatus, description="Runs the belt with no feed and no sorting.")
@router.post("/reset", response_model=LineStatus, description="Clears a fault, and checks every device again.")
async def command(request: Request, line: TheLine, person: Operator) -> Response:
    return await _give(line, person.who, request.scope["path"].rpartition("/")[2])


@router.post("/speed", response_model=LineStatus)
async def speed(body: SpeedRequest, line: TheLine, person: Operator) -> Response:
    """Sets the belt's speed."""
    return await _give(line, person.who, "speed", speed_mm_s=body.speed_mm_s)
