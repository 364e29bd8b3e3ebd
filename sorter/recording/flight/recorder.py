"""Vision's side. It stands between the loop and the inspector, and between the inspector and the camera, and puts
all that passes on the ring. A frame is copied only if it was looked at, and after its verdicts have gone to control.
"""

import math
import os
import time
from collections.abc import Iterator

from sorter.camera.frames import Frame, FrameSource
from sorter.camera.notes import Notes
from sorter.camera.raw import shape_of
from sorter.camera.recording_writer import FrameHeader
from sorter.core.images import Image
from sorter.core.items import GradedStretch, NotInspected, Result
from sorter.engine.interface import Engine
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.product import Routed
from sorter.recording.flight.conditions import recipe_of, settings_of, stored_view_of
from sorter.recording.flight.entries import CALLS, CHECKPOINT, FRAME, Call, Checkpoint, FrameFields, LoggedStretch
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.flight.state import Snapshots
from sorter.vision.inspector import open_inspector

_PARTS = (
    4  # A frame or a state may take one such part of the frame ring, and there is an opening after each part's frames.
)
_MOST_IDLE_CALLS = 1000
_MOST_BLIND_LOOKS = 3  # In a row. A blind camera has every frame looked at, which would push out what led up to it.


class Recorder:
    """The loop calls its `offer`, `belt_at` and `finish` in place of the `inspector`'s. With no ring, it keeps nothing.

    Calls that look at nothing wait for the next that does, so a line that stands keeps its last looks.
    """

    def __init__(self, frame_ring: FrameRing | None, camera: FrameSource, engine: Engine, judge: ActiveRecipe) -> None:
        self._camera, self._judge, self.engine = camera, judge, engine.description
        self.format, self.stored = camera.format, getattr(camera, "stored", None)
        self._frame_bytes, self.warning = math.prod(shape_of(camera.format)), ""
        if frame_ring and _PARTS * self._frame_bytes > frame_ring.room:
            least_mb = math.ceil(2 * _PARTS * self._frame_bytes / 1e6)
            frame_ring, self.warning = None, f"No frame can be recorded. Raise store.flight_memory_mb to {least_mb}."
        self._frame_ring, self._part_bytes = frame_ring, frame_ring.room // _PARTS if frame_ring else 0
        self._snapshots = Snapshots(self._part_bytes)
        self._graded_by: tuple[Routed, bool] | None = None
        self._run, config = "", judge.routed.config
        self._notes: Notes = {"settings": settings_of(config), "stored_view": stored_view_of(config)}
        self._notes |= config.camera.model_dump(include={"region"})
        self._opening: Checkpoint | None = None
        self._calls: list[Call] = []
        """With the opening before them, what is not on the frame ring yet."""
        self._opening_is_due, self._joined = True, False
        self._since_opening_bytes = self._blind_looks = 0
        self._call: Call | None = None
        self._uncopied: tuple[Frame, Image] | None = None
        self._copied_number: int | None = None
        self._troubled = False
        self._new_lots_mm: list[float] = []
        self.inspector = open_inspector(config, self, engine)

    def offer(self, frame: Frame) -> Iterator[Result]:
        return self._record("offer", _fields(frame), self.inspector.offer(frame))

    def belt_at(self, belt_mm: float) -> Iterator[Result]:
        return self._record("belt_at", float(belt_mm), self.inspector.belt_at(belt_mm))

    def finish(self) -> Iterator[Result]:
        return self._record("finish", None, self.inspector.finish())

    def graded(self, stretch: GradedStretch, packed: list[bytes], belt_mm: float) -> None:
        """Of the result that has just been read."""
        if self._call:
            edges = float(stretch.from_mm), float(stretch.to_mm)
            self._call.stretches.append(
                tuple(LoggedStretch(*edges, time.monotonic(), belt_mm, self._new_lots_mm, packed))
            )
        self._new_lots_mm = []

    def new_lot(self, belt_mm: float) -> None:
        self._new_lots_mm.append(float(belt_mm))

    def audit_waits(self, waits: bool) -> bool:
        if self._call:
            self._call.audits_waited.append(waits)
        return waits

    def open_anew(self) -> None:
        """So that a recording can begin with the next look."""
        self._opening_is_due = True

    def pixels(self, frame: Frame) -> Image:
        self._copy()
        if self._call:
            self._call.read.append(_fields(frame))
        raw = self._camera.pixels(frame)
        self._uncopied = frame, raw
        return raw

    def release(self, frame: Frame) -> None:
        self._copy()
        self._camera.release(frame)

    def close(self) -> None:
        """The camera is closed by whoever opened it."""

    def _record(self, verb: str, argument: FrameFields | float | None, results: Iterator[Result]) -> Iterator[Result]:
        if not self._frame_ring:
            yield from results
            return
        self._open_if_due()
        belt_mm = float(getattr(self.inspector, "belt_mm", -math.inf))
        told = float(self.inspector.speed_mm_s), belt_mm if belt_mm > -math.inf else None
        call = self._call = Call(verb, argument, *told, [], [], [])
        self._troubled = False
        try:
            for result in results:
                self._troubled |= isinstance(result, NotInspected)
                yield result
        finally:  # The frame on which an engine fails is the one that is wanted most.
            self._copy()
            self._call = None
            self._end(call, self._frame_ring)

    def _open_if_due(self) -> None:
        routed, teaching = self._judge.routed, self._judge.teaching
        if not self._graded_by or self._graded_by[0] is not routed or self._graded_by[1] != teaching:
            self._graded_by, self._run, self._joined = (routed, teaching), os.urandom(8).hex(), False
            self._notes = self._notes | {"recipe": recipe_of(routed), "engine": self.engine, "teaching": teaching}
        elif not self._opening_is_due:
            return
        state = self._snapshots.take((self.inspector, self._judge.allowance))
        self._joined &= not self._calls
        self._opening, self._calls, self._new_lots_mm = Checkpoint(self._run, self._joined, self._notes, state), [], []
        self._opening_is_due, self._since_opening_bytes, self._copied_number = False, 0, None

    def _is_one_blind_look_too_many(self, call: Call) -> bool:
        return self._troubled and not call.stretches and self._blind_looks >= _MOST_BLIND_LOOKS

    def _copy(self) -> None:
        uncopied, self._uncopied = self._uncopied, None
        if not (uncopied and self._frame_ring and self._call) or self._is_one_blind_look_too_many(self._call):
            return
        (frame, raw), format = uncopied, self.format
        if frame.number != self._copied_number:
            self._put_opening(self._frame_ring)
            picture = FrameHeader(
                *_fields(frame)[:3], time.monotonic(), format.pixels, format.width_px, format.height_px
            )
            self._frame_ring.append((FRAME, *picture), raw.reshape(-1).data)
            self._copied_number, self._since_opening_bytes = frame.number, self._since_opening_bytes + raw.size

    def _put_opening(self, frame_ring: FrameRing) -> None:
        if self._opening:
            frame_ring.append((CHECKPOINT, *self._opening), self._snapshots.arrays)
            self._opening = None

    def _end(self, call: Call, frame_ring: FrameRing) -> None:
        if not (call.read or call.stretches):
            if call.verb != "belt_at":
                self._calls.append(call)
                self._opening_is_due |= len(self._calls) >= _MOST_IDLE_CALLS
        elif self._is_one_blind_look_too_many(call):
            self._opening_is_due, self._joined = True, False
        else:
            self._put_opening(frame_ring)
            frame_ring.append((CALLS, *map(tuple, self._calls), tuple(call)))
            self._blind_looks = self._blind_looks + 1 if self._troubled and not call.stretches else 0
            self._calls, self._joined = [], True
            self._opening_is_due |= self._since_opening_bytes >= self._part_bytes


def _fields(frame: Frame) -> FrameFields:
    return int(frame.number), float(frame.belt_mm), bool(frame.known_empty), float(frame.unchanged_over_mm)
