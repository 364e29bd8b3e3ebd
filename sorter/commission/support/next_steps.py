"""What a backup cannot bring to a new computer, and so must be checked there."""

from collections.abc import Iterator
from pathlib import Path

from sorter.config.line import load_line
from sorter.core.errors import InputError
from sorter.ipc.address import INSTALLED_LINE


def next_steps(line: Path) -> Iterator[str]:
    try:
        config = load_line(line)
    except InputError as error:
        yield f"Correct the line file. {error}"
        return
    for name, bus in config.buses.items():
        port = Path(bus.port)
        if bus.tcp_address:
            yield f"Bus {name}: give this computer an address that reaches {bus.port}."
        elif config.resolve(bus.port).exists():
            yield f"Bus {name}: check that {bus.port} is its adapter here too."
        elif port.parent == Path("/dev/sorter"):
            yield f"Bus {name}: name its adapter with `sudo sorter-install name-port {port.name} DEVICE`."
        else:
            yield f"Bus {name}: {bus.port} does not exist. Plug it in, or correct its port."
    if any(camera.source == "genicam" for camera in config.cameras):
        yield "Camera: install its maker's SDK, and set a GigE interface's address and MTU."
    if {each.address for each in (config.console, config.metrics, config.plc, config.opcua) if each} - {
        "127.0.0.1",
        "::1",
    }:
        yield "Network: give this computer the old one's address and name."
    if config.mqtt:
        yield "MQTT: keep the old computer off, as both have the same name there."
    yield f"Engine: a GPU builds its own, in minutes. Run `sorter model build {line}`."
    yield f"Then run `sorter doctor {line}`."
    if line.absolute() == INSTALLED_LINE:
        yield "Start the service with `sudo systemctl start sorter`."
