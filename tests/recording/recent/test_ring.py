import cv2
import numpy as np
import pytest

from sorter.camera.frames import Format
from sorter.camera.raw import shape_of
from sorter.core.items import Finding, Item, Place, Verdict
from sorter.recording.recent.reader import Recent
from sorter.recording.recent.ring import ITEMS_KEPT, LIVE, Ring
from sorter.recording.recent.writer import RecentWriter
from sorter.vision.grid import Grid
from sorter.vision.outlines.colour import viewing_of
from sorter.vision.pictures import patches_around
from tests.lines import make_line


def bench(folder, pixels="BayerRG8"):
    grid, ring = Grid(make_line(folder), Format(pixels, 640, 480)), Ring.create(0)
    raw = np.random.default_rng(0).integers(0, 256, shape_of(grid.format), np.uint8)
    return grid, ring, raw


def keep(writer, raw, items, now_s=0):
    writer.keep((0, raw), items, [Verdict(item.place, "reject", "why", label="rot") for item in items], "key", now_s)


@pytest.mark.parametrize("pixels", ["BayerRG8", "BayerGR8", "BayerGB8", "BayerBG8", "RGB8", "BGR8", "Mono8"])
def test_a_picture_has_the_colours_that_the_model_sees(tmp_path, pixels):
    grid, ring, raw = bench(tmp_path, pixels)
    keep(RecentWriter(ring, grid), raw, [Item(Place(0, 64, 8.1, 12.1), ())])
    found = cv2.imdecode(np.frombuffer(Recent(ring).png(1), np.uint8), cv2.IMREAD_COLOR_RGB)
    grid.format.to_rgb(raw, rgb := np.empty((480, 640, 3), np.uint8))
    assert np.abs(found.astype(int) - rgb[206:272, 276:362])[1:-1, 1:-1].max() <= 1


def test_the_newest_items_are_kept_and_nothing_overwritten_is_ever_returned(tmp_path):
    grid, ring, raw = bench(tmp_path)
    item, recent = Item(Place(0, 64, 20, 20), (0.25, 0.75), findings=(Finding(1, 0.5, 2, 3),)), Recent(ring)
    for level in range(10):  # Each is a vision process that was started again.
        keep(RecentWriter(ring, grid), np.full_like(raw, level), [item] * 500)
    kept = list(recent.items())
    assert [each.number for each in kept] == list(range(5001 - ITEMS_KEPT, 5001)) and recent.item(1) is None
    assert kept[0].graded == (item, Verdict(item.place, "reject", "why", label="rot"), "key")
    pictures = [recent.picture(each.number) for each in kept]
    assert all(pictures[-1000:]) and not any(pictures[:2500])
    for each, picture in zip(kept, pictures, strict=True):
        assert not picture or picture.raw.count((each.number - 1) // 500) == len(picture.raw)


def test_rare_rejects_keep_their_pictures_while_good_product_fills_the_ring(tmp_path):
    grid, ring, raw = bench(tmp_path)
    writer, recent, item = RecentWriter(ring, grid), Recent(ring), Item(Place(0, 64, 20, 20), ())
    verdicts = [Verdict(item.place, "reject", "")] + [Verdict(item.place, None, "")] * 99
    for level in range(50):
        writer.keep((0, np.full_like(raw, level)), [item] * 100, verdicts, "key", 0)
    rejects = [each.number for each in recent.items() if each.graded.verdict.outlet]
    assert len(rejects) == 40 and all(map(recent.picture, rejects)) and not recent.picture(rejects[0] + 1)


def test_a_large_item_is_reduced_and_one_out_of_view_has_no_picture(tmp_path):
    grid, ring, raw = bench(tmp_path)
    keep(RecentWriter(ring, grid), raw, [Item(Place(0, 64, 70, 100), ()), Item(Place(500, 64, 9, 9), ())])
    large, recent = Recent(ring).picture(1), Recent(ring)
    assert large.step == 4 and large.width_px <= 160 and recent.png(1) and recent.item(2) and not recent.png(2)
    between_frames = Item(Place(0, 64, 9, 9), (), doubt="too few views")
    RecentWriter(ring, grid).keep(None, [between_frames], [Verdict(between_frames.place, "reject", "")], "key", 0)
    assert recent.item(3).graded.item == between_frames and not recent.png(3)


def test_live_pictures_are_made_only_while_someone_watches_and_four_a_second(tmp_path):
    grid, ring, raw = bench(tmp_path)
    writer = RecentWriter(ring, grid)
    for step in range(160):
        if step == 16:
            assert ring.newest(LIVE) == 0
            ring.watch(1)
        keep(writer, raw, [], step / 16)
    assert ring.newest(LIVE) == 12


def test_a_stretch_with_more_pictures_than_the_ring_holds_keeps_its_last_ones_whole(tmp_path):
    grid, ring, raw = bench(tmp_path, "RGB8")
    items = [Item(Place(number % 7, 64, 40, 40), ()) for number in range(130)]
    outlines = {item.place: np.array([[300, 220], [340, 220], [320, 260 + item.place.belt_mm]]) for item in items}
    verdicts, traced = [Verdict(item.place, "reject", "") for item in items], (outlines, viewing_of(grid.mm_per_px))
    RecentWriter(ring, grid).keep((0, raw), items, verdicts, "key", 0, traced)
    pictures = [Recent(ring).picture(number) for number in range(1, 131)]
    assert not any(pictures[:10]) and all(pictures[-100:])
    patches = patches_around(grid, 0, raw, [item.place for item in items])
    for picture, patch in zip(pictures, patches, strict=True):
        assert not picture or (picture.raw == patch.tobytes() and len(picture.outline_px()) == 3)
