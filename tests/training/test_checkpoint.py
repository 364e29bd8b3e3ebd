import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from sorter.core.errors import InputError
from sorter.core.images import files_under, read_image
from sorter.engine.shipped import shipped_models
from sorter.training.channel_pruning import prune_channels
from sorter.training.checkpoint import (
    WEIGHTS,
    TrainedNetwork,
    find_weights,
    for_classes,
    load_weights,
    read_tensors,
    save_weights,
    write_tensors,
)
from sorter.training.networks import build
from sorter.training.pretrained import on_backbone
from tests.engine.graphs import spotter
from tests.training.runs import model_command

FAMILIES = ["sieve:width=0.5", "ssad-yolov8s:width=0.125", "yolov5s-super:width=0.5"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("write", [torch.save, lambda trap, path: path.write_bytes(pickle.dumps(trap))])
def test_loading_a_checkpoint_cannot_run_code(few, tmp_path, write):
    run, sprung = tmp_path / "run", tmp_path / "sprung"
    run.mkdir()
    for name in (WEIGHTS, "checkpoint.safetensors", "model.safetensors", "best.pt"):
        write(Trap(sprung), run / name)
    for command in (
        ("train", few, "--out", run, "--resume"),
        ("train", few, "--out", tmp_path / "new", "--from", run),
        ("train", few, "--out", tmp_path / "new", "--from", run / "best.pt"),
        ("train", few, "--out", tmp_path / "new", "--backbone", run),
        ("prune", run, few, "--out", tmp_path / "new"),
    ):
        with pytest.raises(InputError, match="Pickles are never loaded"):
            model_command(*command, "--steps", 1)
    assert not sprung.exists()


@pytest.mark.parametrize("architecture", FAMILIES)
def test_a_pruned_network_comes_back_as_it_was_saved(tmp_path, architecture):
    pruned, images = prune_channels(build(architecture, 2), 1.3, 8), torch.rand(1, 3, 64, 64)
    save_weights(TrainedNetwork(architecture, ("good", "it's bäd"), pruned), tmp_path)
    loaded = load_weights(find_weights(str(tmp_path)))
    assert loaded.names == ("good", "it's bäd") and torch.equal(loaded.network(images), pruned(images))
    assert repr(loaded.network) == repr(pruned)


@pytest.mark.parametrize("architecture", FAMILIES)
def test_another_class_list_keeps_the_boxes_and_the_classes_known_by_name(architecture):
    network, images = build(architecture, 3).eval(), torch.rand(1, 3, 64, 64)
    for name, weights in network.named_parameters():
        if name.endswith("bias"):
            weights.data += torch.randn_like(weights) / 10
    before = network(images)
    after = for_classes(TrainedNetwork(architecture, ("a", "b", "c"), network), ["C", "new", "a", "newer"]).network(
        images
    )
    torch.testing.assert_close(after[:, [0, 1, 2, 3, 4, 6]], before[:, [0, 1, 2, 3, 6, 4]])
    assert after.shape[1] == 8 and after[:, [5, 7]].max() < 0.05


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_has_the_weights_of_its_float_file(name):
    trained, images = load_weights(find_weights(name)), torch.rand(1, 3, 64, 64)
    [output] = onnxruntime.InferenceSession(shipped_models()[name] / "float.onnx").run(None, {"images": images.numpy()})
    np.testing.assert_allclose(output, trained.network(images).detach(), atol=1e-3)


def test_weights_are_found_only_for_a_model_that_was_trained_here(tmp_path):
    shipped = shipped_models()["drawn-corn"]
    assert find_weights(str(shipped / "model.onnx")) == find_weights(str(shipped)) == shipped / WEIGHTS
    with pytest.raises(InputError, match="an ONNX file alone cannot be trained"):
        find_weights(str(shutil.copy(shipped / "model.onnx", tmp_path)))
    shutil.copy(shipped / WEIGHTS, tmp_path)
    with pytest.raises(InputError, match="an ONNX file alone cannot be trained"):
        find_weights(str(spotter(tmp_path / "other.onnx")))
    with pytest.raises(InputError, match="one of: corn-kernels, "):
        find_weights("corn")


@pytest.mark.parametrize(
    "damage",
    [
        lambda tensors, notes: tensors.pop("head.bias"),
        lambda tensors, notes: tensors.update({"to8.1.0.weight": torch.zeros(5, 7, 3, 3)}),
        lambda tensors, notes: tensors["head.weight"].fill_(torch.nan),
        lambda tensors, notes: notes.update(names='["one"]'),
        lambda tensors, notes: notes.update(names="3"),
        lambda tensors, notes: notes.update(architecture="os.system"),
        lambda tensors, notes: notes.clear(),
    ],
)
def test_weights_that_make_no_working_network_are_refused(tmp_path, damage):
    tensors, notes = read_tensors(find_weights("drawn-corn"), "")
    damage(tensors, notes)
    write_tensors(tmp_path / WEIGHTS, tensors, notes or {"format": "pt"})
    with pytest.raises(InputError, match=f"{WEIGHTS}: does not hold one of this project's networks"):
        load_weights(tmp_path / WEIGHTS)


def test_the_hubs_backbone_is_wired_as_it_was_trained(photographs):
    """Its own classifier still works on our layers: ImageNet's class 948 is the Granny Smith."""
    name = "timm/resnet18.a1_in1k"
    network = on_backbone(name, 2).eval()
    published = load_file(hf_hub_download(name, "model.safetensors"))
    apples = [cv2.resize(read_image(path), (160, 160)) for path in files_under(photographs / "apples")[::25]]
    images = torch.from_numpy(np.stack(apples)).permute(0, 3, 1, 2) / 255
    features = network.to32.layer4(network.to16(network.to8(images))).mean((2, 3))
    named = torch.nn.functional.linear(features, published["fc.weight"], published["fc.bias"]).argmax(1)
    assert named.mode().values == 948, named


def test_a_backbone_of_another_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"holds no model\.safetensors"):
        on_backbone(str(tmp_path), 2)
    with pytest.raises(InputError, match="is not a ResNet-18"):
        on_backbone(str(find_weights("drawn-corn")), 2)
    with pytest.raises(InputError, match="is no folder"):
        on_backbone(str(tmp_path / "absent"), 2)
