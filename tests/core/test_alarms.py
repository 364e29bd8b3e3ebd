from sorter.core.alarms import TABLE
from tests.lines import sorter


def test_each_alarm_has_a_code_of_its_own_and_can_be_looked_up():
    assert len({alarm.code for alarm in TABLE}) == len(TABLE) == sorter("alarms").stdout.count("\n| `")
    assert "compressor" in sorter("alarms", "LOW-AIR").stdout
    assert 'Did you mean "jam"?' in sorter("alarms", "jamm", status=2).stderr
