"""A line's Modbus devices, and what the offline checks and the traffic checks both say of one."""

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

    def answering(self, more: str = "") -> Check:
        kind = f" as the {self.profile.title}" if self.profile else ""
        return self.check("ok", f"answers{kind}.{more}")

    def drive_fault(self, profile: DriveProfile, code: int) -> Check:
        """`code` is -1 for a drive that has tripped and gives none."""
        if not code:
            return self.answering(" It has no fault.")
        words = profile.fault_in_words(code)
        fact = f"has tripped with fault {code}: {words}." if words else f"has tripped with fault {code}."
        fix = "Remove the cause" if words else "Look at its display and its manual, remove the cause"
        return self.check("fail", fact if code > 0 else "has tripped.", f"{fix}, and run `sorter reset`.")

    def no_watchdog(self) -> list[Check]:
        """For a drive or a module with outputs whose profile has none."""
        profile, name = self.profile, f"{self.name} watchdog"
        if isinstance(profile, OutputsProfile) and profile.queue:
            return [Check(name, "ok", "If this computer fails, it ejects for a while and then closes every valve.")]
        if isinstance(profile, OutputsProfile) and profile.timer and self.key[0] == "outlet":
            return [Check(name, "ok", "It has none, but it ends each pulse by its own clock.")]
        if isinstance(profile, DriveProfile):
            risk, fix = "the belt runs on", 'Let a [[signal]] that shows "heartbeat" hold a timer relay in its enable.'
        elif self.coils:
            risk, fix = "outputs that are on stay on", "Fit a module that has one, or accept the risk."
        else:
            return []
        detail = f"{self.title} has no watchdog, so if this computer fails, {risk}."
        return [Check(name, "warn", sentence(detail), fix)]

    def armed(self) -> Check:
        assert self.watchdog
        return Check(f"{self.name} watchdog", "ok", f"It is armed, for {self.watchdog.timeout_s:g} s.")

    def unarmed(self, why: str, fix: str = "") -> Check:
        assert self.watchdog
        detail = f"The watchdog of {self.title} {why}. If this computer fails, the device stays as it is."
        return Check(f"{self.name} watchdog", "warn", detail, fix or self.watchdog.by_hand)

    def left_unarmed(self) -> Check:
        why = "is not armed by the daemon, since the line file says watchdog = false"
        return self.unarmed(why, "Remove that key, unless the watchdog was armed by hand.")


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
