"""A file whose room is taken beforehand, so that what the database refuses on a full disk outlasts the daemon.

It has two halves, which are written in turn, so a power cut spoils at most the newer.
"""

import json
import mmap
import os
import struct
import zlib
from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from sorter.store.events import Cut, Dropped, Entry, Event, Sample, Stamp
from sorter.store.totals import pack, unpack
from sorter.store.writer import RunProgress

_HALF_BYTES = 1 << 18
_HEAD = struct.Struct("<QII")  # The number of the write, and its text's length and checksum.
_KINDS = {kind.__name__: kind for kind in get_args(Event)}


class Unsaved(NamedTuple):
    """What a `Writer` for this run has still to be told."""

    token: str
    progress: RunProgress
    entries: Sequence[Entry]


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"

    def take_room(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(bytes(max(2 * _HALF_BYTES - file.tell(), 0)))

    def read(self) -> list[Unsaved]:
        """The oldest run first."""
        return [_from_json(*run) for run in json.loads(self._latest()[1])]

    def write(self, runs: Sequence[Unsaved]) -> bool:
        """Returns whether they are on the disk. If they do not fit, their counts are kept without their events."""
        texts = (_text(runs), _text([run._replace(entries=[]) for run in runs]))
        text = next((each for each in texts if _HEAD.size + len(each) <= _HALF_BYTES), None)
        number = self._latest()[0] + 1
        try:
            with self._path.open("r+b") as file:
                if text is None or os.fstat(file.fileno()).st_size < 2 * _HALF_BYTES:
                    return False
                # A limit on the size of files would refuse even a write in place, but leaves a mapping alone.
                with mmap.mmap(file.fileno(), _HALF_BYTES, offset=number % 2 * _HALF_BYTES) as half:
                    half.write(_HEAD.pack(number, len(text), zlib.crc32(text)) + text)
                    half.flush()
        except OSError:
            return False
        return True

    def _latest(self) -> tuple[int, bytes]:
        try:
            content = self._path.read_bytes()
        except OSError:
            content = b""
        whole = [(0, b"[]")]
        for start in (0, _HALF_BYTES) if len(content) >= 2 * _HALF_BYTES else ():
            number, length, checksum = _HEAD.unpack_from(content, start)
            text = content[start + _HEAD.size :][:length]
            if text and zlib.crc32(text) == checksum:
                whole.append((number, text))
        return max(whole)


def _text(runs: Sequence[Unsaved]) -> bytes:
    return json.dumps([_to_json(run) for run in runs]).encode()


def _to_json(run: Unsaved) -> list[Any]:
    """A sample keeps its place among the entries, as one that was dropped."""
    progress, entries = run.progress, []
    for entry in run.entries:
        kept = Entry.of(Dropped(0, 1), entry.stamp) if entry.kind is Sample else entry
        values = {name: each.decode() if isinstance(each, bytes) else each for name, each in kept.values.items()}
        entries.append([kept.kind.__name__, values, astuple(kept.stamp)])
    return [run.token, astuple(progress.stamp), pack(progress.totals), progress.entries, progress.closed, entries]


def _from_json(token: str, stamp: list[Any], totals: str, made: int, closed: bool, rows: list[Any]) -> Unsaved:
    entries = []
    for kind, values, when in rows:
        entry = Entry(_KINDS[kind], values, Stamp(*when))
        entries.append(replace(entry, values={"totals": values["totals"].encode()}) if entry.kind is Cut else entry)
    return Unsaved(token, RunProgress(Stamp(*stamp), unpack(totals), made, closed), entries)
