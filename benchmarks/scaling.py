"""Ten times the input: how CPU time and memory grow.

Each size runs once, in a fresh process on one core. Its CPU time leaves out start-up, which would hide growth, and
its memory is the process's peak. Control is the daemon's own loop on a supplied clock, against the virtual devices,
whose time is left out.

python -m benchmarks.scaling DATA
"""

import io
import multiprocessing
import random
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

from benchmarks.inputs import kernels, link_images, spread, write_dataset, write_recording
from benchmarks.reports import store_a_year
from benchmarks.timing import one_core, table
from sorter.cli.main import app
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product.piece import Piece
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line, write_line


def control(folder, lanes=32, rate_hz=100, seconds=10):
    """A tenth of the items are rejects."""
    line, rng, spent_s = Simulation(make_line(folder, outlet={"lanes": lanes})), random.Random(0), 0.0

    def timed(work, *arguments):
        nonlocal spent_s
        began_s = time.process_time()
        result = work(*arguments)
        spent_s += time.process_time() - began_s
        return result

    machine = line.machine
    machine.step, machine.inspected = partial(timed, machine.step), partial(timed, machine.inspected)
    machine.start()
    for _ in range(seconds):
        for number in range(rate_hz):
            belt_mm = line.belt_mm + VIEW.length_mm + rng.uniform(0, 300)
            line.put(Piece(belt_mm, rng.uniform(5, VIEW.width_mm - 5), 2, None if number % 10 else "reject"))
        line.run(1)
        for kept in (line.pieces, *(port.written for port in line.ports.values())):
            kept.clear()
    assert not machine.fault and machine.counts.ejected["reject"] > 0.06 * rate_hz * seconds, machine.fault
    return spent_s


def command(warm_up, *arguments):
    """`warm_up` is a small run of the same command, which does its imports."""
    with tempfile.TemporaryFile("w") as out, redirect_stdout(out), redirect_stderr(io.StringIO()):
        for words in (warm_up, arguments):
            began_s = time.process_time()
            assert not app(list(map(str, words)), standalone_mode=False)
    return time.process_time() - began_s


def load(path):
    began_s, dataset = time.process_time(), open_dataset(path)
    assert all(map(dataset.photos, dataset.splits))
    return time.process_time() - began_s


def with_peak_mb(work):
    return work(), int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def cases(data):
    """Each has a title, its smaller size, and what makes the work from a new folder and a size."""
    corn, cutouts = open_dataset(data / "corn-kernels"), kernels(data / "corn-kernels")
    photos = corn.photos("train")

    def replay(folder, covered, frames):
        words = "replay", write_line(folder, "corn-kernels"), "--json"
        few = write_recording(folder / "few", cutouts, covered, 4)
        return partial(command, (*words, few), *words, write_recording(folder / "all", cutouts, covered, frames))

    def report(folder, lots):
        store_a_year(folder / "data/store", lots // 10)
        words = "report", "--config", write_line(folder), "--html", folder
        return partial(command, words, *words, "--all")

    def detect(folder, images):
        words = "detect", "corn-kernels", "--json", "--threads=1"
        return partial(command, (*words, photos[0].path), *words, link_images(folder, corn.path, images))

    def labelled(kind, folder, images):
        return partial(load, write_dataset(folder, kind, corn.names, spread(photos, images)))

    def class_folders(folder, images):
        for name in ("good", "bad"):
            link_images(folder / "valid" / name, data / "coffee-beans/train" / name, images // 2)
        return partial(load, folder)

    def evaluate(folder, images):
        words = "model", "eval", "corn-kernels", "--speed-mm-s=0", "--threads=1", "--out", folder / "report.html"
        few, many = (write_dataset(folder / f"{n}/valid", "YOLO", corn.names, spread(photos, n)) for n in (10, images))
        return partial(command, (*words, few), *words, many)

    yield "Control: items a second", 100, lambda folder, size: partial(control, folder, rate_hz=size)
    yield "Control: lanes", 25, lambda folder, size: partial(control, folder, lanes=size)
    yield "Control: seconds of a lot", 10, lambda folder, size: partial(control, folder, seconds=size)
    yield "`replay`: % of the belt covered", 4, lambda folder, size: replay(folder, size / 100, 100)
    yield "`replay`: frames", 100, lambda folder, size: replay(folder, 0.15, size)
    yield "`report`: lots", 360, report
    yield "`detect`: images", 1000, detect
    for kind in ("YOLO", "COCO", "VOC"):
        yield f"Reading and splitting {kind}: images", 250, partial(labelled, kind)
    yield "Boxing class folders: images", 250, class_folders
    yield "`model eval`: images", 100, evaluate


def measure(data: Path) -> str:
    rows = []
    with one_core():
        for title, size, make in cases(data.absolute()):
            figures = []
            for times in (1, 10):
                fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                with tempfile.TemporaryDirectory() as scratch, fresh:
                    figures.append(fresh.submit(with_peak_mb, make(Path(scratch, "case"), times * size)).result())
            (small_s, small_mb), (large_s, large_mb) = figures
            sizes, times_s = f"{size:,} to {10 * size:,}", f"{small_s:.2f} to {large_s:.2f}"
            rows.append((title, sizes, times_s, f"{large_s / small_s:.1f}×", f"{small_mb:.0f} to {large_mb:.0f}"))
    return table(("What grows", "Size", "CPU s", "Growth", "Peak MB"), rows)


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
