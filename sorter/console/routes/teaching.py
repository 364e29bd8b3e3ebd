"""Teach mode, the sets of pictures that it and marking make, and the models that come of them."""

import tempfile
from collections.abc import Iterator
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from sorter.console.access import Operator, Person, Technician, TheLanguage, TheLine, Viewer, require
from sorter.console.line import ConsoleLine
from sorter.console.routes.bodies import LARGEST_NUMBER, Body, ItemNumber, attachment, picture, reply
from sorter.console.routes.running import latest
from sorter.console.users import Role
from sorter.core.errors import InputError
from sorter.core.language import ENGLISH, Language
from sorter.core.names import LONGEST_NAME, checked_name
from sorter.core.taught import LEAST_LOSS_PERCENT, MOST_LOSS_PERCENT, least_good_score
from sorter.grade.models import Installed, Models
from sorter.recipes.crops import Crops
from sorter.recipes.upload import LARGEST_MODEL_MB
from sorter.training.teach.advice import advise

UPLOADS = {"/api/models": LARGEST_MODEL_MB * 10**6}

_PART_BYTES = 1 << 16

router = APIRouter(prefix="/api")

SetName = Annotated[str, Query(alias="set")]
ClassName = Annotated[str, Query(alias="class")]
Loss = Annotated[float, Query(ge=LEAST_LOSS_PERCENT, le=MOST_LOSS_PERCENT)]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]


class TeachRequest(Body):
    set_name: str | None = Field(default=None, alias="set")
    class_name: str | None = Field(default=None, alias="class")


class ClassRequest(Body):
    set_name: str = Field(alias="set")
    class_name: str = Field(alias="class")


class Removal(ClassRequest):
    numbers: list[Number] | None = None


class Move(ClassRequest):
    number: Number
    to: str


class MarkRequest(Body):
    set_name: str | None = Field(default=None, alias="set")
    class_name: str = Field(alias="class")


class FitRequest(Body):
    set_name: str = Field(alias="set")
    good: list[str] = Field(min_length=1, max_length=100)


class Training(Body):
    set_name: str = Field(alias="set")
    minutes: float = Field(default=5, ge=0.1, le=600)
    steps: int | None = Field(default=None, ge=1, le=10**7)


@router.post("/teaching")
def teach(body: TeachRequest, line: TheLine, person: Operator) -> Response:
    """Begins teach mode, in which nothing is sorted, and saves each item's picture under that set and class. With `{}`,
    nothing is saved. A class holds 2,000 pictures, and all sets together 300 MB."""
    return reply(line.recipes(person.who).teach(body.set_name, body.class_name))


@router.delete("/teaching")
def end_teaching(line: TheLine, person: Operator) -> Response:
    """Ends teach mode."""
    return reply(line.recipes(person.who).end_teaching())


@router.post("/items/{number}/mark")
def mark(number: ItemNumber, body: MarkRequest, line: TheLine, person: Operator) -> Response:
    """Saves an item's picture under the class that it truly is, as a correction. It gives the `set`, which is by
    default that of `GET /api/marks`."""
    set_name = _corrected(line, person)[0] if body.set_name is None else body.set_name
    Crops(line.config).mark(line.thumbnails_with(number), number, set_name, body.class_name)
    _note(line, person, "picture-marked", set_name, body.class_name, number)
    return reply({"set": set_name})


def _corrected(line: ConsoleLine, person: Person) -> tuple[str, Installed | None]:
    """The set for marks. If the model in force was fitted here, that is the set that taught it, and it is given too."""
    recipe = line.recipes(person.who).in_force()
    model = Models(line.config).in_use(recipe)
    if model and model.taught and "marks" in model.taught:
        return model.name, model
    return f"marked {recipe.name}"[:LONGEST_NAME].strip(), None


@router.get("/marks")
def marks(line: TheLine, person: Viewer) -> Response:
    """The `model` in force if it was taught here, the `set` for its corrections, and the `marks` in that, each with
    `number`, `class` and `learned`."""
    set_name, model = _corrected(line, person)
    learned = {each["number"]: each["class"] for each in model.taught["marks"]} if model and model.taught else {}
    found = [
        {"number": number, "class": name, "learned": learned.get(number) == name}
        for number, name in sorted(Crops(line.config).marks(set_name).items(), reverse=True)
    ]
    return reply({"set": set_name, "model": model and model.as_json(), "marks": found})


def _note(line: ConsoleLine, person: Person, what: str, *names: object) -> None:
    """For the record of who did what."""
    line.command(person.who, "note", what=what, value="/".join(str(name) for name in names if name is not None))


@router.get("/sets")
def sets(line: TheLine, person: Viewer) -> Response:
    """How many pictures each class of each set has."""
    return reply(Crops(line.config).sets())


@router.delete("/set")
def remove_set(set_name: SetName, line: TheLine, person: Technician) -> Response:
    """Removes a set."""
    Crops(line.config).remove(set_name)
    _note(line, person, "pictures-removed", set_name)
    return reply({})


@router.get("/set.zip")
def export(set_name: SetName, line: TheLine, person: Operator) -> Response:
    """The set, as class folders for `sorter teach` or `sorter model train`."""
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
    """The numbers of a class's pictures."""
    return reply(Crops(line.config).numbers(set_name, class_name))


@router.get("/crops/{number}.png")
def crop(
    number: ItemNumber,
    set_name: SetName,
    class_name: ClassName,
    line: TheLine,
    person: Viewer,
    outlined: bool = False,
) -> Response:
    """One of those pictures. With `outlined=true`, each of its views with its outline."""
    store = Crops(line.config)
    return picture((store.outlined_png if outlined else store.png)(set_name, class_name, number))


@router.post("/crops/move")
def move_crop(body: Move, line: TheLine, person: Operator) -> Response:
    """Moves a picture to another class."""
    Crops(line.config).move(body.set_name, body.class_name, body.number, body.to)
    _note(line, person, "picture-moved", body.set_name, body.to, body.number)
    return reply({})


@router.post("/crops/remove")
def remove_crops(body: Removal, line: TheLine, person: Operator) -> Response:
    """Removes those pictures, or else the class. Removing all of a class's pictures needs a technician, unless all are
    marks."""
    store = Crops(line.config)
    present = set(store.numbers(body.set_name, body.class_name))
    only_marks = present.issubset(store.marks(body.set_name))  # Whoever may mark may take that back.
    if not only_marks and (body.numbers is None or present.issubset(body.numbers)):
        require(person, Role.technician, "Log in as a technician to remove all the pictures of a class.")
    for number in [None] if body.numbers is None else body.numbers:
        store.remove(body.set_name, body.class_name, number)
    _note(line, person, "pictures-removed", body.set_name, body.class_name, body.numbers and f"×{len(body.numbers)}")
    return reply({})


def _training(line: ConsoleLine, language: Language = ENGLISH) -> Response:
    document = line.training.document()
    if document["training"]:
        document["training"]["problem"] = language.message(document["training"]["problem"])
    newest = next((each for each in Models(line.config).all() if each.classes), None) if line.config_if_valid else None
    return reply(document | {"model": newest and newest.as_json()})


@router.get("/training")
def training(line: TheLine, person: Viewer, language: TheLanguage) -> Response:
    """`can_train`, the last `training` or fit with its `state`, `problem`, `share_done` and the `model` path that it
    made, and the newest `model`."""
    return _training(line, language)


@router.post("/training")
def train(body: Training, line: TheLine, person: Operator) -> Response:
    """Trains a detector on a set. It needs the extra `train`, and is ended if the line starts."""
    line.training.train(line.config, latest(line), body.set_name, body.minutes, body.steps)
    _note(line, person, "training", body.set_name)
    return _training(line)


@router.post("/fit")
def fit(body: FitRequest, line: TheLine, person: Operator) -> Response:
    """Begins to teach a model from a set, whether or not the line runs. `good` lists the classes that are good product.
    One fit or training runs at a time."""
    line.training.fit(line.config, body.set_name, [checked_name(name, "class") for name in body.good])
    _note(line, person, "training", body.set_name)
    return _training(line)


@router.delete("/training")
def cancel_training(line: TheLine, person: Operator) -> Response:
    """Cancels the fit or the training."""
    line.training.cancel("It was cancelled.")
    return _training(line)


@router.post("/models")
async def upload(name: str, request: Request, line: TheLine, person: Operator) -> Response:
    """Checks a model and adds it. `name` goes in the query, and the body is an ONNX file of up to 200 MB, as
    `application/octet-stream`. It replaces no model, and is refused once `models/` holds 1000 MB."""
    name = checked_name(name, "model")
    with await run_in_threadpool(_scratch, line) as content:
        async for part in request.stream():
            await run_in_threadpool(content.write, part)
        await run_in_threadpool(content.seek, 0)
        installed = await run_in_threadpool(line.training.install, line.config, name, content)
    return reply(installed.as_json())


@router.get("/models")
def models(line: TheLine, person: Viewer) -> Response:
    """The line's models, the newest first. Each has its `model` path, its product's `name`, `added_s` in Unix time, its
    `classes` and a first `recipe`. One that was copied in by hand lacks the last two until it is checked.

    One that was trained here has a `score`: each class's `items`, `recall` and `precision` on pictures that training
    kept apart, and whether it has `learned` enough to use.

    A taught one has `taught`, with its `good` classes, `examples` and `curve`. If it was taught here, that also has its
    `suspects`, its `marks`, and how many good pictures those `overruled`.
    """
    return reply([each.as_json() for each in Models(line.config).all()])


@router.get("/model")
def one_model(model: str, line: TheLine, person: Viewer) -> Response:
    """One of them, which is checked first if its classes are not known."""
    return reply(line.training.model(line.config, model).as_json())


@router.get("/model/loss")
def loss(model: str, good_lost_percent: Loss, line: TheLine, person: Viewer, language: TheLanguage) -> Response:
    """Of a taught model: `curve`, `expected`, `good`, `examples` and `advice`, as in `sorter teach --json`, and how
    many of its `marks` it follows, as `marks_followed`."""
    found = line.training.model(line.config, model)
    teaching = found.teaching
    if not teaching:
        raise InputError("Only a taught model states what it removes for each loss.")
    summary, least = teaching.summary(found.classes, good_lost_percent), least_good_score(good_lost_percent)
    advice = advise(teaching, found.classes, good_lost_percent)
    said = [{"kind": each.kind, "text": language.message(each.text)} for each in advice]
    marked = (found.taught or {}).get("marks", [])
    followed = sum((each["good_score"] >= least) == (each["class"] in summary["good"]) for each in marked)
    return reply(summary | {"advice": said, "marks": len(marked), "marks_followed": followed})


@router.delete("/model")
def remove_model(model: str, line: TheLine, person: Technician) -> Response:
    """Removes a model, unless a recipe uses it. An undo that needs it is then refused."""
    recipes = line.recipes(person.who)
    on_trial = [recipes.on_trial()] if latest(line).get("trial") else []
    Models(line.config).remove(model, [recipes.in_force(), *on_trial, *recipes.library.recipes().values()])
    return reply({})
