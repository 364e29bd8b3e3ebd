"""Where a report may be written."""

import os
from pathlib import Path

from sorter.core.errors import InputError

SIGNATURE = '<meta name="generator" content="sorter model eval">'


def check_report_path(path: Path) -> None:
    """Before the work, so that none is wasted. Only an earlier report may be replaced."""
    if path.is_file():
        with path.open("r+b") as file:
            start = file.read(1024)
        if start and SIGNATURE.encode() not in start:
            raise InputError(f"{path}: exists already, and is not a report. Give another --out.")
    elif path.exists():
        raise InputError(f"{path}: is not a file. Give --out a name such as report.html.")
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: its folder cannot be written to. Give another --out.")
