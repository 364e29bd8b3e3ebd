"""Replays a recording of the daemon from what vision had learned, with the very calls that its loop made."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2

from sorter.camera.frames import DamagedFrame, Frame
from sorter.camera.notes import STORED_VIEW
from sorter.camera.recording import Recording
from sorter.config.line import LineFile
from sorter.core.images import Image
from sorter.core.items import Item, NotInspected, Result
from sorter.pipeline.active_recipe import ActiveRecipe
from sorter.pipeline.product import Product
from sorter.recording.flight.conditions import changed_settings
from sorter.recording.flight.entries import Call
from sorter.recording.flight.journal import Journal, StateFile
from sorter.recording.flight.state import Unfit, restore
from sorter.recording.replay import Account, Listen, Replay, replay
from sorter.vision.belt.inspector import BeltInspector
from sorter.vision.inspector import open_inspector


def retrace(
    config: LineFile, product: Product, recording: Recording, journal: Journal, listen: Listen | None = None
) -> Replay:
    """If what vision had learned cannot be used, it starts afresh, and a warning says why."""
    if changed := changed_settings(config, journal.notes):
        why = f"The line file has changed since this was recorded: {changed}."
    elif journal.notes.get("stored_view") and not (journal.folder / STORED_VIEW).is_file():
        why = f"The daemon's {STORED_VIEW} is not in this recording."
    elif not isinstance(next(journal.calls(), None), StateFile):
        why = "What vision had learned is not in this recording. Raise store.flight_memory_mb for the next."
    else:
        try:
            return _Retracer(config, product, recording, journal, listen).run()
        except Unfit:
            why = "Another version of sorter recorded this."
    outcome = replay(config, product, recording, listen)
    outcome.warnings.insert(0, f"{why} So the belt is learned anew, and verdicts may differ from the live ones.")
    return outcome


def live_verdicts(journal: Journal) -> Replay:
    outcome = Replay()
    for stretch in journal.stretches():
        outcome.add(each.verdict for each in stretch.graded)
    return outcome


def _unmeasured(items: Iterable[Item]) -> list[Item]:
    """A replay may measure what the live run had no need to."""
    return [item._replace(measures=None) for item in items]


class _Kept:
    """A recording's frames under the numbers and in the format that the camera gave them."""

    def __init__(self, recording: Recording, journal: Journal) -> None:
        self._recording, self.close = recording, recording.close
        self._rows = {name.partition(".")[0]: row for row, name in enumerate(recording.names)}
        self._swapped = journal.notes.get("pixels") == "RGB8"
        self.format = replace(recording.format, pixels="RGB8") if self._swapped else recording.format

    def pixels(self, frame: Frame) -> Image:
        if (row := self._rows.get(f"{frame.number:08}")) is None:
            raise DamagedFrame(f"the frame at {frame.belt_mm:.0f} mm is not in the recording")
        raw = self._recording.pixels(frame._replace(number=row))
        return cv2.cvtColor(raw, cv2.COLOR_BGR2RGB) if self._swapped else raw

    def release(self, frame: Frame) -> None:
        """A recording holds no buffer for it."""


class _Retracer:
    def __init__(
        self, config: LineFile, product: Product, recording: Recording, journal: Journal, listen: Listen | None
    ) -> None:
        self._journal, self._engine, self._judge = journal, product.engine, ActiveRecipe(product.routed)
        with_its_view = config.line.model_copy(update={"data_dir": str(journal.folder.absolute())})
        self._inspector = open_inspector(replace(config, line=with_its_view), _Kept(recording, journal), product.engine)
        self._account = Account(self._inspector, self._judge, listen)
        self._account.outcome.frames = len(recording.names)
        notes, now = journal.notes, (product.routed.summary.model_key, product.engine.description)
        self._sees_alike = (notes["recipe"]["model_key"], notes["engine"]) == now and not notes["teaching"]
        self._chooses_alike = self._sees_alike or not isinstance(self._inspector, BeltInspector)
        """With another model, a belt's inspector might ask for frames that were never looked at, and so not kept."""
        self._audits_waited: list[bool] = []
        if isinstance(self._inspector, BeltInspector):
            self._inspector.postpone_audits(lambda: bool(self._audits_waited and self._audits_waited.pop(0)))

    def run(self) -> Replay:
        outcome = self._account.outcome
        outcome.as_live = self._chooses_alike
        for call in self._journal.calls():
            if isinstance(call, StateFile):
                self._finish_chosen()
                self._restore(call)
            else:
                outcome.as_live &= self._repeat(call) if self._chooses_alike else self._offer_chosen(call)
        self._finish_chosen()
        outcome.looks += self._inspector.looks
        return self._account.close()

    def _restore(self, state: StateFile) -> None:
        self._account.outcome.looks += self._inspector.looks
        restore((self._inspector, self._judge.allowance), *self._journal.state(state))
        self._inspector.looks = 0
        if not self._sees_alike:
            self._inspector.prepare(self._engine)()
            self._inspector.rest_model(False)

    def _repeat(self, call: Call) -> bool:
        """Returns whether it reported just what it did then."""
        live, alike = iter(call.stretches), True
        for result in self._results_of(call):
            if isinstance(result, NotInspected):
                for _, frame_mm, *_ in call.read:
                    self._account.expect(frame_mm)
                self._account.take(result)
                continue
            then = next(live, None)
            for belt_mm in then.new_lots_mm if then else ():
                self._judge.new_lot(belt_mm)
            stretch = self._account.take(result)
            assert stretch
            now = stretch.from_mm, stretch.to_mm, _unmeasured(result.items), stretch.verdicts
            graded = then.graded if then else []
            items, verdicts = [each.item for each in graded], [each.verdict for each in graded]
            alike &= then is not None and now == (then.from_mm, then.to_mm, _unmeasured(items), verdicts)
        return alike and next(live, None) is None

    def _results_of(self, call: Call) -> Iterator[Result]:
        inspector, self._audits_waited = self._inspector, call.audits_waited
        inspector.speed_mm_s = call.speed_mm_s
        if isinstance(inspector, BeltInspector):
            inspector.belt_mm = -math.inf if call.belt_mm is None else call.belt_mm
        if call.argument is None:
            return inspector.finish()
        if isinstance(call.argument, float | int):
            return inspector.belt_at(call.argument)
        return inspector.offer(Frame(*call.argument))

    def _offer_chosen(self, call: Call) -> bool:
        for fields in call.read:
            for result in self._results_of(call._replace(argument=fields, belt_mm=None, audits_waited=[])):
                self._account.take(result)
        for belt_mm in (belt_mm for stretch in call.stretches for belt_mm in stretch.new_lots_mm):
            self._judge.new_lot(belt_mm)
        return False

    def _finish_chosen(self) -> None:
        for result in () if self._chooses_alike else self._inspector.finish():
            self._account.take(result)
