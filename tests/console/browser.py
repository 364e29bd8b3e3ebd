"""Debian's Chromium as a touch panel, in front of the real daemon on the virtual line."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import pytest

from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from sorter.virtual.unscored import run_unscored

PANEL, PHONE = {"width": 1024, "height": 600}, {"width": 390, "height": 760}
SIDEWAYS = {"width": 844, "height": 340}, {"width": 667, "height": 320}
PATIENCE_MS = 90_000
REBOUND = "rebound.test"
GENTLE = RunPlan(speed_mm_s=150, rate_hz=40, defect_share=0.2, frame_rate_hz=6).exposed_briefly()

# No name resolves but one that leads to this computer, so the browser can reach nothing else.
_OFFLINE = [f"--host-resolver-rules=MAP {REBOUND} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@contextmanager
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("run .ci/peers/chromium.sh")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield (browser := driver.chromium.launch(executable_path=program, args=[*_OFFLINE, "--disable-gpu"]))
        browser.close()


@contextmanager
def showroom(plan=GENTLE, stock=None):
    """Gives the virtual line once its console is up."""
    up, ended = SimpleQueue(), threading.Event()

    def watch(line):
        if ended.is_set():
            raise KeyboardInterrupt
        if up.empty() and line.status and line.status["console"]:
            up.put((line, line.status["console"]))

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run_unscored, plan, stock or load_stock(None, None, 0, plan.kind), watch)
        running.add_done_callback(lambda _: up.put(None))
        try:
            yield up.get(timeout=PATIENCE_MS / 1000) or running.result()
        finally:
            ended.set()
        running.result()


class Panel:
    """Everything is done by touch. `complaints` are the page's script errors and breaches of its policy."""

    def __init__(self, browser, url, size=PANEL, headers=None, locale="en-GB"):
        self.page = browser.new_context(viewport=size, has_touch=True, locale=locale).new_page()
        self.page.set_extra_http_headers(headers or {})
        self.page.set_default_timeout(PATIENCE_MS)
        self.complaints, self.touches = [], 0
        self.page.on("pageerror", lambda error: self.complaints.append(error.stack))
        self.page.on("console", lambda said: "Content Security" in said.text and self.complaints.append(said.text))
        own = url.partition("#")[0], "data:", "blob:"
        self.page.on("request", lambda request: request.url.startswith(own) or self.complaints.append(request.url))
        self.page.goto(url)

    @property
    def top(self):
        """The uppermost sheet, or else the screen."""
        return self.page.locator("main:not([inert]), .veil:not([inert])")

    def touch(self, target, within=None):
        self.touches += 1
        (within or self.top).get_by_role("button", name=target, exact=isinstance(target, str)).first.tap()

    def press(self, name):
        self.touch(name, self.page.locator("header"))

    def go(self, screen):
        self.touches += 1
        self.page.locator("nav").get_by_role("link", name=screen).tap()

    def type(self, text):
        """On the screen's own keys."""
        for key in text:
            self.touch("space" if key == " " else key)
        self.touch("OK")

    def misfits(self):
        """Targets that are too small for a glove or that no scrolling brings into view, and whatever sticks out."""
        return self.page.locator("button, a, h1, main, .sheet").evaluate_all("""(all) => all.filter((each) => {
            const { width, height, bottom } = each.getBoundingClientRect();
            const least = innerWidth > 760 && innerHeight > 540 ? 60 : 44;
            const small = (each.matches("h1") ? width : Math.min(width, height)) < least;
            const scrolls = (it) => it && (getComputedStyle(it).overflowY === "auto" || scrolls(it.parentElement));
            const beyond = bottom > innerHeight + 1 && !scrolls(each.parentElement);
            return width && (small || beyond || each.scrollWidth > each.clientWidth + 1);
        }).map((each) => each.textContent || each.ariaLabel)""")


def look(panel, name):
    """With $SORTER_SCREENSHOTS set to a folder, the screen is saved there."""
    if folder := os.environ.get("SORTER_SCREENSHOTS"):
        panel.page.wait_for_timeout(700)
        panel.page.screenshot(path=Path(folder, f"{name}.png"))
    assert not panel.misfits(), (name, panel.misfits())


def see(panel, text):
    panel.top.get_by_text(text).first.wait_for()
