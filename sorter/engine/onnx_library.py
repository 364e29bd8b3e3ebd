"""Imports ONNX Runtime, unless that would abort the process."""

import platform
from importlib import import_module
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault

ROOT = Path("/")
_LAST_THAT_ABORTS = (1, 24)  # Under emulation, 1.20 to 1.24 did and 1.32 did not. Python 3.10 has none after 1.23.


def load_onnx_runtime(*submodule: str) -> Any:
    need_every_core(ROOT)  # Guard: a power mode turns cores off.
    return import_module(".".join(("onnxruntime", *submodule)))


def need_every_core(root: Path) -> None:
    """Some of a Jetson's power modes turn cores off."""
    if platform.machine() != "aarch64":
        return
    try:
        online, present = (
            (root / "sys/devices/system/cpu" / name).read_text().strip() for name in ("online", "present")
        )
    except OSError:
        return
    if online == present:
        return
    from importlib.metadata import distributions  # Slow to import, and seldom needed.

    releases = [each.version for name in ("onnxruntime", "onnxruntime-gpu") for each in distributions(name=name)]
    if releases and tuple(map(int, releases[0].split(".")[:2])) <= _LAST_THAT_ABORTS:
        raise Fault(
            f"Only cores {online} of {present} are on, which crashes ONNX Runtime {releases[0]}. "
            "Choose a power mode from /etc/nvpmodel.conf that keeps them all on, with `sudo nvpmodel -m N`."
        )
