"""Ten times the input: how CPU time and memory grow.

Each size runs once, in a fresh process on one core. Its CPU time leaves out start-up, which would hide growth, and
its memory is the process's peak. Control is the daemon's own loop on a supplied clock, against the virtual devices,
whose time is left out.

python -m benchmarks.scaling DATA [WORD ...]      With words, only the rows that hold one of them.
"""

import asyncio
import io
import math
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

import numpy as np

import sorter
from benchmarks.inputs import kernels, link_images, spread, strewn_frame, write_dataset, write_recording
from benchmarks.reports import store_a_year
from benchmarks.timing import one_core, table
from sorter.cli.main import app
from sorter.core.items import GradedStretch, Place, Verdict
from sorter.plant.points import line_points
from sorter.plant.topics import updates_of
from sorter.recording.recent.ring import Ring
from sorter.schedule.merge import Merger
from sorter.schedule.spans import Span
from sorter.training.dataset.formats import open_dataset
from sorter.virtual.product.piece import Piece
from tests.control.simulation import VIEW, Simulation
from tests.lines import make_line, write_line
from tests.plant.bench import Bench, connect, free_port, status_of

COLOUR_RULES = "`replay`: colour rules"
LARGEST = {COLOUR_RULES: 8}
"""Where the product allows less than ten times."""


def control(folder, rate_hz=100, seconds=10, **tables):
    """A tenth of the items are rejects."""
    line, rng, spent_s = Simulation(make_line(folder, **tables)), random.Random(0), 0.0

    def timed(work, *arguments):
        nonlocal spent_s
        began_s = time.process_time()
        result = work(*arguments)
        spent_s += time.process_time() - began_s
        return result

    machine = line.machine
    machine.step, machine.inspected = partial(timed, machine.step), partial(timed, machine.inspected)
    machine.start()
    apart_mm = line.rig.config.line.speed_mm_s / rate_hz
    for _ in range(10 * seconds):
        for number in range(rate_hz // 10):
            belt_mm = line.belt_mm + VIEW.length_mm + apart_mm * (number + rng.random())
            line.put(Piece(belt_mm, rng.uniform(5, VIEW.width_mm - 5), 2, None if number % 10 else "reject"))
        line.run(0.1)
        for kept in (line.pieces, *(port.written for port in line.ports.values())):
            kept.clear()
    assert not machine.fault and machine.counts.ejected["reject"] > 0.06 * rate_hz * seconds, machine.fault
    return spent_s


def merge(rate_hz):
    """Two cameras face each other across a chute, for 3 s at 3.5 m/s."""
    rng, merger, spent_s, merged = random.Random(0), Merger([Span(0, VIEW.width_mm)] * 2, ["reject"]), 0.0, 0
    for from_mm in range(0, 10_500, 105):
        places = [Place(from_mm + rng.uniform(0, 105), rng.uniform(5, 283), 4, 4) for _ in range(rate_hz * 3 // 100)]
        verdicts, began_s = [Verdict(place, None, "") for place in places], time.process_time()
        for camera in (0, 1):
            merged += len(merger.add(GradedStretch(from_mm, from_mm + 105, verdicts, camera=camera)))
        spent_s += time.process_time() - began_s
    assert merged == 3 * rate_hz
    return spent_s


def python_api(line, cutouts, frames):
    empty, full = (strewn_frame(cutouts, share, np.random.default_rng(0)) for share in (0, 0.15))
    belt, machine = np.vstack([full, full, empty, empty]), sorter.Sorter(line)
    rows, columns = np.indices(belt.shape[:2])
    belt = belt[rows, columns, rows % 2 + columns % 2]
    tops_px = (3240 - 360 * (number if number < 6 else 6 + number % 3) for number in range(frames))
    views = ((belt[top_px : top_px + 1080], 72 * number) for number, top_px in enumerate(tops_px))
    sorted_items = machine.sort(views)
    next(iter(sorted_items))
    began_s = time.process_time()
    assert sum(1 for _ in sorted_items) > frames
    return time.process_time() - began_s


def opcua(folder, reads):
    """Each is of every variable. The time is the server's alone."""
    import asyncua  # It would count in the memory of every other row.

    port, points = free_port(), line_points(["reject"], ())

    async def poll():
        async with asyncua.Client(f"opc.tcp://127.0.0.1:{port}", timeout=30) as client:
            nodes = [client.get_node(f"ns=2;s={each.folder}.{each.name}") for each in points]
            for _ in range(reads):
                await client.read_values(nodes)

    with Bench(folder, opcua={"port": port, "anonymous": True}):
        connect(port).close()
        began_s = time.process_time() - time.thread_time()
        asyncio.run(poll())
        return time.process_time() - time.thread_time() - began_s


def plc(folder, reads):
    """Each is of 100 registers. The time is the server's alone."""
    from tests.plant.test_plc import Client

    with Bench(folder, plc={"port": (port := free_port())}), connect(port) as connection:
        client, began_s = Client(connection), time.process_time() - time.thread_time()
        for _ in range(reads):
            client.read(0, 100)
        return time.process_time() - time.thread_time() - began_s


def mqtt(labels):
    """The making of a thousand rounds of messages. They go out at a set rate, whatever the feed."""
    status, began_s = status_of(), time.process_time()
    status["counts"]["labels"] = {f"class {number}": number for number in range(labels)}
    assert all(update.payload("line") for _ in range(1000) for update in updates_of(status))
    return time.process_time() - began_s


def colour_preview(folder, items):
    from tests.recipes.test_colour_preview import DARK, SPOTS_MM2, rule, run

    folder.mkdir()
    previewed, _ = run(folder, 'model = "none"', Ring.create(0), np.resize(SPOTS_MM2, items))
    previewed(rule(DARK))
    began_s = time.process_time()
    assert previewed(rule(DARK)).items == items
    return time.process_time() - began_s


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

    def colour_rules(folder, count):
        words = "replay", write_line(folder, line={"recipe": "rules.toml"}), "--json"
        rule = '[[rule]]\nname = "{0}"\noutlet = "reject"\ncolour = "#32{0:02}1a"\ntolerance = 20\nmin_spot_mm2 = 0.3\n'
        (folder / "rules.toml").write_text("".join(['model = "none"\n', *map(rule.format, range(0, 9 * count, 9))]))
        few, many = (write_recording(folder / str(frames), cutouts, 0.15, frames) for frames in (4, 50))
        return partial(command, (*words, few), *words, many)

    def report(form, folder, lots):
        store_a_year(folder / "data/store", lots // 10)
        words = "report", "--config", write_line(folder), form, folder
        return partial(command, words, *words, "--all")

    def backup(folder, pictures):
        """The warm-up is of a line with none."""
        link_images(folder / "data/crops/corn/good", corn.path, pictures)
        words = "backup", write_line(folder / "new"), "--out", folder / "new.zip"
        return partial(command, words, "backup", write_line(folder), "--out", folder / "used.zip")

    def restore(folder, pictures):
        backup(folder, pictures)()
        words = "restore", folder / "new.zip", folder / "first"
        return partial(command, words, "restore", folder / "used.zip", folder / "second")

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
    yield "Control: lanes", 25, lambda folder, size: partial(control, folder, outlet={"lanes": size})
    yield "Control: seconds of a lot", 10, lambda folder, size: partial(control, folder, seconds=size)
    chute = partial(partial, control, seconds=3, example="chute")
    yield "Control of a chute's valve boards: items a second", 2000, chute
    yield "Merging two cameras: items a second", 2000, lambda folder, size: partial(merge, size)
    yield "OPC UA: reads of every variable", 50, partial(partial, opcua)
    yield "The PLC's registers: reads", 1000, partial(partial, plc)
    yield "MQTT: labels", 20, lambda folder, size: partial(mqtt, size)
    yield "A colour rule's preview: items", 100, partial(partial, colour_preview)
    yield "`replay`: % of the belt covered", 4, lambda folder, size: replay(folder, size / 100, 100)
    yield "`replay`: frames", 100, lambda folder, size: replay(folder, 0.15, size)
    yield COLOUR_RULES, 1, colour_rules
    yield (
        "The Python API: frames",
        30,
        lambda folder, size: partial(python_api, write_line(folder, "corn-kernels"), cutouts, size),
    )
    for form in ("--html", "--csv"):
        yield f"`report {form}`: lots", 360, partial(report, form)
    yield "`backup`: pictures", 1000, backup
    yield "`restore`: pictures", 1000, restore
    yield "`detect`: images", 1000, detect
    for kind in ("YOLO", "COCO", "VOC", "LabelMe", "CVAT"):
        yield f"Reading and splitting {kind}: images", 250, partial(labelled, kind)
    yield "Boxing class folders: images", 250, class_folders
    yield "`model eval`: images", 100, evaluate


def measure(data: Path, *words: str) -> str:
    rows = []
    with one_core():
        for title, size, make in cases(data.absolute()):
            if words and not any(word in title for word in words):
                continue
            figures, large = [], min(10 * size, LARGEST.get(title, math.inf))
            for each in (size, large):
                fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
                with tempfile.TemporaryDirectory() as scratch, fresh:
                    figures.append(fresh.submit(with_peak_mb, make(Path(scratch, "case"), each)).result())
            (small_s, small_mb), (large_s, large_mb) = figures
            sizes, times_s = f"{size:,} to {large:,}", f"{small_s:.2f} to {large_s:.2f}"
            rows.append((title, sizes, times_s, f"{large_s / small_s:.1f}×", f"{small_mb:.0f} to {large_mb:.0f}"))
            print(*rows[-1], sep=" | ", file=sys.stderr)
    return table(("What grows", "Size", "CPU s", "Growth", "Peak MB"), rows)


if __name__ == "__main__":
    print(measure(Path(sys.argv[1]), *sys.argv[2:]))
