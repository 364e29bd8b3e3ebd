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
    subfolders: list[str]
    """For each camera's recording, within the flight."""
    newest: list[int]
    """Each frame ring's last entry at that moment."""
    with_past_frames: bool
    follow_s: float


@dataclass(frozen=True, slots=True)
class Saved:
    folder: str | None
    frames: int
    problem: str


def main(supervisor: Link, frame_rings: list[FrameRing], ring: Ring, job: Job) -> None:
    os.nice(_NICENESS)
    disk, folder, problem = Disk(job.folder, job.min_free_bytes), job.folder, ""
    writers: list[RecordingWriter] = []

    def room_bytes() -> float:
        return min(disk.room_bytes(), most_bytes - sum(each.size_bytes for each in writers))

    try:
        needed_bytes = _RINGS_IN_A_FLIGHT * sum(each.room for each in frame_rings)
        folder, most_bytes = make_room(job.folder, job.cause, needed_bytes, job.quota_bytes, disk.room_bytes())
        now, copiers = datetime.fromtimestamp(wall_s(), timezone.utc), []
        for subfolder, frame_ring, newest in zip(job.subfolders, frame_rings, job.newest, strict=True):
            writers.append(RecordingWriter(folder / subfolder, room_bytes))
            writers[-1].note(cause=job.cause, fact=job.fact, time=now.isoformat(timespec="seconds"))
            first = first_of_last_run(frame_ring, newest) if job.with_past_frames else newest + 1
            copiers.append(Copier(frame_ring, Recent(ring), writers[-1], first, 0))
        until_s, is_over = time.monotonic() + job.follow_s, False
        while not is_over:
            for copier in copiers:
                copier.copy()
            is_over = time.monotonic() >= until_s or bool(select.select([supervisor], [], [], _EVERY_S)[0])
    except OSError as error:
        problem = str(error.strerror)
    for writer in writers:
        with suppress(OSError):
            writer.sync()
    supervisor.send(Saved(str(folder) if writers else None, sum(each.frames for each in writers), problem), wait=True)
