"""Reading the text files that people write, and saving files whole."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from sorter.core.errors import InputError


def resolved(name: str, folder: Path = Path()) -> Path:
    """A path that somebody has typed, which may start with ~."""
    return folder / os.path.expanduser(name.replace("\0", ""))  # noqa: PTH111  Path's raises on an unknown user.


def read_text(path: Path, limit_mb: int = 1) -> str:
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise InputError(f"{path}: is over the limit of {limit_mb} MB. Check that it is the right file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text. Save it with the UTF-8 encoding.") from None


def write_whole(path: Path, content: bytes, like: Path | None = None) -> None:
    """After a power cut, or beside another writer, the file is as it was or as it should be.

    It takes the permissions of the file `like`, and its owner and group as far as we may give them.
    """
    try:
        _replace(path, content, like)
    except OSError as error:
        error.filename = str(path)  # A failed write names no file, and a failed open names the scratch one.
        raise


def _replace(path: Path, content: bytes, like: Path | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as scratch:
        partial = Path(scratch, path.name)
        with partial.open("wb") as file:
            if like:
                was = like.stat()
                with suppress(PermissionError):
                    os.fchown(file.fileno(), was.st_uid if os.geteuid() == 0 else -1, was.st_gid)
                os.fchmod(file.fileno(), was.st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
