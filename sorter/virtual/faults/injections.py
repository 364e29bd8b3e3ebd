"""The faults that `sorter demo --fault` injects. None needs root, or a hook in the daemon's own code."""

import math
import os
import re
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sorter.core.errors import InputError
from sorter.virtual import rig_faults
from sorter.virtual.fault_setup import FaultSetup

if TYPE_CHECKING:  # `sorter --help` lists the faults, and must stay light.
    from sorter.virtual.line import VirtualLine

_OVERLOAD = 3.0
_DEMAND_OVER_S = 1.5
_CLOCK_STEP_S = -400 * 86_400

Switch = Callable[["VirtualLine", bool], None]
"""Brings a cause about, or removes it."""


@dataclass(frozen=True)
class Injection(FaultSetup):
    does: str
    switch: Switch
    lasts_s: float | None = None
    """For one that the line should ride out. Any other lasts until the line has stopped."""
    prepare: Callable[["VirtualLine"], None] = lambda line: line.daemon.wait_for_verdicts()

    def __reduce__(self) -> tuple[object, ...]:
        """A plan takes it to the camera's and the rig's processes, by name."""
        return find_fault, (self.name,)


def _on_rig(fault: rig_faults.RigFault) -> Switch:
    return lambda line, on: line.tell_rig((fault, on))


def _on_camera(fault: str, which: slice = slice(None)) -> Switch:
    return lambda line, on: line.tell_camera((fault, on), which)


def _by_hook(setting: str, value: float = 1) -> Switch:
    return lambda line, on: setattr(line.hooks, setting, value if on else 0)


def _measure_demand(line: "VirtualLine") -> None:
    """The pixels that a second's items take, from those of a few whole inspections. Audits come on top."""
    hooks = line.hooks
    line.daemon.wait_for_verdicts()
    hooks.packed_px = hooks.whole_px = 0
    before = len(line.daemon.verdicts())
    line.wait(seconds=_DEMAND_OVER_S)
    line.daemon.wait_for_verdicts()
    pixels = hooks.packed_px
    if line.plan.whole_frames or not pixels:
        pixels += hooks.whole_px
    hooks.demand_px_s = pixels / max(len(line.daemon.verdicts()) - before, 1) * line.plan.rate_hz


def _overload(line: "VirtualLine", on: bool) -> None:
    line.hooks.s_per_px = _OVERLOAD / (line.hooks.demand_px_s or math.inf) if on else 0


def _kill(process: str, line: "VirtualLine", on: bool) -> None:
    if on:
        os.kill(line.daemon.pids[process], signal.SIGKILL)


def _cut_power(line: "VirtualLine", on: bool) -> None:
    """Control goes first, or it would stop the line for the loss of another."""
    pids = line.daemon.pids
    for process in sorted(pids, key=lambda name: name != "control") if on else ():
        with suppress(ProcessLookupError):
            os.kill(pids[process], signal.SIGKILL)


def _freeze(process: str, line: "VirtualLine", on: bool) -> None:
    line.daemon.freeze(process, on)


def _fill_disk(line: "VirtualLine", on: bool) -> None:
    usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
    with suppress(ProcessLookupError):
        resource.prlimit(line.daemon.pids["store"], resource.RLIMIT_FSIZE, (0 if on else usual, most))


_PROCESSES = ("supervisor", "control", "vision")

_ALL = [
    Injection("lost-frames", "The camera loses every frame for 1.2 s", _on_camera("losing"), 1.2),
    Injection("camera-unplugged", "The camera's sockets close, and vanish", _on_camera("unplugged")),
    Injection(
        "one-camera-unplugged",
        "The same, of the second of two cameras",
        _on_camera("unplugged", slice(1, 2)),
        needs_two_cameras=True,
    ),
    Injection("lamp-out", "Frames hold only the sensor's noise", _on_camera("dark")),
    Injection("engine-hung", "A call to ONNX Runtime never returns", _by_hook("hang"), hooked=True),
    Injection(
        "non-finite-output",
        "Each of ONNX Runtime's results holds one NaN",
        _by_hook("non_finite"),
        hooked=True,
    ),
    Injection(
        "overload",
        "For 12 s, ONNX Runtime is so slow that each second's items take it 3 s",
        _overload,
        12,
        hooked=True,
        prepare=_measure_demand,
    ),
    *(Injection(f"{name}-killed", f"SIGKILL to the {name} process", partial(_kill, name)) for name in _PROCESSES),
    Injection("store-killed", "SIGKILL to the store process", partial(_kill, "store"), 3),
    *(Injection(f"{name}-frozen", f"SIGSTOP to the {name} process", partial(_freeze, name)) for name in _PROCESSES),
    Injection("store-frozen", "SIGSTOP to the store process", partial(_freeze, "store"), 4),
    Injection("power-cut", "SIGKILL to every process of the daemon at once", _cut_power),
    Injection("valve-bus-cut", "The reject outlet's bus carries nothing", _on_rig(rig_faults.cut_valve_bus)),
    Injection(
        "board-reset", "A valve board restarts, and loses its queue", _on_rig(rig_faults.reset_board), needs="board"
    ),
    Injection(
        "board-silent", "A valve board runs on, but hears nothing", _on_rig(rig_faults.silence_board), needs="board"
    ),
    Injection("motion-bus-cut", "The encoder's bus carries nothing", _on_rig(rig_faults.cut_motion_bus)),
    Injection(
        "corrupt-frames",
        "For 5 s, a bit flips in 1 % of the requests and replies on every bus",
        _on_rig(rig_faults.corrupt_frames),
        5,
    ),
    Injection("drive-trip", "The drive trips until it is reset", _on_rig(rig_faults.trip_drive), needs="drive"),
    Injection("jam", "The belt stands while the drive runs on", _on_rig(rig_faults.jam)),
    Injection(
        "encoder-dead",
        "The count stands while the belt runs on",
        _on_rig(rig_faults.kill_encoder),
        needs="encoder",
    ),
    Injection(
        "slow-ramp",
        "The encoder falls silent, and the belt takes 10 s to stop",
        _on_rig(rig_faults.silence_encoder_on_a_slow_ramp),
        needs="encoder",
    ),
    Injection(
        "slow-modules",
        "Throughout, outputs follow a 20 ms scan, as the line file says, and the count is refreshed every 10 ms",
        lambda line, on: None,
        5,
        needs="encoder",
        scan_ms=20,
        refresh_s=0.01,
    ),
    Injection("low-air", "The nozzles remove nothing, and the air input goes off", _on_rig(rig_faults.lose_air)),
    Injection("disk-full", "For 3 s, RLIMIT_FSIZE fails the store's every write", _fill_disk, 3),
    Injection("disk-frozen", "For 8 s, SIGSTOP holds the store, as a stalled disk would", partial(_freeze, "store"), 8),
    Injection(
        "wall-clock-stepped",
        "For 3 s, Python's wall clock is 400 days behind in every process of the daemon",
        _by_hook("clock_step_s", _CLOCK_STEP_S),
        3,
        hooked=True,
    ),
]
FAULTS = {each.name: each for each in _ALL}


def find_fault(name: str) -> Injection:
    if fault := FAULTS.get(re.sub(r"[\s_]+", "-", name.strip().casefold())):
        return fault
    raise InputError(f'There is no fault "{name}". Choose one of: {", ".join(FAULTS)}.')
