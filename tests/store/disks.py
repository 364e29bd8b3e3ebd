"""Trials on real file systems. Run one as root in a mount namespace of its own: `unshare -m python -m ... NAME DIR`."""

import random
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

from sorter.store.events import Entered
from tests.lines import make_line
from tests.store.bench import StoreBench, adds_up, counts_after, history, process_state, sample, wait_until


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


@contextmanager
def mounted(point, *source):
    point.mkdir(exist_ok=True)
    run("mount", *source, point)
    try:
        yield point
    finally:
        run("umount", "--lazy", point)


@contextmanager
def ext4(folder):
    """As the data folder."""
    (folder / "disk.img").touch()
    run("mkfs.ext4", "-qF", "-b", 4096, "-E", "lazy_itable_init=0", folder / "disk.img", "64M")
    with mounted(folder / "data", "-o", "loop", folder / "disk.img") as point:
        yield point


@contextmanager
def frozen(point):
    run("fsfreeze", "--freeze", point)
    try:
        yield
    finally:
        run("fsfreeze", "--unfreeze", point)


def open_desk(folder):
    bench = StoreBench(make_line(folder))
    bench.catch_up()
    return bench


def after_power_cut(bench, folder):
    """The history on a copy of the disk, which lacks all that is only in the kernel's cache."""
    with bench.suspended():
        run("cp", "--sparse=always", folder / "disk.img", folder / "cut.img")
    with mounted(folder / "cut", "-o", "loop", folder / "cut.img") as point:
        found = history(point / "store")
    (folder / "cut.img").unlink()
    return found


def power_cuts(folder):
    chance = random.Random(0)
    with ext4(folder):
        bench = open_desk(folder)
        for _ in range(6):
            for _ in range(chance.randrange(10, 40)):
                bench.step()
            found = after_power_cut(bench, folder)
            counts = found["lot"]["counts"]
            assert counts["seen"] >= bench.saved_seen and adds_up(counts)
            assert [change["new"] for change in found["changes"]] == list(range(len(found["changes"]), 0, -1))
        bench.finish()


def full_disk(folder):
    with mounted(folder / "data", "-t", "tmpfs", "-o", "size=8M", "none") as point:
        bench = open_desk(folder)
        for _ in range(70):
            bench.storage.record(sample(100_000))
        bench.run_until(lambda: 70 in [each["id"] for each in history(bench.folder)["samples"]])
        assert 0 < len(history(bench.folder)["samples"]) < 70 and not bench.codes

        (point / "hog").write_bytes(bytes(shutil.disk_usage(point).free - 700_000))
        kept = len(history(bench.folder)["samples"])
        bench.run_until(lambda: len(history(bench.folder)["samples"]) < kept and not bench.codes)

        def fill():
            with suppress(OSError), (point / "hog").open("ab", buffering=0) as hog:
                while True:
                    hog.write(bytes(4096))

        wait_until(lambda: not history(bench.folder)["samples"], lambda: (fill(), bench.step()))
        for _ in range(60):
            fill()
            for _ in range(3):
                bench.storage.record(Entered("more than the log has room for" * 200))
            bench.step()
        stuck_at = bench.saved_seen
        bench.run_until(lambda: bench.codes == {"disk-full"})
        for _ in range(40):
            bench.step()
        assert bench.saved_seen == stuck_at and adds_up(history(bench.folder)["lot"]["counts"])

        (point / "hog").unlink()
        bench.run_until(lambda: not bench.codes)
        bench.finish()
        assert len(history(bench.folder)["states"]) == 180

        fill()
        again = StoreBench(make_line(folder))
        again.run_until(lambda: again.codes)
        assert again.codes == {"disk-full"} and history(bench.folder)["lot"] == bench.storage.lot
        (point / "hog").unlink()
        again.catch_up()
        again.storage.close(counts_after(again.steps))


def frozen_disk(folder):
    with ext4(folder) as point:
        bench = open_desk(folder)
        pid = bench.storage.pid
        with frozen(point):
            bench.run_until(lambda: process_state(pid) == "D")
            for _ in range(200):
                bench.step(step_s=0.25, pause_s=0)
            assert bench.codes == {"disk-frozen"} and bench.storage.pid == pid
        bench.run_until(lambda: bench.storage.pid != pid)
        bench.catch_up()
        assert "disk-frozen" not in bench.codes
        bench.finish()


def exit_on_frozen_disk(folder):
    command = [sys.executable, "-m", "tests.store.disks", "daemon", folder]
    with ext4(folder) as point:
        daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        pid = int(daemon.stdout.readline())
        with frozen(point):
            wait_until(lambda: process_state(pid) == "D")
            daemon.terminate()
            _, errors = daemon.communicate(timeout=30)
            assert daemon.returncode == 0 and b"could not be saved" in errors and process_state(pid) == "D"
        wait_until(lambda: process_state(pid) == "Z")
        assert adds_up(history(point / "store")["lot"]["counts"])


def daemon(folder):
    """Prints its store's process id, and runs until SIGTERM."""
    signalled = []
    signal.signal(signal.SIGTERM, lambda *_: signalled.append(True))
    bench = open_desk(folder)
    print(bench.storage.pid, flush=True)
    bench.run_until(lambda: signalled)
    bench.storage.close(counts_after(bench.steps))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
