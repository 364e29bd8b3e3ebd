"""The operator's whole task, in real Chromium. With $SORTER_SCREENSHOTS set to a folder, each screen is saved there."""

import csv
import os
import re
import signal
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from sorter.console.users import save_users, users_path
from sorter.core.alarms import TABLE, Alarm
from sorter.core.catalogues import Languages
from sorter.core.language import PLACEHOLDER
from sorter.engine.shipped import shipped_models
from sorter.store.database import store_folder
from sorter.store.history import read_history
from tests.console.bench import AFAR, PASSWORD, user
from tests.console.browser import PHONE, REBOUND, SIDEWAYS, Panel, chromium, look, see, showroom
from tests.console.web import Web

expect = pytest.importorskip("playwright.sync_api").expect

FEEDER_TO_VIEW_MM, PAST_THE_OUTLET_MM = 300, 700
MARKUP = "<img src=x onerror=alert(1)>"
YELLOW = 'model = "drawn-corn"\nkeep_only = ["yellow-dent", "orange-flint", "amber-sweet"]\n'
SIZED = 'model = "none"\n[[rule]]\nmeasure = "long_mm"\nabove = 0\nbelow = 8.5\noutlet = "reject"\n'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def room(browser):
    with showroom() as (line, url):
        yield line, url


@pytest.fixture
def panel(browser, room):
    panel = Panel(browser, room[1])
    yield panel
    panel.page.context.close()
    assert not panel.complaints


def state_is(panel, word):
    expect(panel.page.locator("#state strong")).to_have_text(word)


def route(panel, name, to):
    panel.touch(to, panel.top.locator(".line-of", has_text=name))
    is_routed(panel, name, to)


def is_routed(panel, name, to):
    expect(panel.top.locator(".line-of", has_text=name).get_by_role("button", name=to, pressed=True)).to_be_visible()


def applied(panel, url):
    with panel.page.expect_response("**/api/recipe/use") as reply:
        panel.touch("Apply")
    assert reply.value.ok
    return Web(url).get("/api/recipe").json["recipe"]


def saved(panel, button):
    with panel.page.expect_download() as download:
        panel.touch(button)
    return download.value


def test_an_operator_changes_over_tunes_and_hands_in_a_report(panel, room):
    line, url = room
    (line.folder / "yellow.toml").write_text(YELLOW)
    state_is(panel, "Running")
    panel.go("Recipes")
    see(panel, "Keeps yellow-dent, orange-flint, amber-sweet")
    see(panel, "An example. Keeps broken")
    look(panel, "recipes")
    panel.touch(re.compile("^yellow"))
    look(panel, "change-over")
    panel.touch("Change over")
    expect(panel.page.locator("#state")).to_contain_text("yellow")

    panel.go("Lots")
    panel.touch("Start a new lot")
    look(panel, "keyboard")
    panel.type("b-42")
    panel.touch("Operator")
    panel.type("ana")
    panel.touch("A usual item's weight")
    look(panel, "number-pad")
    panel.type("0.3")
    look(panel, "new-lot")
    panel.touch("Start the lot")

    panel.go("Run")
    panel.touch("Belt speed in mm/s: more")
    see(panel, "160 mm/s")
    expect(panel.top.locator(".picture")).to_have_count(4)
    see(panel, "Live")
    expect(panel.top.locator(".reasons")).to_contain_text(re.compile(r"white-waxy \d"))
    look(panel, "run")

    panel.go("Recipes")
    panel.touch("Tune this recipe")
    panel.touch("Eject", panel.top.locator(".line-of", has_text="amber-sweet"))
    see(panel, re.compile(r"This would eject \d+\.\d % more"))
    look(panel, "tune")
    assert "amber-sweet" in Web(url).get("/api/recipe").json["recipe"]["keep_only"], "Nothing is applied yet."
    panel.top.locator(".picture").first.tap()
    see(panel, re.compile("^amber-sweet 0|^amber-sweet 1"))
    panel.touch("Close")
    panel.touch("Rules")
    panel.touch("Add a rule")
    panel.touch("Up to …")
    panel.type("4")
    look(panel, "rule")
    panel.touch("Done")
    see(panel, "any item, item size up to 4 mm")
    panel.touch("Settings")
    panel.touch("Strictness: more")
    panel.touch("cracked")
    see(panel, "1 %")
    look(panel, "settings")
    panel.touch("Apply")
    expect(panel.page.locator("#toast")).to_contain_text("is in force")
    see(panel, "Change something")
    recipe = Web(url).get("/api/recipe").json["recipe"]
    assert (recipe["classes"]["amber-sweet"], recipe["confidence"]) == ("reject", 0.8)
    assert recipe["rule"][0]["max_size_mm"] == 4 and recipe["allowance"]["classes"] == ["cracked"]

    panel.go("Rejects")
    expect(panel.top.locator(".picture").nth(5)).to_be_visible()
    look(panel, "rejects")
    panel.top.locator(".picture", has_text=re.compile("^(white|purple)-waxy")).first.tap()
    look(panel, "item")
    panel.touch("yellow-dent")
    (marked,) = zipfile.ZipFile(saved(panel, "Export marked").path()).namelist()
    assert re.fullmatch(r"marked yellow/yellow-dent/\d+\.png", marked)

    panel.go("Run")
    panel.touch("Drain and stop")
    state_is(panel, "Stopped")
    panel.go("Lots")
    see(panel, "b-42")
    counts = line.daemon.ask()["lot"]["counts"]
    expect(panel.top.locator("dt:text-is('Lost') + dd")).to_have_text(str(counts["lost"]))
    see(panel, f"white-waxy {counts['labels']['white-waxy'] - counts['accepted_labels'].get('white-waxy', 0)}")
    look(panel, "lots")
    panel.touch("End this lot")
    panel.touch("End the lot")
    expect(panel.page.frame_locator("iframe").locator("h1")).to_have_text("Lot report: b-42")
    look(panel, "report")
    download = saved(panel, "Save CSV")
    (row,) = csv.DictReader(Path(download.path()).read_text("utf-8-sig").splitlines())
    assert re.fullmatch(r"lot-[12]-b-42\.csv", download.suggested_filename)  # The first lot is renamed if still empty.
    assert row["Operator"] == "ana" and "yellow" in row["Recipes"]
    assert 0 < int(row["Accepted"]) < int(row["Items"]) and float(row["Estimated kg"]) > 0
    assert panel.touches < 60

    panel.go("Recipes")
    panel.touch("Undo last change")
    panel.touch("Undo")
    expect(panel.page.locator("#toast")).to_contain_text("is in force")
    assert (line.folder / "yellow.toml").read_text() == YELLOW
    panel.go("Trends")
    see(panel, "cracked")
    look(panel, "trends")


@pytest.mark.parametrize(("locale", "other"), [("es-ES", "中文"), ("zh-CN", "English")])
def test_the_screens_fit_in_the_browsers_language_and_another_can_be_picked(browser, room, locale, other):
    t = Languages(room[0].config.source.path).choose([locale])
    panel = Panel(browser, room[1], locale=locale)
    see(panel, t("Latest rejects"))
    for screen in ("Run", "Rejects", "Recipes", "Teach", "Trends", "Alarms", "Lots"):
        panel.go(t(screen))
        expect(panel.page.locator("nav [aria-current]")).to_have_text(t(screen))
        look(panel, f"{locale}-{screen.lower()}")
    panel.touch(t("Report so far"))
    expect(panel.page.frame_locator("iframe").locator("h1")).to_contain_text(t("Lot report: {title}", title=""))
    look(panel, f"{locale}-report")

    texts = [t.message(text) for alarm in TABLE for text in (alarm.fact, alarm.cause, alarm.step)]
    plain, counted = panel.page.evaluate(
        """async (texts) => {
            const [{ plainly }, { tn }] = [await import("/page/wording.js"), await import("/page/language.js")];
            const counted = [1, 2, 12345].map((count) => tn("{count} item", "{count} items", count));
            return [texts.map((text) => plainly(text)), counted];
        }""",
        [PLACEHOLDER.sub("7", text).replace("[7]", "7") for text in texts],
    )
    assert not [text for text in plain if re.search(r"`|\[| = |[a-z]_[a-z]", text)]
    for whole, shown in zip(texts, plain, strict=True):
        assert all(
            words in shown for words in re.findall("[Vv]uelva a clasificar|de emergencia|重新分选|急停", whole)
        ), whole
    assert counted == {"es": ["1 pieza", "2 piezas", "12.345 piezas"], "zh": ["1 个", "2 个", "12,345 个"]}[t.code]

    panel.press(t("Panel"))
    look(panel, f"{locale}-languages")
    panel.touch(other)
    expect(panel.page.locator("#stop")).to_have_text({"中文": "停止", "English": "Stop"}[other])
    panel.page.context.close()
    assert not panel.complaints


def test_a_stale_draft_never_overwrites_the_recipe_in_force(browser, panel, room):
    url = room[1]
    assert Web(url).post("/api/recipe/use", {"name": "drawn-corn"}).status == 200
    panel.page.goto(f"{url}#tune")
    route(panel, "mouldy", "Keep")
    applied(panel, url)
    panel.touch("Settings")
    panel.touch("Strictness: more")
    see(panel, re.compile("^80$"))
    panel.touch("Back")
    panel.touch("Undo last change")
    panel.touch("Undo")
    panel.touch("Tune this recipe")
    panel.touch("Discard")
    route(panel, "amber-sweet", "Eject")
    recipe = applied(panel, url)
    assert (recipe["classes"]["mouldy"], recipe["classes"]["amber-sweet"]) == ("reject", "reject")
    assert recipe["confidence"] is None

    other = Panel(browser, f"{url}#tune")
    route(panel, "white-waxy", "Eject")
    route(other, "purple-waxy", "Eject")
    applied(other, url)
    is_routed(panel, "purple-waxy", "Eject")
    classes = applied(panel, url)["classes"]
    assert (classes["white-waxy"], classes["purple-waxy"]) == ("reject", "reject")

    for each, more in ((panel, "more"), (other, "less")):
        is_routed(each, "white-waxy", "Eject")
        each.touch("Settings")
        each.touch(f"Strictness: {more}")
    see(other, re.compile("^70$"))
    applied(other, url)
    see(panel, "Your changes are gone")
    other.page.context.close()
    assert not other.complaints


def test_a_recipe_with_no_model_is_tuned_by_its_measures_and_keeps_its_rules(panel, room):
    line, url = room
    (line.folder / "sized.toml").write_text(SIZED)
    Web(url).post("/api/start")
    panel.go("Recipes")
    panel.touch(re.compile("^sized.*Keeps what no rule takes"))
    panel.touch("Change over")
    expect(panel.page.locator("#state")).to_contain_text("sized")
    panel.touch("Tune this recipe")
    panel.touch(re.compile("length above 0 and below 8.5 mm"))
    panel.touch("Below 8.5 mm")
    panel.type("9")
    look(panel, "measure")
    panel.touch("Done")
    panel.touch("Add a rule")
    panel.touch("Measure")
    panel.touch("Length to width")
    panel.touch("Above …")
    panel.type("3")
    panel.touch("Done")
    see(panel, "length to width above 3")
    look(panel, "no-model")
    rules = [(rule["measure"], rule["above"], rule["below"]) for rule in applied(panel, url)["rule"]]
    assert rules == [("long_mm", 0, 9), ("aspect", 3, None)]
    panel.go("Run")
    expect(panel.top.locator(".reasons")).to_contain_text(re.compile(r"length \d"))


def test_a_refusal_is_in_an_operators_words_and_an_unwanted_recipe_can_be_removed(panel, room):
    line, url = room
    (line.folder / "nothing.toml").write_text('model = "drawn-corn"\n[classes]\nmouldy = "reject"\n')
    panel.page.goto(f"{url}#tune")
    panel.touch("Rules")
    panel.touch("Add a rule")
    panel.touch("Done")
    see(panel, "would match every item")
    assert not re.search(r"toml|_|=", panel.top.inner_text())
    look(panel, "refusal")
    panel.top.get_by_text("For the technician").tap()
    see(panel, re.compile(r"\.toml:\d+: rule"))

    panel.page.goto(f"{url}#recipes")
    panel.touch(re.compile("^nothing.*Keeps nothing"))
    look(panel, "remove-recipe")
    panel.touch("Remove")
    panel.touch("Remove the recipe")
    expect(panel.page.locator("#toast")).to_contain_text("is removed")
    expect(panel.top.locator(".entry", has_text="Keeps nothing").filter(has_not_text="An example")).to_have_count(0)
    assert not (line.folder / "nothing.toml").exists()


def test_no_alarm_quotes_a_command_or_a_files_syntax_to_the_operator(panel):
    texts = [text for alarm in map(Alarm.as_listed, TABLE) for text in (alarm.fact, alarm.cause, alarm.step)]
    kept = 'The class "a_b = [c]" of /var/my_data has 2.5 %. Look at it.'
    texts += [kept, "/a b/x.toml:3: speed_mm_s: 900 is too fast. Set line.speed_mm_s = 5, or run: sorter check"]
    plainly = (
        "async (texts) => { const { plainly } = await import('/page/wording.js'); return texts.map((t) => plainly(t)) }"
    )
    *alarms, same, refusal = panel.page.evaluate(plainly, texts)
    assert not [text for text in alarms if re.search(r"`|\[| = |\w_\w", text)]
    assert (same, refusal) == (kept, "Belt speed: 900 is too fast.")
    for whole, plain in zip(texts, alarms, strict=False):
        assert all(words in plain for words in re.findall(r"[Ss]ort [\w ]*again|emergency stop|unsorted", whole)), whole


def run_on(panel, line, belt_mm):
    until_mm = line.now.belt_mm + belt_mm
    while line.now.belt_mm < until_mm:
        assert line.state != "faulted", line.status["fault"]
        panel.page.wait_for_timeout(200)


def test_every_lot_can_be_reached(panel, room):
    for number in range(32):
        assert Web(room[1]).post("/api/lot/start", {"name": f"batch {number}"}).status == 200
    panel.go("Lots")
    expect(panel.top.get_by_text("batch 31").first).to_be_visible()  # The list starts again at each new lot.
    panel.go("Run")
    panel.go("Lots")
    panel.touch("Earlier lots")
    panel.touch(re.compile("^batch 0"))
    expect(panel.page.frame_locator("iframe").locator("h1")).to_have_text("Lot report: batch 0")
    panel.touch("Back")
    panel.touch("Find a lot")
    panel.type("batch 1")
    expect(panel.top.locator(".entry strong")).to_have_text(["batch 1"])
    panel.touch("Today")
    expect(panel.page.frame_locator("iframe").get_by_role("cell", name="batch 31")).to_be_visible()


def sorted_shares(panel, line, belt_mm):
    """Of the rejects that were removed, and of the good product that was kept."""
    run_on(panel, line, PAST_THE_OUTLET_MM)
    before = line.now.bins
    run_on(panel, line, belt_mm)
    bins = line.now.bins - before
    assert bins.total() > 200
    return [bins[to, to] / (bins[to, "reject"] + bins[to, None]) for to in ("reject", None)]


def test_from_an_empty_start_a_product_is_taught_by_touch_sorted_and_corrected(browser, panel, room):
    line, url = room
    web = Web(url)
    assert web.post("/api/recipe/use", {"name": "empty", "text": 'model = "none"'}).status == 200
    web.post("/api/start")
    state_is(panel, "Running")
    panel.touch("Drain and stop")  # Or the defects that lie on the belt would be recorded as good.
    state_is(panel, "Stopped")
    panel.go("Teach")
    panel.touch("New product")
    panel.type("maize")
    panel.touch("Record")
    panel.touch("Begin teaching")
    panel.press("Start")
    state_is(panel, "Teaching")
    enough = re.compile(r"^\d{3} pictures")
    expect(panel.top.locator(".line-of", has_text="good").get_by_text(enough)).to_be_visible()
    look(panel, "record")
    panel.touch("Done")
    run_on(panel, line, FEEDER_TO_VIEW_MM)
    panel.touch("Add a class")
    panel.type("spoilt")
    expect(panel.page.locator("#state")).to_contain_text("Recording spoilt")
    expect(panel.top.locator(".line-of", has_text="spoilt").get_by_text(enough)).to_be_visible()
    panel.touch("2 Check")
    wrong = panel.top.locator(".picture").first
    crop = line.folder / f"data/crops/maize/good/{wrong.get_attribute('aria-label').split()[1]}.png"
    assert line.daemon.ask()["teaching"] == {"set": None, "class": None}, "Leaving the first step ends the recording."
    wrong.tap()
    look(panel, "check")
    assert crop.exists()
    panel.touch("Remove 1 picture")
    panel.touch("Next: learn")
    assert not crop.exists()

    stray = web.get("/api/crops", **(good := {"set": "maize", "class": "good"})).json[9]
    assert web.post("/api/crops/move", good | {"number": stray, "to": "spoilt"}).status == 200
    look(panel, "learn")
    panel.touch("Learn")
    see(panel, re.compile(r"^Loses 2 % of good product, and removes \d+ % of rejects"))
    panel.touch("Good product to lose: more")
    see(panel, "Loses 3 % of good product")
    look(panel, "learned")
    phone = Panel(browser, panel.page.url, PHONE)
    see(phone, "in the wrong class")
    look(phone, "phone-learned")
    phone.page.context.close()
    panel.touch(f"Picture {stray}")
    look(panel, "suspect")
    panel.touch('Move to "good"')
    see(panel, "Touch Learn again.")
    assert stray in web.get("/api/crops", **good).json
    panel.touch("Next: try")
    see(panel, re.compile(r"This would keep [5-9]\d\.\d % of"))
    look(panel, "try-taught")
    recipe = applied(panel, url)
    assert (recipe["model"], recipe["good_lost_percent"]) == ("models/maize/model.onnx", 3)
    removed, kept = sorted_shares(panel, line, 1200)
    assert removed >= 0.85 and kept >= 0.85

    panel.go("Rejects")
    panel.touch("Accepted")
    panel.touch(re.compile(r"^good \d"))
    look(panel, "mark")
    panel.touch("spoilt")
    see(panel, "1 marked")
    look(panel, "marked")
    panel.touch("Learn from 1 new mark")
    see(panel, "Marked items that it now sorts as marked: 1 of 1.")
    see(panel, re.compile(r"on the last \d+ items"))
    look(panel, "corrected")
    recipe = applied(panel, url)
    assert (recipe["model"], recipe["good_lost_percent"]) == ("models/maize-2/model.onnx", 3)
    assert line.state == "running"
    see(panel, "Tune maize")
    panel.touch("Settings")
    see(panel, "Loses 3 % of good product")
    look(panel, "tune-taught")
    panel.go("Recipes")
    with panel.page.expect_response("**/api/recipe/undo"):
        panel.touch("Undo last change")
        panel.touch("Undo")
    assert web.get("/api/recipe").json["recipe"]["model"] == "models/maize/model.onnx"
    noted = {each["what"] for each in web.get("/api/history", most=200).json["changes"] if each["who"] == "the panel"}
    assert noted >= {"picture-marked", "picture-moved", "pictures-removed", "training", "model"}

    panel.page.goto(f"{url}#teach/maize/train")
    archive = zipfile.ZipFile(saved(panel, "Download the pictures").path())
    assert {name.rsplit("/", 1)[0] for name in archive.namelist()} == {"maize/good", "maize/spoilt"}
    look(panel, "train")


def test_an_uploaded_model_is_tried_without_firing_and_applied_as_it_was_tried(browser, panel, room):
    url = room[1]
    assert Web(url).post("/api/recipe/use", {"name": "drawn-corn"}).status == 200
    Web(url).post("/api/start")
    panel.page.goto(f"{url}#teach/sweet/train")
    with panel.page.expect_file_chooser() as chooser:
        panel.touch("Upload the model")
    chooser.value.set_files(shipped_models()["drawn-corn"] / "model.onnx")
    panel.touch("Apply")
    see(panel, "Eject everything?")
    panel.touch("Cancel")
    route(panel, "cracked", "Keep")
    panel.touch("Try it without firing")
    see(panel, re.compile(r"This would eject \d+\.\d % more"))
    see(panel, "Trial verdicts, which fire nothing")
    look(panel, "try")
    while not (tried := [each for each in Web(url).get("/api/items", kind="accepted").json if each["tried"]]):
        panel.page.wait_for_timeout(500)
    assert {each["tried"]["outlet"] for each in tried} == {"reject"}, "What the trial would eject has ridden on."

    other = Panel(browser, f"{url}#teach")  # It knows nothing of the first one's draft.
    other.touch(re.compile("^sweet.*1 model"))
    other.touch(re.compile("^Model sweet"))
    look(other, "model")
    other.touch("Close")
    recipe = applied(other, url)
    assert (recipe["model"], recipe["classes"]["cracked"]) == ("models/sweet/model.onnx", "accept")
    other.page.context.close()
    assert not other.complaints


def test_after_a_silent_loss_of_the_network_the_picture_resumes_and_screens_are_read_again(panel, room):
    Web(room[1]).post("/api/start")
    see(panel, "Live")
    swallowed = []
    panel.page.route("**/api/live*", lambda request: swallowed.append(request))
    see(panel, re.compile(r"Last picture, \d+ s ago"))
    panel.page.route("**/api/**", lambda request: swallowed.append(request))
    panel.go("Recipes")
    state_is(panel, "No contact")
    panel.page.route("**/api/**", lambda request: request.continue_())
    see(panel, "In force.")
    panel.go("Run")
    see(panel, "Live")
    for request in swallowed:
        request.abort()


@pytest.mark.parametrize("size", SIDEWAYS, ids=lambda size: size["width"])
def test_a_phone_that_is_held_sideways_reaches_every_button(browser, room, size):
    phone = Panel(browser, room[1], size)
    for screen, text in (("Run", "Yield"), ("Recipes", "In force."), ("Teach", "New product"), ("Lots", "Reports")):
        phone.go(screen)
        see(phone, text)
        look(phone, f"sideways-{size['width']}-{screen.lower()}")
    phone.touch("Start a new lot")
    for name, text in (("name", "sideways"), ("number", "0.3")):
        phone.top.locator("input").fill(text)
        expect(phone.top.get_by_role("button", name="OK")).to_be_in_viewport(ratio=1)
        look(phone, f"sideways-{size['width']}-{name}")
        phone.touch("OK")
        phone.touch("A usual item's weight" if name == "name" else "Start the lot")
    see(phone, "sideways")
    assert not phone.complaints
    phone.page.context.close()


def test_names_stay_text_and_every_screen_fits_a_phone(browser, room):
    line, url = room
    web = Web(url)
    (line.folder / f"{MARKUP}.toml").write_text(YELLOW)
    assert web.post("/api/recipe/use", {"name": MARKUP}).status == 200
    assert web.post("/api/lot/start", {"name": MARKUP, "operator": MARKUP}).status == 200
    (line.folder / "data/crops" / MARKUP / MARKUP).mkdir(parents=True)
    phone = Panel(browser, url, PHONE)
    for screen in ("Run", "Recipes", "Teach", "Lots", "Trends", "Rejects", "Alarms"):
        phone.go(screen)
        see(phone, {"Trends": "Yield", "Rejects": "Accepted", "Alarms": "Now"}.get(screen, MARKUP))
        look(phone, f"phone-{screen.lower()}")
    phone.touch("Who did what")
    see(phone, MARKUP)
    for address, text in (("tune", "yellow-dent"), ("teach/maize/train", "Upload the model"), ("lots/2", "Print")):
        phone.page.goto(f"{url}#{address}")
        see(phone, text)
        look(phone, f"phone-{address.replace('/', '-')}")
    assert not phone.page.locator("img[onerror]").count() and not phone.complaints
    phone.page.context.close()


def test_another_sites_page_and_a_rebound_name_move_nothing(browser, room):
    line, url = room
    page, answers, before = browser.new_page(), [], line.daemon.ask()["set_speed_mm_s"]
    page.on("response", lambda response: response.url == f"{url}api/speed" and answers.append(response.status))
    with ThreadingHTTPServer(("127.0.0.1", 0), _OtherSite) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    order = """async ([url, mode]) => {
        const order = { method: "POST", body: '{"speed_mm_s": 99}', headers: { "Content-Type": "application/json" } };
        return (await fetch(`${url}api/speed`, { ...order, mode }).catch(() => ({}))).status;
    }"""
    for mode in ("no-cors", "cors"):
        assert not page.evaluate(order, [url, mode])
    with page.expect_navigation() as submitted:
        page.evaluate("(to) => Object.assign(document.forms[0], { action: to }).submit()", f"{url}api/drain")
    assert submitted.value.status == 403 and 200 not in answers
    assert page.goto(url.replace("127.0.0.1", REBOUND)).status == 421
    page.close()
    assert before != 99 and line.daemon.ask()["set_speed_mm_s"] == before


class _OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<form method=post></form>")


def test_a_fault_lost_contact_and_a_login_are_all_plain_and_stop_is_never_covered(panel, room):
    line, url = room
    Web(url).post("/api/start")
    state_is(panel, "Running")
    line.daemon.freeze("console", True)
    try:
        expect(panel.page.get_by_text("No contact with the line")).to_be_visible()
        state_is(panel, "No contact")
        look(panel, "lost")
    finally:
        line.daemon.freeze("console", False)
    state_is(panel, "Running")

    save_users(users_path(line.config.source.path), {"operator": user("operator")})
    panel.press("Log in")
    panel.touch("Log in")
    panel.press("Stop")
    state_is(panel, "Stopped")
    panel.type("operator")
    panel.type(PASSWORD)
    expect(panel.page.locator("#user")).to_have_text("operator")
    panel.press("Start")
    state_is(panel, "Running")

    os.kill(line.daemon.pids["vision"], signal.SIGKILL)
    state_is(panel, "Faulted")
    panel.page.locator("#alarm").tap()
    see(panel, "Reset once it is back.")
    look(panel, "alarms")
    while (status := Web(url).get("/api/status").json)["moving"] or status["starting_stages"]:
        panel.page.wait_for_timeout(500)
    panel.touch("Reset the fault")
    state_is(panel, "Stopped")
    told = [(each["who"], each["what"]) for each in read_history(store_folder(line.folder / "data"), 9)["changes"]]
    assert ("operator (console)", "start") in told and ("the panel", "stop") in told


def test_a_phone_on_the_network_sees_nothing_until_it_has_logged_in(browser, room):
    line, url = room
    save_users(users_path(line.config.source.path), {"viewer": user("viewer")})
    while Web(url).post("/api/login", {"name": "viewer", "password": PASSWORD}).status != 200:
        time.sleep(1)
    phone = Panel(browser, url, PHONE, AFAR)
    state_is(phone, "Locked")
    phone.touch("Log in")
    for text in ("viewer", PASSWORD):
        phone.top.locator("input").fill(text)
        look(phone, "phone-login")
        phone.touch("OK")
    phone.touch("Belt speed in mm/s: more")
    see(phone, "Log in as an operator to do that.")
    assert not phone.complaints
    phone.page.context.close()
