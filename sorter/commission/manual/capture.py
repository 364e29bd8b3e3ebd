"""Records straight from the camera, with the ports taken for the belt's position."""

import math
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress

from sorter.camera.frames import DamagedFrame, Frame, LiveSource
from sorter.camera.raw import shape_of
from sorter.camera.recording_writer import FrameHeader, RecordingWriter
from sorter.camera.sources import open_camera
from sorter.camera.tally import lost_frames
from sorter.commission.manual.by_hand import HandLine, by_hand
from sorter.commission.manual.record import RecordingJob, writing
from sorter.config.camera import CameraConfig
from sorter.config.line import LineFile
from sorter.config.recipe import load_recipe
from sorter.control.manual import LONGEST_RUN_S, BeltRun, Ending
from sorter.core.errors import Fault, InputError
from sorter.core.items import NotInspected
from sorter.grade.library import Library

_IDLE_S = 0.002
_WAITING_BYTES = 48_000_000


def from_camera(config: LineFile, job: RecordingJob, every_mm: float = 0, jog_mm_s: float | None = None) -> None:
    """The belt is driven only with `jog_mm_s`, and is stopped before anything waits for the disk."""
    with writing(job, [config]) as ((writer,), thread):
        with by_hand(config) as line, closing(open_camera(_as_exposed_by_recipe(config, job), config.line)) as camera:
            job.warnings += line.warnings
            capture = _Capture(camera, writer, thread, job, every_mm)
            with suppress(KeyboardInterrupt):
                capture.run(line, jog_mm_s)
        thread.submit(capture.raise_any_refusal).result()
    if not (job.frames or job.problem):
        job.problem = "No frame came. A triggered camera, like a recording, gives them as the belt moves. Add --jog."


def _as_exposed_by_recipe(config: LineFile, job: RecordingJob) -> CameraConfig:
    """Frames are often recorded to make a first model, so a recipe that is not sound yet is no obstacle."""
    try:
        choice = Library(config).chosen()
        exposure_us = load_recipe(choice.path, choice.text)[0].exposure_us or config.camera.exposure_us
    except InputError:
        job.warnings.append("The recipe cannot be read, so the exposure is the line file's. See `sorter check`.")
        return config.camera
    return config.camera.model_copy(update={"exposure_us": exposure_us})


class _Capture:
    def __init__(
        self,
        camera: LiveSource,
        writer: RecordingWriter,
        thread: ThreadPoolExecutor,
        job: RecordingJob,
        every_mm: float,
    ) -> None:
        self._camera, self._writer, self._thread, self._job, self._every_mm = camera, writer, thread, job, every_mm
        self._frame_bytes = math.prod(shape_of(camera.format))
        self._writes: deque[tuple[Future[None], bytearray]] = deque()
        self._refusal: OSError | None = None
        self._taken, self._last_mm = 0, -math.inf
        self._troubles: set[str] = set()

    def run(self, line: HandLine, jog_mm_s: float | None) -> None:
        job, camera = self._job, self._camera
        until_s = time.monotonic() + job.seconds
        if jog_mm_s:
            line.run(BeltRun(jog_mm_s, min(job.seconds, LONGEST_RUN_S)))
        while self._taken < job.most_frames and (now_s := time.monotonic()) < until_s and not camera.exhausted:
            self.raise_any_refusal()
            if jog_mm_s and not line.running:
                break
            if len(self._writes) * self._frame_bytes > _WAITING_BYTES and not self._writes[0][0].done():
                self._warn("slow-disk", "The disk fell behind, so frames may be missing. Save fewer, with --every-mm.")
                frame = None
            else:
                frame = camera.take(line.track, now_s)
            if isinstance(frame, Frame):
                self._keep(frame, now_s)
            elif frame:
                self._warn_of(frame)
            line.sleep(0 if frame else _IDLE_S)
            job.progress(self._writer.frames, self._writer.size_bytes)
        if line.report.ending is Ending.STALLED:
            raise Fault("The encoder does not count, so the belt was stopped. Run `sorter doctor`.")
        if line.report.jumps:
            self._warn("jump", "The encoder's count jumped, so positions may be wrong. Run `sorter doctor`.")

    def raise_any_refusal(self) -> None:
        if self._refusal:
            raise self._refusal

    def _keep(self, frame: Frame, now_s: float) -> None:
        format = self._camera.format
        try:
            if frame.known_empty or abs(frame.belt_mm - self._last_mm) >= self._every_mm:
                raw, reusable = self._camera.pixels(frame), self._writes and self._writes[0][0].done()
                buffer = self._writes.popleft()[1] if reusable else bytearray(self._frame_bytes)
                buffer[:] = raw.reshape(-1).data
                size = format.pixels, format.width_px, format.height_px
                picture = FrameHeader(self._taken, float(frame.belt_mm), frame.known_empty, now_s, *size)
                self._writes.append((self._thread.submit(self._write, picture, buffer), buffer))
                self._taken, self._last_mm = self._taken + 1, frame.belt_mm
        except DamagedFrame as damage:
            self._warn_of(lost_frames(str(damage)))
        finally:
            self._camera.release(frame)

    def _write(self, picture: FrameHeader, buffer: bytearray) -> None:
        try:
            if not self._refusal:
                self._writer.add_frame(picture, buffer)
        except OSError as error:
            self._refusal = error

    def _warn_of(self, trouble: NotInspected) -> None:
        self._warn(trouble.alarm.code, str(trouble.alarm))

    def _warn(self, kind: str, text: str) -> None:
        if kind not in self._troubles:
            self._troubles.add(kind)
            self._job.warnings.append(text)
