from sorter.core.items import Place, Verdict
from sorter.recording.compare import compare


def verdict(belt_mm, across_mm, outlet=None, size_mm=10):
    return Verdict(Place(belt_mm, across_mm, size_mm, size_mm), outlet, "")


def test_items_that_two_models_box_otherwise_are_matched_once_each():
    first = [verdict(100, 50), verdict(104, 50, "reject"), verdict(200, 50), verdict(300, 50, size_mm=30)]
    second = [
        verdict(104.5, 51, "reject"),
        verdict(99, 50, "reject"),
        verdict(308, 50),
        verdict(290, 50),
        verdict(200, 70),
    ]
    found = compare(first, second)
    assert (found.same, found.changed) == (2, [(first[0], second[1])])
    assert (found.only_first, found.only_second) == ([first[2]], [second[4], second[3]])
