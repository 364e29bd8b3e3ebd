import math

from sorter.control.breakdown import MOST_LABELS, OTHER, Breakdown
from sorter.core.counts import Counts
from sorter.core.items import Place, Verdict
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line


def test_labels_lanes_and_volumes_add_up_at_every_moment_and_leave_out_what_was_lost(tmp_path):
    line = Simulation(make_line(tmp_path))
    pieces, counts = line.strew(200, 900, 120, outlets=("reject", None, None)), line.machine.counts

    def adds_up():
        aimed = counts.ejected["reject"] + counts.missed
        assert (sum(counts.lanes["reject"]), sum(counts.accepted_labels.values())) == (aimed, counts.accepted)
        assert sum(counts.labels.values()) == aimed + counts.accepted
        assert (counts.ejected_mm3["reject"], counts.accepted_mm3) == (524 * aimed, 524 * counts.accepted)
        return counts.accepted >= 30

    line.machine.start()
    line.run(30, until=adds_up)
    first = sorted((piece for piece in pieces if piece.belongs_in), key=lambda piece: piece.belt_mm)
    lanes = [math.floor(piece.across_mm / VIEW.width_mm * 32) for piece in first[: sum(counts.lanes["reject"])]]
    assert counts.lanes["reject"] == [lanes.count(lane) for lane in range(32)] and len(lanes) > 5
    line.machine.ledger.void()
    accepted = counts.accepted
    line.strew(line.belt_mm + 300, line.belt_mm + 320, 5, outlets=(None,))
    line.run(5, until=lambda: adds_up() and counts.accepted == accepted + 5)
    assert counts.lost and counts.labels["unknown"] == counts.seen - counts.lost and counts.accepted == accepted + 5


def test_the_labels_of_a_status_are_bounded(tmp_path):
    counts = Counts(ejected={"reject": 0})
    breakdown = Breakdown(make_line(tmp_path).outlets, counts)
    for number in range(2 * MOST_LABELS + 20):
        breakdown.expect(Verdict(Place(number, 0, 1, 1), None, "", label=f"{number // 2} {'x' * 1000}"))
        counts.accepted += 1
    breakdown.settle()
    assert counts.labels.pop(OTHER) == 20 and set(counts.labels.values()) == {2}
    assert max(map(len, counts.labels)) < 100
