import copy
import re

import numpy as np
import onnx
import pytest
import torch
import torch_pruning

from sorter.core.errors import InputError
from sorter.engine.detect import ImageDetector
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.channel_pruning import prune_channels
from sorter.training.checkpoint import TrainedNetwork, rebuild
from sorter.training.cost import measure
from sorter.training.export import export
from sorter.training.loss import Targets, iou
from sorter.training.networks import ARCHITECTURES, build
from sorter.training.pruning import CUTS, Pruning
from tests.training.networks.small import PAPERS, PUBLISHED, normalised_for, small, two_items


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize(
    ("architecture", "classes", "millions", "gflops", "is_baseline"),
    [
        ("yolov8s", 3, 11.13, 28.4, True),
        ("yolov8s:stride4=on", 3, 3.5, None, False),
        ("yolov8s:stride4=on,shufflenet=on,triplet=on", 3, 2.5, None, False),
        ("ssad-yolov8s", 3, 3.47, 31.8, False),
        ("yolov7", 8, 36.52, None, True),
        ("yolov7", 80, 36.9, 104.7, True),
        ("yolo-sbwl", 8, 36.25, 101.7, False),
        ("yolov5s", 80, 7.2, 16.5, True),
        ("yolov5s:mobilenet=on", 4, 0.93, None, False),
        ("yolov5s-super:stride4=off", 4, 0.94, None, False),
        ("yolov5s-super", 4, 1.6, None, False),
    ],
)
def test_sizes_are_as_published(architecture, classes, millions, gflops, is_baseline):
    with torch.device("meta"):  # Shapes without weights.
        network = build(architecture, classes)
    size = measure(network, (640, 640))
    assert size.parameters / 1e6 == pytest.approx(millions, rel=0.02 if is_baseline else 0.05)
    assert gflops is None or size.gflops == pytest.approx(gflops, rel=0.02 if is_baseline else 0.1)


@pytest.mark.parametrize(("paper", "baseline"), list(zip(PAPERS, PUBLISHED[3:], strict=True)))
def test_each_change_can_be_switched_alone_and_all_of_them_make_the_paper(paper, baseline):
    switches, batch = ARCHITECTURES[paper].switches, two_items()

    def loss(name, *settings):
        torch.manual_seed(0)
        return build(f"{name}:{','.join(['width=0.05', *settings])}", 2).loss(*batch).item()

    losses = [loss(paper), loss(baseline)]
    assert losses[0] == loss(baseline, *(f"{switch}=on" for switch in switches))
    losses += [each for switch in switches for each in (loss(baseline, f"{switch}=on"), loss(paper, f"{switch}=off"))]
    assert np.isfinite(losses).all() and len(set(losses)) == len(losses)


@pytest.mark.parametrize(
    ("architecture", "message"),
    [
        ("yolo-sbw:width=0.5", 'Did you mean "yolo-sbwl"?'),
        ("yolo-sbwl:siman=off", 'no setting "siman". Did you mean "simam"?'),
        ("sieve:ema=on", "Use one of: width."),
        ("yolov7:bifpn", "Write bifpn=on or bifpn=off."),
        ("yolov7:wiou=on,wiou=off", "wiou is given twice"),
        *((f"yolov5s:width={width}", "Give a number from 0.05 to 2") for width in ("0", "nan", "half", "1e9", "")),
    ],
)
def test_a_wrong_name_or_setting_is_explained(architecture, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build(architecture, 2)


def test_letter_case_and_spaces_in_a_name_do_not_matter():
    assert repr(build(" YOLOv5s: Width = 0.1, EMA=On,", 2)) == repr(build("yolov5s:ema=on,width=0.1", 2))


@pytest.mark.parametrize("architecture", ["ssad-yolov8s", "yolo-sbwl", "yolov7"])
def test_fused_equals_unfused(architecture):
    network, images = small(architecture), torch.rand(2, 3, 64, 96)
    fused = copy.deepcopy(network).fuse().fuse()
    assert len(fused.state_dict()) < len(network.state_dict())
    torch.testing.assert_close(fused(images), network(images), atol=2e-3, rtol=1e-3)


def assert_the_runtime_agrees(network, path):
    export(network, ["good", "bad"], "any", path)
    engine = OnnxRuntimeEngine(load_model(str(path)))
    for shape in (32, 32), (64, 160), (224, 32):
        canvas = engine.canvas(*shape)
        canvas.pixels[:] = np.random.default_rng(0).integers(256, size=canvas.pixels.shape)
        wanted = network(torch.tensor(canvas.pixels).permute(2, 0, 1)[None] / 255)[0].detach()
        output = canvas.run(shape[0])
        np.testing.assert_allclose(output[:4], wanted[:4], atol=0.05, rtol=1e-3)
        np.testing.assert_allclose(output[4:], wanted[4:], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("architecture", PUBLISHED)
def test_a_pruned_network_is_rebuilt_from_its_weights_and_exports_as_it_runs_at_any_size(architecture, tmp_path):
    network = small(architecture, 0.25)
    pruned = normalised_for(prune_channels(network, 1.5, 8, two_items()), torch.rand(4, 3, 96, 96))
    assert measure(pruned, (64, 64)).gflops < 0.7 * measure(network, (64, 64)).gflops
    rebuilt = rebuild(f"{architecture}:width=0.25", 2, pruned.state_dict())
    assert torch.equal(rebuilt.loss(*two_items()), pruned.loss(*two_items()))
    assert_the_runtime_agrees(rebuilt, tmp_path / "model.onnx")
    # From opset 20, TensorRT samples DySample's grid by nearest neighbour.
    assert [opset.version for opset in onnx.load(tmp_path / "model.onnx").opset_import] == [17]
    assert load_model(str(tmp_path / "model.onnx")).usual_confidence == 0.5


@pytest.mark.filterwarnings("ignore:Unwrapped parameters", "error:Maximum recursive depth")
@pytest.mark.parametrize("architecture", [*PUBLISHED, "ssad-yolov8s:triplet=off,dysample=off", "yolov5s:ema=on"])
def test_removing_silenced_channels_anywhere_changes_no_answer(architecture):
    """A shuffle, concatenation or sum that pruning misread would still run, on the wrong channels."""
    network, images, cuts = small(architecture), torch.rand(1, 3, 64, 64), []
    graph = torch_pruning.DependencyGraph().build_dependency(network, images)
    for layer in (group[0].dep.target.module for group in graph.get_all_groups(network.unpruned())):
        going = torch.randperm(layer.out_channels)[: layer.out_channels // 3].tolist()
        cuts += [(layer, torch_pruning.prune_conv_out_channels, going)] if going else []
    for link, channels in (each for cut in cuts for each in graph.get_pruning_group(*cut)):
        if isinstance(norm := link.target.module, torch.nn.BatchNorm2d):
            norm.weight.data[channels] = norm.bias.data[channels] = 0
    wanted = network(images)
    for cut in cuts:
        graph.get_pruning_group(*cut).prune()
    assert len(cuts) > 40
    torch.testing.assert_close(network(images), wanted, atol=1e-2, rtol=1e-3)


@pytest.mark.parametrize(("architecture", "classes", "ratio"), [("ssad-yolov8s", 3, 2), ("yolo-sbwl", 8, 1 / 0.33)])
def test_pruning_reaches_the_published_ratio_at_full_size(architecture, classes, ratio):
    torch.manual_seed(0)
    network = build(architecture, classes)
    pruned = Pruning(TrainedNetwork(architecture, ("",) * classes, network), ratio).cut(network, CUTS)
    before, after = (measure(each, (640, 640)).gflops for each in (network, pruned))
    assert ratio <= before / after < 1.1 * ratio


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("architecture", PAPERS)
def test_mixed_precision_decodes_in_float_and_reaches_every_weight_even_with_no_labels(architecture, half):
    """DistributedDataParallel waits for a gradient of every weight from every process."""
    network, (images, targets) = small(architecture, 0.05).train(), two_items()
    for labels in targets, Targets(targets.boxes[:, :1], torch.full((2, 1), -1)):
        network.zero_grad()
        with torch.autocast("cpu", half):
            loss, output = network.loss_and_output(images, labels)
            assert torch.equal(output, network(images))
        loss.backward()
        assert loss.dtype == output.dtype == torch.float32
        assert all(each.grad is not None and each.grad.isfinite().all() for each in network.parameters())


@pytest.mark.parametrize("architecture", PAPERS)
def test_each_learns_two_items_and_the_runtime_finds_them(architecture, tmp_path):
    torch.manual_seed(0)
    network, (images, targets) = build(f"{architecture}:width=0.125", 2), two_items()
    optimiser = torch.optim.Adam(network.parameters(), 0.02, betas=(0.8, 0.9), fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 100)
    for _ in range(100):
        optimiser.zero_grad()
        network.loss(images, targets).backward()
        optimiser.step()
        schedule.step()
    normalised_for(network, images.repeat(32, 1, 1, 1))  # A variance kept from so few cells would be too large.
    export(network, ["red", "green"], architecture, tmp_path / "model.onnx")
    detector = ImageDetector(OnnxRuntimeEngine(load_model(str(tmp_path / "model.onnx"))))
    for image, boxes in zip(images, targets.boxes, strict=True):
        found = detector.detect((image.permute(1, 2, 0) * 255).byte().numpy(), 0.3)
        best = {each.class_index: each.box for each in reversed(found)}
        assert iou(torch.tensor([best[0], best[1]]), boxes[:2]).min() > 0.7
