"""What a user waits for: commands, the console's requests, and training.

Each command runs once, with its defaults and on real corn, and its time includes start-up.
The console is the real server, in front of a year of lots and a stand-in for the daemon; a figure is the median of nine
requests. Training is YOLOv8n from scratch on one core, with the same corn, image size and batch on both sides, and a
figure is the median CPU time of a step, with the making of its batch.

python -m benchmarks.waits DATA
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.inputs import HEIGHT_PX, WIDTH_PX, kernels, spread, strewn_frame, write_dataset, write_recording
from benchmarks.reports import store_a_year
from benchmarks.timing import cost_of, cost_of_sorter, one_core, peer, table
from sorter.cli.main import COMMANDS
from sorter.core.images import write_image
from sorter.engine.shipped import shipped_models
from sorter.training.dataset.formats import open_dataset
from tests.console.bench import open_bench
from tests.lines import write_line

VIDEO_FRAMES, RECORDED_FRAMES, REQUESTS = 100, 100, 9
BATCH, STEPS, WARM_UP_STEPS, TRAINING_PHOTOS = 12, 10, 3, 240


def commands(data, scratch):
    corn, cutouts, rng = data / "corn-kernels", kernels(data / "corn-kernels"), np.random.default_rng(0)
    write_image(scratch / "frame.jpg", frame := strewn_frame(cutouts, 0.15, rng))
    video = cv2.VideoWriter(str(scratch / "belt.mp4"), cv2.VideoWriter_fourcc(*"mp4v"), 30, (WIDTH_PX, HEIGHT_PX))
    for number in range(VIDEO_FRAMES):
        video.write(np.roll(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), 24 * number, axis=0))
    video.release()
    recording = write_recording(scratch / "recording", cutouts, 0.15, RECORDED_FRAMES)
    line, tiles = write_line(scratch, "corn-kernels"), len(open_dataset(corn).photos("valid"))
    unquantised, config = shipped_models()["corn-kernels"] / "float.onnx", ("--config", line)
    evaluate = "model", "eval", "corn-kernels", corn, "--out", scratch / "eval.html"
    one_step = "--from", "corn-kernels", "--steps", 1, "--out", scratch / "run"
    cost_of_sorter("check", line)  # Brings the libraries into the disk's cache.
    helps = {name: cost_of_sorter(name, "--help") for rows in COMMANDS.values() for name, *_ in rows}
    slowest = max(helps, key=lambda name: helps[name].cpu_s)
    yield f"The slowest of {len(helps)} commands to start (`{slowest} --help`)", helps[slowest]
    for title, *arguments in [
        ("`--help`", "--help"),
        ("`init`", "init", scratch / "new"),
        ("`check`", "check", line),
        ("`model info`", "model", "info", "corn-kernels"),
        ("`detect`, one frame", "detect", "corn-kernels", scratch / "frame.jpg"),
        (f"`detect`, a video of {VIDEO_FRAMES} frames", "detect", "corn-kernels", scratch / "belt.mp4", "--json"),
        (f"`replay`, {RECORDED_FRAMES} frames", "replay", line, recording),
        ("`history`, after a year", "history", *config),
        ("`report`, one lot of 3,650", "report", "B-2020", "--html", scratch, *config),
        ("`report`, all of them", "report", "--all", "--html", scratch, *config),
        (f"`model eval`, {tiles} tiles at five speeds", *evaluate),
        ("`model quantize`", "model", "quantize", unquantised, corn, "--out", scratch / "int8.onnx"),
        ("`model train`, all but the learning", "model", "train", corn, *one_step),
    ]:
        yield title, cost_of_sorter(*arguments)


def requests(scratch):
    with open_bench(scratch) as bench:
        web = bench.web()
        for title, path, query in [
            ("The page", "/", {}),
            ("Status", "/api/status", {}),
            ("History", "/api/history", {}),
            ("The last 50 lots", "/api/report", {"last": 50}),
            ("A lot's report", "/api/report.html", {"name": "B-2020"}),
        ]:
            times_s = []
            for _ in range(REQUESTS):
                bench.tick()
                began_s = time.monotonic()
                reply = web.get(path, **query)
                times_s.append(time.monotonic() - began_s)
                assert reply.status == 200, (path, reply.content)
            yield title, f"{1000 * statistics.median(times_s):.1f}"


def training(data, scratch):
    import torch

    from sorter.training.batches import Batches
    from sorter.training.distributed import ProcessGroup
    from sorter.training.learner import Learner, number_type
    from sorter.training.networks import build
    from sorter.training.plan import TrainingPlan, TrainingProgress

    corn, group = open_dataset(data / "corn-kernels"), ProcessGroup()
    photos = corn.photos("train")
    for split in ("train", "valid"):
        write_dataset(scratch / split, "YOLO", corn.names, spread(photos, TRAINING_PHOTOS))
        (scratch / split / "labels").symlink_to("images")
    description = {"path": str(scratch), "train": "train/images", "val": "valid/images", "names": corn.names}
    (scratch / "data.yaml").write_text(json.dumps(description))
    batches = Batches(open_dataset(scratch), TrainingPlan(batch=BATCH), group)

    def row(title, ends_s):
        step_s = float(np.median(np.diff(ends_s[WARM_UP_STEPS - 1 :])))
        return title, f"{step_s:.3f}", f"{step_s * len(photos) / BATCH:.0f}"

    torch.set_num_threads(1)
    cv2.setNumThreads(0)
    for precision in ("auto", "fp32"):
        learner, ends_s = Learner(build("yolov8s:width=0.5", len(corn.names)), group, precision), []
        with closing(batches.following(TrainingProgress("", {}, 0, None, None), 0)) as coming:
            for images, targets in islice(coming, STEPS):
                learner.learn(images, targets, 1e-3, lambda _: 0.0)
                learner.update_average(len(ends_s))
                ends_s.append(time.process_time())
        kind = str(number_type(precision, group.device)).removeprefix("torch.")
        yield row(f"sorter, `--precision {precision}` ({kind})", ends_s)
    command, options = peer("steps.py", scratch)
    cost_of(*command, scratch / "data.yaml", images.shape[-1], BATCH, STEPS, scratch / "steps.json", **options)
    yield row("Ultralytics (float32)", json.loads((scratch / "steps.json").read_text()))


def measure(data: Path) -> str:
    data = data.absolute()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        store_a_year(scratch / "data/store")
        costs = [
            (title, f"{c.wall_s:.2f}", f"{c.cpu_s:.2f}", f"{c.peak_mb:.0f}") for title, c in commands(data, scratch)
        ]
        tables = [table(("Command", "Seconds", "CPU s", "Peak MB"), costs), table(("Console", "ms"), requests(scratch))]
        with one_core():
            tables.append(table(("Training", "CPU s a step", "An epoch of the corn"), training(data, scratch / "corn")))
    return "\n\n".join(tables)


if __name__ == "__main__":
    print(measure(Path(sys.argv[1])))
