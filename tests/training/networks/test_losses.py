"""Box losses, assignment and the heads, against their formulas."""

import math

import pytest
import torch

from sorter.training.loss import CompleteIouLoss, Targets, WiseIouLoss
from sorter.training.networks.assignment import PyramidLevel, by_alignment, by_shape
from sorter.training.networks.heads import AnchorFreeHead, AnchorHead, Gains, cell_centres, distribution_loss

# They share 1 of 11. Their centres are √5 apart, and the box around both has a diagonal of √34.
FOUND, WANTED = torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[1.0, 1, 5, 3]])
LOG_2 = math.log(2)


def labels(*items):
    """One image's (class, x1, y1, x2, y2), and a row of padding that covers everything."""
    rows = torch.tensor([[*items, (-1, 0, 0, 64, 64)]])
    return Targets(rows[..., 1:].float(), rows[..., 0].long())


def test_ciou_by_hand():
    shape = 4 / math.pi**2 * (math.atan(2) - math.atan(1)) ** 2
    assert CompleteIouLoss()(FOUND, WANTED).item() == pytest.approx(10 / 11 + 5 / 34 + shape**2 / (10 / 11 + shape))
    assert CompleteIouLoss()(WANTED, WANTED).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("oddness", "focus"), [(3, 1), (1, 1.9**2 / 3), (5, 5 / 3 / 1.9**2)])
def test_wise_iou_by_hand(oddness, focus):
    loss = WiseIouLoss().eval()
    loss.usual.fill_(10 / 11 / oddness)
    assert loss(FOUND, WANTED).item() == pytest.approx(focus * math.exp(5 / 34) * 10 / 11, rel=1e-5)


def test_wise_iou_takes_no_gradient_through_its_focus_or_the_diagonal():
    loss, found = WiseIouLoss().eval(), FOUND.clone().requires_grad_()
    loss.usual.fill_(10 / 33)
    loss(found, WANTED).backward()
    # As x1 grows, the squared distance falls at a rate of 2, and so does the union.
    assert found.grad[0, 0].item() == pytest.approx(math.exp(5 / 34) * (-2 / 34 * 10 / 11 - 2 / 121), rel=1e-5)


def test_wise_iou_keeps_its_mean_in_the_state_and_moves_it_only_in_training():
    loss = WiseIouLoss()
    loss(FOUND, WANTED), loss(FOUND[:0], WANTED[:0]), loss.eval()(FOUND, WANTED)
    assert loss.state_dict()["usual"].item() == pytest.approx(0.99 + 0.01 * 10 / 11)
    loss.train()(FOUND * math.nan, WANTED)
    assert loss(FOUND, WANTED).isfinite()


@pytest.mark.parametrize("loss", [CompleteIouLoss, WiseIouLoss])
def test_a_box_of_no_size_has_a_gradient(loss):
    found = torch.tensor([[3.0, 3, 3, 3], [0, 0, 0, 0]], requires_grad=True)
    loss()(found, torch.tensor([[1.0, 1, 5, 3], [0, 0, 0, 0]])).sum().backward()
    assert found.grad.isfinite().all()


def test_the_distribution_loss_by_hand():
    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().expand(1, 4, 4)
    sides = [0.75 * math.log(0.2) + 0.25 * math.log(0.3), math.log(0.1), math.log(0.3), math.log(0.4)]
    assert distribution_loss(logits, torch.tensor([[1.25, 0, 2, 99]])).item() == pytest.approx(-sum(sides) / 4)


def aligned(corners, scores, *items):
    """On one row of 8 px cells, with one class."""
    cells = cell_centres(torch.zeros(1, 1, 1, len(corners))) * 8
    corners, scores = torch.tensor(corners).float().T[None], torch.tensor([[scores]])
    matches, wanted = by_alignment(cells, corners, scores, labels(*items), 8)
    return dict(
        zip(matches.candidate.tolist(), zip(matches.boxes[:, 0].tolist(), wanted.tolist(), strict=True), strict=True)
    )


def test_alignment_by_hand():
    # Overlaps of 0.8 and 0.4. The third cell has the best box, and lies outside the item.
    found = aligned([(0, 0, 16, 10), (0, 0, 16, 20), (0, 0, 16, 8)], [0.16, 0.64, 1.0], (0, 0, 0, 16, 8))
    assert found == {0: (0, pytest.approx(0.8)), 1: (0, pytest.approx(0.8 * (0.8 * 0.4**6) / (0.4 * 0.8**6)))}


def test_alignment_takes_the_best_ten_cells():
    scores = [0.5] * 12
    scores[3] = scores[7] = 0.1
    assert set(aligned([(0, 0, 96, 8)] * 12, scores, (0, 0, 0, 96, 8))) == set(range(12)) - {3, 7}


def test_a_cell_in_two_items_goes_to_the_one_that_it_overlaps_most():
    found = aligned([(0, 0, 16, 8), (8, 0, 22, 8), (8, 0, 24, 8)], [0.5] * 3, (0, 0, 0, 16, 8), (0, 8, 0, 24, 8))
    assert [found[cell][0] for cell in range(3)] == [0, 8, 8]


def test_a_speck_between_cell_centres_still_has_a_cell():
    assert set(aligned([(0, 0, 16, 8)] * 2, [0.5] * 2, (0, 9, 5, 11, 7))) == {1}


@pytest.mark.parametrize(
    ("box", "candidates"),
    [
        # 20×20 about (18, 22): cell (2, 2) with its left and lower neighbours at stride 8, for the first anchor.
        # At stride 16, cell (1, 1) with its left and upper ones, for the first anchor again.
        ((8, 12, 28, 32), [9, 10, 14, 32 + 1, 32 + 2, 32 + 3]),
        ((0, 0, 6, 6), [0]),  # In the corner, with no neighbours.
        ((0, 30, 32, 32), [13, 14]),  # Too flat for any anchor, and nearest to the first.
    ],
)
def test_anchors_are_assigned_by_shape(box, candidates):
    anchors = torch.tensor([[(10.0, 10), (5, 40)], [(40, 40), (80, 20)]])
    matches = by_shape(anchors, [PyramidLevel(8, 4, 4), PyramidLevel(16, 2, 2)], labels((1, *box)))
    assert sorted(matches.candidate.tolist()) == candidates
    assert set(matches.classes.tolist()) == {1}


def speaking(head, *biases):
    """The head with each last layer giving the same numbers everywhere."""
    for layer, bias in zip(head.last_layers(), biases, strict=True):
        layer.weight.data.zero_()
        layer.bias.data[:] = torch.as_tensor(bias)
    return head.eval()


def test_the_anchor_free_head_by_hand():
    sides = torch.full((4, 16), -50.0)
    sides[:, :2] = 0  # Half on 0 and half on 1: each cell's box is the cell.
    head = speaking(AnchorFreeHead([1], [8], 2, (1, 1)), sides.flatten(), [0, math.log(3)])
    loss, output = head.loss_and_output([torch.zeros(1, 1, 1, 2)], labels((1, 2, 2, 6, 6)))
    assert output[0].T.flatten().tolist() == pytest.approx([4, 4, 8, 8, 0.5, 0.75, 12, 4, 8, 8, 0.5, 0.75])
    # The first cell alone is matched, with an overlap of 1/4.
    naming = 2 * LOG_2 - math.log(0.25) - (0.25 * math.log(0.75) + 0.75 * math.log(0.25))
    assert loss.item() == pytest.approx(0.5 * naming + 0.25 * (7.5 * 0.75 + 1.5 * LOG_2), rel=1e-5)


@pytest.mark.parametrize("wise", [False, True])
def test_the_anchor_head_by_hand(wise):
    # Sigmoids of 3/4 and 1/2: x = (1.5 − 0.5 + column) × 32, y = (1 − 0.5) × 32, width = 1.5² × 16, height = 36.
    head = AnchorHead([1], [[(16, 36)]], 2, Gains(0.05, 0.3, 0.7, [4]), wise)
    head = speaking(head, [math.log(3), 0, math.log(3), 0, math.log(3), 0, -math.log(3)])
    loss, output = head.loss_and_output([torch.zeros(1, 1, 1, 2)], labels((0, 2, 10, 14, 22), (-1, 0, 0, 1, 1)))
    assert output[0].T.flatten().tolist() == pytest.approx(
        [x for column in (32, 64) for x in (column, 16, 36, 36, 3 / 8, 3 / 16)]
    )
    # The first cell alone is matched. Its box just touches the item: 24 px apart, in a hull of 48×36.
    apart = 24**2 / (48**2 + 36**2)
    box = 1.9**2 / 3 * math.exp(apart) if wise else 1 + apart
    naming, objectness = (LOG_2 - math.log(0.75)) / 2, -math.log(0.25)
    assert loss.item() == pytest.approx(3 * (0.05 * box + 0.3 * naming) + 0.7 * 4 * objectness, rel=1e-5)


def test_objectness_is_trained_towards_the_overlap():
    head = speaking(AnchorHead([1], [[(20, 20)]], 1, Gains(0, 0, 1, [1]), False), [0, 0, 0, 0, math.log(3), 0])
    loss, _ = head.loss_and_output([torch.zeros(1, 1, 1, 1)], labels((0, 11, 11, 21, 21)))
    assert loss.item() == pytest.approx(-(0.25 * math.log(0.75) + 0.75 * math.log(0.25)), rel=1e-5)
