"""Takes a few frames with no belt, to see what a camera sends, how fast, and how its clock runs."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sorter.camera.clock import CameraClock
from sorter.camera.genicam import GenicamDevice
from sorter.camera.live import Exposure, latch
from sorter.core.errors import Fault

_POLL_S = 0.001
_LATCHES_FOR_S = 1.0


@dataclass(frozen=True)
class Survey:
    rate_hz: float | None
    ticks_per_s: float | None
    latency_ms: float | None
    """From the middle of an exposure to the frame's arrival, at its least."""
    problems: list[str]


def survey(device: GenicamDevice, frames: int, timeout_s: float, keep: Callable[[int], None]) -> Survey:
    """Calls `keep` with the number of each frame while it is held. All must come within `timeout_s`."""
    clock, problems = CameraClock(), list[str]()
    arrivals: list[tuple[int | None, float]] = []
    deadline_s = time.monotonic() + timeout_s
    while len(arrivals) < frames:
        if time.monotonic() > deadline_s:
            advice = problems[-1] if problems else "Check its trigger, or allow more time"
            raise Fault(f"The camera gave {len(arrivals)} of {frames} frames in {timeout_s:g} s. {_sentence(advice)}")
        result = device.grab()
        if isinstance(result, Exposure):
            arrivals.append((result.ticks, time.monotonic()))
            keep(result.number)
            device.release(result.number)
        elif result:
            problems.append(result.why)
        else:
            if device.settings.trigger == "software":
                device.demand()
            time.sleep(_POLL_S)

    deadline_s = time.monotonic() + _LATCHES_FOR_S
    while device.has_clock and time.monotonic() < deadline_s:
        latch(device, clock)
        time.sleep(_LATCHES_FOR_S / 25)
    delays_s = [host_s - clock.host_s(ticks) for ticks, host_s in arrivals if ticks is not None and clock.ready]
    span_s = arrivals[-1][1] - arrivals[0][1]
    return Survey(
        rate_hz=(frames - 1) / span_s if span_s else None,
        ticks_per_s=clock.ticks_per_s,
        latency_ms=1000 * (min(delays_s) - device.exposure_s / 2) if delays_s else None,
        problems=[_sentence(problem) for problem in dict.fromkeys(problems)],
    )


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
