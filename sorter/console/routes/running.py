"""The line's status, and the commands that move it."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from sorter.console.access import Operator, TheLine, Viewer
from sorter.console.line import ConsoleLine
from sorter.console.routes.bodies import Body, reply
from sorter.console.watch import Status
from sorter.recipes.messages import can_eject_everything
from sorter.store.reports.titles import TITLES

router = APIRouter(prefix="/api")

# Commands wait behind no other work, and Stop behind no other command.
_stopper, _commander = ThreadPoolExecutor(1, "stop"), ThreadPoolExecutor(1, "command")


class SpeedRequest(Body):
    speed_mm_s: float


def latest(line: ConsoleLine) -> Status:
    if not (status := line.watch.status):
        raise HTTPException(503, "The daemon does not answer. If the belt runs, use the emergency stop.")
    return status


@router.get("/status")
async def status(line: TheLine, person: Viewer) -> Response:
    return reply(latest(line) | {"lately": line.trends.now()})


@router.get("/line")
async def description(line: TheLine, person: Viewer) -> Response:
    config = line.config
    return reply(
        {
            "kind": config.line.kind,
            "speed_mm_s": config.line.speed_mm_s,
            "outlets": [{"name": outlet.name, "lanes": outlet.lanes} for outlet in config.outlets],
            "reject_outlet": config.reject_outlet,
            "teaches_by_cleaning": not can_eject_everything(config),
            "reasons": TITLES,
        }
    )


@router.post("/stop")
async def stop(line: TheLine, person: Viewer) -> Response:
    line.stops += 1
    return reply(await asyncio.wrap_future(_stopper.submit(line.command, person.who, "stop")))


async def _give(line: ConsoleLine, who: str, command: str, **arguments: float) -> Response:
    stops = line.stops

    def unless_stopped() -> Status:
        if line.stops != stops:
            raise HTTPException(409, "Stop was pressed while that waited its turn.")
        status = line.command(who, command, **arguments)
        return status if line.stops == stops else line.command(who, "stop")  # The stop may have overtaken it.

    return reply(await asyncio.wrap_future(_commander.submit(unless_stopped)))


@router.post("/start")
@router.post("/drain")
@router.post("/clean")
@router.post("/reset")
async def order(request: Request, line: TheLine, person: Operator) -> Response:
    return await _give(line, person.who, request.scope["path"].rpartition("/")[2])


@router.post("/speed")
async def speed(body: SpeedRequest, line: TheLine, person: Operator) -> Response:
    return await _give(line, person.who, "speed", speed_mm_s=body.speed_mm_s)
