"""A line file, a recipe, a stored view and a flight of drawn seeds, as release 0.1.0 wrote them."""

import subprocess
from pathlib import Path

from sorter.config.line import load_line
from sorter.recording.flight.journal import Journal
from sorter.recording.flight.retrace import live_verdicts
from sorter.vision.view.stored_view import load_view
from tests.lines import sorter


def test_the_files_of_the_first_release_open_whole(tmp_path):
    subprocess.run(["tar", "xf", Path(__file__).with_name("line-0.1.0.tar.xz"), "-C", tmp_path], check=True)
    line, flight = tmp_path / "line/line.toml", tmp_path / "line/flight"
    assert load_view(load_line(line)).raw.shape == (320, 320)
    live = live_verdicts(Journal.of(flight)).verdicts
    assert len(live) == 8 and [round(each.place.belt_mm) for each in live if each.outlet] == [75, 154]
    said = sorter("replay", line, flight).stdout
    assert "6 of 6 frames" in said and "8 items keep their outlet" in said
