"""Makes a recording, and does so from a running daemon's memory. It loads no numpy."""

import errno
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sorter.camera.recording_writer import RecordingWriter
from sorter.commission.interruption import interruptible, nobody_reads, uninterruptible
from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.core.host import Disk
from sorter.ipc.client import ask
from sorter.recording.flight.copier import Copier
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.recent.reader import Recent

_COPY_EVERY_S, _ASK_EVERY_S = 0.05, 1.0


@dataclass
class RecordingJob:
    """What is to be recorded, and then what was. `progress` is told of the frames so far, and of their bytes."""

    folder: Path
    seconds: float = math.inf
    most_frames: float = math.inf
    progress: Callable[[int, int], None] = lambda frames, size_bytes: None
    frames: int = 0
    size_bytes: int = 0
    span_mm: tuple[float, float] | None = None
    problem: str = ""
    """What ended it before its time."""
    warnings: list[str] = field(default_factory=list)


@contextmanager
def writing(
    job: RecordingJob, cameras: Sequence[LineFile]
) -> Iterator[tuple[list[RecordingWriter], ThreadPoolExecutor]]:
    """Whatever ends the block, the frames so far are a recording. If there are none, nothing is left.

    The writers are for the thread, where Ctrl-C cannot cut a write short. They leave the store the room that it needs.
    """
    disk, was_there = Disk(job.folder.absolute(), cameras[0].store.min_free_mb * 1e6), job.folder.exists()
    folders = [job.folder / name for name in cameras[0].recording_folders] if len(cameras) > 1 else [job.folder]
    try:
        writers = [RecordingWriter(folder, disk.room_bytes) for folder in folders]
    except OSError as error:
        raise InputError(_unwritten(job.folder, error)) from None
    thread = ThreadPoolExecutor(1, "disk")
    try:
        for writer, config in zip(writers, cameras, strict=True):
            writer.note(**config.camera.model_dump(include={"region"}))
        with interruptible(), suppress(KeyboardInterrupt):
            yield writers, thread
    except OSError as error:
        job.problem = _unwritten(job.folder, error)
    except Fault as fault:
        job.problem = str(fault)
    finally:
        with suppress(KeyboardInterrupt), uninterruptible():
            thread.shutdown()
            job.frames, job.size_bytes = _totals(writers)
            job.span_mm = next((writer.span_mm for writer in writers if writer.frames), None)
            for writer in writers:
                if writer.frames:
                    writer.sync()
                else:
                    writer.discard()
            if not (job.frames or was_there):
                with suppress(OSError):
                    job.folder.rmdir()


def _totals(writers: Sequence[RecordingWriter]) -> tuple[int, int]:
    return sum(each.frames for each in writers), sum(each.size_bytes for each in writers)


def _unwritten(folder: Path, error: OSError) -> str:
    remedy = "Make room, beyond store.min_free_mb" if error.errno == errno.ENOSPC else "Check its permissions"
    return f"{folder}: cannot be written: {error.strerror}. {remedy}, or choose another place."


def from_daemon(cameras: Sequence[LineFile], job: RecordingJob) -> None:
    """The frames that it looks at. This process writes them, so the daemon needs no right to the folder."""
    line, copiers = cameras[0].source.path, []
    recent, replies = Recent.of(line), [ask(line, "flight-frames", camera=each.camera_index) for each in cameras]
    frame_rings, status = [FrameRing(reply["descriptor"]) for reply in replies], replies[0]
    ask_at_s, until_s = 0.0, time.monotonic() + job.seconds
    if too_small := [each for each in status["warnings"] if "store.flight_memory_mb" in each]:
        raise Fault(too_small[0])
    with writing(job, cameras) as (writers, thread):
        for frame_ring, writer, reply in zip(frame_rings, writers, replies, strict=True):
            copiers.append(Copier(frame_ring, recent, writer, reply["newest"] + 1, recent.newest_traffic))
        while (
            max(each.frames for each in writers) < job.most_frames and time.monotonic() < until_s and not nobody_reads()
        ):
            time.sleep(_COPY_EVERY_S)
            for copier in copiers:
                thread.submit(copier.copy, job.most_frames).result()
            job.progress(*_totals(writers))
            if any(copier.run_is_over for copier in copiers):
                raise Fault("The recipe has changed, or vision has started again. Record the rest in another folder.")
            if time.monotonic() >= ask_at_s:
                ask_at_s = time.monotonic() + _ASK_EVERY_S
                if ask(line, "status")["pids"]["supervisor"] != status["pids"]["supervisor"]:
                    raise Fault("The daemon has started again. Record the rest in another folder.")
    if gaps := sum(copier.gaps for copier in copiers):
        job.warnings.append(f"The disk fell behind, so the recording has {gaps} gaps. Use a faster disk.")
    if not (job.frames or job.problem):
        job.problem = "The daemon looks at frames only while the belt runs. Start the line, or add --jog."
