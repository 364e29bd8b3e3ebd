"""What is published over MQTT, under which topics, and when."""

import json
from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from typing import NamedTuple
from urllib.parse import quote

from sorter.config.plant import MqttOptions
from sorter.core.line_status import LineStatus, yield_share

ONLINE = "online"
"""`true` or `false`. **While it is false, the other topics are out of date.** It turns false while the daemon does not
answer, and as the last will when the connection ends or has been silent for about 23 s."""
STATE = "state"
"""Sent at a change. `fault` is a code or null, and `lot` has `id`, `name` and `operator`."""
ALARMS = "alarms"
"""Sent when one comes or goes, and every `every_s` while its words change. Each has `code`, `stops`, `fact`, `cause`
and `step`."""
COUNTS = "counts"
"""Sent every `every_s`, and with `state`. `counts` are since the daemon started, and `lot` has its own `counts` and
`yield_percent`."""


class TopicUpdate(NamedTuple):
    """It is sent at once when `trigger` changes, and otherwise at most every `every_s`."""

    topic: str
    trigger: object
    document: Mapping[str, object] | bool
    repeats: bool = False
    """Whether it is sent again even if nothing has changed."""

    def payload(self, line: str) -> str:
        if isinstance(self.document, bool):
            return json.dumps(self.document)
        time = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        return json.dumps({"line": line, "time": time, **self.document})


def base_topic(options: MqttOptions) -> str:
    """Escaped as in a URL, a name is one level and no wildcard, and differs from every other."""
    return "/".join(quote(level, safe="") for level in (*filter(None, options.topic.split("/")), options.line))


def updates_of(status: LineStatus | None) -> Iterator[TopicUpdate]:
    """`online` comes last, so that it never vouches for what an earlier run left at the broker."""
    if status:
        recipe, lot, fault = status["recipe"], status["lot"], status["fault"]
        lot_names = lot_figures = None
        if lot:
            share = yield_share(lot["counts"])
            lot_names = {"id": lot["id"], "name": lot["name"], "operator": lot["operator"]}
            lot_figures = {**lot_names, "yield_percent": share and round(100 * share, 3), "counts": lot["counts"]}
        state = {
            "state": status["state"],
            "fault": fault["code"] if fault else None,
            "set_speed_mm_s": status["set_speed_mm_s"],
            "recipe": recipe["name"] if recipe else None,
            "model": recipe["model"] if recipe else None,
            "lot": lot_names,
        }
        figures = {"speed_mm_s": round(status["speed_mm_s"], 1), "counts": status["counts"], "lot": lot_figures}
        yield TopicUpdate(STATE, state, state)
        yield TopicUpdate(ALARMS, [alarm["code"] for alarm in status["alarms"]], {"alarms": status["alarms"]})
        yield TopicUpdate(COUNTS, state, figures, repeats=True)
    yield TopicUpdate(ONLINE, bool(status), bool(status))
