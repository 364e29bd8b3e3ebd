"""When the supervisor starts control and vision again, on a supplied clock."""

from types import SimpleNamespace

import pytest

from sorter.core import alarms
from sorter.core.counts import Counts
from sorter.core.errors import Absent, Fault
from sorter.core.status import State, Status
from sorter.daemon.supervisor.restart_policy import RestartPolicy
from tests.lines import make_line


def policy_of(folder, errors, fault=None):
    """Each start ends with the next of `errors`. After the last, the line is ready."""
    config, begins = make_line(folder), []

    def new_workers(config, profiles, begin):
        begins.append(begin)
        error = errors.pop(0) if errors else None
        status = None if error else Status(State.STOPPED, None, [], Counts(), 0)
        return SimpleNamespace(step=lambda _: None, status=status, error=error, ended=bool(error), lost_control=False)

    policy = RestartPolicy(lambda: (config, None), new_workers, start=True, stay=True)
    policy.start_workers(fault, read_again=True)
    return policy, begins


def states(policy):
    for second in range(30):
        policy.step(second)
        yield policy.status.state


def test_a_camera_that_is_late_is_tried_until_it_comes_and_the_belt_stays_stopped(tmp_path):
    policy, _ = policy_of(tmp_path, [Absent("No camera answers.")] * 3)
    assert list(states(policy)) == [State.FAULTED] * 18 + [State.STOPPED] * 12
    assert not policy.start


def test_trying_again_keeps_a_fault_that_was_latched(tmp_path):
    policy, begins = policy_of(tmp_path, [Absent("No camera answers.")], fault := alarms.CANNOT_START(problem="Old."))
    assert State.FAULTED in list(states(policy)) and [begin.fault for begin in begins] == [fault, fault]


@pytest.mark.parametrize(("error", "stay"), [(Fault("The engine is wrong."), True), (Absent("No camera."), False)])
def test_nothing_else_is_tried_again(tmp_path, error, stay):
    policy, begins = policy_of(tmp_path, [error])
    policy.stay = stay
    assert set(states(policy)) == {State.FAULTED} and len(begins) == 1
