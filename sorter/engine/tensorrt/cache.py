"""Built engines on disk. One is never loaded by anything but what it was built for, nor when it is damaged."""

import hashlib
import os
from pathlib import Path

from sorter.core.files import write_whole

_DIGEST_BYTES = hashlib.sha256().digest_size


def default_folder() -> Path:
    """systemd's CacheDirectory= if the service has one, and else the user's own."""
    service = os.environ.get("CACHE_DIRECTORY", "").split(":")[0]
    return Path(service or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sorter"), "engines")


def path_for(folder: Path, model: bytes, *circumstances: object) -> Path:
    return folder / f"{hashlib.sha256(model + repr(circumstances).encode()).hexdigest()[:32]}.plan"


def read(path: Path) -> bytes | None:
    """TensorRT can crash on a damaged plan, so each is followed by its digest."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    plan = stored[:-_DIGEST_BYTES]
    return plan if hashlib.sha256(plan).digest() == stored[-_DIGEST_BYTES:] else None


def write(path: Path, plan: bytes) -> None:
    write_whole(path, plan + hashlib.sha256(plan).digest())
