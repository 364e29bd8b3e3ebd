"""Our measures of boxes, against pycocotools and against counts by hand."""

from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sorter.core.errors import InputError
from sorter.core.images import write_image
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from sorter.training.dataset.formats import open_dataset
from sorter.training.dataset.photos import Dataset
from sorter.training.evaluate.coco import Boxes, score_boxes
from sorter.training.evaluate.detection import evaluate
from sorter.virtual.product.drawn import write_dataset
from tests.lines import sorter_json

NOTHING = Boxes(np.zeros((0, 4)), np.zeros(0, int), np.zeros(0))


def boxes(*rows):
    table = np.array(rows, float)
    return Boxes(table[:, :4], table[:, 4].astype(int), table[:, 5])


def pycocotools(labels, found, class_count):
    """With its own defaults throughout."""

    def rows(images):
        return [
            {"image_id": image, "category_id": n, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
            for image, each in enumerate(images)
            for (x1, y1, x2, y2), n, score in zip(*(column.tolist() for column in each), strict=True)
        ]

    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(len(labels))],
        "categories": [{"id": n} for n in range(class_count)],
        "annotations": [
            row | {"id": n, "iscrowd": 0, "area": row["bbox"][2] * row["bbox"][3]}
            for n, row in enumerate(rows(labels), 1)
        ],
    }
    truth.createIndex()
    scorer = COCOeval(truth, truth.loadRes(rows(found)), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return scorer


def assert_equal(classes, sizes, scorer, tolerance):
    ours = [np.mean([each.ap50_95 for each in classes]), np.mean([each.ap50 for each in classes])]
    ours += [-1 if each.ap50_95 is None else each.ap50_95 for each in sizes]
    assert ours == pytest.approx(scorer.stats[[0, 1, 3, 4, 5]], abs=tolerance)
    by_class = scorer.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert [each.ap50_95 for each in classes] == pytest.approx(by_class[by_class >= 0], abs=tolerance)


@pytest.mark.parametrize("seed", range(6))
def test_ap_equals_pycocotools_on_random_boxes(seed):
    rng = np.random.default_rng(seed)

    def scattered(count, classes):
        corners = rng.integers(0, 300, (count, 2))
        sides = rng.choice([8, 20, 32, 50, 96, 150], (count, 2))  # Some fall on the very limit of a size.
        return np.hstack([corners, corners + sides]).astype(float), rng.integers(classes, size=count)

    labels, found = [], []
    for _ in range(25):
        corners, classes = scattered(rng.integers(9), 3)
        labels.append(Boxes(corners, classes, np.ones(len(classes))))
        hits = rng.permutation(np.tile(np.arange(len(classes)), 2))[: len(classes)]  # Some twice, and some never.
        near = (
            corners[hits] + rng.uniform(-0.15, 0.15, (len(hits), 4)) * np.tile(corners[:, 2:] - corners[:, :2], 2)[hits]
        )
        strays, stray_classes = scattered(rng.integers(4), 4)
        scores = rng.random(len(hits) + len(strays)).round(1)  # With ties.
        found.append(Boxes(np.vstack([near, strays]), np.concatenate([classes[hits], stray_classes]), scores))
    classes, sizes = score_boxes("abcd", labels, found, 0.5)
    assert all(0 < each.ap50_95 < each.ap50 < 1 for each in (*classes, *sizes))
    assert_equal(classes, sizes, pycocotools(labels, found, 4), 1e-9)


def test_ap_on_real_corn_equals_pycocotools_on_what_detect_prints(photographs):
    data, model = open_dataset(photographs / "corn-kernels"), load_model("corn-kernels")
    ours = evaluate(OnnxRuntimeEngine(model), data, "valid")
    paths = [photo.path for photo in data.photos("valid")]
    labels = [Boxes(photo.boxes * 320, photo.classes, np.ones(len(photo.classes))) for photo in data.photos("valid")]
    found = []
    for entry in sorter_json("detect", "corn-kernels", *paths, "--confidence", 0.001, "--threads", 1):
        rows = [(*each["box"], data.names.index(each["class"]), each["score"]) for each in entry["detections"]]
        found.append(boxes(*rows) if rows else NOTHING)
    scorer = pycocotools(labels, found, len(data.names))
    assert_equal(ours.classes, ours.sizes, scorer, 1e-3)  # `detect` rounds its boxes and scores.
    assert (ours.map50_95, ours.map50) == pytest.approx(scorer.stats[:2], abs=1e-3)


def test_precision_and_recall_count_each_label_once_at_the_confidence():
    labels = boxes(*[(100 * n, 0, 100 * n + 40, 40, 0, 1) for n in range(5)])
    found = boxes(
        (0, 0, 40, 40, 0, 0.9),
        (1, 0, 41, 40, 0, 0.8),  # The same item again.
        (100, 0, 140, 40, 0, 0.5),
        (200, 0, 240, 40, 0, 0.49),
        (300, 0, 340, 40, 1, 0.9),
        (400, 0, 440, 15, 0, 0.9),
    )
    [only], sizes = score_boxes("ab", [labels], [found], 0.5)
    assert (only.precision, only.recall, only.f1) == pytest.approx((2 / 4, 2 / 5, 4 / 9))
    assert [(each.items, each.ap50 is None) for each in sizes] == [(0, True), (5, False), (0, True)]


def test_a_model_that_finds_nothing_scores_nothing():
    [only], _ = score_boxes("a", [boxes((0, 0, 9, 9, 0, 1))], [NOTHING], 0.5)
    assert (only.precision, only.recall, only.f1, only.ap50) == (0, 0, 0, 0)


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    write_dataset(folder := tmp_path_factory.mktemp("drawn"), 10, 1)
    return open_dataset(folder)


@pytest.fixture(scope="module")
def engine():
    return OnnxRuntimeEngine(load_model("drawn-corn"))


def test_a_crowded_image_loses_no_item_to_a_limit(drawn, engine, tmp_path):
    photo = drawn.photos("valid")[0]
    write_image(tmp_path / "belt.bmp", np.tile(photo.load().image, (7, 7, 1)))
    tiled = np.vstack([(photo.boxes + np.tile((x, y), 2)) / 7 for x in range(7) for y in range(7)])
    crowd = replace(photo, path=tmp_path / "belt.bmp", boxes=tiled, classes=np.tile(photo.classes, 49))
    assert len(crowd.classes) > 350
    assert evaluate(engine, Dataset(tmp_path, drawn.names, {"valid": lambda: [crowd]}), "valid").map50 > 0.97


def test_classes_are_matched_by_name_in_any_order_or_case(drawn, engine):
    photos = [replace(photo, classes=len(drawn.names) - 1 - photo.classes) for photo in drawn.photos("valid")]
    names = tuple(name.upper() for name in reversed(drawn.names))
    turned = Dataset(drawn.path, (*names, "unused"), {"valid": lambda: photos})
    assert evaluate(engine, turned, "valid") == evaluate(engine, drawn, "valid")
    with pytest.raises(InputError, match="is labelled stone"):
        evaluate(engine, replace(turned, names=("stone", *names[1:])), "valid")
