"""Ultralytics' smallest classifier, as the peer for a taught model. It runs in the peer's environment.

    python benchmarks/peer/classify.py time PICTURES
    python benchmarks/peer/classify.py train TRAIN VALID GOOD MINUTES

Its last line is JSON: CPU ms an item, or each valid picture's score for the good class and the CPU time to train.
With no network it has no pretrained weights, so it learns from scratch. MINUTES are of CPU time.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import cv2
import nncf
import numpy as np
import openvino
import torch
import ultralytics
from ultralytics.nn.tasks import ClassificationModel

NETWORK = "yolo26n-cls.yaml"
ROUNDS = 5
TRAINED_PX = 96  # In a short run, more steps are worth more than more pixels.


def time_it(folder):
    """The network alone on OpenVINO in INT8, after one resize in OpenCV, which is less than its own `predict` does."""
    pictures = [cv2.imread(str(path)) for path in sorted(Path(folder).iterdir())]
    network = ClassificationModel(NETWORK, nc=2, verbose=False).eval().fuse()
    network.model[-1].export, costs = True, {}
    for side_px in (224, 64):

        def fed(picture, side_px=side_px):
            return cv2.dnn.blobFromImage(picture, 1 / 255, (side_px, side_px), swapRB=True)

        shape = [1, 3, side_px, side_px]
        converted = openvino.convert_model(network, example_input=torch.rand(shape), input=shape)
        quantised = nncf.quantize(converted, nncf.Dataset(pictures[:16], fed), subset_size=16)
        run = openvino.Core().compile_model(quantised, "CPU", {"INFERENCE_NUM_THREADS": 1})
        rounds_s = []
        for _ in range(ROUNDS):
            began_s = time.process_time()
            for picture in pictures:
                run(fed(picture))
            rounds_s.append(time.process_time() - began_s)
        costs[f"YOLO26n-cls, OpenVINO INT8, {side_px} px"] = 1000 * min(rounds_s) / len(pictures)
    return costs


def train(folder, valid, good, minutes):
    data = Path(f"data-{Path(valid).parent.name}").absolute()
    shutil.copytree(folder, data / "train")
    shutil.copytree(folder, data / "val")  # It insists on one.
    model, began_s = ultralytics.YOLO(NETWORK), time.process_time()

    def fit_epochs_to_the_time(trainer):
        spent_s = time.process_time() - began_s
        trainer.epochs = trainer.args.epochs = max(int((trainer.epoch + 1) * 60 * float(minutes) / spent_s), 1)
        trainer._setup_scheduler()
        trainer.scheduler.last_epoch = trainer.epoch
        trainer.stop = trainer.epoch + 1 >= trainer.epochs

    model.add_callback("on_train_epoch_end", fit_epochs_to_the_time)
    options = {"imgsz": TRAINED_PX, "batch": 16, "nbs": 16, "flipud": 0.5, "optimizer": "AdamW", "lr0": 0.002}
    model.train(data=data, epochs=1000, workers=0, val=False, plots=False, device="cpu", **options)
    model, cpu_s = ultralytics.YOLO(model.trainer.last), time.process_time() - began_s
    index = list(model.names.values()).index(good)
    files = sorted(map(str, Path(valid).glob("*/*")))
    scores = (model.predict(file, imgsz=TRAINED_PX, verbose=False)[0].probs.data[index] for file in files)
    return {"scores": dict(zip(files, np.array(list(scores)).tolist(), strict=True)), "cpu_s": cpu_s}


if __name__ == "__main__":
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    print(json.dumps({"time": time_it, "train": train}[sys.argv[1]](*sys.argv[2:])))
