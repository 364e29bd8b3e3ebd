"""Teach mode, the sets of pictures that it and marking make, and the models that come of them."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from sorter.console.access import Operator, Technician, TheLine, Viewer, require
from sorter.console.line import ConsoleLine
from sorter.console.routes.bodies import LARGEST_NUMBER, Body, ItemNumber, attachment, picture, reply
from sorter.console.routes.running import latest
from sorter.console.users import Role
from sorter.core.names import checked_name
from sorter.grade.models import Models
from sorter.recipes.crops import Crops
from sorter.recipes.upload import LARGEST_MODEL_MB

UPLOADS = {"/api/models": LARGEST_MODEL_MB * 10**6}

_PART_BYTES = 1 << 16

router = APIRouter(prefix="/api")

SetName = Annotated[str, Query(alias="set")]
ClassName = Annotated[str, Query(alias="class")]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]


class TeachRequest(Body):
    set_name: str | None = Field(default=None, alias="set")
    class_name: str | None = Field(default=None, alias="class")


class ClassRequest(Body):
    set_name: str = Field(alias="set")
    class_name: str = Field(alias="class")


class Removal(ClassRequest):
    numbers: list[Number] | None = None


class Training(Body):
    set_name: str = Field(alias="set")
    minutes: float = Field(default=5, ge=0.1, le=600)
    steps: int | None = Field(default=None, ge=1, le=10**7)


@router.post("/teaching")
def teach(body: TeachRequest, line: TheLine, person: Operator) -> Response:
    return reply(line.recipes(person.who).teach(body.set_name, body.class_name))


@router.delete("/teaching")
def end_teaching(line: TheLine, person: Operator) -> Response:
    return reply(line.recipes(person.who).end_teaching())


@router.post("/items/{number}/mark")
def mark(number: ItemNumber, body: ClassRequest, line: TheLine, person: Operator) -> Response:
    Crops(line.config).mark(line.thumbnails_with(number), number, body.set_name, body.class_name)
    return reply({})


@router.get("/sets")
def sets(line: TheLine, person: Viewer) -> Response:
    return reply(Crops(line.config).sets())


@router.delete("/set")
def remove_set(set_name: SetName, line: TheLine, person: Technician) -> Response:
    Crops(line.config).remove(set_name)
    return reply({})


@router.get("/set.zip")
def export(set_name: SetName, line: TheLine, person: Operator) -> Response:
    archive = _scratch(line)
    try:
        Crops(line.config).export(set_name, archive)
    except BaseException:
        archive.close()
        raise
    headers = attachment(f"{set_name}.zip") | {"content-length": str(archive.tell())}
    return StreamingResponse(_parts_of(archive), headers=headers, media_type="application/zip")


def _scratch(line: ConsoleLine) -> BinaryIO:
    """On the data's disk, as /tmp may be memory. It has no name, so nothing is left behind."""
    return tempfile.TemporaryFile(dir=line.data_dir)


def _parts_of(archive: BinaryIO) -> Iterator[bytes]:
    with archive:
        archive.seek(0)
        while part := archive.read(_PART_BYTES):
            yield part


@router.get("/crops")
def crops(set_name: SetName, class_name: ClassName, line: TheLine, person: Viewer) -> Response:
    return reply(Crops(line.config).numbers(set_name, class_name))


@router.get("/crops/{number}.png")
def crop(
    number: ItemNumber,
    set_name: SetName,
    class_name: ClassName,
    line: TheLine,
    person: Viewer,
) -> Response:
    return picture(Crops(line.config).png(set_name, class_name, number))


@router.post("/crops/remove")
def remove_crops(body: Removal, line: TheLine, person: Operator) -> Response:
    store = Crops(line.config)
    present = set(store.numbers(body.set_name, body.class_name))
    if present and (body.numbers is None or present.issubset(body.numbers)):
        require(person, Role.technician, "Log in as a technician to remove all the pictures of a class.")
    for number in [None] if body.numbers is None else body.numbers:
        store.remove(body.set_name, body.class_name, number)
    return reply({})


def _training(line: ConsoleLine) -> Response:
    newest = next((each for each in Models(line.config).all() if each.classes), None) if line.config_if_valid else None
    return reply(line.training.document() | {"model": newest and newest._asdict()})


@router.get("/training")
def training(line: TheLine, person: Viewer) -> Response:
    return _training(line)


@router.post("/training")
def train(body: Training, line: TheLine, person: Operator) -> Response:
    line.training.train(line.config, latest(line), body.set_name, body.minutes, body.steps)
    return _training(line)


@router.delete("/training")
def cancel_training(line: TheLine, person: Operator) -> Response:
    line.training.cancel("It was cancelled.")
    return _training(line)


@router.post("/models")
async def upload(name: str, request: Request, line: TheLine, person: Operator) -> Response:
    name = checked_name(name, "model")
    with await run_in_threadpool(_scratch, line) as content:
        async for part in request.stream():
            await run_in_threadpool(content.write, part)
        await run_in_threadpool(content.seek, 0)
        installed = await run_in_threadpool(line.training.install, line.config, name, content)
    return reply(installed._asdict())


@router.get("/models")
def models(line: TheLine, person: Viewer) -> Response:
    return reply([each._asdict() for each in Models(line.config).all()])


@router.get("/model")
def one_model(model: str, line: TheLine, person: Viewer) -> Response:
    return reply(line.training.model(line.config, model)._asdict())


@router.delete("/model")
def remove_model(model: str, line: TheLine, person: Technician) -> Response:
    recipes = line.recipes(person.who)
    on_trial = [recipes.on_trial()] if latest(line).get("trial") else []
    Models(line.config).remove(model, [recipes.in_force(), *on_trial, *recipes.library.recipes().values()])
    return reply({})
