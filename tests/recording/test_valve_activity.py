"""What the traffic says of each item is where the virtual line put it."""

from sorter.core.items import Place
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import SWITCHES, Ring
from sorter.recording.recent.tap import Tap
from sorter.recording.valve_activity import ValveState, acted_mm, valve_activity
from sorter.virtual.product.piece import Piece
from tests.carriers import carrier_line
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line


class Tapped(Simulation):
    def __init__(self, config):
        self.ring = Ring.create(0)
        super().__init__(config)

    def restart_control(self):
        super().restart_control()
        self.machine.devices.tap(Tap(self.ring).keep)

    def passage(self, piece, decided_s=0):
        recent, place = Recent(self.ring), Place(piece.belt_mm, piece.across_mm, 10, 10)
        last = [each for _, each in recent.traffic(recent.newest_traffic - 100)]
        return valve_activity(
            place, decided_s, self._config.outlets[0], VIEW.width_mm, recent.traffic(section=SWITCHES), last
        )


def test_a_pulse_a_neighbours_pulse_and_a_purge_are_told_apart_from_no_air(tmp_path):
    line = Tapped(make_line(tmp_path))
    line.unseen_mm = (500, 560)
    reject, beside = line.put(Piece(300, 93, 5, "reject")), line.put(Piece(301, 95, 5, None))
    good, unseen, late = (line.put(Piece(belt_mm, 40, 5, None)) for belt_mm in (300, 530, 700))
    line.run_to(1050)
    met = [line.passage(each).state for each in (reject, beside, good, unseen, late)]
    assert met == [ValveState.PULSE, ValveState.PULSE, ValveState.NOTHING, ValveState.PURGE, ValveState.UNKNOWN]
    assert [each.landed_in for each in (reject, beside, good, unseen)] == ["reject", "reject", None, "reject"]
    pulse = line.passage(reject)
    assert pulse.lanes == [10] and 292 < acted_mm(pulse.opening) < 300 < acted_mm(pulse.closing) < 308
    assert pulse.opening.request in line.ports["valves"].written


def test_every_miss_that_control_counts_shows_in_the_traffic(tmp_path):
    line = Tapped(make_line(tmp_path, line={"most_open_valves": 2}))
    pieces = line.strew(150, 400, 60, outlets=["reject"])
    line.run_to(850)
    hit = [line.passage(each).state is ValveState.PULSE for each in pieces]
    assert hit.count(False) == line.machine.counts.missed > 0
    assert all(piece.landed_in for piece, was_hit in zip(pieces, hit, strict=True) if was_hit)


def test_an_opening_that_got_no_reply_is_not_called_a_pulse(tmp_path):
    line = Tapped(make_line(tmp_path))
    piece = line.put(Piece(300, 93, 5, "reject"))
    line.run_to(692)
    line.ports["valves"].cut = True
    line.run(0.02)
    line.ports["valves"].cut = False
    line.run(0.5)
    found = line.passage(piece)
    assert (found.state, found.problem, piece.landed_in) == (ValveState.UNCONFIRMED, "it did not answer", None)


def test_positions_from_after_a_restart_of_control_are_not_believed(tmp_path):
    line = Tapped(make_line(tmp_path))
    piece = line.put(Piece(150, 93, 5, "reject"))
    line.run_to(100)
    decided_s = line.now_s - 0.2
    line.halt()
    line.restart_control()
    line.run(1)
    line.run_to(line.belt_mm + 700)
    assert line.passage(piece, decided_s).state is ValveState.UNKNOWN


def test_a_pushers_stroke_counts_for_its_own_tray_alone(tmp_path):
    line = Tapped(config := carrier_line(tmp_path, "trays"))
    pitch_mm, outlets = config.carriers.pitch_mm, (None, "reject", None, "reject", "reject", None)
    cobs = [line.put(Piece((3 + n) * pitch_mm, 144, 5, outlet)) for n, outlet in enumerate(outlets)]
    line.run_to(cobs[-1].belt_mm + config.outlets[0].distance_mm + 2 * pitch_mm)
    assert [line.passage(each).state for each in cobs] == [
        ValveState.PULSE if each else ValveState.NOTHING for each in outlets
    ]
