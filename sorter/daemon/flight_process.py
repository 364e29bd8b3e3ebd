"""The process that saves one flight, and then ends. Only it waits for the disk."""

import os
import select
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from sorter.camera.recording_writer import RecordingWriter
from sorter.core.host import Disk, wall_s
from sorter.ipc.link import Link
from sorter.recording.flight.archive import make_room
from sorter.recording.flight.copier import Copier, first_of_last_run
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import Ring

_EVERY_S = 0.1
_NICENESS = 5
_RINGS_IN_A_FLIGHT = 1.5  # With the traffic, and the looks as the belt stops.


@dataclass(frozen=True, slots=True)
class Job:
    folder: Path
    quota_bytes: float
    min_free_bytes: float
    cause: str
    fact: str
    newest: int
    """The frame ring's last entry at that moment."""
    with_past_frames: bool
    follow_s: float


@dataclass(frozen=True, slots=True)
class Saved:
    folder: str | None
    frames: int
    problem: str


def main(supervisor: Link, frame_ring: FrameRing, ring: Ring, job: Job) -> None:
    os.nice(_NICENESS)
    disk, writer, problem = Disk(job.folder, job.min_free_bytes), None, ""
    try:
        needed_bytes = _RINGS_IN_A_FLIGHT * frame_ring.room
        folder, most_bytes = make_room(job.folder, job.cause, needed_bytes, job.quota_bytes, disk.room_bytes())
        writer = RecordingWriter(
            folder, lambda: min(disk.room_bytes(), most_bytes - (writer.size_bytes if writer else 0))
        )
        now = datetime.fromtimestamp(wall_s(), timezone.utc)
        writer.note(cause=job.cause, fact=job.fact, time=now.isoformat(timespec="seconds"))
        first = first_of_last_run(frame_ring, job.newest) if job.with_past_frames else job.newest + 1
        copier, until_s = Copier(frame_ring, Recent(ring), writer, first, 0), time.monotonic() + job.follow_s
        copier.copy()
        while time.monotonic() < until_s and not select.select([supervisor], [], [], _EVERY_S)[0]:
            copier.copy()
    except OSError as error:
        problem = str(error.strerror)
    if writer:
        with suppress(OSError):
            writer.sync()
    supervisor.send(Saved(str(writer.folder), writer.frames, problem) if writer else Saved(None, 0, problem), wait=True)
