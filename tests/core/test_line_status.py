from dataclasses import fields
from typing import get_args

import pytest

from sorter.core.alarms import Alarm
from sorter.core.counts import Counts
from sorter.core.line_status import AlarmJson, ControlFields, CountsJson, StateName, TimingJson
from sorter.core.status import State, Status, Timing


@pytest.mark.parametrize(
    ("source", "model"), [(Status, ControlFields), (Counts, CountsJson), (Alarm, AlarmJson), (Timing, TimingJson)]
)
def test_the_model_has_each_field_that_control_tells(source, model):
    assert {field.name for field in fields(source)} == model.__required_keys__


def test_the_model_has_each_state():
    assert set(get_args(StateName)) == {state.value for state in State}
