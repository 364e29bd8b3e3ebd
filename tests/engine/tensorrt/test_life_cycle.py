"""The engine from first start to exit, on the stand-in GPU."""

import gc
import json
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from sorter.camera.frames import Format
from sorter.engine.decisions import ious
from sorter.engine.findings import candidates, one_per_item
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.thread_bound import bind_to_thread
from sorter.vision.evidence.packer import Packer
from tests.engine.models import float_path, seeds, write_fixed, write_symmetric
from tests.lines import sorter, sorter_json
from tests.vision.scenes import Scene


def on_cpu(path=None):
    return OnnxRuntimeEngine(load_model(str(path or float_path())))


def run(engine, picture, rows):
    canvas = engine.canvas(*picture.shape[:2])
    canvas.pixels[:] = picture
    return canvas.run(rows)


def assert_same_items(result, expected):
    items = expected[4:].max(axis=0) > 0.2
    assert items.sum() >= 8
    np.testing.assert_allclose(result[4:], expected[4:], atol=0.03)
    np.testing.assert_allclose(result[:4, items], expected[:4, items], atol=0.5)


@pytest.mark.parametrize("graphs", [True, False])
@pytest.mark.parametrize("integrated", [True, False])
def test_results_match_and_only_a_discrete_gpu_copies(gpu, integrated, graphs):
    gpu.driver.integrated = integrated
    canvas, picture = gpu.open(cuda_graphs=graphs).canvas(640, 320), seeds()[:640, :320]
    gpu.driver.copies = gpu.driver.graph_launches = 0
    canvas.pixels[:] = picture
    for rows in (640, 320):
        assert_same_items(canvas.run(rows), run(on_cpu(), picture, rows))
    assert (gpu.driver.copies, gpu.driver.graph_launches) == (0 if integrated else 4, 2 if graphs else 0)
    assert ("mapped buffers" in gpu.said[-1], "no CUDA graphs" in gpu.said[-1]) == (integrated, not graphs)


def test_a_run_allocates_nothing_and_a_dropped_engine_frees_all(gpu):
    before = gpu.driver.live_allocations, gpu.driver.live_graphs
    gpu.driver.integrated = 0
    canvas = gpu.open().canvas(768, 384)
    allocations = gpu.driver.allocations
    tracemalloc.start()
    for rows in canvas.heights:
        canvas.start(rows)
    most_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    canvas.finish()
    assert most_bytes < 10_000 and gpu.driver.allocations == allocations
    assert gpu.driver.live_graphs > before[1]
    del canvas
    gc.collect()
    assert (gpu.driver.live_allocations, gpu.driver.live_graphs) == before


@pytest.mark.parametrize("integrated", [True, False])
def test_one_canvas_is_packed_while_the_other_runs(gpu, integrated):
    gpu.driver.integrated = integrated
    busy = []

    class Watched(Format):
        def to_rgb(self, raw, rgb):
            busy.append(gpu.driver.queued > gpu.driver.done)
            super().to_rgb(raw, rgb)

    squares = np.array([(x, y, x + 320, y + 320) for x in range(0, 1280, 320) for y in range(0, 960, 320)])
    found, owners = Packer(gpu.open(), Watched("RGB8", 1280, 960)).read(seeds(), squares)
    assert busy == [False] + [True] * 5  # Two squares go on a canvas, which is demosaiced in one pass.
    on_whole = candidates(run(on_cpu(), seeds(), 960), 0.5)
    sure = found.scores.max(axis=1) > 0.5
    for square in range(len(squares)):
        items = one_per_item(found[sure & (owners == square)])
        assert sorted(items.scores.argmax(axis=1)) == list(range(8))  # Each square has a seed of each class.
        assert (ious(items.boxes[:, None], on_whole.boxes).max(axis=1) > 0.8).all()


def test_a_line_sorts_on_the_gpu(gpu, tmp_path):
    scene = Scene()
    scene.strew(150, 450, 80)
    scene.decide(tmp_path, np.arange(0, 600, 20), engine={"cache_dir": "engines"})
    assert not scene.not_once and len(scene.wrong) <= 1
    assert gpu.driver.graph_launches and len(list(tmp_path.glob("engines/*.plan"))) == 1


def test_the_first_start_builds_with_progress_and_the_next_does_not(gpu, monkeypatch):
    monkeypatch.setattr("sorter.engine.tensorrt.library._PROGRESS_EVERY_S", 0)
    gpu.open()
    assert "Building the FP16 engine" in gpu.said[0] and "step 2 of 2" in gpu.said[2]
    gpu.said.clear()
    gpu.open()
    assert gpu.said == ["Engine: TensorRT 10.3.0 on Orin, FP16, with mapped buffers and CUDA graphs."]
    assert len(gpu.tensorrt.built) == len(list(gpu.cache.iterdir())) == 1


def test_another_model_version_gpu_or_precision_has_its_own_plan(gpu, monkeypatch):
    gpu.open()
    gpu.open("corn-kernels")
    gpu.open(precision="fp32")
    gpu.driver.gpu_name = b"Thor"
    gpu.open()
    monkeypatch.setattr("sorter.engine.tensorrt.library.VERSION", "10.16.2")
    gpu.open()
    assert len(gpu.tensorrt.built) == len(list(gpu.cache.iterdir())) == 5
    halved = [any(each.data_type == TensorProto.FLOAT16 for each in m.graph.initializer) for m in gpu.tensorrt.built]
    assert halved == [True, True, False, True, True]


def test_a_frame_too_large_for_the_plan_gets_another_that_is_tried_too(gpu):
    engine = gpu.open()
    assert engine.canvas(20, 20).pixels.shape == (128, 128, 3) and len(engine.plans) == 1
    assert engine.canvas(128, 2448).pixels.shape == (128, 2464, 3)
    assert [each.sizes.most for each in engine.plans] == [(2048, 2048), (2048, 4096)]
    assert engine.plans[1].decisions == engine.plans[0].decisions > 100


def test_symmetric_int8_runs_as_it_is(gpu, tmp_path):
    engine, picture = gpu.open(path := write_symmetric(tmp_path / "int8.onnx")), seeds()[:320, :320]
    assert "INT8" in engine.description
    assert_same_items(run(engine, picture, 320), run(on_cpu(path), picture, 320))


def test_a_model_of_fixed_size_runs_whole_canvases(gpu, tmp_path):
    canvas = gpu.open(write_fixed(tmp_path / "fixed.onnx", 320, 640)).canvas(1080, 1440)
    assert canvas.pixels.shape == (320, 640, 3) and list(canvas.heights) == [320]
    canvas.pixels[:] = seeds()[:320, :640]
    assert len(one_per_item(candidates(canvas.run(320), 0.5))) == 16


def test_the_build_command_readies_a_line_and_ends_cleanly(gpu, tmp_path):
    sorter("init", tmp_path)
    first, again, forced = (
        json.loads(gpu.build(*arguments, "--json").stdout)
        for arguments in ([tmp_path / "line.toml"], ["corn-kernels"], ["corn-kernels", "--rebuild"])
    )
    assert [each["plans"][0]["built"] for each in (first, again, forced)] == [True, False, True]
    assert first["precision"] == "FP16" and Path(first["plans"][0]["path"]).parent == gpu.cache
    said = sorter("replay", tmp_path / "line.toml", tmp_path / "recording", env=gpu.environment).stderr
    assert "TensorRT 10.3.0 on Orin" in said and "Building" not in said and "PyCUDA" not in said


def test_the_daemon_sorts_on_the_gpu(gpu):
    score = sorter_json(
        "demo", "--effects=none", "--seconds", 4, "--speed-mm-s", 100, "--rate", 15, env=gpu.environment
    )
    assert len(list(gpu.cache.iterdir())) == 1
    assert score["defects_ejected"] == score["defects"] > 0 and score["uninspected_passed"] == 0


def test_an_engine_that_was_opened_beside_the_loop_is_used_and_freed_in_its_own_thread(gpu):
    with ThreadPoolExecutor(1) as changer:
        engine = changer.submit(bind_to_thread, gpu.open).result()
    canvas, direct = engine.canvas(256, 256), gpu.open().canvas(256, 256)
    canvas.pixels[:] = direct.pixels[:] = np.random.default_rng(0).integers(0, 256, (256, 256, 3))
    assert np.array_equal(canvas.run(256), direct.run(256))
    (thread,), freed_by = [each for each in threading.enumerate() if each.name.startswith("engine")], []
    for each in (engine, canvas):
        weakref.finalize(each.inner, lambda: freed_by.append(threading.current_thread()))
    del engine, canvas, each
    thread.join(30)
    assert freed_by == [thread] * 2 and not thread.is_alive()
