"""What a bundle says of the computer and its software. Each fact is named here, so nothing else can slip in."""

import grp
import os
import platform
import shutil
import signal
import subprocess
from contextlib import suppress
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any

from sorter.core.errors import Fault

_VARIABLES = ("SORTER_LINE", "SORTER_PIN_CLOCKS", "GENICAM_GENTL64_PATH", "CACHE_DIRECTORY", "TZ", "LANG")
_FILES = (
    "etc/os-release",
    "etc/nv_tegra_release",
    "sys/firmware/devicetree/base/model",
    "var/lib/nvpmodel/status",
    "proc/uptime",
    "proc/loadavg",
    "proc/meminfo",
    "sys/class/net/*/mtu",
    "sys/class/net/*/speed",
    "sys/bus/usb/devices/*/product",
    "sys/bus/usb/devices/*/speed",
    "sys/bus/usb-serial/devices/*/latency_timer",
)
_PORTS = ("dev/sorter/*", "dev/serial/by-id/*", "dev/ttyUSB*", "dev/ttyACM*", "dev/ttyTHS*")


def versions() -> dict[str, Any]:
    packages = {str(each.name): each.version for each in distributions()}
    return {
        "sorter": version("sorter"),
        "python": platform.python_version(),
        "packages": dict(sorted(packages.items())),
    }


def host(folders: list[Path], root: Path = Path("/")) -> dict[str, Any]:
    files = {}
    for path in (path for pattern in _FILES for path in sorted(root.glob(pattern))):
        with suppress(OSError):  # A link that is down has no speed.
            files[str(path)] = path.read_text(errors="replace").strip("\0\n")
    groups = {each.gr_gid: each.gr_name for each in grp.getgrall()}
    return {
        "name": platform.node(),
        "system": platform.platform(),
        "cores": os.cpu_count(),
        "user_id": os.geteuid(),
        "groups": [groups.get(gid, str(gid)) for gid in (os.getegid(), *os.getgroups())],
        "disks": {
            str(each.absolute()): shutil.disk_usage(each)._asdict() for each in folders if os.access(each, os.X_OK)
        },
        "ports": {str(port): str(port.resolve()) for pattern in _PORTS for port in sorted(root.glob(pattern))},
        "variables": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "files": files,
    }


def output_of(command: list[str], limit_s: float, if_silent: str = "It gave nothing.") -> str:
    """It may fail, crash or hang, and the bundle is still made."""
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdin=nothing, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True) as process:
        try:
            output, errors = process.communicate(timeout=limit_s)
        except subprocess.TimeoutExpired:
            raise Fault(f"It did not end within {limit_s:g} s.") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if not output.strip():
        raise Fault(errors.decode(errors="replace").strip() or if_silent)
    return output.decode(errors="replace")
