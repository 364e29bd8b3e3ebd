import fcntl
import json
import os
import pty
import signal
import struct
import subprocess
import sys
import termios
from contextlib import contextmanager
from dataclasses import asdict

import pytest
from rich.cells import cell_len

from sorter.camera.tally import FrameCounts
from sorter.cli.watch import Rates, screen
from sorter.core.alarms import TABLE
from sorter.core.counts import Counts
from sorter.core.status import State, Status
from tests.lines import sorter


def status_of(counts, alarms=(), **fields):
    status = asdict(Status(State.RUNNING, None, list(alarms), counts, 300, True, 0, 250, "load", 250, 80, 0.9, 12))
    recipe = {"name": "corn", "model": "corn-kernels"}
    return (
        status
        | {"recipe": recipe, "lot": {"name": "Lot 1"}, "engine": "CPU", "frames": asdict(FrameCounts(900))}
        | fields
    )


def texts(status, size=(80, 24)):
    return [text for text, _ in screen(status, 100, 65, *size)]


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", "sorter", *arguments], stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, wanted):
    seen = b""
    while wanted not in seen:
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return seen


def test_the_view_has_the_figures_and_shows_a_dead_lane():
    counts = Counts(210, 180, {"reject": 20}, on_the_way=10, lanes={"reject": [14, 0, 6]})
    shown = "\n".join(texts(status_of(counts)))
    assert shown.startswith("RUNNING") and "250 mm/s, set to 300, held to 250 by the load limit, feed 80 %" in shown
    assert "65 frames a second, 0 lost" in shown
    assert "100 a second, 210 seen" in shown and "reject: 20 (10.0 %) █·▄" in shown


@pytest.mark.parametrize("first", range(0, len(TABLE), 7))
def test_the_busiest_line_fits_the_terminal_and_hides_no_alarm_unsaid(first):
    outlets = {f"outlet-{number}": 10**9 for number in range(64)}
    counts = Counts(10**12, 10**11, outlets, lanes={name: list(range(256)) for name in outlets})
    alarms = [each.as_listed() for each in TABLE[first:] + TABLE[:first]]
    rows = texts(status_of(counts, alarms, lot={"name": "玉米\x1b[2J\n" * 40}))
    assert len(rows) <= 24 and all(cell_len(row) <= 80 and row.isprintable() for row in rows)
    listed = sum(row.startswith(("FAULT [", "Alarm [")) for row in rows)
    assert f"And {len(alarms) - listed} more: see `sorter status`." in rows
    assert alarms[0].code in rows[2] and any("Next step" in row for row in rows) and "60 more" in rows[-1]


def test_rates_start_again_with_the_daemon():
    rates = Rates()
    seen = [rates.add(now_s, status_of(Counts(seen)))[0] for now_s, seen in enumerate((1000, 1100, 1200, 0, 50))]
    assert seen == [0, 100, 100, 0, 50]


def test_it_follows_a_daemon_that_comes_and_goes_and_ends_with_its_reader(tmp_path):
    (line := tmp_path / "line.toml").write_text("[line]\n")
    with started("status", "--watch", "--config", line, stdout=subprocess.PIPE) as watcher:
        read_until(watcher.stdout.fileno(), b"No daemon is running")
        for _ in range(2):
            with started("run", line, "--stay"):
                read_until(watcher.stdout.fileno(), b"FAULT [bad-file]")
            read_until(watcher.stdout.fileno(), b"NO CONTACT")
        watcher.stdout.close()
        assert (watcher.wait(30), watcher.stderr.read()) == (0, b"")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_gives_the_terminal_back(tmp_path, ending):
    (line := tmp_path / "line.toml").write_text("[line]\n")
    near, far = pty.openpty()
    fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with started("status", "--watch", "--config", line, stdout=far, env=os.environ | {"TERM": "xterm"}) as watcher:
        os.close(far)
        assert b"\x1b[?1049h" in read_until(near, b"NO CONTACT")
        watcher.send_signal(ending)
        assert b"\x1b[?1049l" in read_until(near, b"\x1b[?25h")
        assert (watcher.wait(30), watcher.stderr.read()) == (0, b"")
    os.close(near)


def test_a_terminal_gets_the_bars_of_the_lanes():
    status = status_of(Counts(210, 180, {"reject": 20}, lanes={"reject": [14, 0, 6]}))
    code = f"from sorter.cli import watch; watch.ask_at = lambda *_: {json.loads(json.dumps(status))}; "
    near, far = pty.openpty()
    command = [sys.executable, "-c", f"{code}watch.keep_watching(watch.Path('line.toml'))"]
    with subprocess.Popen(command, stdout=far, env=os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}) as watcher:
        os.close(far)
        read_until(near, "█·▄".encode())
        watcher.terminate()
    os.close(near)


def test_a_line_file_that_is_not_there_is_not_waited_for(tmp_path):
    assert "does not exist" in sorter("status", "--watch", "--config", tmp_path / "typo.toml", status=2).stderr
