"""bin/guards takes minutes, so this only keeps its table in step with the code."""

from tests.guards import CASES, marks, node_ids, without


def test_each_case_has_one_guard_in_the_source_and_each_guard_a_case():
    assert sorted(case for case, _, _ in marks()) == sorted(CASES)


def test_each_guard_can_be_removed_and_has_a_test():
    marked = {case for case, _, _ in marks()}
    assert not [case for case in CASES if case in marked and not (without(case)[1] and node_ids(case))]
