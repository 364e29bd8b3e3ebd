"""Every device of a line as a station, each on its bus's timetable."""

from collections.abc import Callable, Mapping
from functools import partial

from sorter.config.line import LineFile
from sorter.control.bus import BusTimetable
from sorter.control.drive import DriveStation
from sorter.control.encoder import position_station
from sorter.control.outlet import OutletStation, ValveMode
from sorter.control.ramp import RampStation
from sorter.control.signals import HEARTBEAT_RELAY_S, InputStation, OutputStation
from sorter.control.station import Station
from sorter.control.stroke_outlet import StrokeStation
from sorter.control.timed_outlet import TimedOutletStation
from sorter.control.traffic import Traffic
from sorter.control.watchdog import WatchdogStation
from sorter.core.alarms import NOISY_BUS, SINGLE_COILS, Alarm
from sorter.core.counts import Counts
from sorter.devices.modbus.master import Port
from sorter.devices.modbus.single_coils import FallbackMaster
from sorter.devices.outputs import output_images
from sorter.devices.profiles import Profiles
from sorter.schedule.coverage import Coverage
from sorter.schedule.position import Track

_LAST_TRIES = 6


class Stations:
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
        self.position = position_station(config, profiles, track, on_jump)
        self.drive = self.ramp = None
        if profiles.drive:
            self.drive = DriveStation(config, profiles.drive)
            self.ramp = RampStation(config, profiles.drive, self.drive)
        self.outlets: dict[str, list[OutletStation]] = {outlet.name: [] for outlet in config.outlets}
        """Each outlet's modules, from lane 0 on."""
        for outlet in config.outlets:
            purges = coverage if outlet.name == config.reject_outlet else None
            for module in outlet.spread():
                image = images[module.bus, module.unit]
                valves = TimedOutletStation if image.profile.timer else OutletStation
                kind = StrokeStation if outlet.stroke_ms else valves
                modules = self.outlets[outlet.name]
                modules.append(kind(config, outlet, module, image, purges, track, counts))
                modules[-1].first_lane = sum(len(each.coils) for each in modules[:-1])
        self.valves = [station for modules in self.outlets.values() for station in modules]
        if most := config.line.most_open_valves:
            for station in self.valves:
                station.room = partial(self._room, most, station)
        self.inputs = [InputStation(config, each, profiles.modules[each.profile]) for each in config.inputs]
        self.signals = [
            (each.shows, OutputStation.for_coil(config, each, images[each.bus, each.unit])) for each in config.signals
        ]
        self.feeder = self._level = None
        if feeder := config.feeder:
            self.feeder = OutputStation.for_coil(config, feeder, images[feeder.bus, feeder.unit])
            self._level = OutputStation.for_level(config, feeder) if feeder.level else None
            self._feed_cycle_s = feeder.cycle_s
        self._switches = [*filter(None, [self.feeder, self._level]), *(station for _, station in self.signals)]
        self.needed: list[Station] = [self.position, *filter(None, [self.drive]), *self.valves]
        """Those that the line cannot run without."""
        self.needed += [*self.inputs, *self._switches]

        self.drive_watchdog = None
        if profiles.drive and profiles.drive.watchdog:
            self.drive_watchdog = WatchdogStation(config, "the drive", config.drive, profiles.drive.watchdog)
        self.watchdogs = [self.drive_watchdog] if self.drive_watchdog else []
        for place, image in images.items():
            if watchdog := image.profile.watchdog:
                title, coils = f"the {image.profile.title}", config.coils_at(*place)
                self.watchdogs.append(WatchdogStation(config, title, image.device, watchdog, coils))

        switched = {(each.bus, each.unit) for each in config.signals if each.works_the_belt}
        self._halting = [
            each for each in self.watchdogs if each is self.drive_watchdog or (each.bus, each.unit) in switched
        ]

        stations = [*self.needed, *self.watchdogs, *filter(None, [self.ramp])]
        self._masters = {
            name: FallbackMaster.on(ports[name], config.buses[name], profiles.silences_s(config, name))
            for name in sorted({station.bus for station in stations})
        }
        self._buses = {
            name: BusTimetable(self._masters[name], [s for s in stations if s.bus == name]) for name in self._masters
        }

    def _room(self, most: int, module: OutletStation) -> int:
        return most - sum(other.open_lanes.bit_count() for other in self.valves if other is not module)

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
            all(each.valves is ValveMode.CLOSED for each in self.valves)
            and all(each.written_as is each.valves or each.failures >= _LAST_TRIES for each in self.valves)
            and all(each.obeyed or each.failing for each in (self.drive, *self._switches) if each)
        )

    def left_unsafe(self, belt_runs_on: bool) -> list[str]:
        problems = [f"close the valves of {each.title}" for each in self.valves if each.failures >= _LAST_TRIES]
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
        for station in self.needed:
            station.forget()
        for watchdog in self.watchdogs:
            watchdog.restart()
        if self.drive and self.ramp:
            self.drive.reset()
            self.ramp.restart()

    def expect_speed(self, speed_mm_s: float) -> None:
        self.position.motion.aimed_mm_s = speed_mm_s
        for module in self.valves:
            module.aimed_mm_s = speed_mm_s

    def tap(self, listener: Callable[[Traffic], None]) -> None:
        """It is told of each request as that ends, and must not wait."""
        for name, bus in self._buses.items():
            bus.tap(name, self._track, listener)

    def warnings(self) -> list[Alarm]:
        noisy = [NOISY_BUS(bus=name, percent=100 * bus.noise) for name, bus in self._buses.items() if bus.noise]
        singly = [each for each in self.valves if len(each.coils) > 1 and each.unit in self._masters[each.bus].singly]
        return noisy + [SINGLE_COILS(device=each.title) for each in singly]

    def step(self, now_s: float) -> float:
        """Returns when it must run again, unless bytes arrive first."""
        return min(bus.step(now_s) for bus in self._buses.values())
