"""A model that was taught from pictures of good cobs or fruit sorts them in their carriers."""

import cv2
import numpy as np
import pytest

from sorter.core.images import write_image
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.training.teach.teacher import read_pictures, teach
from sorter.vision.evidence.classifier import _pictured
from sorter.vision.evidence.interface import Evidence
from tests import carriers


class Photographer(Evidence):
    def __init__(self, folder, format):
        self.folder, self.format, self.count = folder, format, 0

    def classify(self, frame, outlines):
        for each in outlines:
            self.count += 1
            write_image(self.folder / f"{self.count:03}.png", _pictured(frame.raw, self.format, each.points_px, 1).rgb)
        return ()


def film_of(kind, first, last, **options):
    pieces = [carriers.piece(kind, number, seed=100 * first + number) for number in range(first, last + 1)]
    return pieces, carriers.Film(kind, pieces, carriers.pulses(kind, first - 2, last + 5), **options)


@pytest.mark.parametrize(("kind", "shown"), [("trays", 40), ("rollers", 20)])
def test_good_product_passes_and_a_warm_block_is_unfamiliar(kind, shown, tmp_path, monkeypatch):
    config, (_, film) = carriers.carrier_line(tmp_path, kind), film_of(kind, 3, 2 + shown)
    with monkeypatch.context() as patch:
        photographer = Photographer(tmp_path / "good", film.format)
        patch.setattr("sorter.vision.carriers.inspector.open_evidence", lambda *given: photographer)
        carriers.sort(config, film)
    taught = teach(read_pictures(tmp_path / "good", from_the_line=True), tmp_path)
    config.resolve(config.line.recipe).write_text(taught.recipe.read_text())

    block = carriers.piece(kind, 20)

    def add_block(frame, raw):
        optics = film.imager.optics
        centre = np.array([block.across_mm, frame.belt_mm - block.belt_mm]) / optics.mm_per_px + (0, len(raw) / 2)
        first, last = (np.add(centre, each).astype(int).tolist() for each in ((-95, -55), (95, 55)))
        inside = cv2.rectangle(np.zeros_like(raw), first, last, 1, -1)
        wood = np.empty_like(raw)
        film.format.paint(wood, np.array([190, 140, 80]))
        cv2.copyTo(wood, inside, raw)

    pieces, film = film_of(kind, 4, 18, spoil=add_block)
    outcome = replay(config, load_product(config), film)
    assert carriers.verdict_on(outcome, block).label == "unfamiliar"
    assert sum(bool(carriers.verdict_on(outcome, each).outlet) for each in pieces) <= 2
