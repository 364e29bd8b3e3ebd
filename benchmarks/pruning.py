"""What pruning cost and gained: accuracy on the valid split, and latency on one core.

python -m benchmarks.pruning UNPRUNED PRUNED DATASET      (runs' folders, or shipped models' names)
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.timing import rewrite, table
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.engine.size import measure
from sorter.training.checkpoint import find_weights, load_weights
from sorter.training.cost import latencies_ms
from sorter.training.dataset.formats import open_dataset
from sorter.training.evaluate.detection import evaluate
from sorter.training.quantize import quantize
from sorter.training.run_folder import RunFolder


def main(unpruned, pruned, dataset):
    models = [None] * 4
    with tempfile.TemporaryDirectory() as scratch:
        folder, int8 = RunFolder(Path(scratch)), Path(scratch, "int8.onnx")
        for n, name in enumerate((unpruned, pruned)):
            folder.publish(load_weights(find_weights(name)))
            models[n] = load_model(str(folder.model))
            quantize(models[n], dataset, int8)
            models[n + 2] = load_model(str(int8))
    times_ms, rows = latencies_ms(models, each_s=1), []
    for n, name in enumerate(("Unpruned, float", "Pruned, float", "Unpruned, INT8", "Pruned, INT8")):
        size, score = measure(models[n]), evaluate(OnnxRuntimeEngine(models[n]), dataset, "valid")
        speed_up = f"{times_ms[n - 1] / times_ms[n]:.2f}×" if n % 2 else ""
        scores = f"{score.map50:.3f}", f"{score.map50_95:.3f}"
        rows.append([name, f"{size.parameters:,}", f"{size.gflops:.2f}", *scores, f"{times_ms[n]:.2f}", speed_up])
    print(text := table(["Model", "Parameters", "GFLOPs", "mAP50", "mAP50-95", "ms", "Speed-up"], rows))
    rewrite("performance.md", "pruning", text)


if __name__ == "__main__":
    main(*sys.argv[1:3], open_dataset(Path(sys.argv[3])))
