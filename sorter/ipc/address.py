"""Where a line's daemon is found. It must be found even when the line file has since been broken."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from sorter.core.errors import InputError
from sorter.core.files import read_text, resolved

SOCKET, LOCK = "control.sock", "daemon.lock"
SERVICE_FOLDER = Path("/run/sorter")
"""The unit's RuntimeDirectory: its daemon listens there too, wherever the line file says that its data is."""
INSTALLED_LINE, INSTALLED_DATA = Path("/etc/sorter/line.toml"), Path("/var/lib/sorter")
LARGEST_MESSAGE = 1 << 17

_DATA_DIR = re.compile(
    r"""^[^#\n]*?\bdata_dir["']?\s*=\s*("{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"\n])*"|'.*?')""", re.I | re.M
)


def data_folder(line: Path) -> Path:
    name = "data"
    with suppress(InputError, TOMLKitError):
        if found := _DATA_DIR.search(read_text(line)):
            name = str(tomlkit.value(found[1])).strip()
    return resolved(name, line.parent)


@contextmanager
def socket_in(folder: Path) -> Iterator[str]:
    """A name for the folder's socket. Its real path may be longer than a socket's name can be."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)
