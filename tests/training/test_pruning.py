import math
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from sorter.config.recipe import load_recipe
from sorter.core.errors import Fault, InputError
from sorter.core.images import read_image
from sorter.engine.model import load_model
from sorter.engine.size import measure as measure_file
from sorter.training import pruning
from sorter.training.channel_pruning import narrower, prune_channels, sparsity_loss
from sorter.training.checkpoint import WEIGHTS, TrainedNetwork, find_weights, load_weights
from sorter.training.cost import measure
from sorter.training.dataset.cutouts import paste
from sorter.training.loss import Targets, distillation_loss
from sorter.training.networks import build
from sorter.training.pruning import CUTS, Pruning
from sorter.training.start import StartingPoint
from sorter.training.sweep import Point, knee
from sorter.virtual.product.drawn import draw_seeds
from tests.training.runs import model_command, train


def widths(network):
    return [layer.out_channels for layer in network.modules() if isinstance(layer, nn.Conv2d)][:-1]


def untrained(architecture="sieve"):
    torch.manual_seed(0)
    return TrainedNetwork(architecture, ("a", "b"), build(architecture, 2).eval())


def test_widths_step_down_through_multiples_and_then_halves():
    assert [narrower(width, 32) for width in (128, 96, 70, 48, 32, 24, 16, 12)] == [96, 64, 64, 32, 16, 16, 0, 0]
    assert [narrower(width, 1) for width in (18, 17, 16)] == [17, 16, 0]


@pytest.mark.parametrize("multiple", [1, 8, 32])
def test_no_layer_is_cut_below_sixteen_channels(multiple):
    network = untrained("sieve:width=0.375").network
    assert set(widths(prune_channels(network, 1000, multiple))) == {16} and max(widths(network)) > 32


def test_a_ratio_that_needs_thinner_layers_is_refused():
    """This one was once reached with 8 channels at stride 4, and the line rejected nearly all good product."""
    with pytest.raises(InputError, match=r"must keep 16 channels, and with all at that it reaches a ratio of 1\.[45]"):
        Pruning(untrained("ssad-yolov8s:width=0.25"), ratio=2, multiple=8).check()


def test_channels_that_carry_nothing_go_first_and_change_no_answer():
    network, images = untrained().network, torch.rand(1, 3, 64, 64)
    with torch.no_grad():  # This layer reaches its readers directly, and through a concatenation.
        network.to16[2][0].weight[1::4] = network.to16[2][1].weight[1::4] = 0
        network.to32[0][0].weight[:, 1::4] = network.from32[0][0].weight[:, 1:64:4] = 0
    pruned = prune_channels(network, 1.001, 16)
    assert [before - after for before, after in zip(widths(network), widths(pruned), strict=True)] == [0] * 5 + [16] + [
        0
    ] * 8
    torch.testing.assert_close(pruned(images), network(images))


def test_the_channels_that_stay_stand_in_for_those_that_go():
    network, images = load_weights(find_weights("drawn-corn")).network.eval(), []
    for seed in (0, 1):
        belt = np.full((192, 192, 3), 135, np.uint8)
        for number, cutout in enumerate(draw_seeds(9, np.random.default_rng(seed))):
            paste(belt, cutout.rgba, 64 * (number % 3), 64 * (number // 3))
        images.append(torch.tensor(belt).permute(2, 0, 1)[None] / 255)
    batch = images[0], Targets(torch.tensor([[[0.0, 0, 54, 54]]]), torch.tensor([[0]]))
    plain, refitted = (prune_channels(network, 1.2, 8, each) for each in (None, batch))
    assert widths(plain) == widths(refitted)
    harm = [distillation_loss(each(images[1]), network(images[1])).item() for each in (plain, refitted)]
    assert harm[1] < harm[0] / 2


@pytest.mark.parametrize("architecture", ["sieve", "sieve-resnet18:width=0.5"])
def test_cuts_come_in_steps_and_end_on_the_ratio_with_round_widths(architecture):
    plan = Pruning(untrained(architecture), ratio=2)
    network, gflops = plan.teacher.network, []
    for number in range(0, CUTS + 1, 2):
        network = plan.cut(network, number)
        gflops.append(measure(network, (64, 64)).gflops)
    assert len(set(gflops)) >= 5 and 2 <= gflops[0] / gflops[-1] < 2.2
    assert all(width % 32 == 0 or width == 16 for width in widths(network))


def test_a_latency_is_reached_by_measuring_where_time_does_not_follow_flops(monkeypatch):
    def latency_ms(network):
        return 2 + measure(network, (640, 640)).gflops

    monkeypatch.setattr(pruning, "exported", lambda trained: trained.network)
    monkeypatch.setattr(pruning, "latencies_ms", lambda networks: [latency_ms(networks[0])])
    plan = Pruning(untrained(), latency_ms=2.6)
    assert 2.4 < latency_ms(plan.cut(plan.teacher.network, CUTS)) <= 2.6
    with pytest.raises(InputError, match=r"cannot reach 1\.5 ms"):
        Pruning(untrained(), latency_ms=1.5).check()
    with pytest.raises(InputError, match="already"):
        Pruning(untrained(), latency_ms=9).check()


def test_distillation_by_hand():
    teacher = torch.tensor([[[20.0], [20], [10], [10], [0.9]]])
    assert distillation_loss(teacher, teacher) == pytest.approx(0, abs=1e-6)
    # The box covers half of the teacher's.
    student = torch.tensor([[[20.0], [20], [10], [5], [0.5]]])
    divergence = 0.9 * math.log(0.9 / 0.5) + 0.1 * math.log(0.1 / 0.5)
    assert distillation_loss(student, teacher) == pytest.approx((divergence + 0.9 * 0.5) / 8, rel=1e-4)


def test_sparse_training_draws_every_scale_towards_zero():
    network = untrained().network
    scales = network.to16[0][1].weight
    scales.data[:2] = torch.tensor([-0.5, 2])
    sparsity_loss(network).backward()
    assert scales.grad[:2].tolist() == pytest.approx([-5e-4, 5e-4]) and network.to16[0][0].weight.grad is None


def test_the_knee_is_where_the_published_pruning_of_sbwl_stopped():
    def points(*rows):
        return [Point(rows[0][0] / gflops, 0, gflops, 0, map50, 0, map50) for gflops, map50 in rows]

    assert knee(points((101.7, 0.988), (50.6, 0.981), (33.4, 0.9721), (24.9, 0.8793))) == 2
    assert knee(points((100, 0.9), (50, 0.901), (25, 0.899))) == 2
    assert knee(points((100, 0.9), (50, 0.6), (25, 0.1))) == 0


@pytest.mark.parametrize(("map50", "f1"), [(0.99, 0.3), (0.88, 0.99)])
def test_a_model_whose_map_or_whose_sureness_has_collapsed_is_never_the_knee(map50, f1):
    unpruned, pruned = Point(1, 0, 100, 0, 0.99, 0, 0.99), Point(100, 0, 1, 0, map50, 0, f1)
    assert pruned.has_collapsed(unpruned) and not replace(pruned, map50=0.96, f1=0.96).has_collapsed(unpruned)
    assert knee([unpruned, pruned]) == 0


def test_pruning_that_ruins_the_model_fails_and_leaves_no_recipe(few, tmp_path):
    with pytest.raises(Fault, match=r"has collapsed: mAP50 went from 1\.000 to 0\.\d+.*Do not sort with"):
        model_command("prune", "drawn-corn", few, "--out", tmp_path, "--ratio", 3, "--steps", 2)
    assert (tmp_path / WEIGHTS).exists() and not (tmp_path / "recipe.toml").exists()


def test_pruning_keeps_what_the_model_knew(few, tmp_path):
    result = model_command("prune", "drawn-corn", few, "--out", tmp_path, "--rate", 0.1, "--steps", 100)
    assert result["gflops"] == measure_file(load_model(result["model"])).gflops <= 0.9 * result["unpruned"]["gflops"]
    assert result["map50"] > 0.95
    assert (
        result["recipe"] == str(tmp_path / "recipe.toml")
        and load_recipe(tmp_path / "recipe.toml")[0].model == "model.onnx"
    )


def test_pruning_that_is_interrupted_between_cuts_resumes_to_the_very_same_weights(few, tmp_path):
    def start(ratio=1.5):
        return StartingPoint(pruning=Pruning(load_weights(find_weights("drawn-corn")), ratio))

    def interrupt(progress, loss):
        if progress.step == 1:
            os.kill(os.getpid(), signal.SIGINT)

    train(few, tmp_path / "whole", start(), steps=12)
    with pytest.raises(Fault, match="Stopped at step 2"):
        train(few, tmp_path / "cut", start(), steps=12, report=interrupt)
    for other in (start(3), StartingPoint()):
        with pytest.raises(InputError, match=r"whose pruning target is a FLOPs ratio of 1\.5"):
            train(few, tmp_path / "cut", other)
    train(few, tmp_path / "cut", start())
    whole, cut = (load_weights(tmp_path / name / WEIGHTS).network.state_dict() for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, rtol=0, atol=0)


def test_going_on_from_a_pruned_model_counts_the_ratio_from_the_unpruned_one():
    teacher = untrained()
    student = replace(teacher, network=prune_channels(teacher.network, 2, 32))
    first = StartingPoint(pruning=(plan := Pruning(teacher, ratio=2, student=student))).network(teacher.names).network
    assert plan.cut(first, CUTS) is student.network
    with pytest.raises(InputError, match="Give a pruned sieve"):
        Pruning(teacher, student=untrained("sieve:width=0.5"))


def test_a_sweep_tabulates_each_ratio_and_leaves_the_knee(few, tmp_path):
    result = model_command("prune", "drawn-corn", few, "--out", tmp_path, "--sweep", "3, 2", "--steps", 2)
    assert [int(point["ratio"]) for point in result["points"]] == [1, 2, 3]
    assert [point.pop("collapsed") for point in result["points"]] == [False, True, True]
    # Two steps cannot mend such cuts, so it is better not to prune.
    assert result["recommended"] == result["points"][0] and result["recipe"] == str(tmp_path / "recipe.toml")
    assert measure_file(load_model(result["model"])).gflops == result["recommended"]["gflops"]
    assert len((tmp_path / "sweep.csv").read_text().splitlines()) == 4 and read_image(tmp_path / "sweep.png").std() > 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("drawn-corn", ["--ratio=500"], "cannot reach a FLOPs ratio of 500"),
        ("drawn-corn", ["--ratio=2", "--rate=0.5"], "Give one target"),
        *(("drawn-corn", [f"--sweep={text}"], "give FLOPs ratios") for text in ("", "0.5,2", "nan", "two")),
        ("corn-kernels", [], "Teach it those first"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(few, tmp_path, model, options, message):
    with pytest.raises(InputError, match=message):
        model_command("prune", model, few, "--out", tmp_path, *options)
    assert not (tmp_path / "model.onnx").exists()
