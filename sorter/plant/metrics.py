"""The status as Prometheus metrics. It is the one file that imports prometheus_client."""

import re
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from ipaddress import ip_address
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from sorter.core.line_status import CountsJson, LineStatus, yield_share
from sorter.core.status import State
from sorter.plant.line_access import Latest
from sorter.plant.listener import TcpClient

_LOCAL_HOST = re.compile(r"(localhost|[\d.]+|\[[\da-f:]+\])(:\d+)?", re.I)


class Metrics:
    def __init__(self, latest: Latest) -> None:
        self._latest, self.registry = latest, CollectorRegistry()
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        status = self._latest()
        yield _one("up", "Whether the daemon answers. If not, there is no other metric.", status is not None)
        if status:
            yield from (*_of_line(status), *_of_counts(status["counts"]))

    def serve(self, caller: TcpClient) -> None:
        _Request(caller.connection, (caller.host, 0), self)  # type: ignore[arg-type]


class _Request(BaseHTTPRequestHandler):
    server: Any

    def do_GET(self) -> None:
        is_local = ip_address(self.connection.getsockname()[0]).is_loopback
        if is_local and not _LOCAL_HOST.fullmatch(self.headers.get("Host", "localhost")):
            return self.send_error(HTTPStatus.MISDIRECTED_REQUEST, "Ask for localhost")  # A web page can rebind a name.
        if self.path.partition("?")[0] != "/metrics":
            return self.send_error(HTTPStatus.NOT_FOUND, "Ask for /metrics")
        body = generate_latest(self.server.registry)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        return None

    def log_message(self, format: str, *arguments: object) -> None:
        """A scrape is not news."""


def _of_line(status: LineStatus) -> Iterator[Metric]:
    states = ((each.value, each.value == status["state"]) for each in State)
    yield _many("state", "1 for the state that the line is in.", ["state"], states)
    alarms = {(each["code"], "fault" if each["stops"] else "warning", 1) for each in status["alarms"]}
    yield _many("alarm", "1 for each alarm that is up.", ["code", "kind"], sorted(alarms))
    yield _one("belt_speed_meters_per_second", "The belt's speed.", status["speed_mm_s"] / 1000)
    yield _one("belt_set_speed_meters_per_second", "The speed that it is set to.", status["set_speed_mm_s"] / 1000)
    yield _one("vision_load_ratio", "The share of vision's time that it needs.", status["load"])
    yield _one("belt_covered_ratio", "The share of the belt that items cover.", status["covered_percent"] / 100)
    if recipe := status["recipe"]:
        names = [(recipe["name"], recipe["model"], recipe["model_key"], 1)]
        yield _many("recipe_info", "The recipe in force.", ["recipe", "model", "model_hash"], names)
    if lot := status["lot"]:
        yield _many("lot_info", "The open lot.", ["id", "lot"], [(lot["id"], lot["name"], 1)])
        if (share := yield_share(lot["counts"])) is not None:
            yield _one("lot_yield_ratio", "The share of the open lot's items that were accepted.", share)


def _of_counts(counts: CountsJson) -> Iterator[Metric]:
    for fate in ("seen", "accepted", "missed", "lost"):
        yield _one(f"items_{fate}_total", f"Items {fate} since the daemon started.", counts[fate])
    yield _one("items_on_the_way", "Items between the camera and their outlets.", counts["on_the_way"])
    yield _many("items_ejected_total", "Ejections that were commanded.", ["outlet"], counts["ejected"].items())
    yield _many("items_confirmed_total", "Ejections that a sensor saw.", ["outlet"], counts["confirmed"].items())
    yield _many("class_items_total", "Items by the class that decided.", ["class"], counts["labels"].items())
    lanes = ((outlet, lane, total) for outlet, each in counts["lanes"].items() for lane, total in enumerate(each))
    yield _many("lane_items_total", "Items for an outlet, by lane.", ["outlet", "lane"], lanes)
    yield _one("belt_purged_meters_total", "Belt that was ejected unseen.", counts["purged_mm"] / 1000)
    yield _one("belt_unsorted_meters_total", "Belt that passed unsorted.", counts["leaked_mm"] / 1000)


def _one(name: str, meaning: str, value: float) -> Metric:
    return _many(name, meaning, [], [(value,)])


def _many(name: str, meaning: str, labels: Sequence[str], rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row is its labels' values, and then its own."""
    family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
        f"sorter_{name}", meaning, labels=labels
    )
    for *names, value in rows:
        family.add_metric([str(each).encode(errors="backslashreplace").decode() for each in names], float(value))
    return family
