"""A copy of the line file that the daemon last ran with, so that a half-made edit cannot disarm `sorter safe`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sorter.config.line import LineFile, load_line
from sorter.core.errors import InputError
from sorter.ipc.address import data_folder

LAST_LINE = "last-line.toml"


def remember(line: Path) -> None:
    copy = data_folder(line) / LAST_LINE
    with suppress(OSError):
        text = line.read_bytes()
        if not copy.exists() or copy.read_bytes() != text:
            (part := copy.with_suffix(".part")).write_bytes(text)
            part.replace(copy)


def recall(line: Path) -> LineFile | None:
    """Its relative paths start where the line file's do."""
    try:
        config = load_line(data_folder(line) / LAST_LINE)
    except InputError:
        return None
    return replace(config, source=replace(config.source, path=line))
