"""The whole examination."""

from dataclasses import asdict
from pathlib import Path

from sorter.commission.doctor.check import Check, of_message
from sorter.commission.doctor.offline import SEARCH_S, offline_checks
from sorter.commission.doctor.online import online_checks
from sorter.config.line import load_line
from sorter.core.errors import Fault
from sorter.devices.profiles import load_profiles
from sorter.ipc.client import NoDaemon


def examine(line: Path, search_s: float = SEARCH_S) -> list[Check]:
    """A line file that cannot be read is an `InputError`. Whatever else is wrong is a check."""
    try:
        if line.exists():
            return online_checks(line)
    except NoDaemon:
        pass
    except Fault as error:  # It is there, so the ports are not free.
        return [of_message("daemon", "fail", error)]
    config = load_line(line)
    return offline_checks(config, load_profiles(config), search_s)


def report(checks: list[Check]) -> dict[str, object]:
    return {"ok": all(each.status != "fail" for each in checks), "checks": [asdict(each) for each in checks]}
