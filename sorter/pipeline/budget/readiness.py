"""What a line file still lacks before its line can sort, though every device answers."""

from sorter.config.line import LineFile
from sorter.config.templates import STAND_IN
from sorter.core import alarms
from sorter.core.alarms import Alarm

_FIRST_ROWS_BYTES = 200


def unready(file: LineFile) -> list[Alarm]:
    """The line does not start while there is any. It can still be cleaned, and moved by the tools."""
    found = [alarms.STAND_IN_FRAMES] if _shows_stand_ins(file) else []
    if rough := [f'"{outlet.name}"' for outlet in file.outlets if not outlet.is_measured]:
        found.append(alarms.UNMEASURED(outlets=", ".join(rough)))
    return found


def played_back(file: LineFile) -> list[Alarm]:
    """Such a line starts, as a test rig must, but what it ejects has nothing to do with what lies on its belt."""
    if file.camera.source in ("recording", "video") and not _shows_stand_ins(file):
        return [alarms.PLAYED_BACK(path=file.camera.path)]
    return []


def _shows_stand_ins(file: LineFile) -> bool:
    if file.camera.source != "recording" or not file.camera.path:
        return False
    try:
        with (file.resolve(file.camera.path) / "frames.csv").open("rb") as index:
            return f"\n{STAND_IN}".encode() in index.read(_FIRST_ROWS_BYTES)
    except OSError:
        return False
