"""Whatever goes wrong on the stand-in GPU ends in a message or a slower path, and never in an empty result."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sorter.core.errors import Fault, InputError
from sorter.core.images import write_image
from sorter.engine import backends
from sorter.engine.findings import candidates
from sorter.engine.shipped import shipped_models
from tests.engine.models import seeds, write_fixed

OUT_OF_MEMORY, NO_DEVICE, ILLEGAL_ADDRESS = 2, 100, 700


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A model whose trial is quick."""
    return write_fixed(tmp_path_factory.mktemp("models") / "small.onnx", 320, 320)


def count_items(engine):
    canvas = engine.canvas(320, 320)
    canvas.pixels[:] = seeds()[:320, :320]
    return len(candidates(canvas.run(320), 0.5))


@pytest.mark.parametrize(
    ("call", "says"),
    [
        ("Builder", "could not start. Check that it matches"),
        ("create_network", "could not start a network"),
        ("parse", "could not read the model.*No importer registered"),
        ("create_optimization_profile", "could not make a profile"),
        ("create_builder_config", "could not configure"),
        ("add_optimization_profile", "could not take canvases"),
        ("build_serialized_network", r"could not build.*\(build_serialized_network: Error Code 3\)"),
        ("Runtime", "could not start"),
        ("init_libnvinfer_plugins", "could not load its plugins"),
        ("deserialize_cuda_engine", "could not load"),
        ("get_tensor_dtype", "could not keep the input and output types"),
        ("create_execution_context", "could not make a context"),
        ("set_input_shape", "could not take 320×320 pixels"),
        ("get_tensor_shape", "could not tell the output's size.*without NMS"),
        ("set_tensor_address", "could not bind"),
        ("execute_async_v3", "could not run the model"),
    ],
)
def test_every_refusal_by_tensorrt_is_a_fault(gpu, small, call, says):
    gpu.tensorrt.failing.add(call)
    with pytest.raises(Fault, match=says):
        gpu.open(small)


@pytest.mark.parametrize(
    ("call", "code", "says"),
    [
        ("cuInit", NO_DEVICE, "No GPU can be opened.*groups video and render"),
        ("cuDevicePrimaryCtxRetain", OUT_OF_MEMORY, "No GPU can be opened"),
        ("cuStreamCreate", ILLEGAL_ADDRESS, "The GPU failed: cuStreamCreate"),
        ("cuMemAlloc_v2", OUT_OF_MEMORY, "out of memory"),
        ("cuMemHostAlloc", OUT_OF_MEMORY, "out of memory"),
        ("cuMemcpyHtoDAsync_v2", ILLEGAL_ADDRESS, "The GPU failed: cuMemcpyHtoDAsync"),
        ("cuMemcpyDtoHAsync_v2", ILLEGAL_ADDRESS, "The GPU failed: cuMemcpyDtoHAsync"),
        ("cuEventRecord", ILLEGAL_ADDRESS, "The GPU failed: cuEventRecord"),
        ("cuGraphLaunch", ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS.*cuda_graphs = false"),
    ],
)
def test_every_refusal_by_cuda_is_a_fault(gpu, small, call, code, says):
    gpu.driver.integrated = 0
    gpu.driver.fail(call, code)
    with pytest.raises(Fault, match=says):
        gpu.open(small)


def test_after_a_gpu_error_no_result_is_believed(gpu, small):
    canvas = gpu.open(small).canvas(320, 320)
    gpu.driver.fail("cuEventQuery", ILLEGAL_ADDRESS)
    with pytest.raises(Fault, match="The GPU failed: cuEventQuery"):
        canvas.run(320)
    gpu.driver.fail("", 0)
    with pytest.raises(Fault, match="The GPU failed: cuEventQuery"):
        canvas.start(320)
    with pytest.raises(Fault, match="did not start"):
        canvas.finish()


def test_a_hung_gpu_is_a_fault(gpu, small, monkeypatch):
    canvas = gpu.open(small).canvas(320, 320)
    monkeypatch.setattr("sorter.engine.tensorrt.gpu._PATIENCE_S", 0.01)
    gpu.driver.hung = 1
    with pytest.raises(Fault, match="gave no result"):
        canvas.run(320)


def test_a_run_that_writes_nothing_does_not_repeat_the_last_result(gpu, small):
    canvas = gpu.open(small).canvas(320, 320)
    gpu.tensorrt.spoil = lambda result: False
    with pytest.raises(Fault, match="not a number"):
        candidates(canvas.run(320), 0.5)


def test_another_thread_is_refused_and_does_no_harm(gpu, small):
    engine = gpu.open(small)
    canvas = engine.canvas(320, 320)
    with ThreadPoolExecutor() as pool:
        for attempt in (pool.submit(canvas.run, 320), pool.submit(engine.canvas, 320, 320)):
            with pytest.raises(Fault, match="opened by thread MainThread"):
                attempt.result()
    assert count_items(engine) >= 8


@pytest.mark.parametrize(
    "cause", ["the model", "no bindings", "cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiateWithFlags"]
)
def test_without_capture_it_runs_the_ordinary_way_and_says_so(gpu, small, monkeypatch, cause):
    graphs = gpu.driver.live_graphs
    gpu.tensorrt.capturable = cause != "the model"
    gpu.driver.fail(cause, OUT_OF_MEMORY)
    if cause == "no bindings":
        monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    assert count_items(gpu.open(small)) >= 8
    assert "no CUDA graphs (" in gpu.said[-1] and (gpu.driver.graph_launches, gpu.driver.live_graphs) == (0, graphs)


@pytest.mark.parametrize("harm", ["cut short", "one bit", "emptied", "refused"])
def test_a_bad_plan_is_built_again(gpu, small, harm):
    path = gpu.open(small).plans[0].path
    whole = path.read_bytes()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    path.write_bytes({"cut short": whole[:-100], "one bit": flipped, "emptied": b"", "refused": whole}[harm])
    if harm == "refused":
        gpu.tensorrt.failing.add("deserialize_cuda_engine")
    assert gpu.open(small).plans[0].built and path.read_bytes() == whole
    assert f"{path}: is damaged, or TensorRT refuses it." in gpu.said


def test_a_full_disk_leaves_no_half_plan_and_the_line_still_runs(gpu, small, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert count_items(gpu.open(small)) >= 8
    assert not list(gpu.cache.iterdir()) and "No space left on device" in gpu.said[1]


def test_an_engine_that_decides_otherwise_may_not_sort_even_from_the_cache(gpu, small):
    gpu.open(small)
    gpu.tensorrt.spoil = lambda result: result[4:].fill(0)
    with pytest.raises(Fault, match=r'may not sort. Set engine.precision = "fp32".*changes (\d+) of .* \1 decisions'):
        gpu.open(small)
    assert len(gpu.tensorrt.built) == 1


def test_frames_without_items_are_refused_before_any_build(gpu, small, tmp_path):
    write_image(tmp_path / "frames/belt.png", np.full((320, 320, 3), 130, np.uint8))
    with pytest.raises(InputError, match="finds 0 items"):
        gpu.open(small, check_frames=str(tmp_path / "frames"))
    assert not gpu.tensorrt.built


def test_int8_made_for_a_cpu_is_refused_with_the_remedy(gpu, tmp_path):
    with pytest.raises(InputError, match=r"quantised for a CPU.*quantize --symmetric"):
        gpu.open(shutil.copy(shipped_models()["drawn-corn"] / "model.onnx", tmp_path))


def test_auto_takes_the_gpu_and_is_loud_when_a_jetson_cannot(gpu, small, tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "JETSON_RELEASE", tmp_path)
    engine = gpu.open(small, backend="auto")
    assert engine.description.startswith("TensorRT") and not engine.warning
    gpu.tensorrt.spoil = lambda result: result.fill(np.inf)
    engine = gpu.open(small, backend="auto")
    assert gpu.said[-2] == "Engine: ONNX Runtime on the CPU, 1 thread." and count_items(engine) >= 8
    assert gpu.said[-1].startswith("WARNING: This Jetson runs the model on its CPU") and "not a number" in gpu.said[-1]


@pytest.mark.parametrize(
    ("module", "text", "says"),
    [
        ("tensorrt", '__version__ = "8.6.2"', "TensorRT 8.6.2 is too old"),
        ("tensorrt", "raise ImportError('libnvinfer.so.10: cannot open')", "libnvinfer.so.10: cannot open"),
        ("tensorrt", "raise ImportError('libnvdla_compiler.so: cannot open')", "install nvidia-l4t-dla-compiler"),
        ("pycuda", "raise ModuleNotFoundError('No module', name='pycuda')", "pip install pycuda"),
    ],
)
def test_a_broken_installation_is_named(gpu, tmp_path, module, text, says):
    (tmp_path / f"{module}.py").write_text(text)
    gpu.environment["PYTHONPATH"] = f"{tmp_path}{os.pathsep}{gpu.environment['PYTHONPATH']}"
    assert says in gpu.build("drawn-corn", status=1).stderr
