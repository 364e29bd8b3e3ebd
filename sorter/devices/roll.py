"""A line's Modbus devices, one for each unit on a bus however many uses it has, and the reads that each must answer."""

from dataclasses import dataclass, field

from sorter.config.devices import DeviceConfig, Encoder, Input, Module, OutputsConfig, Switch
from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.devices.modbus import rtu
from sorter.devices.profiles import DriveProfile, EncoderProfile, OutputsProfile, Profiles

_Profile = EncoderProfile | DriveProfile | OutputsProfile


@dataclass(frozen=True)
class Member:
    """`key` is the table of its first use. A device that only sets the feeder's level has no profile."""

    bus: str
    unit: int
    name: str = ""
    """Its first use: "encoder", "drive", an outlet's name, "signals", "feeder" or "inputs"."""
    key: Key = ()
    profile: _Profile | None = field(default=None, compare=False)
    uses: tuple[DeviceConfig, ...] = field(default=(), compare=False)
    level_address: int = 0

    @property
    def coils(self) -> list[int]:
        outputs = [use for use in self.uses if self.profile and isinstance(use, Module | Switch)]
        return [coil for use in outputs for coil in use.coils]

    @property
    def read(self) -> rtu.Request:
        """Of what the daemon polls or switches."""
        profile, use = self.profile, self.uses[0] if self.uses else None
        if isinstance(profile, EncoderProfile) and isinstance(use, Encoder):
            return profile.read(use).to(self.unit)
        if isinstance(profile, DriveProfile):
            return (profile.tripped or profile.fault).request(self.unit)
        if self.coils:
            return self.read_outputs(max(self.coils))
        if isinstance(use, Input):
            return self.read_input(use)
        return rtu.read(self.unit, rtu.READ_HOLDING, self.level_address, 1)

    @property
    def first_read(self) -> int:
        """The output that is bit 0 of `read_outputs`."""
        assert isinstance(self.profile, OutputsProfile)
        low = 0 if self.profile.all_at_once else min(self.coils)
        return low // 16 * 16 if self.profile.method == "register" else low

    def read_outputs(self, last: int) -> rtu.Request:
        profile, use, first = self.profile, self.uses[0], self.first_read
        assert isinstance(profile, OutputsProfile) and isinstance(use, OutputsConfig)
        address = profile.address if use.address is None else use.address
        if profile.method == "register":
            return rtu.read(self.unit, rtu.READ_HOLDING, address + first // 16, min((last - first) // 16 + 1, 125))
        count = profile.channels if profile.all_at_once else min(last - first + 1, 2000)
        return rtu.read(self.unit, rtu.READ_COILS, address + first, count)

    def read_input(self, wired: Input) -> rtu.Request:
        assert isinstance(self.profile, OutputsProfile)
        return self.profile.read(wired).to(self.unit)


def roll(config: LineFile, profiles: Profiles) -> list[Member]:
    """In the order of `file.devices`."""
    places: dict[tuple[str, int], list[tuple[Key, DeviceConfig]]] = {}
    for key, device in config.devices:
        places.setdefault((device.bus, device.unit), []).append((key, device))
    motion: dict[Key, _Profile | None] = {("encoder",): profiles.encoder, ("drive",): profiles.drive}
    members = []
    for place, uses in places.items():
        uses.sort(key=lambda use: use[0] == ("encoder",))  # A valve board that also counts is known by its outlet.
        key, first = uses[0]
        profile = motion.get(key) or profiles.modules[first.profile]
        members.append(Member(*place, _name(config, key), key, profile, tuple(use for _, use in uses)))
    if (feeder := config.feeder) and (level := feeder.level) and (feeder.bus, level.unit) not in places:
        members.append(Member(feeder.bus, level.unit, "feeder", ("feeder", "level"), None, (feeder,), level.address))
    return members


def _name(config: LineFile, key: Key) -> str:
    if key[0] == "outlet":
        return config.outlets[int(key[1])].name
    return f"{key[0]}s" if key[0] in ("signal", "input") else str(key[0])
