"""What a line file still lacks before its line can sort, though every device answers."""

from sorter.config.line import LineFile
from sorter.config.templates import STAND_IN
from sorter.core import alarms
from sorter.core.alarms import Alarm

_FIRST_ROWS_BYTES = 200


def unready(config: LineFile) -> list[Alarm]:
    """The line does not start while there is any. It can still be cleaned, and moved by the tools."""
    found = [alarms.STAND_IN_FRAMES] if any(map(_shows_stand_ins, config.each_camera)) else []
    if rough := [f'"{outlet.name}"' for outlet in config.outlets if not outlet.is_measured]:
        found.append(alarms.UNMEASURED(outlets=", ".join(rough)))
    return found


def played_back(config: LineFile) -> list[Alarm]:
    """Such a line starts, as a test rig must, but what it ejects has nothing to do with what lies on its belt."""
    played = (each for each in config.each_camera if not (each.camera.is_live or _shows_stand_ins(each)))
    return [alarms.PLAYED_BACK(path=each.camera.path) for each in played]


def _shows_stand_ins(config: LineFile) -> bool:
    if config.camera.source != "recording" or not config.camera.path:
        return False
    try:
        with (config.resolve(config.camera.path) / "frames.csv").open("rb") as index:
            return f"\n{STAND_IN}".encode() in index.read(_FIRST_ROWS_BYTES)
    except OSError:
        return False
