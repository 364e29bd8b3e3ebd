from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import SWITCHES, Ring
from sorter.recording.recent.tap import Tap
from sorter.virtual.product.piece import Piece
from tests.control.simulation import Simulation
from tests.lines import make_line


def tapped(folder):
    line, ring = Simulation(make_line(folder)), Ring.create(0)
    line.machine.devices.tap(Tap(ring).keep)
    return line, Recent(ring)


def test_every_frame_that_is_sent_is_kept_with_what_came_back(tmp_path):
    line, recent = tapped(tmp_path)
    line.ports["motion"].echoes = True
    line.run(0.5)
    line.ports["valves"].cut = True
    line.run(0.5)
    for bus, port in line.ports.items():
        kept = [each.request for _, each in recent.traffic() if each.bus == bus and each.request]
        assert len(kept) > 5 and kept in (port.written[-len(kept) :], port.written[-len(kept) - 1 : -1])
    last = {each.bus: each for _, each in recent.traffic()}
    assert (last["valves"].received, last["valves"].problem) == (b"", "it did not answer")
    assert last["motion"].received.startswith(last["motion"].request) and not last["motion"].problem
    assert not list(recent.traffic(after=recent.newest_traffic))


def test_a_pulse_is_kept_apart_from_the_polls(tmp_path):
    line, recent = tapped(tmp_path)
    line.put(Piece(300, 94.5, 5, "reject"))
    line.run_to(750)
    *_, opening, closing = (each.switching for _, each in recent.traffic(section=SWITCHES))
    assert (opening.open, closing.open) == (1 << 10, 0) and 292 < opening.item_mm < 300 < closing.item_mm < 308
