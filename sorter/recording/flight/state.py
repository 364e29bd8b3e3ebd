"""A pipeline's state as an .npz file. `state` is its JSON, in which {"array": N} stands for the file's `arr_N`."""

import json
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sorter.core.errors import InputError
from sorter.vision.state import PlainState


def save_state(file: BinaryIO, state: PlainState) -> None:
    arrays = []

    def refer_to(array: Any) -> dict[str, int]:
        arrays.append(array)
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=refer_to)
    np.savez(file, *arrays, state=np.frombuffer(text.encode(), np.uint8))


def load_state(path: Path) -> PlainState:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:

            def resolve(table: dict[str, Any]) -> Any:
                return arrays[f"arr_{table['array']}"] if table.keys() == {"array"} else table

            state: PlainState = json.loads(arrays["state"].tobytes(), object_hook=resolve)
            return state
    except (OSError, EOFError, ValueError, LookupError, TypeError, MemoryError, zipfile.BadZipFile):
        raise InputError(f"{path}: is missing or damaged. Replay the frames alone, with --afresh.") from None
