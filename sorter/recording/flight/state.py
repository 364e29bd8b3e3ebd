"""A pipeline's state as an .npz file. `state` is its JSON, in which {"array": N} stands for the file's `arr_N`."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from sorter.core.errors import InputError
from sorter.vision.state import PlainState


def load_state(path: Path) -> PlainState:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:

            def resolve(table: dict[str, Any]) -> Any:
                return arrays[f"arr_{table['array']}"] if table.keys() == {"array"} else table

            state: PlainState = json.loads(arrays["state"].tobytes(), object_hook=resolve)
            return state
    except (OSError, EOFError, ValueError, LookupError, TypeError, MemoryError, zipfile.BadZipFile):
        raise InputError(f"{path}: is missing or damaged. Replay the frames alone, with --afresh.") from None
