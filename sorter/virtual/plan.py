"""What a run of the virtual line consists of, and what its processes tell each other."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from sorter.virtual.camera.imager import Optics
from sorter.virtual.effects import CLEAN, Effects
from sorter.virtual.fault_setup import FaultSetup
from sorter.virtual.product.carriage import Carriage

_LONGEST_BLUR_MM = 0.4
_BLOCK_LINES = 256


class CameraMount(NamedTuple):
    """One of several cameras. `across` is the part of the `Optics` that it takes, in shares of their width."""

    name: str
    across: tuple[float, float] = (0, 1)
    from_back: bool = False


SIDE_BY_SIDE = CameraMount("left", (0, 0.55)), CameraMount("right", (0.45, 1))


@dataclass(frozen=True, slots=True)
class RunPlan:
    speed_mm_s: float = 300
    rate_hz: float = 100
    defect_share: float = 0.1
    seconds: float = 10
    seed: int = 0
    optics: Optics = field(default_factory=Optics)
    frame_rate_hz: float = 65.2
    transfer_s: float = 0.0124
    """From the end of an exposure to the frame's arrival: 1440×1080 bytes on gigabit Ethernet."""
    wiring: Path | None = None
    """A line file whose buses and devices the virtual line has, in place of the example's."""
    feeder: str = "level"
    """How the daemon turns the example line's feeder down: by its "level", "on-off", or "none"."""
    whole_frames: bool = False
    fault: FaultSetup | None = None
    carriage: Carriage | None = None
    """Trays or cups, in place of a belt."""
    effects: Effects = CLEAN
    cameras: tuple[CameraMount, ...] = ()
    """None for the usual one."""
    channels: int = 0
    """Of a chute, in place of a belt."""

    @property
    def kind(self) -> str:
        return self.carriage.kind if self.carriage else "chute" if self.channels else "belt"

    @property
    def mounts(self) -> tuple[CameraMount, ...]:
        """A fault of one camera needs two."""
        return self.cameras or (SIDE_BY_SIDE if self.fault and self.fault.needs_two_cameras else (CameraMount(""),))

    def line_scanned(self) -> "RunPlan":
        """With a line-scan camera of the same width."""
        optics = replace(self.optics, scan="line", height_px=_BLOCK_LINES)
        share = _BLOCK_LINES / self.optics.height_px
        return replace(
            self, optics=optics, transfer_s=self.transfer_s * share, frame_rate_hz=self.frame_rate_hz / share
        )

    def exposed_briefly(self) -> "RunPlan":
        """With an exposure that is short enough for its speed."""
        exposure_s = min(self.optics.exposure_s, _LONGEST_BLUR_MM / self.speed_mm_s)
        return replace(self, optics=replace(self.optics, exposure_s=exposure_s))


@dataclass(frozen=True, slots=True)
class FeedFor:
    """To the rig: feed for this long, once the belt runs."""

    seconds: float


@dataclass(frozen=True, slots=True)
class FeedOnly:
    """To the rig: feed only these cut-outs. None is the usual mixture."""

    cutouts: list[int] | None
    defects: bool | None = None
    """For trays and rollers, whose items are drawn as they come: only those with defects, or only those without."""


@dataclass(frozen=True, slots=True)
class Drop:
    """To the rig: drop test pieces of this cut-out by hand."""

    pieces: int
    cutout: int
    number: int = 0


class DroppedPieces(NamedTuple):
    drop: Drop
    over: bool
    landed_in: list[str | None]


class Shutter(NamedTuple):
    """The belt at the middle of an exposure."""

    host_s: float
    belt_mm: float
    speed_mm_s: float


class RigOutputs(NamedTuple):
    """What the daemon has made of the rig, since `host_s`."""

    host_s: float
    driven: bool
    moving: bool
    speed_share: float
    """Of the set speed, to two places."""
    feed_share: float
    air_is_on: bool
    purging: bool

    @property
    def stands(self) -> bool:
        return not (self.driven or self.moving)

    @property
    def safe(self) -> bool:
        return self.stands and not (self.feed_share or self.air_is_on)


class RigProgress(NamedTuple):
    fed: int
    sorted: int
    finished: bool
    """The supply has ended, and the belt has run empty."""
    belt_mm: float
    outputs: RigOutputs
    pours: int
    """How often it has been told how long to feed for."""
    bins: Counter[tuple[str | None, str | None]]
    """The sorted product, by where it belongs and where it landed."""
    dropped: DroppedPieces
