"""The failures that a line's hardware cannot make safe, each with the belt that would pass unsorted."""

from sorter.config.line import LineFile
from sorter.config.toml_file import Key
from sorter.control.interlocks import SILENT_S
from sorter.core.status import CONTROL_SILENT_S
from sorter.devices.profiles import Profiles
from sorter.devices.signals import HEARTBEAT_RELAY_S
from sorter.pipeline.budget.devices import Notes


def check_risks(notes: Notes, config: LineFile, profiles: Profiles) -> None:
    """The belt is taken to slow evenly over `drive.stop_s`."""
    speed_mm_s, drive = config.line.speed_mm_s, config.drive
    means, shown = {each.means for each in config.inputs}, {each.shows for each in config.signals}
    switches = config.halting_switches
    stoppable, endless = bool(profiles.drive or switches), f"{speed_mm_s:.0f} mm of belt a second"

    def warn(key: Key, message: str) -> None:
        notes.warnings.append(config.source.say(key, message))

    def exposed(after_s: float) -> str:
        return (
            f"{speed_mm_s * (after_s + config.passes_while_stopping_s(drive.stop_s)):.0f} mm of belt"
            if stoppable
            else endless
        )

    if not stoppable:
        message = (
            f"with no drive, this program cannot stop the belt: after any failure, {endless} passes unsorted. "
            'Let a [[signal]] that shows "running" work the contactor of the belt'
        )
        if drive.accept_unstoppable:
            warn(("drive", "profile"), f"{message}.")
        else:
            message += ", or accept the risk with accept_unstoppable = true."
            notes.failures.append(config.source.say(("drive", "profile"), message))

    watchdog = profiles.drive.watchdog if profiles.drive and drive.watchdog else None
    waits_s = [watchdog.timeout_s] if watchdog else []
    waits_s += [HEARTBEAT_RELAY_S] * ("heartbeat" in shown)
    waits_s += [w.timeout_s for each in switches if each.watchdog and (w := profiles.modules[each.profile].watchdog)]
    if waits_s:
        key, end = (("feeder",), "the chute is empty") if config.is_chute else (("drive",), "the belt stands")
        warn(key, f"if this computer fails, {exposed(min(waits_s))} passes unsorted before {end}.")
    elif config.is_chute:
        remedy = 'Switch it by a module with a watchdog, or let a [[signal]] that shows "heartbeat" hold a timer relay.'
        warn(("feeder",), f"if this computer fails, nothing stops the feeder, and product passes unsorted. {remedy}")
    elif stoppable:
        remedy = 'Use a drive with a watchdog, or let a [[signal]] that shows "heartbeat" hold a timer relay.'
        warn(("drive",), f"if this computer fails, nothing stops the belt, and {endless} passes unsorted. {remedy}")
    if profiles.drive and not waits_s and all(each.bus == drive.bus for each in switches):
        remedy = 'Add a [[signal]] that shows "permit" on another bus.'
        warn(("drive", "bus"), f"if this bus is cut, {endless} passes unsorted once the purge has ended. {remedy}")
    warn(("line",), f"if control hangs, {speed_mm_s * CONTROL_SILENT_S:.0f} mm of belt passes before it is purged.")

    for index, outlet in enumerate(config.outlets):
        message = f'if the valves of "{outlet.name}" lose contact, {exposed(SILENT_S)} passes unsorted'
        modules = [(each, profiles.modules[each.profile]) for each in outlet.spread()]
        if not all(
            p.queue or (p.timer and not outlet.stroke_ms) or (p.watchdog and each.watchdog) for each, p in modules
        ):
            message += ", and open ones stay open. A module with a watchdog would close them"
        warn(("outlet", index), f"{message}.")
        if (
            outlet.name == config.reject_outlet
            and (most := config.line.most_open_valves or outlet.lanes) < outlet.lanes
        ):
            seconds = config.max_open_s(outlet, speed_mm_s)
            message = (
                f"a purge opens all {outlet.lanes} valves and not {most}. Unless the air receiver can supply them for "
                f"{seconds:.1f} s, up to {speed_mm_s * seconds:.0f} mm of belt passes with too little air."
            )
            warn(("line", "most_open_valves"), message)
    if "confirm" not in means:
        unnoticed = "a stuck valve" if "air" in means else "a loss of air or a stuck valve"
        wanted = '"confirm"' if "air" in means else '"air", and one that means "confirm"'
        warn(("outlet", 0), f"{unnoticed} goes unnoticed, for {endless}. Add an [[input]] that means {wanted}.")
    if not profiles.encoder and not config.is_chute:
        warn(("encoder", "profile"), f"a jam or slip goes unnoticed, and rejects pass, for {endless}. Fit an encoder.")
