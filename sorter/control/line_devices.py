"""Every device of a line, each on its bus's timetable."""

from collections.abc import Callable, Mapping
from functools import partial

from sorter.config.line import LineFile
from sorter.control.bus import BusTimetable
from sorter.control.traffic import Traffic
from sorter.core.alarms import NOISY_BUS, SINGLE_COILS, Alarm
from sorter.core.counts import Counts
from sorter.devices.actuators.base import ActuatorParts
from sorter.devices.actuators.board import BoardActuator
from sorter.devices.actuators.interface import Actuator, ValveMode
from sorter.devices.actuators.kinds import make_actuator
from sorter.devices.bus_device import BusDevice
from sorter.devices.drive import DriveDevice
from sorter.devices.modbus.master import Port
from sorter.devices.modbus.single_coils import FallbackMaster
from sorter.devices.outputs import output_images
from sorter.devices.position.kinds import position_source
from sorter.devices.profiles import Profiles
from sorter.devices.ramp import RampReader
from sorter.devices.signals import HEARTBEAT_RELAY_S, InputDevice, OutputDevice
from sorter.devices.watchdog import WatchdogDevice
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Track

_LAST_TRIES = 6


class LineDevices:
    def __init__(
        self,
        config: LineFile,
        profiles: Profiles,
        ports: Mapping[str, Port],
        track: Track,
        coverage: Coverage | None,
        counts: Counts,
        on_jump: Callable[[], None],
    ) -> None:
        self._track, images = track, output_images(config, profiles)
        self.position = position_source(config, profiles, track, on_jump)
        self.drive = self.ramp = None
        if profiles.drive:
            self.drive = DriveDevice(config, profiles.drive)
            self.ramp = RampReader(config, profiles.drive, self.drive)
        self.outlets: dict[str, list[Actuator]] = {outlet.name: [] for outlet in config.outlets}
        """Each outlet's actuators, from lane 0 on."""
        for outlet in config.outlets:
            first = 0
            for module in outlet.spread():
                lanes, image = range(first, first + module.lanes), images[module.bus, module.unit]
                purges = coverage.of_lanes(lanes) if coverage and outlet.name == config.reject_outlet else []
                parts = ActuatorParts(config, outlet, module, first, image, purges, track, self.position.motion, counts)
                self.outlets[outlet.name].append(make_actuator(parts))
                first = lanes.stop
        self.actuators = [actuator for actuators in self.outlets.values() for actuator in actuators]
        self._modules = [each.device for each in self.actuators]
        if config.line.most_open_valves:
            for actuator in self.actuators:
                actuator.room = partial(self._room, config.line.most_open_valves, actuator)
        self.inputs = [InputDevice(config, each, profiles.modules[each.profile]) for each in config.inputs]
        self.signals = [
            (each.shows, OutputDevice.for_coil(config, each, images[each.bus, each.unit])) for each in config.signals
        ]
        self.feeder = self._level = None
        if feeder := config.feeder:
            self.feeder = OutputDevice.for_coil(config, feeder, images[feeder.bus, feeder.unit])
            self._level = OutputDevice.for_level(config, feeder) if feeder.level else None
            self._feed_cycle_s = feeder.cycle_s
        self._switches = [*filter(None, [self.feeder, self._level]), *(device for _, device in self.signals)]
        self.needed: list[BusDevice] = [*filter(None, [self.position.device, self.drive]), *self._modules]
        """Those that the line cannot run without."""
        self.needed += [*self.inputs, *self._switches]

        self.drive_watchdog = None
        if profiles.drive and profiles.drive.watchdog:
            self.drive_watchdog = WatchdogDevice(config, "the drive", config.drive, profiles.drive.watchdog)
        self.watchdogs = [self.drive_watchdog] if self.drive_watchdog else []
        for place, image in images.items():
            if watchdog := image.profile.watchdog:
                title, coils = f"the {image.profile.title}", config.coils_at(*place)
                self.watchdogs.append(WatchdogDevice(config, title, image.device, watchdog, coils))

        switched = {(each.bus, each.unit) for each in config.halting_switches}
        self._halting = [
            each for each in self.watchdogs if each is self.drive_watchdog or (each.bus, each.unit) in switched
        ]

        devices = [*self.needed, *self.watchdogs, *filter(None, [self.ramp])]
        self._masters = {
            name: FallbackMaster.on(ports[name], config.buses[name], profiles.silences_s(config, name))
            for name in sorted({device.bus for device in devices})
        }
        self._buses = {
            name: BusTimetable(self._masters[name], [each for each in devices if each.bus == name])
            for name in self._masters
        }

    def _room(self, most: int, actuator: Actuator) -> int:
        """A valve board is told ahead, and so cannot go by what the others have open. It has its lanes' share."""
        if isinstance(actuator, BoardActuator):
            return max(most * len(actuator.lanes) // sum(len(each.lanes) for each in self.actuators), 1)
        return most - sum(other.open_lanes.bit_count() for other in self.actuators if other is not actuator)

    @property
    def checked(self) -> bool:
        answered = all(each.heard for each in self.needed) and all(each.checked for each in self.watchdogs)
        return answered and (not self.drive or self.drive.fault_code == 0)

    @property
    def halted_within_s(self) -> float | None:
        """How soon a watchdog or a relay stops the belt once this computer is silent. None if nothing does."""
        waits_s = [each.timeout_s for each in self._halting if each.armed]
        waits_s += [HEARTBEAT_RELAY_S for shows, _ in self.signals if shows == "heartbeat"]
        return min(waits_s, default=None)

    @property
    def at_rest(self) -> bool:
        return (
            all(each.mode is ValveMode.CLOSED for each in self.actuators)
            and all(each.confirmed_mode is each.mode or each.device.failures >= _LAST_TRIES for each in self.actuators)
            and all(each.obeyed or each.failing for each in (self.drive, *self._switches) if each)
        )

    def left_unsafe(self, belt_runs_on: bool) -> list[str]:
        problems = [f"close the valves of {each.title}" for each in self._modules if each.failures >= _LAST_TRIES]
        if belt_runs_on or (self.drive and self.drive.failing and not self.drive.obeyed):
            problems.append("stop the belt")
        if self.feeder and self.feeder.failing:
            problems.append(f"stop {self.feeder.title}")
        return problems

    def feed(self, share: float, now_s: float) -> None:
        assert self.feeder
        if self._level:
            self._level.show(share)
        self.feeder.show(share > (0 if self._level else now_s / self._feed_cycle_s % 1))

    def check_again(self) -> None:
        """Also clears the drive's fault."""
        for device in self.needed:
            device.forget()
        for watchdog in self.watchdogs:
            watchdog.restart()
        if self.drive and self.ramp:
            self.drive.reset()
            self.ramp.restart()

    def expect_speed(self, speed_mm_s: float) -> None:
        self.position.motion.aimed_mm_s = speed_mm_s
        for actuator in self.actuators:
            actuator.aimed_mm_s = speed_mm_s

    def tap(self, listener: Callable[[Traffic], None]) -> None:
        """It is told of each request as that ends, and must not wait."""
        for name, bus in self._buses.items():
            bus.tap(name, self._track, self.actuators, listener)

    def warnings(self) -> list[Alarm]:
        noisy = [NOISY_BUS(bus=name, percent=100 * bus.noise) for name, bus in self._buses.items() if bus.noise]
        several = [each.device for each in self.actuators if len(each.lanes) > 1]
        return noisy + [
            SINGLE_COILS(device=each.title) for each in several if each.unit in self._masters[each.bus].singly
        ]

    def step(self, now_s: float) -> float:
        """Returns when it must run again, unless bytes arrive first."""
        return min(bus.step(now_s) for bus in self._buses.values())
