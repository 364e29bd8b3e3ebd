"""Virtual devices that answer on pseudo-terminals while the doctor examines them."""

import threading
import time
from contextlib import closing, contextmanager
from dataclasses import asdict

import tomlkit

from sorter.commission.doctor.offline import BusChecks
from sorter.config.line import load_line
from sorter.devices.profiles import load_profiles
from sorter.virtual.line_file import panel
from sorter.virtual.rig.rig import Rig, belt_for
from sorter.virtual.rig.terminals import Terminals
from tests.lines import write_line


def with_panel(folder, **tables):
    """The example line, with an input, two signals and a feeder."""
    path = write_line(folder, **tables)
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text()).unwrap() | panel("level", 300)))
    return load_line(path)


def commissioned(config):
    """As a daemon leaves it, with the drive's watchdog armed."""
    rig, drive = Rig(config, 288, belt_for(config)), load_profiles(config).drive
    for setting in drive.watchdog.settings if drive and drive.watchdog else ():
        rig.drive.parameters[setting.address] = setting.value
    return rig


@contextmanager
def serving(rig):
    """Yields the function code of every request that was sent, at whatever baud rate."""
    functions, done = set(), threading.Event()
    for wire in rig.wires.values():
        wire.hear = lambda data, *more, hear=wire.hear: (functions.add(data[1]), hear(data, *more))

    def serve():
        while not done.is_set():
            terminals.serve(time.monotonic() + 0.05)

    with closing(Terminals(rig.config, rig)) as terminals:
        (thread := threading.Thread(target=serve)).start()
        try:
            yield functions
        finally:
            done.set()
            thread.join()


def wiring_checks(config, search_s=30):
    with closing(BusChecks(config, load_profiles(config), search_s)) as wiring:
        return [asdict(each) for each in wiring.finish()]


def examined(rig, search_s=30):
    with serving(rig) as functions:
        checks = wiring_checks(rig.config, search_s)
    assert functions <= {1, 2, 3, 4}, functions
    assert all(each["fix"] for each in checks if each["status"] != "ok")
    return checks


def failed(checks):
    return {each["name"] for each in checks if each["status"] == "fail"}


def said(checks, name):
    return " ".join(f"{each['status']}: {each['detail']} {each['fix']}" for each in checks if each["name"] == name)
