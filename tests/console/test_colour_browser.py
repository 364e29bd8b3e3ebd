"""From an empty start and by touch alone, a recipe that removes items with a dark spot. In real Chromium."""

import base64
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.spots import load_spotted
from tests.console.browser import GENTLE, PHONE, Panel, chromium, look, see, showroom
from tests.console.web import Web
from tests.vision.rendered import RenderedBelt
from tests.vision.spotted import UNGLINTING, score

expect = pytest.importorskip("playwright.sync_api").expect

LIT = (255, 255, 0)
FINGER_OFF_PX = 8
NARROW = Optics(width_px=960, height_px=600, lap_mm=None)


@pytest.fixture(scope="module")
def room():
    stock = load_spotted(None, None, 0, 1, NARROW.mm_per_px)
    with chromium() as browser, showroom(replace(GENTLE, defect_share=0.3), stock) as (_, url):
        yield browser, url, stock


def shown_in(image):
    return cv2.imdecode(np.frombuffer(base64.b64decode(image.get_attribute("src").partition(",")[2]), np.uint8), 1)


def spot_in(picture):
    """What the operator's eye does: where a dark spot near the middle is, if there is one."""
    level, _, place, _ = cv2.minMaxLoc(cv2.blur(picture[12:-12, 12:-12, 2], (3, 3)))
    is_central = np.hypot(*(np.add(place, 12) / picture.shape[1::-1] - 0.5)) < 0.25
    return np.add(place, 12.5) if level < 70 and is_central else None


def touch_a_spot(panel):
    tiles, large = panel.top.locator(".samples img"), panel.top.locator(".sample img")
    for _ in range(50):
        expect(large).to_be_visible()
        spotted = next((tile for tile in tiles.all() if spot_in(shown_in(tile)) is not None), None)
        if spotted:
            break
        panel.touch("Newer items")
        expect(panel.top.locator("[aria-busy]")).to_have_count(0)
    address = spotted.get_attribute("src")
    spotted.tap()
    expect(large).to_have_attribute("src", address)
    picture, box = shown_in(large), large.bounding_box()
    size, room = np.array(picture.shape[1::-1]), np.array([box["width"], box["height"]])
    x, y = room / 2 + (spot_in(picture) - size / 2) * (room / size).min()
    large.tap(position={"x": x + FINGER_OFF_PX * room[1] / 400, "y": y})
    see(panel, "Taken, with")
    return (shown_in(large) == LIT).all(axis=2).sum()


def test_a_colour_rule_that_is_made_by_touch_removes_dark_spots(room):
    browser, url, stock = room
    panel = Panel(browser, url)
    panel.go("Recipes")
    look(panel, "colour-recipes")
    panel.touch("New, with no model")
    panel.type("spots")
    panel.touch("Add a colour rule")
    panel.touch("Or darker")
    assert 8 <= touch_a_spot(panel) <= 35, "Of the spot's 25 pixels, the darker ones light up, and no others do."
    see(panel, re.compile(r"This rule takes \d+\.\d % of the last"))
    for _ in range(3):  # While some spots are only just found.
        if float(panel.top.locator(".samples .taken").first.inner_text().split()[0]) < 0.5:
            with panel.page.expect_response("**/api/rule/colour"):
                panel.touch("Tolerance: more")
    look(panel, "colour-rule")
    panel.touch("Done")
    see(panel, "this colour or darker, a spot of 0.3 mm² or more")
    see(panel, re.compile("^Yield "))
    look(panel, "colour-preview")
    panel.touch("Apply")
    expect(panel.page.locator("#state")).to_contain_text("spots")
    expect(panel.top.locator(".reasons")).to_contain_text(re.compile(r"colour \d"))
    (lot,) = Web(url).get("/api/report").json["lots"]
    assert sum(each["items"] for each in lot["distribution"]["long_mm"] if 8 <= each["from"] < 15) > 10
    panel.page.context.close()
    assert not panel.complaints

    plan = RunPlan(rate_hz=150, seconds=5, defect_share=0.5, seed=1, optics=NARROW, effects=UNGLINTING)
    found = score(RenderedBelt(plan, stock), stock, Web(url).get("/api/recipe").json["text"])
    assert min(found.spotted, found.good) > 300 and found.removed >= 0.99 and found.lost <= 0.01, found


def test_on_a_phone_a_colour_is_touched_and_a_length_is_set_on_the_histogram(room):
    browser, url, _ = room
    panel = Panel(browser, f"{url}#tune/sized/new", PHONE)
    panel.touch("Add a colour rule")
    touch_a_spot(panel)
    panel.touch("Share")
    see(panel, "Kept, with")
    look(panel, "colour-phone")
    panel.touch("Done")
    panel.touch("Add a rule")
    panel.touch("Measure")
    panel.touch("Length")
    expect(panel.top.locator(".histogram i").first).to_be_visible()
    next(bar for bar in panel.top.locator(".histogram i").all() if bar.bounding_box()["height"] > 40).tap()
    see(panel, re.compile(r"This rule takes [1-4]?\d\.\d % of the last"))
    look(panel, "histogram-phone")
    panel.touch("Done")
    panel.touch("Apply")
    expect(panel.page.locator("#state")).to_contain_text("sized")
    colour, length = Web(url).get("/api/recipe").json["recipe"]["rule"]
    assert colour["colour"] and (colour["min_share_percent"], colour["min_spot_mm2"]) == (20, None)
    assert length["measure"] == "long_mm" and 8 < length["below"] < 12 and length["above"] is None
    panel.page.context.close()
    assert not panel.complaints


def test_questions_about_rules_that_make_no_sense_are_refused(room):
    web, sized = Web(room[1]), {"outlet": "reject", "measure": "long_mm", "below": 3}
    assert web.get("/api/rule/measures", measure="weight").status == 400
    assert "has no colour" in web.post("/api/rule/colour", {"rule": sized}).json["error"]
    assert "is no colour" in web.post("/api/rule/colour", {"rule": sized | {"colour": "<b>"}}).json["error"]
    assert web.post("/api/rule/pick", {"number": 1, "x": 0.5, "y": 0.5}).status == 404
    assert web.post("/api/rule/pick", {"number": 1, "x": 1e30, "y": 0.5}).status == 400
