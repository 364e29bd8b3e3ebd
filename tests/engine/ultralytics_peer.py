"""Runs in Ultralytics' own environment: exports seeded networks into a folder, and predicts on its images."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from ultralytics import RTDETR, YOLO
from ultralytics.data.augment import LetterBox

NAMES = {0: "sound", 1: "split"}
SIZE_PX = 320
EXPORTS = {
    "yolov8n.yaml": {
        "v8": {},
        "v8-free": {"dynamic": True, "simplify": False},
        "v8-nms": {"nms": True, "imgsz": (256, 320)},
        "v8-fp16": {"quantize": 16, "simplify": False},
    },
    "yolo26n.yaml": {
        "26-end2end": {"nms": False},
        "26-end2end-free": {"nms": False, "dynamic": True, "simplify": False},
    },
    "yolov8n-rtdetr.yaml": {"rtdetr": {"simplify": False}},
    "yolov8n-seg.yaml": {"v8-seg": {"simplify": False}},
    "yolo26n-seg.yaml": {"26-seg-end2end": {"nms": False, "simplify": False}},
    "yolov8n-obb.yaml": {"v8-obb": {"dynamic": True, "simplify": False}},
    "yolo26n-obb.yaml": {"26-obb-end2end": {"nms": False, "simplify": False}},
}
CLASSIFIERS = {"26-cls": {}, "26-cls-free": {"dynamic": True}}
CROP_PX = 64


def seeded(design, images):
    """Untrained weights find nothing. These are scaled until a few small boxes in each image stand out."""
    torch.manual_seed(0)
    is_detr = "rtdetr" in design
    model = RTDETR(design) if is_detr else YOLO(design)
    network = model.model = type(model.model)(design, nc=len(NAMES), verbose=False).eval()
    network.names, network.args, network.task = NAMES, {"data": "", "imgsz": SIZE_PX}, model.task
    nearly_linear(network)
    head = network.model[-1]
    if is_detr:
        scorers = [head.dec_score_head[-1]]
    else:
        scorers = [branch[0][-1] for branch in (head.cv3, getattr(head, "one2one_cv3", None)) if branch]
        head.cv2[0][-1].bias[:] = -((torch.arange(head.reg_max) - 2.0) ** 2).repeat(4) if head.reg_max > 1 else 2
        for branch in filter(None, (head.cv3, getattr(head, "one2one_cv3", None))):
            for coarse in branch[1:]:
                coarse[-1].bias[:] = -20
        for branch in filter(None, (getattr(head, "cv4", None), getattr(head, "one2one_cv4", None))):
            branch[0][-1].bias[:] = 0.4  # A slant for a turned box. For a mask, weights that leave it not empty.
        if model.task == "obb":  # Oblong, or the angle would hardly show.
            for branch in filter(None, (head.cv2, getattr(head, "one2one_cv2", None))):
                bins = torch.arange(head.reg_max)
                sides = torch.tensor([3.0, 1.0, 3.0, 1.0])
                branch[0][-1].bias[:] = -((bins - sides[:, None]) ** 2).flatten() if head.reg_max > 1 else sides

    def stand_out(layer, _, logits):
        by_class = (logits.mT if is_detr else logits.flatten(2)) - layer.bias[:, None]
        best = by_class.topk(3, dim=2).values
        bar = best[..., -1].amin(dim=0)
        gain = 3 / (best[..., 0].amax(dim=0) - bar)
        layer.weight *= gain.view(-1, *[1] * (layer.weight.ndim - 1))
        layer.bias[:] = -gain * bar - 0.8

    fit = LetterBox(SIZE_PX, scale_fill=is_detr)
    batch = np.stack([fit(image=cv2.imread(image))[..., ::-1] for image in images])
    hooks = [layer.register_forward_hook(stand_out) for layer in scorers]
    network(torch.from_numpy(batch).permute(0, 3, 1, 2) / 255)
    for hook in hooks:
        hook.remove()
    network.eval()
    return model


def seeded_classifier(crops):
    """Its last layer is scaled until its chances differ from crop to crop."""
    torch.manual_seed(0)
    model = YOLO("yolo26n-cls.yaml")
    network = model.model = type(model.model)("yolo26n-cls.yaml", nc=len(NAMES), verbose=False).eval()
    network.names, network.args, network.task = NAMES, {"data": "", "imgsz": CROP_PX}, "classify"
    nearly_linear(network)

    def spread(layer, _, logits):
        gain = 1 / logits.std(dim=0)
        layer.weight *= gain[:, None]
        layer.bias[:] = gain * (layer.bias - logits.mean(dim=0))

    hook = network.model[-1].linear.register_forward_hook(spread)
    network(torch.from_numpy(np.stack([cv2.imread(crop)[..., ::-1] for crop in crops])).permute(0, 3, 1, 2) / 255)
    hook.remove()
    network.eval()
    return model


def nearly_linear(network):
    """Or each layer would amplify the last one's outliers and rounding. The next run sets the norms' statistics."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.train()
            layer.momentum = 1.0
            layer.weight[:], layer.bias[:] = 0.3, 1.0


def upright(result):
    """Rows of corners, score and class."""
    found = result.boxes if result.obb is None else result.obb
    return torch.column_stack([found.xyxy, found.conf, found.cls])


def main(folder):
    images = sorted(map(str, (folder / "images").iterdir()))
    report = {}
    for design, exports in EXPORTS.items():
        with torch.no_grad():
            model = seeded(design, images)
        for name, options in exports.items():
            exported = YOLO(Path(model.export(format="onnx", **options)).rename(folder / f"{name}.onnx"))
            # It thins out turned boxes by an overlap of its own, so it is asked for all of them.
            iou = 1.0 if model.task == "obb" else 0.7
            results = [exported.predict(image, imgsz=SIZE_PX, iou=iou, verbose=False)[0] for image in images]
            report[name] = {result.path: upright(result).tolist() for result in results}
    crops = sorted(map(str, (folder / "crops").iterdir()))
    with torch.no_grad():
        model = seeded_classifier(crops)
    for name, options in CLASSIFIERS.items():
        path = Path(model.export(format="onnx", simplify=False, **options)).rename(folder / f"{name}.onnx")
        exported = YOLO(path)
        report[name] = [exported.predict(crop, imgsz=CROP_PX, verbose=False)[0].probs.data.tolist() for crop in crops]
    _, parameters, _, gflops = yolov8_size()
    (folder / "report.json").write_text(json.dumps({"predicted": report, "parameters": parameters, "gflops": gflops}))


def yolov8_size():
    network = YOLO("yolov8n.yaml").model
    return type(network)("yolov8n.yaml", nc=len(NAMES), verbose=False).fuse().info(imgsz=SIZE_PX)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
