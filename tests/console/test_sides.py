from sorter.console.sides import latest_items
from sorter.console.thumbnails import ThumbnailCache
from sorter.core.items import Item, Place, Verdict
from sorter.recording.recent.ring import NUMBERS_A_CAMERA, Ring
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span
from tests.recording.recent.grey_items import put_grey


def seen(camera, outlets):
    ring = Ring.create(camera * NUMBERS_A_CAMERA)
    for count, outlet in enumerate(outlets, 1):
        item, number = Item(Place(20 * count + camera, 50, 8, 8), ()), camera * NUMBERS_A_CAMERA + count
        put_grey(ring, number, item, Verdict(item.place, outlet, outlet or "sound"))
    return ThumbnailCache(ring)


def test_an_item_is_listed_once_under_its_worse_side_with_a_picture_of_each():
    caches = seen(0, [None, "reject", None, "reject", None]), seen(1, [None, None, "reject", "reject"])

    def listed(kind):
        return latest_items(caches, ["front", "back"], Merger([Span(0, 100)] * 2, ["reject"]), kind, None, 10)

    assert [(item["number"] % NUMBERS_A_CAMERA, item["camera"]) for item in listed("ejected")] == [
        (4, "front"),
        (3, "back"),
        (2, "front"),
    ]
    ((front, back),) = (item["sides"] for item in listed("accepted"))  # The fifth still waits for its other side.
    assert caches[0].png(front["number"]) and caches[1].png(back["number"]) and back["number"] == NUMBERS_A_CAMERA + 1
