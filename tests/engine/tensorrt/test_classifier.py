import numpy as np
import onnx

from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.tensorrt.precision import prepare
from sorter.training.teach.teacher import read_pictures
from sorter.vision.evidence.classifier import CropScorer, PicturedItem
from tests.engine.tensorrt.test_bindings import ask
from tests.taught import taught_seeds


def test_a_taught_model_scores_alike_on_both_engines(gpu):
    path = taught_seeds().model
    items = [PicturedItem(each.rgb, each.outline) for each in read_pictures(path.parents[1] / "pictures").examples]
    engines = gpu.open(path), OnnxRuntimeEngine(load_model(str(path)))
    assert "FP16" in engines[0].description
    np.testing.assert_allclose(*(CropScorer(engine).score(items) for engine in engines), atol=0.03)


def test_nvidia_builds_a_taught_model(nvidia, tmp_path):
    path = str(tmp_path / "taught.onnx")
    onnx.save(prepare(load_model(str(taught_seeds().model)), "fp16")[0], path)
    outcome = ask("rtx_build.py", {path: [(128, 128), (768, 384), (2048, 2048)]}, nvidia / "rtx")[path]
    assert outcome.get("fault") is None and outcome["bytes"] > 100_000
