"""A run over a recording of the daemon: from what vision had learned, with the very calls that its loop made.

Under another recipe the same items are graded anew. With another model or engine it starts from what was learned, and
looks at the frames that were kept. If keys that vision reads have changed, or the form of its state, it warns and
learns the belt anew. Pulses are not replayed: `why` reads them from the traffic.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import cv2

from sorter.camera.frames import DamagedFrame, Frame
from sorter.camera.recording import Recording
from sorter.config.line import LineFile
from sorter.core.images import Image
from sorter.core.items import GradedStretch, Item, NotInspected, Result
from sorter.pipeline.api import SortRun
from sorter.pipeline.product import Product
from sorter.recording.flight.conditions import changed_settings
from sorter.recording.flight.entries import Call, LoggedStretch
from sorter.recording.flight.journal import Journal, StateFile
from sorter.recording.flight.state import load_state
from sorter.vision.view.stored_view import view_path

OTHER_VERSION = "Another version of sorter recorded this."


def why_not_repeatable(config: LineFile, journal: Journal) -> str:
    """Empty if it can be repeated, as far as that shows before its state is read."""
    if changed := changed_settings(config, journal.notes):
        return f"The line file has changed since this was recorded: {changed}."
    view_name = view_path(config).name
    if journal.notes.get("stored_view") and not (journal.folder / view_name).is_file():
        return f"The daemon's {view_name} is not in this recording."
    first = next(journal.calls(), None)
    if not isinstance(first, StateFile):
        return "What vision had learned is not in this recording. Raise store.flight_memory_mb for the next."
    return "" if first.name.endswith(".npz") else OTHER_VERSION


class _LiveFrames:
    """A recording's frames under the numbers and in the format that the camera gave them."""

    def __init__(self, recording: Recording, journal: Journal) -> None:
        self._recording = recording
        self.frames, self.release, self.close = recording.frames, recording.release, recording.close
        self._rows = {name.partition(".")[0]: row for row, name in enumerate(recording.names)}
        self._swapped = journal.notes.get("pixels") == "RGB8"
        self.format = replace(recording.format, pixels="RGB8") if self._swapped else recording.format

    def pixels(self, frame: Frame) -> Image:
        row = self._rows.get(f"{frame.number:08}")
        if row is None:
            raise DamagedFrame(f"the frame at {frame.belt_mm:.0f} mm is not in the recording")
        raw = self._recording.pixels(frame._replace(number=row))
        return cv2.cvtColor(raw, cv2.COLOR_BGR2RGB) if self._swapped else raw


class FlightRun(SortRun):
    def __init__(self, config: LineFile, product: Product, recording: Recording, journal: Journal) -> None:
        with_its_view = config.line.model_copy(update={"data_dir": str(journal.folder.absolute())})
        super().__init__(replace(config, line=with_its_view), product, _LiveFrames(recording, journal))
        self.frames = len(recording.names)
        self._journal, self._engine, self._inspector = journal, product.engine, self.pipeline.inspector
        model_then = journal.notes["recipe"]["model_key"], journal.notes["engine"], journal.notes["teaching"]
        self._same_model = model_then == (product.routed.summary.model_key, product.engine.description, False)
        self._same_calls = self._same_model or not self._inspector.chooses_frames
        """With another model, an inspector might ask for frames that were never looked at, and so not kept."""
        self.as_live = self._same_calls
        """Whether every stretch, score and verdict has come out as it did then."""
        self._live: LoggedStretch | None = None
        self._audits_waited: list[bool] = []
        self._inspector.postpone_audits(lambda: bool(self._audits_waited and self._audits_waited.pop(0)))

    def _graded(self) -> Iterator[tuple[Sequence[Item], GradedStretch]]:
        for items, stretch in super()._graded():
            self.as_live &= self._live is not None and _is_alike(self._live, *self.pipeline.span.placed(items, stretch))
            yield items, stretch

    def _results(self) -> Iterator[Result]:
        for call in self._journal.calls():
            if isinstance(call, Call):
                yield from self._repeat(call) if self._same_calls else self._offer_what_was_read(call)
                continue
            if not self._same_calls:
                yield from self.pipeline.finish()
            self.pipeline.restore(load_state(self._journal.folder / call.name))
            if not self._same_model:
                self._inspector.prepare(self._engine)()
                self._inspector.rest_model(False)
        if not self._same_calls:
            yield from self.pipeline.finish()

    def _repeat(self, call: Call) -> Iterator[Result]:
        live = iter(call.stretches)
        for result in self._make(call):
            if isinstance(result, NotInspected):
                for fields in call.read:
                    self._expect(Frame(*fields).belt_mm)
            else:
                self._live = next(live, None)
                self._begin_lots([self._live] if self._live else [])
            yield result
        self.as_live &= next(live, None) is None

    def _offer_what_was_read(self, call: Call) -> Iterator[Result]:
        for fields in call.read:
            yield from self._make(call._replace(argument=fields, belt_mm=None, audits_waited=[]))
        self._begin_lots(call.stretches)

    def _make(self, call: Call) -> Iterator[Result]:
        self._audits_waited = call.audits_waited
        self._inspector.speed_mm_s = call.speed_mm_s
        self._inspector.belt_mm = -math.inf if call.belt_mm is None else call.belt_mm
        if call.argument is None:
            return self.pipeline.finish()
        if isinstance(call.argument, float | int):
            return self.pipeline.belt_at(call.argument)
        return self.pipeline.offer(Frame(*call.argument))

    def _begin_lots(self, stretches: Iterable[LoggedStretch]) -> None:
        for stretch in stretches:
            for belt_mm in stretch.new_lots_mm:
                self.pipeline.recipe.new_lot(belt_mm)


def _unmeasured(item: Item) -> Item:
    return item._replace(measures=None, colours=())


def _is_alike(live: LoggedStretch, items: Sequence[Item], stretch: GradedStretch) -> bool:
    """A replay may measure what the live run had no need to."""
    then = [(_unmeasured(item), verdict) for item, verdict, _ in live.graded]
    now = [(_unmeasured(item), verdict) for item, verdict in zip(items, stretch.verdicts, strict=True)]
    return (live.from_mm, live.to_mm, then) == (stretch.from_mm, stretch.to_mm, now)
