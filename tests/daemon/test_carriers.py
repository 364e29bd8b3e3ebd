"""The real daemon on a recording of trays, with the belt example's line file and only its kind changed."""

import json
import os
import signal
from contextlib import closing

from sorter.config.line import load_line
from sorter.virtual.belt import Belt
from sorter.virtual.camera.carrier_imager import OPTICS, CarrierImager
from sorter.virtual.recordings import write_recording
from sorter.virtual.rig.rig import Rig
from sorter.virtual.rig.terminals import Terminals
from tests.carriers import CARRIAGES, piece, pulses
from tests.daemon.conftest import Line
from tests.lines import write_line


class Trays(Line):
    def __init__(self, folder):
        self.config = load_line(write_line(folder, "drawn-cobs", "belt", line={"kind": "trays"}))
        self.rig = Rig(self.config, OPTICS["trays"].width_mm, Belt())
        self.terminals = Terminals(self.config, self.rig)


def test_a_bounced_and_a_missed_frame_put_no_verdict_on_another_tray(tmp_path):
    cobs = [piece("trays", n, *[("mould", 50)] * (n in (4, 9)), seed=2 * n + 1) for n in range(3, 11)]
    imager, at_mm = CarrierImager(OPTICS["trays"], CARRIAGES["trays"], seed=0), pulses("trays", 0, 18)
    line = Trays(tmp_path)
    for cob in cobs:
        imager.lay(cob)
        line.rig.put(cob)
    write_recording(tmp_path / "recording", imager, [*at_mm[:5], at_mm[4] + 3, *at_mm[5:7], *at_mm[8:]], 300)
    with closing(line.terminals), line.daemon("--start") as daemon:
        line.run_to(cobs[-1].belt_mm + 450)
        os.killpg(daemon.pid, signal.SIGTERM)
        status = json.loads(line.finish()[0])
    assert daemon.returncode == 0 and line.safe and status["counts"]["seen"] == 7
    assert [n for n, cob in enumerate(cobs, 3) if cob.landed_in] == [4, 7, 9]
