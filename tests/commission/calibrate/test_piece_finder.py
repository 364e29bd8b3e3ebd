"""Test pieces in rendered frames."""

import numpy as np
import pytest

from sorter.camera.frames import Frame
from sorter.commission.calibrate.outlets import step
from sorter.commission.calibrate.outlets.piece_finder import PieceFinder
from sorter.commission.session import CalibrationSession
from sorter.core import compiled
from sorter.core.errors import Fault
from sorter.schedule.position import Fix, Track
from sorter.training.dataset.cutouts import turn
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.imager import Imager, Optics
from sorter.virtual.carrier_plan import example_carriage
from sorter.virtual.product.carriage import Loader
from sorter.virtual.product.drawn import draw_seeds
from tests.lines import make_line


class Shown:
    exposure_s = 0

    def __init__(self, scene):
        self._scene, self.format, self.due = scene, scene.optics.format, []

    def take(self, track, now_s):
        return self.due.pop() if self.due else None

    def pixels(self, frame):
        self._scene.expose(frame.belt_mm, 300, raw := np.empty((self.format.height_px, self.format.width_px), np.uint8))
        return raw

    def release(self, frame):
        pass


def watch(config, scene, positions_mm):
    """Each piece, with where the belt was when it was reported."""
    finder, track, seen = PieceFinder(config, camera := Shown(scene)), Track(1), []
    for number, belt_mm in enumerate(positions_mm):
        track.add(Fix(number, belt_mm, 0))
        camera.due.append(Frame(number, belt_mm))
        seen += [(piece, belt_mm) for piece in finder.poll(track, number)]
    return finder, seen


def test_each_piece_on_a_belt_is_reported_once_at_the_centre_line_and_the_seam_and_the_stain_never(tmp_path):
    scene, places = Imager(Optics(720, 540, lap_mm=400), seed=1), [(110.3, 20.1), (131.7, 121.4), (215.2, 70.6)]
    seed = draw_seeds(2, np.random.default_rng(0))[1].rgba
    for place in places:
        scene.put(turn(seed, place[0]), *place)
    _, seen = watch(make_line(tmp_path), scene, np.arange(0, 340, 7.3))
    assert np.array([piece[:2] for piece, _ in seen]) == pytest.approx(np.array(places), abs=0.7)
    assert all(-1 < belt_mm - piece.belt_mm < 8.3 for piece, belt_mm in seen)


@pytest.mark.parametrize(("kind", "model"), [("trays", "drawn-cobs"), ("rollers", "drawn-apples")])
def test_pieces_in_carriers_are_placed_and_the_pitch_is_counted_past_a_missed_pulse(tmp_path, kind, model):
    carriage, optics = example_carriage(kind), OPTICS[kind]
    scene, loader = CarrierImager(optics, carriage, seed=1), Loader(carriage, optics.width_mm, 0, seed=1)
    pieces = [next(loader.fill(carrier, carrier % carriage.lanes)) for carrier in (4, 7)]
    for piece in pieces:
        scene.lay(piece)
    config = make_line(tmp_path, model, camera={"source": "virtual"})
    finder, seen = watch(config, scene, [carriage.centre_mm(carrier) for carrier in range(10) if carrier != 2])
    true = np.array([(piece.belt_mm, piece.across_mm) for piece in pieces])
    assert np.array([piece[:2] for piece, _ in seen]) == pytest.approx(true, abs=1.2)
    assert finder.pitch_mm == pytest.approx(carriage.pitch_mm)


def test_kernels_are_compiled_before_the_belt_can_move(tmp_path, monkeypatch):
    monkeypatch.setattr(compiled, "_kernels", [])

    @compiled.kernel()
    def doubled(number: int) -> int:
        return 2 * number

    def by_hand(config):
        raise Fault("The ports are taken.")

    monkeypatch.setattr(step, "by_hand", by_hand)
    config = make_line(tmp_path, camera={"source": "virtual", "path": None})
    with pytest.raises(Fault, match="ports are taken"):
        step.OUTLETS.run(CalibrationSession(config, None, None))
    assert "compiled" in vars(doubled)
