"""The manual's commands are run or parsed, its examples are loaded, and its links are followed.

The `sh` blocks of the README and of each guide are typed in order, at a terminal, in a temporary folder. A script
answers the questions. Each command must end with status 0, or with the status that its comment names.

- The line is a calibrated practice rig. After `sorter init DIR`, one takes the place of the reader's machine in DIR.
- `/etc/sorter`, `/media/stick` and `~` stand for the temporary folder, and `sudo sorter` runs without `sudo`.
- `sorter run` stays up until the page ends. Any other command whose comment says Ctrl-C gets one. Long waits are cut.
- `beans` holds a few drawn ones beside a line file, and `--minutes` of training become a few steps.
- Only `sorter`, `bin/demo` and `cd` are run. tests/deploy runs the installer, and .ci/run itself `bin/test`.
- A block that is fenced `sh camera` needs a real camera, and one fenced `sh slow` takes minutes. Those are only parsed,
  like the commands of every other page.
"""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import tomlkit
from markdown_it import MarkdownIt

from sorter.config.recipe import load_recipe
from sorter.core.errors import Fault
from sorter.core.images import write_image
from sorter.ipc.client import ask
from sorter.virtual.practice.handle import handle
from tests.commands import TREE, names_in, parse, subcommands
from tests.lines import make_line, write_line
from tests.virtual.technician import answer

ROOT = Path(__file__).parents[1]
GLOBS = ("*.md", "docs/**/*.md", "deploy/**/*.md", "models/**/*.md")
PAGES = [str(each.relative_to(ROOT)) for glob in GLOBS for each in ROOT.glob(glob)]
GUIDES = {
    "README.md": "beans",
    "docs/commissioning.md": "rig",
    "docs/install.md": "daemon",
    "docs/operator.md": "daemon",
    "docs/training.md": "beans",
}
"""What is running when a reader begins."""
SHORTER = {("outlet", "test"): ["--pause-ms", "0"]} | dict.fromkeys(
    [("demo",), ("bench",), ("record",), ("bus", "soak")], ("--seconds", "2")
)
PATIENCE_S = 120


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse((ROOT / page).read_text())
    return [each for block in blocks for each in (block, *(block.children or ()))]


def rows(fence):
    return fence.content.replace("\\\n", " ").splitlines()


def arguments(row):
    """Of a row that calls `sorter`, or else None."""
    if not (found := re.match(r"(?:sudo |\w+=\S+ |torchrun .* -m )*(?:(?:\S*/)?sorter |(bin/demo)\b)", row)):
        return None
    return ["demo"] * bool(found[1]) + shlex.split(re.split(r" [>|] ", row[found.end() :])[0], comments=True)


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_command_parses(page):
    for token in tokens(page):
        if token.type == "fence":
            assert not token.info.startswith("sh") or token.info in ("sh", "sh camera", "sh slow")
            for words in filter(
                None, map(arguments, rows(token) if token.info in ("", "sh") or " " in token.info else ())
            ):
                if not {"--help", "--version"} & set(words):
                    parse(words)
        elif token.type == "code_inline" and token.content.startswith(("sorter ", "sudo sorter ")):
            # In a sentence, a command may lack its arguments, or have names in their place.
            words = token.content.partition("sorter ")[2].split()
            command, rest = TREE[names := names_in(words)], words[len(names) :]
            assert not (subcommands(command) and rest and rest[0][0].islower()), token.content
            known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            assert set(re.findall(r"--[\w-]+", token.content)) <= known | {"--help", "--version"}, token.content


def examples(page):
    return [each.content for each in tokens(page) if each.type == "fence" and each.info == "toml"]


@pytest.mark.parametrize("text", examples("docs/recipes.md") + examples("docs/training.md"))
def test_a_recipes_example_loads(text, tmp_path):
    rest = {"model": "corn-kernels", "classes": {"whole": "reject"}} if "model =" not in text else {}
    load_recipe(tmp_path / "recipe.toml", tomlkit.dumps(rest | tomlkit.parse(text).unwrap()))


@pytest.mark.parametrize("text", examples("docs/machines.md") + examples("docs/devices.md"))
def test_a_line_files_example_loads(text, tmp_path):
    tables = tomlkit.parse(text).unwrap()
    if "modules" in tables:
        tables = {"outlet": tables | {"unit": None, "lanes": 24}}
    if isinstance(cameras := tables.get("camera"), dict):
        tables["camera"] = cameras | {"path": None}
    elif cameras:
        tables["camera"] = [each | {"path": None} for each in cameras]
    make_line(tmp_path, **tables)


def anchors(page):
    titles = (tokens(page)[at + 1].content for at, each in enumerate(tokens(page)) if each.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_every_link_anchor_and_source_file_exists(page):
    missing = []
    for token in tokens(page):
        if (link := token.attrs.get("href") or token.attrs.get("src")) and "://" not in link:
            name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                missing.append(link)
        elif token.type in ("code_inline", "fence"):
            for name in re.findall(r"(?<![\w/.-])[\w.-]+/[\w/.-]+\.(?:py|sh|rules)\b", token.content):
                missing += [name] * (not (ROOT / name).exists() and not (ROOT / "sorter" / name).exists())
    assert not missing


def test_the_index_links_to_every_page():
    links = {f"docs/{each.attrs['href']}" for each in tokens("docs/index.md") if each.type == "link_open"}
    assert not {page for page in PAGES if page.startswith("docs/")} - links - {"docs/index.md"}


def test_every_page_that_the_code_names_exists():
    folders = ("benchmarks", "bin", "deploy", "sorter", "systemd", "tests")
    files = [each for folder in folders for each in (ROOT / folder).rglob("*") if each.is_file()]
    named = {
        page.decode()
        for each in files
        if each.suffix != ".pyc"
        for page in re.findall(rb"\b(?:docs|deploy)/[\w/-]+\.md", each.read_bytes())
    }
    assert "docs/install.md" in named
    assert not named - set(PAGES)


class Terminal:
    """One command, which is interrupted when the stack ends if it still runs."""

    def __init__(self, stack, words, folder):
        self.words, self.folder, self.screen = words, folder, ""
        self._near, far = os.openpty()
        stack.callback(os.close, self._near)
        environment = os.environ | {"SORTER_LINE": "line.toml", "GENICAM_GENTL64_PATH": "", "TERM": "xterm"}
        command = ["setsid", "--ctty", sys.executable, "-m", "sorter", *words]
        self.process = subprocess.Popen(command, stdin=far, stdout=far, stderr=far, cwd=folder, env=environment)
        os.close(far)
        stack.callback(self.interrupt)

    def attend(self, until):
        """Answers its questions until it ends, or `until` says so."""
        ends_s, answered = time.monotonic() + PATIENCE_S, len(self.screen)
        while self.process.poll() is None and not until():
            assert time.monotonic() < ends_s, self
            self._read(0.1)
            if (typed := self._answer(" ".join(self.screen[answered:].split()))) is not None:
                os.write(self._near, f"{typed}\n".encode())
                answered = len(self.screen)
        self._read(0)

    def _answer(self, said):
        if said.endswith("] >"):
            return answer(said, self.folder)
        if said.endswith(":") and not termios.tcgetattr(self._near)[3] & termios.ECHO:
            return "a long password"
        return "y" if said.endswith("[y/N]") else None

    def _read(self, timeout_s):
        with suppress(OSError):
            while select.select([self._near], [], [], timeout_s)[0]:
                self.screen, timeout_s = self.screen + os.read(self._near, 65536).decode(errors="replace"), 0

    def interrupt(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.attend(lambda: False)

    def __repr__(self):
        return f"sorter {shlex.join(self.words)}\n{self.screen[-3000:]}"


def type_in(stack, words, folder, comment=""):
    terminal = Terminal(stack, words, folder)
    if words[0] == "run":
        terminal.attend(lambda: state_of(folder / words[1]) in ("stopped", "running"))
    elif "--practice" in words:
        terminal.attend(lambda: "Ctrl-C" in terminal.screen)
    else:
        began_s = time.monotonic()
        terminal.attend(lambda: "Ctrl-C" in comment and terminal.screen and time.monotonic() > began_s + 3)
        terminal.interrupt()
        status = re.search(r"status (\d)", comment)
        assert terminal.process.returncode == (int(status[1]) if status else 0), terminal
        assert "Traceback" not in terminal.screen, terminal
        return
    assert terminal.process.poll() is None, terminal


def state_of(line):
    with suppress(Fault):
        return ask(line, "status")["state"]


def start_rig(stack, folder):
    (folder / "line.toml").unlink(missing_ok=True)
    type_in(stack, ["demo", "--practice", ".", "--calibrated", "--rate", "20"], folder)
    handle(folder, "pour", seconds=600)
    text = (folder / "line.toml").read_text()  # Virtual devices answer late on a busy computer.
    (folder / "line.toml").write_text(re.sub(r"^parity.*", r"\g<0>\ntimeout_ms = 300", text, flags=re.M))


def write_beans(folder):
    for name, colour in (("good", (230, 190, 40)), ("bad", (90, 40, 110))):
        for number in range(10):
            image = np.full((96, 96, 3), 135, np.uint8)
            cv2.ellipse(image, (40 + 2 * number, 48), (28, 20), 18 * number, 0, 360, colour, cv2.FILLED)
            write_image(folder / name / f"{number}.png", image)


@pytest.mark.parametrize("page", GUIDES)
def test_a_guide_can_be_followed(page, tmp_path_factory):
    home = folder = tmp_path_factory.mktemp("guide")
    script = [row for each in tokens(page) if each.type == "fence" and each.info == "sh" for row in rows(each)]
    assert any(map(arguments, script))
    with ExitStack() as stack:
        if GUIDES[page] == "beans":
            write_beans(home / "beans")
            write_line(home, camera={"exposure_us": 1000})
            script = [re.sub(r"--minutes \d+", "--steps 60 --batch 4 --threads 1", row) for row in script]
        else:
            start_rig(stack, home)
        if GUIDES[page] == "daemon":
            type_in(stack, ["run", "line.toml"], home)
        for row in (re.sub("/etc/sorter|/media/stick|~", str(home), each) for each in script):
            if row.startswith("cd "):
                folder /= row.split()[1]
            elif words := arguments(row):
                assert all(each.startswith(str(home)) for each in words if each.startswith(("/", "tcp:"))), row
                type_in(stack, [*words, *SHORTER.get(names_in(words), ())], folder, row.partition("#")[2])
                if words[0] == "init":
                    start_rig(stack, folder / words[1])
