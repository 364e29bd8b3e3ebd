"""A line's Modbus devices, as the doctor's checks name them."""

from dataclasses import replace

from sorter.commission.doctor.check import Check, Status, listed, sentence
from sorter.config.devices import Drive, Input, OutputsConfig, Switch
from sorter.config.line import LineFile
from sorter.devices.modbus.registers import Watchdog
from sorter.devices.profiles import DriveProfile, OutputsProfile, Profiles
from sorter.devices.roll import Member, roll


class CheckedDevice(Member):
    @property
    def title(self) -> str:
        article = "" if self.name.startswith(("outlet", "input")) else "the "
        return f'{article}{self.name} (unit {self.unit} on bus "{self.bus}")'

    @property
    def table(self) -> str:
        return ".".join(part for part in self.key if isinstance(part, str))

    @property
    def watchdog(self) -> Watchdog | None:
        return self.profile.watchdog if isinstance(self.profile, DriveProfile | OutputsProfile) else None

    @property
    def may_arm(self) -> bool:
        return any(use.watchdog for use in self.uses if isinstance(use, Drive | OutputsConfig))

    def check(self, status: Status, fact: str, fix: str = "") -> Check:
        """`fact` goes on from the device's title."""
        return Check(self.name, status, sentence(f"{self.title} {fact}"), fix)


def checked_devices(config: LineFile, profiles: Profiles) -> list[CheckedDevice]:
    """The drive comes first, since it tells whether the belt runs."""
    members = sorted(roll(config, profiles), key=lambda member: member.key != ("drive",))
    return [replace(CheckedDevice(**vars(member)), name=_name(member)) for member in members]


def titles(devices: list[CheckedDevice]) -> str:
    return listed([each.title for each in devices])


def _name(member: Member) -> str:
    key, use = member.key, member.uses[0]
    if key[0] == "outlet":
        module = f" module {int(key[3]) + 1}" if len(key) > 2 else ""
        return f'outlet "{member.name}"{module}'
    if not member.profile:
        return "feeder's level"
    if isinstance(use, Input):
        return f'input "{use.name}"'
    return f"{key[0]} module" if isinstance(use, Switch) else member.name
