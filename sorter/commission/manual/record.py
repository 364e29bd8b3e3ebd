"""Makes a recording, and does so from a running daemon's memory. It loads no numpy."""

import errno
import math
import time
from collections.abc import Callable, Iterator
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
def writing(config: LineFile, job: RecordingJob) -> Iterator[tuple[RecordingWriter, ThreadPoolExecutor]]:
    """Whatever ends the block, the frames so far are a recording. If there are none, nothing is left.

    The writer is for the thread, where Ctrl-C cannot cut a write short. It leaves the store the room that that needs.
    """
    try:
        writer = RecordingWriter(job.folder, Disk(job.folder.absolute(), config.store.min_free_mb * 1e6).room_bytes)
    except OSError as error:
        raise InputError(_unwritten(job.folder, error)) from None
    thread = ThreadPoolExecutor(1, "disk")
    try:
        writer.note(**config.camera.model_dump(include={"region"}))
        with interruptible(), suppress(KeyboardInterrupt):
            yield writer, thread
    except OSError as error:
        job.problem = _unwritten(job.folder, error)
    except Fault as fault:
        job.problem = str(fault)
    finally:
        with suppress(KeyboardInterrupt), uninterruptible():
            thread.shutdown()
            job.frames, job.size_bytes, job.span_mm = writer.frames, writer.size_bytes, writer.span_mm
            if writer.frames:
                writer.sync()
            else:
                writer.discard()


def _unwritten(folder: Path, error: OSError) -> str:
    remedy = "Make room, beyond store.min_free_mb" if error.errno == errno.ENOSPC else "Check its permissions"
    return f"{folder}: cannot be written: {error.strerror}. {remedy}, or choose another place."


def from_daemon(config: LineFile, job: RecordingJob) -> None:
    """The frames that it looks at. This process writes them, so the daemon needs no right to the folder."""
    line, copier = config.source.path, None
    recent, status = Recent.of(line), ask(line, "flight-frames")
    frame_ring, ask_at_s, until_s = FrameRing(status["descriptor"]), 0.0, time.monotonic() + job.seconds
    if too_small := [each for each in status["warnings"] if "store.flight_memory_mb" in each]:
        raise Fault(too_small[0])
    with writing(config, job) as (writer, thread):
        copier = Copier(frame_ring, recent, writer, status["newest"] + 1, recent.newest_traffic)
        while writer.frames < job.most_frames and time.monotonic() < until_s and not nobody_reads():
            time.sleep(_COPY_EVERY_S)
            thread.submit(copier.copy, job.most_frames).result()
            job.progress(writer.frames, writer.size_bytes)
            if copier.run_is_over:
                raise Fault("The recipe has changed, or vision has started again. Record the rest in another folder.")
            if time.monotonic() >= ask_at_s:
                ask_at_s = time.monotonic() + _ASK_EVERY_S
                if ask(line, "status")["pids"]["supervisor"] != status["pids"]["supervisor"]:
                    raise Fault("The daemon has started again. Record the rest in another folder.")
    if copier and copier.gaps:
        job.warnings.append(f"The disk fell behind, so the recording has {copier.gaps} gaps. Use a faster disk.")
    if not (job.frames or job.problem):
        job.problem = "The daemon looks at frames only while the belt runs. Start the line, or add --jog."
