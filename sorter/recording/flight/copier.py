"""Copies a running daemon's frame ring and bus traffic into a recording, in a process of its own. It loads no numpy."""

import json
import math
import zlib
from pathlib import Path

from sorter.camera.recording_writer import FrameHeader, RecordingWriter
from sorter.recording.flight import journal
from sorter.recording.flight.entries import CHECKPOINT, FRAME, Call, Checkpoint
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.flight.packed_state import as_npz
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import SWITCHES, TRAFFIC


def first_of_last_run(frame_ring: FrameRing, newest: int) -> int:
    """The number of the oldest checkpoint of the run that this entry belongs to."""
    first, run = newest + 1, None
    for number in reversed(frame_ring.numbers(newest)):
        head = frame_ring.head(number)
        if head and head[0] == CHECKPOINT:
            run = run or Checkpoint(*head[1:]).run
            if run != Checkpoint(*head[1:]).run:
                break
            first = number
    return first


class Copier:
    """It begins at the first checkpoint from entry `first` on. If it falls behind, it goes on from the next one."""

    def __init__(
        self, frame_ring: FrameRing, recent: Recent, writer: RecordingWriter, first: int, after_traffic: int
    ) -> None:
        self._frame_ring, self._recent, self._writer, self._next = frame_ring, recent, writer, first
        self._copied = {journal.TRAFFIC: after_traffic, journal.SWITCHES: 0}
        self._run, self._in_step, self._states = "", False, 0
        self._checkpoint: tuple[Checkpoint, bytes] | None = None
        self._frames: list[tuple[FrameHeader, bytes]] = []
        """With the checkpoint, what waits for the calls that it belongs to."""
        self.gaps = 0
        self.run_is_over = False

    def copy(self, most_frames: float = math.inf) -> None:
        """All that has come since the last call. Raises OSError as the writer does."""
        newest = self._frame_ring.last
        while self._next <= newest and not self.run_is_over and self._writer.frames < most_frames:
            self._take(self._next, most_frames)
            self._next += 1
        for name, section in ((journal.SWITCHES, SWITCHES), (journal.TRAFFIC, TRAFFIC)):
            if rows := list(self._recent.traffic(self._copied[name], section)):
                self._writer.append(name, "".join(json.dumps(journal.traffic_record(*row)) + "\n" for row in rows))
                self._copied[name] = rows[-1][0]

    def _take(self, number: int, most_frames: float) -> None:
        head = self._frame_ring.head(number)
        if head and head[0] == CHECKPOINT:
            checkpoint = Checkpoint(*head[1:])
            self.run_is_over = self._run not in ("", checkpoint.run)
            if self.run_is_over or (self._in_step and checkpoint.joined):
                return
        elif not self._in_step:
            return
        body = self._frame_ring.body(number)
        if head is None or body is None:
            if self._in_step and self._run:
                self.gaps += 1
            self._in_step, self._frames = False, []
        elif head[0] == CHECKPOINT:
            self._in_step, self._checkpoint, self._frames = True, (checkpoint, body), []
        elif head[0] == FRAME:
            self._frames.append((FrameHeader(*head[1:]), body))
        else:
            self._save([Call(*each) for each in head[1:]], most_frames)

    def _save(self, calls: list[Call], most_frames: float) -> None:
        lines, writer = [], self._writer
        if self._checkpoint:
            (checkpoint, state), self._checkpoint = self._checkpoint, None
            if not self._run:
                writer.note(**checkpoint.notes)
                if view := checkpoint.notes["stored_view"]:
                    self._save_view(Path(view["path"]), view["crc32"])
            self._run = checkpoint.run
            if state:
                name = f"state-{self._states}.npz"
                writer.create(name, as_npz(state))
                lines.append(journal.state_line(name))
                self._states += 1
        while self._frames:
            if writer.frames >= most_frames:
                return  # Calls are saved only with all their frames.
            writer.add_frame(*self._frames.pop(0))
        writer.append(journal.CALLS, "".join([*lines, *map(journal.call_line, calls)]))

    def _save_view(self, path: Path, crc32: int) -> None:
        if path.is_file() and zlib.crc32(content := path.read_bytes()) == crc32:
            self._writer.create(path.name, content)
