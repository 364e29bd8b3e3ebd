"""Starts what the line file has switched on. Each library is loaded only then."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.plant.line_access import Command, Latest
from sorter.plant.listener import Listener
from sorter.plant.opcua.service import OpcUaService

if TYPE_CHECKING:
    from sorter.plant.mqtt import Publisher


def serve_plant(
    config: LineFile, latest: Latest, command: Command, until: ExitStack
) -> list[Callable[[], list[Alarm]]]:
    """Each works in threads of its own. Returns, for each, the way to ask for its warnings."""
    services: list[Listener | Publisher | OpcUaService] = []
    if config.metrics and config.metrics.enabled:
        from sorter.plant.metrics import Metrics

        services.append(Listener("metrics", config.metrics, Metrics(latest).serve))
    if config.plc and config.plc.enabled:
        from sorter.plant.plc import Plc

        services.append(Listener("plc", config.plc, Plc(config, config.plc, latest, command).serve))
    if config.mqtt and config.mqtt.enabled:
        from sorter.plant import mqtt

        services.append(mqtt.Publisher(config.mqtt, config.resolve, latest))
    if config.opcua and config.opcua.enabled:
        services.append(OpcUaService(config, config.opcua, latest, command))
    for service in services:
        until.callback(service.close)
    return [service.alarms for service in services]
