"""Runs the real daemon against the virtual line. The daemon sees only pixels and serial bytes."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from sorter.config.devices import NONE
from sorter.config.line import LineFile
from sorter.core.images import Floats, Image, draw_box
from sorter.core.line_status import LineStatus
from sorter.devices.profiles import load_profiles
from sorter.pipeline.budget.devices import Notes
from sorter.pipeline.budget.risks import check_risks
from sorter.schedule.spans import Span
from sorter.virtual.camera.imager import Optics
from sorter.virtual.camera_process import DELIVERED, SHOWN, SNAPSHOT
from sorter.virtual.daemon import Document
from sorter.virtual.faults.fault_run import FaultReport, FaultRun, PositionOrigin
from sorter.virtual.faults.injections import FAULTS
from sorter.virtual.line import VirtualLine, open_line
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.piece import Piece
from sorter.virtual.product.stock import Stock
from sorter.virtual.score import Score, good_lost_by_reason, keep_score, match
from sorter.vision.boxes import grown

_RUN_OUT_MM = 20.0
_REGISTERED_BY, _AGREES_MM = 200, 1.5


@dataclass(frozen=True)
class DemoResult:
    score: Score
    pieces: list[Piece]
    daemon: LineStatus
    """The daemon's own last status."""
    log: list[str]
    picture: Image
    fault: FaultReport | None
    verdicts: dict[int, Document]
    """By the index of the piece that each lies on."""
    frames: Floats
    """For each, the belt's position and the moment of its arrival."""
    good_lost: dict[str, int]
    """By reason."""

    @property
    def warnings(self) -> list[str]:
        return [entry for entry in self.log if not entry.startswith("INFO")]


def run_demo(plan: RunPlan, stock: Stock, watch: Callable[[VirtualLine], None]) -> DemoResult:
    with ExitStack() as stack:
        line = open_line(stack, plan, stock, watch)
        config, folder = line.config, line.folder
        fault_run = FaultRun(line, FAULTS[plan.fault.name]) if plan.fault else None
        if fault_run:
            fault_run.run()
        last = _run_out(line)

        pieces, trace = line.finish()
        records = line.daemon.verdicts()
        origins = [PositionOrigin(0, 0, 0), *(fault_run.origins if fault_run else [])]
        # With no encoder, the daemon's millimetres are a little off the belt's, which adds up over a run.
        moved_mm = last["belt_mm"] - origins[-1].daemon_mm
        scale = 1.0
        if plan.channels:  # A chute's position runs only while it sorts.
            origins = _registered(records, origins, pieces)
        elif plan.fault and plan.fault.refresh_s:
            origins = registered_by_inspection(records, pieces, plan.speed_mm_s * plan.fault.refresh_s)
        elif config.encoder.profile == NONE and moved_mm:
            scale = (line.now.belt_mm - origins[-1].belt_mm) / moved_mm
        verdicts = on_the_belt(records, origins, scale)
        if not plan.carriage:
            verdicts[:, 1] -= [plan.effects.aside_mm(belt_mm) for belt_mm in verdicts[:, 0].tolist()]
        (_, frames_mm), *others = _shown_mm(config)
        score = keep_score(pieces, verdicts, frames_mm, plan.optics, others)
        owners = match(pieces, verdicts[:, :2])
        owned = dict(zip(owners.tolist(), records, strict=True))
        reasons = {owner: record["reason"] for owner, record in owned.items()}
        with np.load(folder / SNAPSHOT) as snapshot:
            picture = _annotate(snapshot["raw"], float(snapshot["belt_mm"]), plan.optics, pieces, reasons)
        report = fault_run.report(last, pieces, trace) if fault_run else None
        log = _without_risks(line.daemon.log(), config)
        good_lost = good_lost_by_reason(pieces, verdicts, [record["label"] for record in records])
        return DemoResult(score, pieces, last, log, picture, report, owned, np.load(folder / DELIVERED), good_lost)


def _shown_mm(config: LineFile) -> list[tuple[Span, Floats]]:
    """For each camera, the belt's position in each lit frame."""
    shown = []
    for camera in config.cameras:
        width_mm = camera.region.width_px * camera.mm_per_px if camera.region else math.inf
        shown.append((Span.of(camera, width_mm), np.load(config.resolve(camera.path or ".") / SHOWN)))
    return shown


def registered_by_inspection(
    records: Sequence[Document], pieces: Sequence[Piece], stale_mm: float
) -> list[PositionOrigin]:
    """A count that is up to `stale_mm` behind misplaces each frame by another length, for which the pulses allow."""
    times_s = [record["decided_s"] for record in records]
    firsts = [index for index, time_s in enumerate(times_s) if not index or time_s != times_s[index - 1]]
    return _registered(records, [PositionOrigin(first, 0, stale_mm / 2) for first in firsts], pieces, stale_mm)


def _registered(
    records: Sequence[Document], origins: Sequence[PositionOrigin], pieces: Sequence[Piece], within_mm: float = math.inf
) -> list[PositionOrigin]:
    """Moves each origin, by up to `within_mm`, to where it lays most of its verdicts on pieces."""
    truth, found = np.array([(piece.belt_mm, piece.across_mm) for piece in pieces]), []
    for origin, end in zip(origins, [*(each.first_verdict for each in origins[1:]), len(records)], strict=False):
        shift_mm, shifts_mm = origin.belt_mm - origin.daemon_mm, [np.zeros(0)]
        for record in records[origin.first_verdict : end][:_REGISTERED_BY]:
            shifts_mm.append(truth[np.abs(truth[:, 1] - record["across_mm"]) < _AGREES_MM, 0] - record["belt_mm"])
        ordered = np.sort(np.concatenate(shifts_mm))
        ordered = ordered[np.abs(ordered - shift_mm) <= within_mm]
        if ordered.size:
            ends = np.searchsorted(ordered, ordered + 2 * _AGREES_MM)
            first = int((ends - np.arange(len(ordered))).argmax())
            shift_mm = float(np.median(ordered[first : ends[first]]))
        found.append(PositionOrigin(origin.first_verdict, 0, shift_mm))
    return found


def _without_risks(log: list[str], config: LineFile) -> list[str]:
    """What real hardware could not make safe is for `sorter check` to say, of the user's own file."""
    risks = Notes()
    check_risks(risks, config, load_profiles(config))
    facts = tuple(each.split(": ", 1)[1] for each in risks.warnings)
    return [entry for entry in log if not entry.endswith(facts)]


def _run_out(line: VirtualLine) -> LineStatus:
    """Until the belt is empty or the line has faulted. Ends the daemon, and returns its last status."""
    line.wait(lambda: line.now.finished or line.halted)
    empty_mm = line.now.belt_mm + _RUN_OUT_MM
    line.wait(lambda: line.now.belt_mm > empty_mm or line.halted, 1)
    lived = line.daemon.lives
    last = line.daemon.end()
    if not (last and lived and line.now.fed):
        raise line.daemon.failure("The daemon ended before the run was over" if line.now.fed else "Nothing was sorted")
    return last


def on_the_belt(records: Sequence[Document], origins: Sequence[PositionOrigin], scale: float) -> Floats:
    """Verdicts as `keep_score` takes them, at the belt's true positions."""
    columns = ("belt_mm", "across_mm", "length_mm", "width_mm")
    verdicts = np.array([[*(each[name] for name in columns), bool(each["outlet"])] for each in records]).reshape(-1, 5)
    stated_mm = verdicts[:, 0].copy()
    for first, daemon_mm, belt_mm in origins:
        verdicts[first:, 0] = belt_mm + scale * (stated_mm[first:] - daemon_mm)
    return verdicts


def _annotate(raw: Image, frame_mm: float, optics: Optics, pieces: list[Piece], reasons: dict[int, str]) -> Image:
    """Green rode on, red was ejected, and blue landed in the wrong bin."""
    picture = optics.format.as_rgb(raw)
    for index, piece in enumerate(pieces):
        if abs(piece.belt_mm - frame_mm) < optics.length_mm / 2:
            x_mm, y_mm = piece.across_mm, frame_mm + optics.length_mm / 2 - piece.belt_mm
            box = grown(np.array([x_mm, y_mm] * 2), 1.25 * piece.radius_mm)
            colour = (230, 20, 20) if piece.landed_in else (0, 90, 0)
            wrong = piece.landed_in != piece.belongs_in
            draw_box(picture, box / optics.mm_per_px, reasons.get(index, ""), (0, 40, 255) if wrong else colour)
    return picture
