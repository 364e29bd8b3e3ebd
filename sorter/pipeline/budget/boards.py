"""What a line's valve boards and their buses can do, worked out from the line file alone."""

from collections import Counter

from sorter.config.line import LineFile
from sorter.devices.board_protocol import MOST_SPANS, plan_with
from sorter.devices.modbus.rtu import WireTime
from sorter.devices.profiles import Profiles

MOST_COUNTS_PER_S = 30_000
_USUAL_SPANS = 6


def boards_by_bus(config: LineFile, profiles: Profiles) -> Counter[str]:
    outlets = (outlet for outlet in config.outlets if not outlet.stroke_ms)
    return Counter(each.bus for outlet in outlets for each in outlet.spread() if profiles.modules[each.profile].queue)


def plan_round_s(config: LineFile, profiles: Profiles, bus: str, spans: int = _USUAL_SPANS) -> float:
    """How long the bus takes to send each of its boards one plan, and to poll an encoder that it carries."""
    wire = WireTime.of(config.buses[bus])
    poll_s = wire.slot_s(profiles.encoder.read(config.encoder)) if profiles.encoder and config.encoder.bus == bus else 0
    return boards_by_bus(config, profiles)[bus] * wire.slot_s(plan_with(spans)) + poll_s


def most_pulses_per_s(config: LineFile, profiles: Profiles, bus: str) -> float:
    """A pulse is two spans, and one span of each plan repeats the end of the last."""
    pulses = boards_by_bus(config, profiles)[bus] * (MOST_SPANS - 1) / 2
    return pulses / plan_round_s(config, profiles, bus, MOST_SPANS)
