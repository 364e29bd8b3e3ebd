"""Real exports, against Ultralytics' own `predict`."""

import json
import subprocess
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
import pytest
from onnxruntime import quantization

from sorter.core.images import read_image, write_image
from sorter.engine.decisions import ious
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.size import measure, precision
from tests.engine.graphs import detections
from tests.lines import sorter_json

NAMES = ["sound", "split"]
SHAPES = [(320, 320), (1080, 1440), (701, 333), (97, 150), (251, 900)]
EXPORTS = ["v8", "v8-free", "v8-nms", "v8-fp16", "26-end2end", "26-end2end-free", "rtdetr"]
EXPORTS += ["v8-seg", "26-seg-end2end", "v8-obb", "26-obb-end2end"]


@pytest.fixture(scope="module")
def folder(peers, tmp_path_factory):
    if not (python := peers / "ultralytics/bin/python").exists():
        pytest.skip("run .ci/peers/ultralytics.sh")
    folder, rng = tmp_path_factory.mktemp("ultralytics"), np.random.default_rng(0)
    for height, width in SHAPES:
        image, radius = np.full((height, width, 3), 114, np.uint8), max(height, width) // 40
        for x, y in rng.integers((width, height), size=(40, 2)).tolist():
            cv2.circle(image, (x, y), radius, rng.integers(256, size=3).tolist(), -1)
        write_image(folder / f"images/{width}x{height}.png", image)
        write_image(folder / f"crops/{width}x{height}.png", image[:64, :64] + np.uint8(width % 100))
    # It calls home, so it gets a network namespace with nothing in it.
    command = ["unshare", "-rn", python, Path(__file__).with_name("ultralytics_peer.py"), folder]
    environment = {"HOME": folder, "YOLO_CONFIG_DIR": folder, "YOLO_AUTOINSTALL": "false", "PATH": "/usr/bin:/bin"}
    environment["OMP_NUM_THREADS"] = "1"
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr[-3000:]
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("export", EXPORTS)
def test_detect_agrees_with_predict_within_a_pixel_and_a_hundredth(folder, report, export):
    results = sorter_json("detect", folder / f"{export}.onnx", folder / "images", "--threads", 1)
    assert len(results) == len(SHAPES)
    for result in results:
        theirs = np.array(report["predicted"][export][result["file"]]).reshape(-1, 6)
        # It keeps boxes that lie wholly in the padding, and does not cut RT-DETR's to the image.
        theirs[:, :4] = theirs[:, :4].clip(0, read_image(Path(result["file"])).shape[1::-1] * 2)
        theirs = theirs[(theirs[:, 2:4] > theirs[:, :2]).all(axis=1)]
        ours = np.array([[*each["box"], each["score"], NAMES.index(each["class"])] for each in result["detections"]])
        agree = (np.abs(ours[:, None] - theirs) <= [1, 1, 1, 1, 0.01, 0]).all(axis=2)
        # A score on the very threshold may fall to either side.
        clear_ours, clear_theirs = ours[:, 4] > 0.251, theirs[:, 4] > 0.251
        assert clear_theirs.any() and (agree.sum(axis=0) <= 1).all(), result["file"]
        found = agree.any(axis=0)
        if export == "v8-obb":  # Theirs are not thinned out, and each may have given way to a better one of ours.
            overlap = ious(ours[:, None, :4], theirs[:, :4])
            found |= ((overlap > 0.5) & (ours[:, 4:5] > theirs[:, 4] - 0.01) & (ours[:, 5:] == theirs[:, 5])).any(
                axis=0
            )
        assert agree.any(axis=1)[clear_ours].all() and found[clear_theirs].all(), result["file"]


def test_size_agrees_with_ultralytics_own_count(folder, report):
    for export in ("v8", "v8-free", "v8-fp16"):
        size = measure(load_model(str(folder / f"{export}.onnx")))
        assert size.parameters == pytest.approx(report["parameters"], rel=1e-4)  # Equal tensors are stored once.
        assert size.gflops == pytest.approx(report["gflops"], rel=0.01)


def test_an_end_to_end_export_runs_on_a_single_shelf_of_packed_items(folder):
    canvas = OnnxRuntimeEngine(load_model(str(folder / "26-end2end-free.onnx"))).canvas(768, 384)
    assert canvas.run(32).shape == (6, 300)


@pytest.mark.parametrize("form", [quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator])
def test_a_quantised_export_finds_what_the_float_one_is_sure_of(folder, form):
    image = read_image(folder / "images/320x320.png")
    examples = iter([{"images": image.transpose(2, 0, 1)[None] / np.float32(255)}])
    reader = type("Reader", (), {"get_next": lambda _: next(examples, None)})()
    source, path = folder / "v8.onnx", folder / f"{form}.onnx"
    options = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
    quantization.quantize_static(source, path, reader, form, ["Conv"], per_channel=True, **options)
    best, found = detections(source, image)[0], detections(path, image, 0.05)
    assert (np.abs(found - best) <= [0, 0.2, 2, 2, 2, 2]).all(axis=1).any()
    model = load_model(str(path))
    assert precision(model) == "int8"
    assert astuple(measure(model)) == pytest.approx(astuple(measure(load_model(str(source)))), rel=1e-4)


@pytest.mark.parametrize("export", ["26-cls", "26-cls-free"])
def test_a_classifier_gives_each_crop_the_chances_that_predict_does(folder, report, export):
    model = load_model(str(folder / f"{export}.onnx"))
    assert (model.names, model.crops, model.size_px) == (tuple(NAMES), "box", (64, 64))
    crops = np.stack([read_image(path) for path in sorted((folder / "crops").iterdir())])
    canvas, ours = OnnxRuntimeEngine(model).canvas(64 * len(crops), 64), []
    for sheet in crops.reshape(-1, *canvas.pixels.shape):
        canvas.pixels[:] = sheet
        ours += canvas.run(len(sheet))[4:].T.tolist()
    theirs = np.array(report["predicted"][export])
    assert np.ptp(theirs[:, 0]) > 0.3 and np.array(ours) == pytest.approx(theirs, abs=0.001)
