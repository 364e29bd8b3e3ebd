"""A ZIP file that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from sorter.core.errors import InputError

MANIFEST = "manifest.json"


def stamp() -> str:
    return f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"


def archive_path(wanted: Path | None, kind: str) -> Path:
    """`wanted` is a file or a folder."""
    path = wanted if wanted and not wanted.is_dir() else (wanted or Path()) / f"sorter-{kind}-{stamp()}.zip"
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already, and was left as it is. Give another name with --out.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path.parent.absolute()}: is not a folder that you can write to. Give another with --out.")
    return path


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """On the same disk, and closed to others."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        yield Path(scratch)


@contextmanager
def new_archive(path: Path, mode: int) -> Iterator[ZipFile]:
    with scratch_in(path.parent) as scratch:
        partial = scratch / path.name
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
                yield archive
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
