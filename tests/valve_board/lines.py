"""Lines with valve boards, in simulated time."""

import random

from sorter.virtual.product.piece import Piece
from tests.control.simulation import VIEW, SimulatedPort, Simulation
from tests.lines import make_line
from tests.valve_board.firmware import BAUD, FirmwareWire

BUS = {"valves": {"port": "valves.tty", "baud": BAUD, "parity": "none", "timeout_ms": 20}}
ONE_BOARD = {"profile": "valve-board", "lanes": 24, "unit": 1, "modules": None, "min_pulse_ms": 1}
TWO_BOARDS = ONE_BOARD | {"lanes": 32, "unit": None, "modules": [{"unit": 1}, {"unit": 2}]}
COUNTED_BY_IT = {"profile": "valve-board", "bus": "valves", "unit": 1, "counts_per_mm": 10}


def belt(folder, speed_mm_s=1500, outlet=None, encoder=COUNTED_BY_IT, line=None, bus=BUS):
    line = {"speed_mm_s": speed_mm_s} | (line or {})
    return make_line(folder, line=line, bus=bus, outlet=ONE_BOARD | (outlet or {}), encoder=encoder)


def chute(folder, **tables):
    return make_line(folder, example="chute", **tables)


class BoardLine(Simulation):
    """With `firmware`, the real binary takes the place of the first board. `edges` are that board's."""

    def __init__(self, config, firmware=None, **options):
        self._firmware, self.edges = firmware, []
        super().__init__(config, prepare=self._fit, **options)

    def _fit(self, _):
        self.board = board = self.rig.modules["valves", 1]
        for output, switch in board.wired_to.items():
            board.wired_to[output] = lambda s, on, n=output, switch=switch: (
                self.edges.append((s, n, on)),
                switch(s, on),
            )
        if self._firmware:
            self.board = self.rig.wires["valves"] = FirmwareWire(self._firmware, board, self.now_s)
            self.ports["valves"] = SimulatedPort(self, self.board)
        self.wire = self.rig.wires["valves"]

    def feed(self, from_mm, seconds, rate_hz, reject_share=0.1, spread=0.0, seed=0):
        """Evenly along the belt, and anywhere across it."""
        chance, apart_mm = random.Random(seed), self.rig.config.line.speed_mm_s / rate_hz
        return [
            self.put(
                Piece(
                    from_mm + n * apart_mm,
                    chance.uniform(5, VIEW.width_mm - 5),
                    5,
                    "reject" if chance.random() < reject_share else None,
                    slower_by=chance.uniform(-spread, spread),
                )
            )
            for n in range(round(seconds * rate_hz))
        ]

    def run_past(self, pieces):
        self.run(30, until=lambda: pieces[-1].passed)
        self.run(0.04)
