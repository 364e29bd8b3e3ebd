import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from sorter.core.errors import Fault, InputError
from sorter.engine.detect import ImageDetector
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.shipped import shipped_models
from sorter.training import quantize
from sorter.training.augment.canvases import Canvases
from sorter.training.dataset.formats import open_dataset
from sorter.training.export import export
from sorter.training.loss import Targets, centre_loss, generalised_iou
from sorter.training.networks import build
from sorter.training.starter_recipe import sorts_with
from tests.lines import sorter, sorter_json
from tests.training.runs import model_command

DRAWN_FLOAT = shipped_models()["drawn-corn"] / "float.onnx"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    sorter("model", "draw", folder, "--images", 100, "--seed", 5)
    return folder


def test_training_leaves_a_model_that_has_learned(drawn, tmp_path):
    result = sorter_json("model", "train", drawn, "--out", tmp_path, "--steps", 350, "--batch", 4)
    assert result["map50"] > 0.5
    assert sorter_json("model", "eval", tmp_path / "model.onnx", drawn)["map50"] == pytest.approx(result["map50"])
    with pytest.raises(InputError, match="exists already"):
        model_command("train", drawn, "--out", tmp_path)


@pytest.mark.parametrize("shape", [(64, 96), (320, 32)])
def test_the_export_equals_torch_at_any_size(tmp_path, shape):
    torch.manual_seed(0)
    network, images = build("sieve", 2).eval(), torch.rand(1, 3, *shape)
    export(network, ["good", "it's bad"], "sieve", tmp_path / "model.onnx")
    [output] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"images": images.numpy()})
    assert output.shape == (1, 6, shape[0] * shape[1] // 64)
    np.testing.assert_allclose(output, network(images).detach(), atol=1e-3)
    assert load_model(str(tmp_path / "model.onnx")).names == ("good", "it's bad")


def test_generalised_iou_by_hand():
    a, b = torch.tensor([[0.0, 0, 2, 2], [0, 0, 1, 1]]), torch.tensor([[1.0, 1, 3, 3], [2, 0, 3, 1]])
    assert generalised_iou(a, b).tolist() == pytest.approx([1 / 7 - 2 / 9, -1 / 3])


def test_only_the_right_class_at_the_right_place_costs_nothing():
    cells = torch.tensor([[20.0, 100.0], [20.0, 20.0]])
    targets = Targets(torch.tensor([[[0.0, 0, 40, 40], [80, 0, 120, 40]]]), torch.tensor([[1, -1]]))
    corners = targets.boxes.transpose(1, 2)

    def cost(*logits):
        return float(centre_loss(cells, corners, torch.tensor([logits], dtype=torch.float32), targets, 8))

    assert cost([-20, -20], [20, -20]) < 1e-6
    assert cost([20, -20], [-20, -20]) > 1 and cost([-20, -20], [20, 20]) > 1


def test_training_canvases_keep_their_labels_on_their_items(drawn):
    canvases = Canvases(open_dataset(drawn).photos("train"), np.random.default_rng(0))
    detector = ImageDetector(OnnxRuntimeEngine(load_model("drawn-corn")))
    agreed = []
    for scene in (canvases.draw() for _ in range(60)):
        found = detector.detect(scene.image, 0.5)
        for box, class_index in zip(scene.boxes, scene.classes, strict=True):
            if class_index >= 0 and (box[2:] - box[:2]).min() > 40:
                agreed.append(any(d.class_index == class_index and np.abs(d.box - box).max() < 12 for d in found))
    assert len(agreed) > 300 and np.mean(agreed) > 0.85


def test_quantising_keeps_the_decisions_and_decodes_in_float(drawn, tmp_path):
    result = sorter_json("model", "quantize", DRAWN_FLOAT, drawn, "--out", tmp_path / "model.onnx")
    assert sorts_with(tmp_path / "recipe.toml", tmp_path / "model.onnx")
    assert result["decisions"] >= 160 and result["changed"] <= 1
    kinds = [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    last_conv = len(kinds) - kinds[::-1].index("Conv")
    assert "QuantizeLinear" in kinds[:last_conv] and "QuantizeLinear" not in kinds[last_conv:]


def test_a_quantised_model_that_decides_otherwise_is_refused(drawn, tmp_path, monkeypatch):
    write_int8 = quantize.write_int8

    def calibrated_on_bare_belt(model, examples, *rest):
        write_int8(model, [np.full_like(examples[0], 135)], *rest)

    monkeypatch.setattr(quantize, "write_int8", calibrated_on_bare_belt)
    with pytest.raises(Fault, match="nothing was written"):
        quantize.quantize(load_model(str(DRAWN_FLOAT)), open_dataset(drawn), tmp_path / "int8.onnx")
    assert not (tmp_path / "int8.onnx").exists()


def test_the_shipped_corn_model_is_small_and_accurate(photographs, tmp_path):
    assert (shipped_models()["corn-kernels"] / "model.onnx").stat().st_size < 2_000_000
    result = sorter_json("model", "eval", "corn-kernels", photographs / "corn-kernels", "--speed-mm-s", 0, cwd=tmp_path)
    assert result["map50"] >= 0.80
