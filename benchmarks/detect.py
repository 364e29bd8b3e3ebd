"""`sorter detect` against Ultralytics' `predict`, both on ONNX Runtime with the same float file and on one core.

Frames are 1440×1080, strewn with real kernels, and tiles are the data set's own 320×320 photographs. Both sides start
from decoded pixels, give the network the same size, and take turns; each figure is the median of their CPU times.
Our time outside the network includes the conversion of the pixels, which we move into the graph and time alone.
The commands read JPEG files, and their time includes start-up.

python -m benchmarks.detect DATA [WEIGHTS]

WEIGHTS is a YOLO26n that knows the corn, by default the one that benchmarks/belt.py trains.
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.belt import LOADS, YOLO, asking_peer
from benchmarks.inputs import kernels, strewn_frame
from benchmarks.timing import cost_of, cost_of_sorter, one_core, peer, table
from sorter.core.images import read_image, write_image
from sorter.engine.detect import ImageDetector
from sorter.engine.fit import place
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.shipped import shipped_models
from sorter.training.dataset.formats import open_dataset

COVERED, IMAGES, ROUNDS, COMMAND_FRAMES = sorted(LOADS.values()), 3, 3, 48
CONFIDENCE = 0.25


class TimedEngine(OnnxRuntimeEngine):
    last_run_s = 0.0

    def canvas(self, height_px, width_px):
        canvas = super().canvas(height_px, width_px)
        start = canvas.start

        def timed_start(rows):
            began_s = time.process_time()
            start(rows)
            self.last_run_s = time.process_time() - began_s

        canvas.start = timed_start
        return canvas


def feeding_s(model, size_px):
    """The time of a network that does nothing but take the pixels."""
    proto = onnx.ModelProto(ir_version=model.proto.ir_version, opset_import=model.proto.opset_import)
    image = model.proto.graph.input[0]
    pick = helper.make_node("Conv", [image.name, "ones"], ["out"], strides=[512, 512])
    ones, out = (
        numpy_helper.from_array(np.ones((1, 3, 1, 1), np.float32), "ones"),
        helper.make_empty_tensor_value_info("out"),
    )
    proto.graph.CopyFrom(helper.make_graph([pick], "fed", [image], [out], [ones]))
    engine = TimedEngine(replace(model, proto=proto))
    canvas = engine.canvas(*size_px)
    return np.median([canvas.start(size_px[0]) or engine.last_run_s for _ in range(15)])


def of_free_size(source, path):
    """Ultralytics takes the size that it is told only if the metadata states none."""
    proto = onnx.load(source)
    helper.set_model_props(proto, {each.key: each.value for each in proto.metadata_props if each.key != "imgsz"})
    onnx.save(proto, path)
    return load_model(str(path))


def compare(model, sets, ask, scratch):
    engine = TimedEngine(model)
    detector = ImageDetector(engine)

    def detect(rgb):
        began_s = time.process_time()
        found = detector.detect(rgb, CONFIDENCE)
        whole_s = time.process_time() - began_s
        return whole_s, whole_s - engine.last_run_s, len(found), np.prod(canvas_px(model, rgb))

    for title, images in sets.items():
        np.save(scratch / "images.npy", np.stack(images)[..., ::-1])
        size_px = canvas_px(model, images[0])
        job = "predict", model.path, scratch / "images.npy", *size_px
        rounds = [(list(map(detect, images)), ask(*job)) for _ in range(ROUNDS + 1)][1:]
        ours, theirs = (np.median(np.concatenate(side), axis=0) for side in zip(*rounds, strict=True))
        assert np.isclose(ours[3], theirs[3]), "The two sides gave the network different sizes."
        ours[1] += feeding_s(model, size_px)
        times = [f"{1000 * ours[n]:.2f} / {1000 * theirs[n]:.2f}" for n in (0, 1)]
        yield title, f"{ours[2]:.0f} / {theirs[2]:.0f}", *times, f"{ours[1] / theirs[1]:.0%}"


def canvas_px(model, image):
    stride = None if model.fixed_px else model.stride
    return place(image.shape[:2], model.layout.resize, model.size_px, stride).canvas_px


def commands(model, frame, scratch):
    (command, options), path = peer("predict.py", scratch), model.path
    size = ",".join(map(str, canvas_px(model, frame)))
    settings = [f"model={path}", f"source={scratch / 'frames'}", f"imgsz={size}", "max_det=3000", "save=False"]
    theirs = cost_of(*command, "detect", "predict", *settings, **options)
    ours = cost_of_sorter("detect", path, scratch / "frames", "--json")
    return f"{ours.cpu_s:.2f} / {theirs.cpu_s:.2f}", f"{ours.peak_mb:.0f} / {theirs.peak_mb:.0f}"


def measure(data: Path, weights: Path = YOLO) -> str:
    if not weights.is_file():
        sys.exit(f"{weights}: no such file. `python -m benchmarks.belt DATA` trains it.")
    cv2.setNumThreads(0)
    rng, cutouts = np.random.default_rng(0), kernels(data / "corn-kernels")
    sets = {
        f"Frames, {share:.0%} covered": [strewn_frame(cutouts, share, rng) for _ in range(IMAGES)] for share in COVERED
    }
    usual = list(sets.values())[1]
    sets["Tiles"] = [
        read_image(each.path) for each in open_dataset(data / "corn-kernels").photos("valid")[::50][:IMAGES]
    ]
    with tempfile.TemporaryDirectory() as folder, one_core():
        scratch = Path(folder)
        for number in range(COMMAND_FRAMES):
            write_image(scratch / f"frames/{number}.jpg", usual[number % IMAGES])
        with asking_peer(scratch, "predict.py") as ask:
            corn = of_free_size(shipped_models()["corn-kernels"] / "float.onnx", scratch / "corn.onnx")
            models = {"`corn-kernels`": corn, "`corn-kernels`, `--size 640`": corn.fitted_to(640)}
            source = shutil.copy(weights, scratch)
            for kind, dynamic in (("fixed at 640", False), ("dynamic", True)):
                ask("export", source, dynamic, path := str(scratch / f"yolo-{dynamic}.onnx"))
                models[f"YOLO26n, {kind}"] = load_model(path)
            rows = [(name, *row) for name, model in models.items() for row in compare(model, sets, ask, scratch)]
        whole = [(name, *commands(models[name], usual[0], scratch)) for name in list(models)[::2]]
    heads = (
        "Ours / Ultralytics'",
        "Images",
        "Detections",
        "CPU ms an image",
        "Of that, outside the network",
        "Ours of its",
    )
    return f"{table(heads, rows)}\n\n{table((f'The commands, on {COMMAND_FRAMES} frames', 'CPU s', 'Peak MB'), whole)}"


if __name__ == "__main__":
    print(measure(*(Path(each).absolute() for each in sys.argv[1:])))
