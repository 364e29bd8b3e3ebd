"""What an outlet's lanes were doing as one item passed, by the requests on the wire and their replies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from sorter.config.devices import Outlet
from sorter.control.traffic import Traffic
from sorter.core.items import Place
from sorter.devices.actuators.interface import LATE_S
from sorter.devices.actuators.switching import Switching
from sorter.schedule.timetable import lanes_under

_LATEST_VERDICT_S = 5.0  # No verdict comes so long after its item has passed.


class ValveState(str, Enum):
    PULSE = "pulse"
    PURGE = "purge"
    NOTHING = "nothing"
    UNCONFIRMED = "unconfirmed"
    """The lanes were told to open, and no sound reply says that they did."""
    NO_AIR = "no-air"
    UNKNOWN = "unknown"
    """The traffic of that moment is not in the recording."""


@dataclass(frozen=True)
class ValveActivity:
    """`opening` is of the pulse that the item met, or else of one that came while it was still over the nozzles."""

    outlet: str
    lanes: list[int]
    state: ValveState
    opening: Traffic | None = None
    closing: Traffic | None = None
    problem: str = ""
    """Of the last request before it passed."""


def acted_mm(traffic: Traffic) -> float:
    """The `belt_mm` of what was at the nozzles as the request took effect. A late reply may mean a late device."""
    switching = traffic.switching
    assert switching
    return switching.item_mm + (switching.late_s * switching.speed_mm_s if switching.late_s > LATE_S else 0)


def lanes_of(place: Place, outlet: Outlet, view_width_mm: float) -> tuple[list[int], int]:
    """Those that the outlet has, and the lane of the item's centre."""
    lanes, centre = lanes_under(place, outlet, view_width_mm)
    return [lane for lane in lanes if 0 <= lane < outlet.lanes], centre


def valve_activity(
    place: Place,
    decided_s: float,
    outlet: Outlet,
    view_width_mm: float,
    switches: Iterable[tuple[int, Traffic]],
    last_traffic: Iterable[Traffic],
) -> ValveActivity:
    """As control does, it goes by the module under the item's centre. `last_traffic` shows how far the belt got."""
    lanes, centre = lanes_of(place, outlet, view_width_mm)
    if centre not in lanes:
        return ValveActivity(outlet.name, lanes, ValveState.NOTHING)
    requests = _of_module(switches, last_traffic, outlet.name, centre)
    opening, before, sure, passed = None, None, False, False
    for request in requests:
        if not request:
            if before and before[0].sent_s > decided_s:
                break
            opening, before, sure = None, None, False
            continue
        traffic, switching = request
        # Air blows on after its valve has shut, and a pusher sweeps all that is within its reach.
        lasts_mm = max(switching.speed_mm_s * outlet.tail_s, 0) + outlet.reach_mm / 2
        by_mm = place.belt_mm - lasts_mm if opening else place.belt_mm + outlet.reach_mm / 2
        if passed := traffic.sent_s > decided_s - _LATEST_VERDICT_S and acted_mm(traffic) > by_mm:
            break
        is_open = _opens(switching, lanes)
        opening, before = (opening or traffic) if is_open else None, request
        sure = is_open and (sure or not traffic.problem)
    if not (passed and before):
        return ValveActivity(outlet.name, lanes, ValveState.UNKNOWN)
    if not opening:
        late = _opens(switching, lanes) and switching.item_mm < place.belt_mm + place.length_mm / 2
        return ValveActivity(outlet.name, lanes, ValveState.NOTHING, traffic if late else None, None, before[0].problem)
    later = (each for each in (request, *_until_a_gap(requests, lanes)) if each and not _opens(each[1], lanes))
    state = ValveState.PURGE if before[1].purging else ValveState.PULSE
    state = ValveState.NO_AIR if not before[1].has_air else state if sure else ValveState.UNCONFIRMED
    return ValveActivity(outlet.name, lanes, state, opening, next((each[0] for each in later), None), before[0].problem)


_Request = tuple[Traffic, Switching]


def _opens(switching: Switching, lanes: list[int]) -> bool:
    own = (lane - switching.first_lane for lane in lanes)
    return all(switching.open >> lane & 1 for lane in own if 0 <= lane < switching.lanes)


def _until_a_gap(requests: Iterator[_Request | None], lanes: list[int]) -> Iterator[_Request]:
    """Or until the lanes close."""
    for request in requests:
        if not request:
            return
        yield request
        if not _opens(request[1], lanes):
            return


def _of_module(
    switches: Iterable[tuple[int, Traffic]], last_traffic: Iterable[Traffic], outlet: str, lane: int
) -> Iterator[_Request | None]:
    """None stands for a gap, or for a new start of control, from which positions count anew."""

    def own(traffic: Traffic) -> Iterator[_Request]:
        if (each := traffic.switching) and each.outlet == outlet and 0 <= lane - each.first_lane < each.lanes:
            yield traffic, each

    last_number, last_s = None, 0.0
    for number, traffic in switches:
        if last_number not in (None, number - 1):
            yield None
        last_number, last_s = number, traffic.sent_s
        yield from own(traffic)
    for traffic in last_traffic:
        if traffic.sent_s >= last_s:
            yield from own(traffic)
