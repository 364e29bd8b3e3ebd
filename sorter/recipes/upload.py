"""Checks an ONNX file that someone has brought, and puts it with the line's models."""

import filecmp
import itertools
import os
import select
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from sorter.config.line import LineFile
from sorter.core.errors import InputError
from sorter.core.files import write_whole
from sorter.core.host import wall_s
from sorter.core.names import checked_name, spelling
from sorter.grade.models import MODEL_FILE, Installed, ModelCard, Models
from sorter.ipc.link import Link
from sorter.ipc.process import end, spawn
from sorter.recipes.crops import Crops

LARGEST_MODEL_MB = 200
ROOM_MB = 1000

_CHECKED_WITHIN_S = 120.0
_CHECK_FRAMES = 16


def install_model(
    config: LineFile,
    name: str,
    content: BinaryIO,
    layout: str | None = None,
    names: tuple[str, ...] = (),
    score: dict[str, Any] | None = None,
) -> Installed:
    name = checked_name(name[:-5] if name.lower().endswith(".onnx") else name, "model")
    with scratch_home(config) as home:
        upload = home / MODEL_FILE
        try:
            _save(content, upload)
            classes, taught = _check_apart(upload, layout, names)
        except InputError as error:
            raise InputError(str(error).replace(str(upload), f"{name}.onnx")) from None
        # A GPU's engine is put on trial with pictures of its product.
        for number, crop in enumerate(Crops(config).examples(classes, _CHECK_FRAMES)):
            write_whole(home / "check_frames" / f"{number}.png", crop.read_bytes())
        return add_model(config, home, ModelCard(name, wall_s(), classes, score, taught))


@contextmanager
def scratch_home(config: LineFile) -> Iterator[Path]:
    """An empty folder, which `add_model` can move in among the models."""
    folder = Models(config).folder
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".checking-") as scratch:
        home = Path(scratch, "model").absolute()
        home.mkdir()
        yield home


def add_model(config: LineFile, scratch: Path, card: ModelCard) -> Installed:
    """No model is ever replaced, since an undo may need it. Another one of the same name gets a number."""
    models = Models(config)
    taken = [path.name for path in models.folder.iterdir()]
    for number in itertools.count(1):
        home = models.folder / spelling(f"{card.name}-{number}" if number > 1 else card.name, taken)
        if not home.exists():
            check_room(config)
            scratch.rename(home)
            break
        if (home / MODEL_FILE).is_file() and filecmp.cmp(home / MODEL_FILE, scratch / MODEL_FILE, shallow=False):
            break
    before = models.read(home)
    taught = card.taught and (before.taught or {}) | card.taught
    card._replace(score=card.score or before.score, taught=taught).save_in(home)
    return models.read(home)


def with_classes(config: LineFile, model: str) -> Installed:
    """One that has no card is checked first, and is given one."""
    models = Models(config)
    found = models.read(home := models.home_of(model))
    if not found.classes:
        classes, taught = _check_apart(home / MODEL_FILE, None, ())
        ModelCard(found.name, found.added_s, classes, None, taught).save_in(home)
    return models.read(home)


def check_room(config: LineFile) -> None:
    """The models share a disk with the store, and none is ever removed unasked."""
    folder = Models(config).folder
    if sum(path.stat().st_size for path in folder.glob("[!.]*/**/*") if path.is_file()) >= ROOM_MB * 10**6:
        raise InputError(f"The models fill their {ROOM_MB} MB. Delete those that no recipe uses from {folder}.")


def _save(content: BinaryIO, path: Path) -> None:
    with path.open("wb") as copy:
        while part := content.read(1 << 20):
            if copy.tell() + len(part) > LARGEST_MODEL_MB * 10**6:
                raise InputError(f"{path}: is over the limit of {LARGEST_MODEL_MB} MB. Use a smaller model.")
            copy.write(part)
        copy.flush()
        os.fsync(copy.fileno())


def _check_apart(
    path: Path, layout: str | None, names: tuple[str, ...]
) -> tuple[tuple[str, ...], dict[str, Any] | None]:
    """Gives its card's `classes` and `taught`.

    In a process of its own, so that the libraries' memory is given back, and a crash is only a refusal.
    """
    process, link = spawn(f"{__name__}:check", path, layout, names)
    try:
        select.select([link], [], [], _CHECKED_WITHIN_S)
        answer = next(iter(link.receive()), f"{path}: crashed or hung as it was checked. Export it again.")
    finally:
        link.close()
        end(process, 0)
    if not isinstance(answer, tuple):
        raise InputError(str(answer))
    return answer


def check(parent: Link, path: Path, layout: str | None, names: tuple[str, ...]) -> None:
    from sorter.engine.findings import candidates
    from sorter.engine.interface import USUAL_CANVAS_PX
    from sorter.engine.model import load_model
    from sorter.engine.onnx_runtime import OnnxRuntimeEngine

    os.nice(10)
    model = load_model(str(path), layout=layout, names=names)
    candidates(OnnxRuntimeEngine(model).canvas(*USUAL_CANVAS_PX).finish(), 1.0)
    parent.send((model.names, model.teaching and {"teaching": model.teaching.as_text()}), wait=True)
