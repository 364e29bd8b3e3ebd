import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from sorter.core.errors import Fault, InputError
from sorter.core.images import read_image
from sorter.engine.model import load_model
from sorter.training import checkpointer, curves, trainer
from sorter.training.batches import Batches
from sorter.training.checkpoint import WEIGHTS, load_weights
from sorter.training.dataset.formats import open_dataset
from sorter.training.distributed import ProcessGroup
from sorter.training.learner import number_type
from sorter.training.plan import TrainingPlan, TrainingProgress
from sorter.training.plots import write_plots
from sorter.training.start import StartingPoint
from tests.training.runs import TINY, model_command, train


def weights(folder):
    return torch.cat([each.flatten() for each in load_weights(folder / WEIGHTS).network.state_dict().values()])


def signal_at(step, number=signal.SIGINT):
    return lambda progress, loss: progress.step == step and os.kill(os.getpid(), number)


def test_an_interrupted_run_is_usable_and_resumes_to_the_very_same_weights(few, tmp_path):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    train(few, whole, steps=12)
    with pytest.raises(Fault, match="Stopped at step 5"):
        train(few, cut, steps=12, report=signal_at(4, signal.SIGTERM))
    assert len(load_model(str(cut / "model.onnx")).names) == 8 and not torch.equal(weights(cut), weights(whole))
    with pytest.raises(InputError, match=f"whose architecture is {TINY}, and not sieve\\."):
        train(few, cut, StartingPoint("sieve"), steps=12)

    outcome = train(few, cut, StartingPoint())
    assert (outcome.resumed_at_step, outcome.steps) == (5, 12) and torch.equal(weights(cut), weights(whole))
    assert (cut / "curves.csv").read_text() == (whole / "curves.csv").read_text()
    with pytest.raises(InputError, match="exists already"):
        train(few, cut, steps=12)
    assert train(few, cut, resume=True).evaluation == outcome.evaluation
    train(few, cut, steps=12, seed=1, overwrite=True)
    assert not torch.equal(weights(cut), weights(whole))


def test_a_run_that_dies_without_warning_resumes_from_its_last_save(few, tmp_path, monkeypatch):
    monkeypatch.setattr(curves, "write_plots", write_plots)

    def die(progress, loss):
        if progress.step == 6:
            raise MemoryError

    with pytest.raises(MemoryError):
        train(few, tmp_path, steps=8, check_every=4, report=die)
    assert train(few, tmp_path).resumed_at_step == 4
    rows = list(csv.DictReader((tmp_path / "curves.csv").read_text().splitlines()))
    assert [int(row["step"]) for row in rows] == list(range(1, 9))
    assert [row["step"] for row in rows if row["map50"]] == ["4", "8"]
    assert read_image(tmp_path / "curves.png").std() > 0


@pytest.mark.parametrize("check_every", [1000, 18])
def test_minutes_bound_the_whole_run_with_its_last_evaluation(few, tmp_path, monkeypatch, check_every):
    """On a clock of its own, by which a step takes 2 s and scoring a photograph 4 s."""

    class Clock:
        now_s = 0

        def monotonic(self):
            return self.now_s

        def pass_by(self, seconds):
            self.now_s += seconds

    clock, evaluate = Clock(), checkpointer.evaluate

    def slow_evaluate(engine, dataset, split):
        clock.pass_by(4 * len(dataset.photos(split)))
        return evaluate(engine, dataset, split)

    monkeypatch.setattr(checkpointer, "evaluate", slow_evaluate)
    for module in (checkpointer, trainer):
        monkeypatch.setattr(module, "time", clock)
    clock.pass_by(20)
    dataset, plan = open_dataset(few), TrainingPlan(minutes=1.5, steps=1000, batch=1, check_every=check_every)
    trainer.train(dataset, tmp_path, StartingPoint(TINY), plan, 0, lambda *_: clock.pass_by(2))
    assert 75 < clock.now_s <= 90


def test_a_run_out_of_patience_winds_down_and_keeps_its_best_weights(few, tmp_path, monkeypatch):
    evaluate, scores, best = checkpointer.evaluate, iter([0.2, 0.6, 0.5, 0.4, 0.3, 0.6]), []

    def scored(*arguments):
        if (score := next(scores)) == 0.6:
            best.append(weights(tmp_path))
        return replace(evaluate(*arguments), map50=score, map50_95=score)

    monkeypatch.setattr(checkpointer, "evaluate", scored)
    outcome = train(few, tmp_path, steps=1000, check_every=3, patience=2)
    assert (outcome.steps, outcome.stopped_early, outcome.evaluation.map50) == (14, True, 0.6)
    assert torch.equal(weights(tmp_path), best[0])


@pytest.mark.parametrize(("steps", "stops"), [(23_000, False), (40_000, True)])
def test_by_default_no_short_run_is_stopped_however_its_scores_fall(steps, stops):
    plan, progress = TrainingPlan(), TrainingProgress("sieve", {}, 1, None, steps)
    for progress.step in range(plan.check_every, steps, plan.check_every):
        progress.done = progress.step / steps
        progress.note_score(1 / progress.step, plan.patience)
    assert progress.stopped_early == stops


def test_fine_tuning_starts_from_what_a_shipped_model_knows(few, tmp_path):
    assert model_command("train", few, "--out", tmp_path / "a", "--from", "drawn-corn", "--steps", 2)["map50"] > 0.75
    model_command("train", few, "--out", tmp_path / "b", "--from", "corn-kernels", "--steps", 2)
    assert load_model(str(tmp_path / "b/model.onnx")).names == open_dataset(few).names
    with pytest.raises(InputError, match="would be lost"):
        model_command("train", few, "--out", tmp_path / "a", "--from", tmp_path / "a/model.onnx", "--overwrite")


def test_scaled_fp16_learns_as_fp32_does(few, tmp_path):
    losses = {"fp16": [], "fp32": []}
    for precision, seen in losses.items():
        note = lambda progress, loss, seen=seen: seen.append(loss)  # noqa: E731
        train(few, tmp_path / precision, steps=4, batch=1, precision=precision, report=note)
    assert losses["fp16"] == pytest.approx(losses["fp32"], rel=0.03) and losses["fp16"] != losses["fp32"]


@pytest.mark.parametrize(("has_bf16", "chosen"), [(True, torch.bfloat16), (False, torch.float16)])
def test_a_gpu_that_only_emulates_bf16_uses_fp16(monkeypatch, has_bf16, chosen):
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation or has_bf16
    )
    assert number_type("auto", torch.device("cuda")) == chosen


def test_two_processes_under_torchrun_prune_one_model(few, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = ["-m", "sorter", "model", "prune", "drawn-corn", few, "--out", tmp_path, "--ratio", 1.01]
    command += ["--learning-rate", 1e-4, "--json"]  # Six steps at the usual rate would ruin the model.
    result = subprocess.run(
        [sys.executable, *torchrun, *map(str, command), "--steps=6", "--batch=2", "--threads=2"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    document = json.loads(result.stdout)
    assert document["steps"] == 6 and document["ratio"] >= 1.01
    # The same command in one process sees half the images.
    model_command(*command[3:-1], "--steps", 6, "--batch", 2, "--out", tmp_path / "alone")
    assert not torch.equal(weights(tmp_path), weights(tmp_path / "alone"))


def test_a_second_run_cannot_write_into_a_folder_in_use(few, tmp_path):
    code = "import fcntl, sys; fcntl.lockf(lock := open(sys.argv[1], 'w'), fcntl.LOCK_EX); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / ".lock"], stdin=-1, stdout=-1) as other:
        other.stdout.readline()
        with pytest.raises(InputError, match="another run is writing here"):
            train(few, tmp_path, steps=1)
        other.communicate(b"\n")


def test_a_canvas_comes_back_mirrored_with_its_boxes(few):
    batches = Batches(open_dataset(few), TrainingPlan(batch=4), ProcessGroup(), mirrored=True)
    image, boxes, classes = (tensor[0] for tensor in batches[72, False])

    def first_item(image, boxes):
        left, top, right, bottom = boxes[0].int().tolist()
        return image[top:bottom, left:right].float().mean((0, 1))

    for view, axes in enumerate(([1], [0], [0, 1]), 1):
        other, its_boxes, its_classes = (tensor[view] for tensor in batches[72 - 24 * view, False])
        assert torch.equal(other, image.flip(axes)) and its_classes[0] == classes[0] >= 0
        torch.testing.assert_close(first_item(other, its_boxes), first_item(image, boxes), atol=4, rtol=0)


def test_a_damaged_valid_picture_is_found_before_any_training(few, tmp_path):
    dataset = shutil.copytree(few, tmp_path / "data")
    open_dataset(dataset).photos("valid")[-1].path.write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        train(dataset, tmp_path / "run", steps=1)
    assert not (tmp_path / "run").exists()


def test_the_other_processes_wait_out_a_long_evaluation(monkeypatch):
    """NCCL gives up after ten minutes unless it is told otherwise."""
    waits = []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda _, timeout: waits.append(timeout))
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    ProcessGroup()
    assert waits[0].total_seconds() > 3600
