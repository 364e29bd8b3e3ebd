"""How the virtual line must be built for a fault that will be injected."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class FaultSetup:
    name: str
    _: KW_ONLY
    hooked: bool = False
    """Whether the daemon runs with `hooks`."""
    needs: str = ""
    """A device that the line must have: "encoder", "drive" or "board"."""
    needs_two_cameras: bool = False
    scan_ms: float = 0
    """Of the outlets' modules, throughout the run. The line file has it, as after a calibration."""
    refresh_s: float = 0
    """Of the encoder's count, throughout the run."""
