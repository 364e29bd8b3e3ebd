"""Vision's side: watches a pipeline, and puts all that it is given on the frame ring.

A frame is copied only if it was looked at, and after its verdicts have gone to control.
"""

import io
import math
import os
import time
from collections.abc import Iterator

from sorter.camera.frames import Frame
from sorter.camera.notes import Notes
from sorter.camera.raw import shape_of
from sorter.camera.recording_writer import FrameHeader
from sorter.core.images import Image
from sorter.core.items import GradedStretch, NotInspected, Result
from sorter.pipeline.pipeline import Pipeline
from sorter.pipeline.product import Routed
from sorter.recording.flight.conditions import recipe_of, settings_of, stored_view_of
from sorter.recording.flight.entries import CALLS, CHECKPOINT, FRAME, Call, Checkpoint, FrameFields, LoggedStretch
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.flight.packed_state import pack_state

_PARTS = 4  # A frame or a state may take one such part of the ring, and a checkpoint follows each part's frames.
_MOST_IDLE_CALLS = 1000
_MOST_BLIND_LOOKS = 3  # In a row. A blind camera has every frame looked at, which would push out what led up to it.


def too_small(ring: FrameRing, pipeline: Pipeline) -> str:
    """A warning, unless the ring can hold the pipeline's frames."""
    least_bytes = _PARTS * math.prod(shape_of(pipeline.inspector.grid.format))
    if least_bytes <= ring.room:
        return ""
    return f"No frame can be recorded. Raise store.flight_memory_mb to {math.ceil(2 * least_bytes / 1e6)}."


class Recorder:
    """Calls that look at nothing wait for the next that does, so a line that stands keeps its last looks."""

    def __init__(self, ring: FrameRing, pipeline: Pipeline) -> None:
        self._ring, self._pipeline = ring, pipeline
        config = pipeline.recipe.routed.config
        self._notes: Notes = {"settings": settings_of(config), "stored_view": stored_view_of(config)}
        self._notes |= config.camera.model_dump(include={"region"})
        self._run = ""
        self._graded_by: tuple[Routed, bool] | None = None
        self._state, self._state_bytes = io.BytesIO(), 0
        self._checkpoint: Checkpoint | None = None
        self._calls: list[Call] = []
        """With the checkpoint before them, what is not on the ring yet."""
        self._checkpoint_is_due, self._joined = True, False
        self._since_checkpoint_bytes = self._blind_looks = 0
        self._call: Call | None = None
        self._troubled = False
        self._uncopied: tuple[Frame, Image] | None = None
        self._copied_number: int | None = None
        self._new_lots_mm: list[float] = []
        pipeline.observe(self)

    def watch(self, verb: str, argument: Frame | float | None, results: Iterator[Result]) -> Iterator[Result]:
        self._checkpoint_if_due()
        inspector = self._pipeline.inspector
        plain_argument = _fields(argument) if isinstance(argument, Frame) else argument
        belt_mm = float(inspector.belt_mm) if inspector.belt_mm > -math.inf else None
        call = self._call = Call(verb, plain_argument, float(inspector.speed_mm_s), belt_mm, [], [], [])
        self._troubled = False
        try:
            for result in results:
                self._troubled |= isinstance(result, NotInspected)
                yield result
        finally:  # The frame on which an engine fails is the one that is wanted most.
            self.pixels_expire()
            self._call = None
            self._end(call)

    def frame_read(self, frame: Frame, raw: Image) -> None:
        if self._call:
            self._call.read.append(_fields(frame))
            self._uncopied = frame, raw

    def pixels_expire(self) -> None:
        uncopied, self._uncopied = self._uncopied, None
        if not (uncopied and self._call) or self._is_one_blind_look_too_many(self._call):
            return
        frame, raw = uncopied
        if frame.number == self._copied_number:
            return
        format = self._pipeline.inspector.grid.format
        header = FrameHeader(*_fields(frame)[:3], time.monotonic(), format.pixels, format.width_px, format.height_px)
        self._put_checkpoint()
        self._ring.append((FRAME, *header), raw.reshape(-1).data)
        self._copied_number = frame.number
        self._since_checkpoint_bytes += raw.size

    def graded(self, stretch: GradedStretch, packed: bytes, belt_mm: float) -> None:
        """Of the result that has just been read."""
        if self._call:
            edges_mm = float(stretch.from_mm), float(stretch.to_mm)
            logged = LoggedStretch(*edges_mm, time.monotonic(), belt_mm, self._new_lots_mm, packed)
            self._call.stretches.append(tuple(logged))
        self._new_lots_mm = []

    def new_lot(self, belt_mm: float) -> None:
        self._new_lots_mm.append(float(belt_mm))

    def audit_waited(self, waited: bool) -> None:
        if self._call:
            self._call.audits_waited.append(waited)

    def checkpoint_soon(self) -> None:
        """So that a recording can begin with the next look."""
        self._checkpoint_is_due = True

    def _checkpoint_if_due(self) -> None:
        routed, teaching = self._pipeline.recipe.routed, self._pipeline.recipe.teaching
        if not self._graded_by or self._graded_by[0] is not routed or self._graded_by[1] != teaching:
            self._graded_by = routed, teaching
            self._run, self._joined = os.urandom(8).hex(), False
            engine = self._pipeline.engine_description
            self._notes = self._notes | {"recipe": recipe_of(routed), "engine": engine, "teaching": teaching}
        elif not self._checkpoint_is_due:
            return
        self._state.seek(0)  # The one buffer is written over.
        pack_state(self._state, self._pipeline.state())
        self._state_bytes = self._state.tell() if _PARTS * self._state.tell() <= self._ring.room else 0
        self._joined &= not self._calls
        self._checkpoint = Checkpoint(self._run, self._joined, self._notes)
        self._calls, self._new_lots_mm = [], []
        self._checkpoint_is_due, self._since_checkpoint_bytes, self._copied_number = False, 0, None

    def _is_one_blind_look_too_many(self, call: Call) -> bool:
        return self._troubled and not call.stretches and self._blind_looks >= _MOST_BLIND_LOOKS

    def _put_checkpoint(self) -> None:
        if self._checkpoint:
            self._ring.append((CHECKPOINT, *self._checkpoint), self._state.getbuffer()[: self._state_bytes])
            self._checkpoint = None

    def _end(self, call: Call) -> None:
        if not (call.read or call.stretches):
            if call.verb != "belt_at":
                self._calls.append(call)
                self._checkpoint_is_due |= len(self._calls) >= _MOST_IDLE_CALLS
        elif self._is_one_blind_look_too_many(call):
            self._checkpoint_is_due, self._joined = True, False
        else:
            self._put_checkpoint()
            self._ring.append((CALLS, *map(tuple, self._calls), tuple(call)))
            was_blind = self._troubled and not call.stretches
            self._blind_looks = self._blind_looks + 1 if was_blind else 0
            self._calls, self._joined = [], True
            self._checkpoint_is_due |= _PARTS * self._since_checkpoint_bytes >= self._ring.room


def _fields(frame: Frame) -> FrameFields:
    return int(frame.number), float(frame.belt_mm), bool(frame.known_empty), float(frame.unchanged_over_mm)
