import json
import sys

import pytest

from sorter.cli.calibrate import calibrate
from sorter.commission.calibrate import steps
from sorter.commission.session import Step
from sorter.core.errors import Fault
from tests.lines import sorter, write_line


@pytest.mark.parametrize(
    ("arguments", "message"), [(["outlet"], 'Did you mean "outlets"?'), (["--outlet", "rejekt"], 'mean "reject"?')]
)
def test_a_misspelt_step_or_outlet_is_named(tmp_path, arguments, message):
    assert message in sorter("calibrate", write_line(tmp_path), *arguments, status=2).stderr


def test_questions_stay_off_standard_output_and_an_unfinished_run_says_what_is_left(tmp_path):
    result = sorter("calibrate", write_line(tmp_path), "--json", input="", status=1)
    document = json.loads(result.stdout)
    assert (document["ok"], document["left"], document["backup"]) == (False, ["scale", "belt", "outlets"], None)
    assert "> " in result.stderr


def test_an_interrupted_run_names_the_outlets_that_are_left(tmp_path, monkeypatch, capsys):
    def measure_one(session):
        session.facts["outlets"] = {"juice": {}}
        raise KeyboardInterrupt

    monkeypatch.setattr(steps, "STEPS", [Step("outlets", "", measure_one)])
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(Fault, match="Interrupted"):
        calibrate(write_line(tmp_path, outlet=[{}, {"name": "juice", "unit": 2}]))
    assert capsys.readouterr().out.endswith("line.toml outlets --outlet reject\n")
