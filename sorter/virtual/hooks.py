"""Hooks into two libraries inside the demo's daemon: the wall clock, and ONNX Runtime.

Python loads it as `sitecustomize`, so the daemon's own code knows nothing of it.
"""

import ctypes
import datetime
import mmap
import os
import sys
import time
from pathlib import Path
from typing import Any

_SETTINGS = "settings"
_ORDERS = ("clock_step_s", "hang", "non_finite", "s_per_px", "frame_width_px", "demand_px_s")
_PIXELS_RUN = ("packed_px", "whole_px")


class HookSettings(ctypes.Structure):
    """They lie in a file that the demo and every process of the daemon map."""

    _fields_ = tuple((name, ctypes.c_double) for name in (*_ORDERS, *_PIXELS_RUN))


def settings_in(folder: Path) -> HookSettings:
    with (folder / _SETTINGS).open("r+b") as file:
        return HookSettings.from_buffer(mmap.mmap(file.fileno(), 0))


def prepare(folder: Path) -> dict[str, str]:
    """Returns the environment of a process that is to have the hooks."""
    folder.mkdir()
    (folder / _SETTINGS).write_bytes(bytes(HookSettings()))
    (folder / "sitecustomize.py").write_text(f"from {__name__} import install\ninstall(__file__)\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def install(site_file: str) -> None:
    settings = settings_in(Path(site_file).parent)
    _step_clock(settings)
    sys.meta_path.insert(0, _BeforeTheEngine(settings))


def _step_clock(settings: HookSettings) -> None:
    true_ns = time.clock_gettime_ns

    def now_ns(clock: int = time.CLOCK_REALTIME) -> int:
        return true_ns(clock) + (round(settings.clock_step_s * 1e9) if clock == time.CLOCK_REALTIME else 0)

    def now_s(clock: int = time.CLOCK_REALTIME) -> float:
        return now_ns(clock) / 1e9

    class Stepped(datetime.datetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> "Stepped":
            return cls.fromtimestamp(now_s(), tz)

    vars(time).update(time=now_s, time_ns=now_ns, clock_gettime=now_s, clock_gettime_ns=now_ns)
    vars(datetime).update(datetime=Stepped)


class _BeforeTheEngine:
    """Finds no module. It waits for the one process that runs the engine, as the others must not load numpy."""

    def __init__(self, settings: HookSettings) -> None:
        self._settings = settings

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "sorter.engine.onnx_runtime":
            _hook_engine(self._settings)


def _hook_engine(settings: HookSettings) -> None:
    from onnxruntime import InferenceSession, IOBinding

    bind, run = IOBinding.bind_cpu_input, InferenceSession.run_with_iobinding

    def bind_and_measure(binding: Any, name: str, pixels: Any) -> None:
        binding.size_px = pixels.shape[1:3]
        bind(binding, name, pixels)

    def run_badly(session: Any, binding: Any) -> None:
        began_s, (height_px, width_px) = time.monotonic(), binding.size_px
        run(session, binding)
        if width_px >= settings.frame_width_px:
            settings.whole_px += height_px * width_px
        else:
            settings.packed_px += height_px * width_px
        time.sleep(max(began_s + settings.s_per_px * height_px * width_px - time.monotonic(), 0))
        if settings.non_finite:
            ctypes.memset(binding.get_outputs()[0].data_ptr(), 0xFF, 4)  # One NaN.
        if settings.hang:
            settings.hang = 0  # This call never returns, and the next process is spared.
            while True:
                time.sleep(60)

    IOBinding.bind_cpu_input, InferenceSession.run_with_iobinding = bind_and_measure, run_badly
