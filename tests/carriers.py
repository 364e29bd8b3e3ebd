"""Lines of trays and rollers for tests, and frames of them that are rendered as they are asked for."""

import numpy as np

from sorter.camera.frames import DamagedFrame, Frame
from sorter.pipeline.product import load_product
from sorter.recording.replay import replay
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.camera.mount import Mounted
from sorter.virtual.carrier_plan import example_carriage
from sorter.virtual.product.flaws import CarriedItem, Flaw
from sorter.virtual.product.piece import Piece
from tests.lines import make_line

MODELS = {"trays": "drawn-cobs", "rollers": "drawn-apples"}
CARRIAGES = {kind: example_carriage(kind) for kind in MODELS}
_products = {}


def carrier_line(folder, kind, **tables):
    return make_line(folder, MODELS[kind], **tables)


def piece(kind, carrier, *flaws, lane=0, along_mm=0, aside_mm=0, one_view=False, seed=None):
    """Each flaw is a class and a size."""
    carriage = CARRIAGES[kind]
    across_mm = (lane + 0.5) * OPTICS[kind].width_mm / carriage.lanes + aside_mm
    load = CarriedItem(2 * carrier + lane if seed is None else seed, tuple(Flaw(*each) for each in flaws), one_view)
    return Piece(carriage.centre_mm(carrier) + along_mm, across_mm, 30, None, load=load)


def pulses(kind, first, last):
    return [CARRIAGES[kind].centre_mm(carrier) for carrier in range(first, last + 1)]


class Film:
    """`spoil` may change a frame's pixels, or raise. Only its first `empty` frames are said to be empty."""

    def __init__(self, kind, pieces, positions_mm, spoil=lambda frame, raw: None, empty=0, optics=None):
        self.imager = CarrierImager((optics or OPTICS[kind]).flat, CARRIAGES[kind], seed=0)
        self._camera = Mounted(optics, self.imager, seed=0) if optics else self.imager
        self.format, self._positions_mm, self._spoil, self._empty = (
            self._camera.optics.format,
            positions_mm,
            spoil,
            empty,
        )
        self._raw = np.empty((self.format.height_px, self.format.width_px), np.uint8)
        self.held = set()
        for each in pieces:
            self.imager.lay(each)

    def frames(self):
        for number, belt_mm in enumerate(self._positions_mm):
            self.held.add(number)
            yield Frame(number, belt_mm, number < self._empty)

    def pixels(self, frame):
        self._camera.expose(frame.belt_mm, 400, self._raw)
        self._spoil(frame, self._raw)
        return self._raw

    def release(self, frame):
        self.held.remove(frame.number)


def damage(*numbers):
    def spoil(frame, raw):
        if frame.number in numbers:
            raise DamagedFrame("it came in part")

    return spoil


def product(config):
    if config.line.kind not in _products:
        _products[config.line.kind] = load_product(config)
    return _products[config.line.kind]


def sort(config, film):
    outcome = replay(config, product(config), film)
    assert not film.held
    return outcome


def verdict_on(outcome, piece):
    """The one verdict that lies on it, or None."""
    found = [
        each
        for each in outcome.verdicts
        if abs(each.place.belt_mm - piece.belt_mm) < each.place.length_mm / 2
        and abs(each.place.across_mm - piece.across_mm) < each.place.width_mm / 2
    ]
    assert len(found) <= 1
    return found[0] if found else None


def is_purged(outcome, piece):
    return any(low < piece.belt_mm < high for low, high in outcome.uninspected_mm)


def is_ejected(outcome, piece):
    under = (v for v in outcome.verdicts if abs(v.place.belt_mm - piece.belt_mm) < v.place.length_mm / 2)
    return is_purged(outcome, piece) or any(each.outlet == "reject" for each in under)
