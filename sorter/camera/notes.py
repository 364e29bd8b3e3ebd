"""What a recording that this program made says of itself, beside its frames.csv."""

import json
from pathlib import Path
from typing import Any

from sorter.core.errors import InputError
from sorter.core.files import read_text

INDEX, NOTES = "frames.csv", "sorter.json"
STORED_VIEW = "empty-view.npz"
"""In the data folder, and in each recording of a daemon that had one."""
STORED_VIEWS = "empty-view*.npz"
"""Each of several cameras has its name in it."""
VERSION = 2

Notes = dict[str, Any]


def read_notes(folder: Path) -> Notes | None:
    path = folder / NOTES
    if not (path).exists():
        return None
    remedy = "Remove it to use the frames alone. The first two are then taken as the empty belt."
    try:
        notes: Notes = json.loads(read_text(path))
        if notes["version"] > VERSION:
            raise InputError(f"{path}: is from a newer version of sorter. Upgrade this one.")
        if isinstance(notes["empty_frames"], int):
            return notes
    except (ValueError, LookupError, TypeError):
        pass
    raise InputError(f"{path}: is damaged. {remedy}")
