"""Coverage by camera and lane."""

import pytest

from sorter.control.machine import Machine
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.devices.profiles import load_profiles
from sorter.schedule.spans import Span
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line

SIDE_BY_SIDE, FACING = [(0, 144), (144, 288)], [(0, 288), (0, 288)]


class TwoCameras(Simulation):
    """Both report every item, but the second says nothing of the belt in `blind_mm`."""

    def __init__(self, config, across_mm, blind_mm):
        self._across_mm, self._blind_mm = across_mm, blind_mm
        super().__init__(config)

    def restart_control(self):
        config = self.rig.config
        self.machine = Machine(
            config, load_profiles(config), VIEW, self.ports, spans=[Span(*each) for each in self._across_mm]
        )
        inspected = self.machine.inspected

        def by_both(stretch, now_s):
            inspected(stretch, now_s)
            if stretch.to_mm < self._blind_mm[0] or stretch.from_mm > self._blind_mm[1]:
                inspected(stretch._replace(camera=1), now_s)

        self.machine.inspected = by_both


@pytest.mark.parametrize(("across_mm", "purged_from_mm"), [(SIDE_BY_SIDE, 144), (FACING, 0)])
def test_a_blind_camera_purges_its_own_lanes_and_no_other_vouches_for_them(tmp_path, across_mm, purged_from_mm):
    line = TwoCameras(make_line(tmp_path), across_mm, blind_mm=(400, 600))
    unseen, seen = line.strew(400, 600, 40, outlets=[None]), line.strew(700, 800, 20, outlets=[None])
    line.run_to(1300)
    assert [bool(piece.landed_in) for piece in unseen] == [piece.across_mm > purged_from_mm for piece in unseen]
    assert not any(piece.landed_in for piece in seen) and not line.machine.counts.leaked_mm


def test_a_restarted_camera_counts_what_only_its_neighbour_had_passed(tmp_path):
    line = TwoCameras(make_line(tmp_path), SIDE_BY_SIDE, blind_mm=(0, 0))
    machine = line.machine

    def report(camera, to_mm, *places):
        verdicts = [Verdict(Place(*place, 10, 10), None, "") for place in places]
        Machine.inspected(machine, GradedStretch(900, to_mm, verdicts, camera=camera), 0)

    report(1, 1000, (980, 200))
    report(0, 1100, (1050, 50))
    machine.vision_restarted()
    report(1, 1100, (980, 200), (1050, 200))
    assert machine.counts.seen == 3
