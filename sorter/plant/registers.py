"""The status as the registers that a PLC reads. docs/plant.md has the map."""

import struct
import time
from collections.abc import Sequence

from sorter.core.line_status import CountsJson, LineStatus, yield_share

COMMAND, RECIPE, REGISTERS = 100, 101, 104

_MAP_VERSION = 1
_STATES = ("checking", "stopped", "starting", "running", "draining", "cleaning", "stopping", "faulted")
_OUTLETS = 8
_NO_YIELD = 0xFFFF
_LAYOUT = struct.Struct(f">10H I 6I 6I 2I {_OUTLETS}I 40s 48s")


def status_registers(status: LineStatus, outlets: Sequence[str], recipes: Sequence[str]) -> bytes:
    """All before `COMMAND`, from one status, so that they agree with each other."""
    state, counts, lot = status["state"], status["counts"], status["lot"]
    recipe, alarms = status["recipe"]["name"] if status["recipe"] else "", status["alarms"]
    flags = (
        state == "stopped" and not any(alarm["stops"] for alarm in alarms),
        state in ("running", "draining"),
        status["moving"],
        status["fault"],
        any(not alarm["stops"] for alarm in alarms),
        status["limit"],
    )
    share = yield_share(lot["counts"]) if lot else None
    words = (
        _MAP_VERSION,
        int(time.monotonic()) % 0x10000,
        _STATES.index(state) + 1,
        sum(bool(flag) << bit for bit, flag in enumerate(flags)),
        len(alarms),
        *(min(round(abs(speed)), 0xFFFF) for speed in (status["speed_mm_s"], status["set_speed_mm_s"])),
        next((number for number, name in enumerate(recipes, 1) if name.casefold() == recipe.casefold()), 0),
        _NO_YIELD if share is None else round(10_000 * share),
        0,
    )
    ejected = [lot["counts"]["ejected"].get(name, 0) if lot else 0 for name in outlets]
    totals = (
        *((lot["id"], *_six(lot["counts"])) if lot else [0] * 7),
        *_six(counts),
        *(counts["purged_mm"], counts["leaked_mm"]),
        *(ejected + [0] * _OUTLETS)[:_OUTLETS],
    )
    code = alarms[0]["code"] if alarms else ""
    name = recipe.encode(errors="replace")[:48].decode(errors="ignore").encode()
    return _LAYOUT.pack(*words, *(round(total) % 2**32 for total in totals), code.encode(), name)


def _six(counts: CountsJson) -> tuple[int, ...]:
    ejected = sum(counts["ejected"].values())
    return counts["seen"], counts["accepted"], ejected, counts["missed"], counts["lost"], counts["on_the_way"]
