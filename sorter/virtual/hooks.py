"""Meddles with two libraries inside the demo's daemon: the wall clock, and ONNX Runtime.

Python loads it as `sitecustomize`, so the daemon's own code knows nothing of it. The demo turns its dials, which lie
in a file that every process maps.
"""

import ctypes
import datetime
import mmap
import os
import sys
import time
from pathlib import Path
from typing import Any

CLOCK_STEP_S, HANG, NON_FINITE, S_PER_PX, FRAME_WIDTH_PX, DEMAND_PX_S, PACKED_PX, WHOLE_PX = range(8)
"""The last two count the pixels that the engine has run."""

_DIALS = "dials"


class HookSettings:
    def __init__(self, folder: Path) -> None:
        with (folder / _DIALS).open("r+b") as file:
            self._values = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")

    def __getitem__(self, dial: int) -> float:
        return self._values[dial]

    def __setitem__(self, dial: int, value: float) -> None:
        self._values[dial] = value


def prepare(folder: Path) -> dict[str, str]:
    """Returns the environment of a process that is to be tampered with."""
    folder.mkdir()
    (folder / _DIALS).write_bytes(bytes(8 * (WHOLE_PX + 1)))
    (folder / "sitecustomize.py").write_text(f"from {__name__} import install\ninstall(__file__)\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def install(site_file: str) -> None:
    dials = HookSettings(Path(site_file).parent)
    _step_clock(dials)
    sys.meta_path.insert(0, _BeforeTheEngine(dials))


def _step_clock(dials: HookSettings) -> None:
    true_ns = time.clock_gettime_ns

    def now_ns(clock: int = time.CLOCK_REALTIME) -> int:
        return true_ns(clock) + (round(dials[CLOCK_STEP_S] * 1e9) if clock == time.CLOCK_REALTIME else 0)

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

    def __init__(self, dials: HookSettings) -> None:
        self._dials = dials

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "sorter.engine.onnx_runtime":
            _upset_engine(self._dials)


def _upset_engine(dials: HookSettings) -> None:
    from onnxruntime import InferenceSession, IOBinding

    bind, run = IOBinding.bind_cpu_input, InferenceSession.run_with_iobinding

    def bind_and_measure(binding: Any, name: str, pixels: Any) -> None:
        binding.size_px = pixels.shape[1:3]
        bind(binding, name, pixels)

    def run_badly(session: Any, binding: Any) -> None:
        began_s, (height_px, width_px) = time.monotonic(), binding.size_px
        run(session, binding)
        dials[WHOLE_PX if width_px >= dials[FRAME_WIDTH_PX] else PACKED_PX] += height_px * width_px
        time.sleep(max(began_s + dials[S_PER_PX] * height_px * width_px - time.monotonic(), 0))
        if dials[NON_FINITE]:
            ctypes.memset(binding.get_outputs()[0].data_ptr(), 0xFF, 4)  # One NaN.
        if dials[HANG]:
            dials[HANG] = 0  # This call never returns, and the next process is spared.
            while True:
                time.sleep(60)

    IOBinding.bind_cpu_input, InferenceSession.run_with_iobinding = bind_and_measure, run_badly
