from pathlib import Path

from sorter.core.alarms import TABLE
from tests.lines import sorter


def test_the_manual_lists_the_table_as_it_is():
    manual = (Path(__file__).parents[2] / "docs/alarms.md").read_text()
    assert manual[manual.index("| Code") :] == sorter("alarms").stdout, "Paste the output of `sorter alarms` there."


def test_each_alarm_has_a_code_of_its_own_and_can_be_looked_up():
    assert len({alarm.code for alarm in TABLE}) == len(TABLE)
    assert "compressor" in sorter("alarms", "LOW-AIR").stdout
    assert 'Did you mean "jam"?' in sorter("alarms", "jamm", status=2).stderr
