"""The practice rig, through the commands that a person types."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from sorter.cli.practice import drop
from sorter.core.errors import Fault
from sorter.virtual.practice import handle
from tests.lines import sorter, sorter_json

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


@contextmanager
def started(*arguments):
    with subprocess.Popen([sys.executable, "-m", "sorter", *map(str, arguments), "--json"], **PIPES) as process:
        try:
            yield process
        finally:
            process.terminate()


def test_the_rig_hides_its_values_and_leaves_no_port_behind(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("rig")
    with started("demo", "--practice", folder, "--seed", 1) as rig:
        assert json.loads(rig.stdout.readline()) == {"line": str(line := folder / "line.toml"), "kept": False}
        values = {each["key"]: each for each in sorter_json("practice", "reveal", folder)["values"]}
        for key in ("camera.mm_per_px", "encoder.counts_per_mm", "outlet.reject.distance_mm", "outlet.reject.delay_ms"):
            assert values[key]["stated"] != pytest.approx(values[key]["true"], rel=0.05)
            assert f"{values[key]['true']:g}" not in line.read_text()
        monkeypatch.setattr(handle, "STARTED_WITHIN_S", 0.2)
        with pytest.raises(Fault, match="The belt has stood"):
            drop(folder)
        assert handle.handle(folder, "dropped") == {"over": True, "pieces": 0, "taken": {}}
        assert "running in" in sorter("demo", "--practice", folder, status=1).stderr
        rig.terminate()
        assert rig.wait() == 0 and not any(folder.glob("rig/*.tty"))
    assert "No practice rig answers" in sorter("practice", "score", folder, status=1).stderr


def test_pieces_that_are_dropped_in_a_pass_are_seen_and_some_are_taken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig")
    with started("demo", "--practice", folder, "--calibrated", "--seed", 1) as rig:
        line = json.loads(rig.stdout.readline())["line"]
        with started("practice", "drop", folder) as hand:
            said = sorter("calibrate", line, "outlets", "--speeds", 250, 400, input="yes\n\n", status=1).stderr
            seen = json.loads(hand.stdout.read())
    assert "The camera saw 12. How many" in said and seen["pieces"] == 12 and seen["taken"]["reject"] > 0


def test_a_folder_with_a_real_line_file_is_refused(tmp_path):
    (tmp_path / "line.toml").write_text("# Mine.")
    assert "exists already" in sorter("demo", "--practice", tmp_path, "--line", "trays", status=2).stderr
    assert [each.name for each in tmp_path.iterdir()] == ["line.toml"]
