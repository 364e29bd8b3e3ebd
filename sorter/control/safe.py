"""Stops the feeder and the belt and closes every valve, with nothing else running."""

import time
from contextlib import closing
from enum import Enum, auto

from sorter.config.devices import DeviceConfig
from sorter.config.line import LineFile
from sorter.control.conveyor import LONGEST_STOP_S
from sorter.core.errors import Fault
from sorter.devices.drive import OTHER_MAKE
from sorter.devices.modbus.master import Transaction
from sorter.devices.modbus.rtu import EVERY_UNIT, Request
from sorter.devices.outputs import OutputImage, output_images
from sorter.devices.position.kinds import position_source
from sorter.devices.probe import Probes
from sorter.devices.profiles import DriveProfile, Profiles
from sorter.schedule.position import Track

_TRIES = 3
_POLL_S = 0.05


class Beforehand(Enum):
    """What is known of the belt."""

    MOVING = auto()
    UNKNOWN = auto()
    NOT_SORTING = auto()
    """Nothing was being sorted on it, so nothing is ejected."""


def make_safe(config: LineFile, profiles: Profiles, belt: Beforehand, stop_s: float = 0) -> list[str]:
    """Goes on past any device that fails, and returns what could not be done.

    Nothing is known of the product on a belt that is still stopping, so all of it is ejected meanwhile.
    `stop_s` is how long control knew that to take.
    """
    with closing(_Buses(config)) as buses:
        hands = _Hands(config, profiles, buses)
        if belt is Beforehand.MOVING:
            hands.purge()  # First, since a dead bus would make the rest take a while.
        hands.halt(belt is Beforehand.MOVING)
        if belt is not Beforehand.NOT_SORTING:
            hands.purge_until_it_stands(belt is Beforehand.MOVING, max(stop_s, config.drive.stop_s))
        hands.set_valves(None)
    return [f"{what}: {problem.rstrip('.')}" for what, problem in hands.problems.items()]


class _Hands:
    def __init__(self, config: LineFile, profiles: Profiles, buses: "_Buses") -> None:
        self._config, self._profiles, self._buses = config, profiles, buses
        self._images = output_images(config, profiles)
        self._position = position_source(config, profiles, Track(1), lambda: None).device
        self._speed = profiles.drive.speed if profiles.drive else None
        self.problems: dict[str, str] = {}

    def _send(self, what: str, device: DeviceConfig, request: Request) -> None:
        if problem := self._buses.transact(device.bus, request).problem:
            self._failed(what, device, problem)

    def _failed(self, what: str, device: DeviceConfig, problem: str) -> None:
        self.problems.setdefault(f'{what} (unit {device.unit} on bus "{device.bus}")', problem)

    def set_valves(self, open_outlet: str | None) -> None:
        for outlet in self._config.outlets:
            verb, lanes = ("open", -1) if outlet.name == open_outlet else ("close", 0)
            for module in outlet.spread():
                request = self._images[module.bus, module.unit].write(module.coils, lanes)
                self._send(f'{verb} outlet "{outlet.name}"', module, request)

    def purge(self) -> None:
        for image in self._images.values():
            _keep_obeying(self._buses, image)
        self.set_valves(self._config.reject_outlet)

    def halt(self, knows_the_drive: bool) -> None:
        config, images = self._config, self._images
        if feeder := config.feeder:
            self._send("stop the feeder", feeder, images[feeder.bus, feeder.unit].write(feeder.coils, 0))
        if drive := self._profiles.drive:
            self._stop_drive(drive, knows_the_drive)
        for each in config.signals:
            if each.shows != "fault":
                self._send(f"switch off {each.title}", each, images[each.bus, each.unit].write(each.coils, 0))

    def _stop_drive(self, profile: DriveProfile, known: bool) -> None:
        """A drive that is silent is told all the same: it may hear, though its replies are lost."""
        drive = self._config.drive
        # Guard: the stop of `sorter safe` starts another drive.
        if not known and self._buses.transact(drive.bus, profile.fault.request(drive.unit)).no_such_address:
            self._failed("stop the drive", drive, OTHER_MAKE)
            self._speed = None
            return
        for write in profile.stop:
            self._send("stop the drive", drive, write.request(drive.unit))
            time.sleep(write.pause_ms / 1000)

    def purge_until_it_stands(self, was_moving: bool, stop_s: float) -> None:
        """A belt that was moving, or cannot be watched, is given its whole stopping time: its encoder may be dead."""
        began_s, before = time.monotonic(), self._read_position()
        while True:
            time.sleep(_POLL_S)
            reading, waited_s = self._read_position(), time.monotonic() - began_s
            if not self._position or reading is None or before is None:
                was_moving, moves = True, False
            else:
                moves = self._position.moves(before, reading)
            moves = moves or self._drive_turns()
            if waited_s > (LONGEST_STOP_S if moves and self._profiles.drive else stop_s if was_moving or moves else 0):
                break
            self.purge()
            before = reading
        if moves:
            self.problems["stop the belt"] = "it still moves"

    def _drive_turns(self) -> bool:
        """One that has not answered is not asked again, as each silence would hold up the valves' closing."""
        if not self._speed:
            return False
        outcome = self._buses.transact(self._config.drive.bus, self._speed.request(self._config.drive.unit))
        if outcome.problem:
            self._speed = None
            return False
        return self._speed.speed(outcome.data) != 0

    def _read_position(self) -> bytes | None:
        if not self._position:
            return None
        outcome = self._buses.transact(self._position.bus, self._position.poll)
        return None if outcome.problem else outcome.data


def _keep_obeying(buses: "_Buses", image: OutputImage) -> None:
    """A module whose watchdog has tripped keeps its valves closed."""
    if watchdog := image.profile.watchdog:
        if watchdog.feed:
            buses.transact(image.device.bus, watchdog.feed.request(EVERY_UNIT))
        if watchdog.clear and not image.bits:  # Only before the first opening.
            buses.transact(image.device.bus, watchdog.clear.request(image.device.unit))


class _Buses(Probes):
    def transact(self, bus: str, request: Request) -> Transaction:
        try:
            return self[bus].ask(request, _TRIES)
        except Fault as fault:
            return Transaction(request, 0, 0, problem=str(fault))
