"""The virtual chute's product and cameras, through the deciding code, in simulated time."""

from dataclasses import replace

import numpy as np

import sorter
from sorter.config.line import load_line
from sorter.core.items import GradedStretch
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span
from sorter.virtual.camera.chute_imager import ChuteImager
from sorter.virtual.chute_plan import chute_plan
from sorter.virtual.demo import _registered
from sorter.virtual.faults.fault_run import PositionOrigin
from sorter.virtual.line_file import write_line
from sorter.virtual.product.chute_feeder import SPEED_SPREAD, ChuteFeeder
from sorter.virtual.product.stock import load_stock
from sorter.virtual.score import match


def test_a_defect_on_either_side_is_rejected_and_each_item_has_one_verdict(tmp_path):
    plan, stock = chute_plan().exposed_briefly(), load_stock(None, None, 0, "chute")
    optics, stock = replace(plan.optics, width_px=960), replace(stock, cutouts=stock.cutouts[:80])
    line = write_line(tmp_path, replace(plan, optics=optics), stock)
    feeder = ChuteFeeder(stock.kinds(optics.mm_per_px), 0.3, optics.width_mm, 0, plan.effects, channels=16)
    pieces = [feeder.drop(belt_mm) for belt_mm in np.arange(300, 1300, 7.0)]
    merger, verdicts = Merger([Span(0, optics.width_mm)] * 2, ["reject"]), []
    for camera, mount in enumerate(plan.cameras):
        imager = ChuteImager(optics, stock.cutouts, plan.speed_mm_s, mount.from_back, 0, plan.effects)
        for piece in pieces:
            imager.put(piece)

        def frames(imager=imager):
            for belt_mm in range(0, 1600, 108):
                imager.expose(belt_mm, plan.speed_mm_s, frame := np.empty((720, 960), np.uint8))
                yield frame, belt_mm

        side = [verdict for _, verdict in sorter.Sorter(line).sort(frames(), camera=mount.name)]
        verdicts += [item.verdict for item in merger.add(GradedStretch(0, 1600, side, camera=camera))]
    owners = match(pieces, np.array([verdict.place[:2] for verdict in verdicts])).tolist()
    assert sorted(owners) == list(range(len(pieces))) and load_line(line).is_chute
    wrong = [pieces[n] for n, verdict in zip(owners, verdicts, strict=True) if verdict.outlet != pieces[n].belongs_in]
    assert len(wrong) <= 2 and not any(piece.belongs_in for piece in wrong)
    shows_in_front = {bool(stock.belongs_in[stock.cutouts[p.cutout].class_index]) for p in pieces if p.one_sided}
    assert shows_in_front == {True, False} and 0 < max(abs(piece.slower_by) for piece in pieces) <= SPEED_SPREAD

    logged = [{"belt_mm": each.place.belt_mm - 777, "across_mm": each.place.across_mm} for each in verdicts]
    assert abs(_registered(logged, [PositionOrigin(0, 0, 0)], pieces)[0].belt_mm - 777) < 0.5
