import pytest

from sorter.core.errors import Fault
from sorter.engine.model import load_model
from sorter.engine.onnx_library import load_onnx_runtime
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from tests.engine.cores import jetson


def test_cores_that_are_off_are_named_before_onnx_runtime_can_abort(tmp_path, monkeypatch):
    jetson(tmp_path, monkeypatch, "1.24.4", "0-3")
    with pytest.raises(Fault, match=r"Only cores 0-3 of 0-5 are on.*1\.24\.4.*nvpmodel"):
        OnnxRuntimeEngine(load_model("drawn-corn"))


@pytest.mark.parametrize("computer", [("1.23.2", "0-5"), ("1.32.0", "0-3"), ("1.23.2", "0-3", "x86_64")])
def test_no_other_computer_is_refused(tmp_path, monkeypatch, computer):
    jetson(tmp_path, monkeypatch, *computer)
    assert load_onnx_runtime().__name__ == "onnxruntime"
