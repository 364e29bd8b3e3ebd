"""Each layout holds the same two items, written as its own project writes them, for an input of 96×64."""

import json

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from onnx import TensorProto

from sorter.core.errors import Fault, InputError
from sorter.engine.model import load_model
from sorter.engine.onnx_runtime import OnnxRuntimeEngine
from tests.engine.graphs import detections, node, save, spotter, telling, with_squares

NAMES = ("sound", "split", "stone")
ITEMS = np.array([[2, 0.9, 10, 20, 30, 36], [0, 0.6, 50, 24, 90, 44]])
LABELS, SCORES, CORNERS = ITEMS[:, :1], ITEMS[:, 1:2], ITEMS[:, 2:]
CENTRED = np.array([[20, 28, 20, 16], [70, 34, 40, 20]])
BY_CLASS = np.array([[0.01, 0.02, 0.9], [0.6, 0.03, 0.01]])
SIZE = np.array([96, 64, 96, 64])
CELLS = 12 * 8 + 6 * 4 + 3 * 2
BLANK = np.zeros((64, 96, 3), np.uint8)
ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "names": dict(enumerate(NAMES))}


def table(*columns, length=40, at=(0, 1), fill=0.0):
    found = np.hstack(columns)
    rows = np.full((1, length, found.shape[1]), fill, float)
    rows[0, list(at)] = found
    return rows


OBJECTNESS = np.array([[0.95], [0.75]])
# The first item is in column 2 and row 3 at stride 8, and the second in column 4 and row 2 at stride 16.
UNDECODED = np.hstack([[[0.5, 0.5], [0.375, 0.125]], np.log([[2.5, 2], [2.5, 1.25]])])
MASKS, MASK_WEIGHTS = np.zeros((1, 4, 16, 24)), np.array([[3, -2, 0.5, 7], [-4, 2, 9, 0.1]])
# The first item's box is turned by a right angle, and the second's by one whose cosine is 0.96.
ANGLES = np.array([[np.pi / 2], [-np.arccos(0.96)]])
TURNED = np.array([[20, 28, 16, 20], [70, 34, *np.linalg.solve([[0.96, 0.28], [0.28, 0.96]], [40, 20])]])
OUTPUTS = {
    "yolov8": {"output0": table(CENTRED, BY_CLASS).transpose(0, 2, 1)},
    "end2end": {"output0": table(CORNERS, SCORES, LABELS)},
    "yolov8-seg": {"output0": table(CENTRED, BY_CLASS, MASK_WEIGHTS).transpose(0, 2, 1), "output1": MASKS},
    "end2end-seg": {"output0": table(CORNERS, SCORES, LABELS, MASK_WEIGHTS), "output1": MASKS},
    "yolov8-obb": {"output0": table(TURNED, BY_CLASS, ANGLES).transpose(0, 2, 1)},
    "end2end-obb": {"output0": table(TURNED, SCORES, LABELS, ANGLES)},
    "yolov5": {"output0": table(CENTRED, OBJECTNESS, BY_CLASS / OBJECTNESS, length=3 * CELLS)},
    "yolov7-nms": {"output": np.hstack([[[0], [0]], CORNERS, LABELS, SCORES])},
    "yolox": {"output": table(UNDECODED, OBJECTNESS, BY_CLASS / OBJECTNESS, length=CELLS, at=(38, 96 + 16))},
    "yolox-decoded": {"output": table(CENTRED, OBJECTNESS, BY_CLASS / OBJECTNESS, length=CELLS)},
    "rtdetr": {"labels": table(LABELS)[..., 0], "boxes": table(CORNERS / SIZE), "scores": table(SCORES)[..., 0]},
    "rtdetr-scores": {"output0": table(CENTRED / SIZE, BY_CLASS)},
    "rtdetr-labels": {"output0": table(CENTRED / SIZE, SCORES, LABELS)},
    "rfdetr": {"dets": table(CENTRED / SIZE), "labels": table(np.log(BY_CLASS / (1 - BY_CLASS)), [[5], [5]], fill=-9)},
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def refusal(path, **stated):
    with pytest.raises(InputError) as caught:
        load_model(str(path), **stated)
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


@pytest.mark.parametrize("opset", [11, 13, 19])
@pytest.mark.parametrize("layout", OUTPUTS)
def test_every_layout_gives_its_items_in_the_common_form(path, layout, opset):
    telling(path, OUTPUTS[layout], opset=opset)
    assert_allclose(detections(path, BLANK, layout=layout, names=NAMES), ITEMS, atol=1e-4)
    model = load_model(str(path), layout=layout, names=NAMES)
    onnx.checker.check_model(model.proto, full_check=True)
    assert (model.layout.name, model.fixed_px) == (layout, (64, 96))
    assert len(model.proto.graph.input) == len(model.proto.graph.output) == 1


@pytest.mark.parametrize("layout", OUTPUTS)
def test_fp16_inputs_and_outputs_are_cast(path, layout):
    telling(path, OUTPUTS[layout], half=True)
    assert_allclose(detections(path, BLANK, layout=layout, names=NAMES), ITEMS, rtol=0.002)


@pytest.mark.parametrize("layout", OUTPUTS)
def test_boxes_come_back_through_each_projects_own_resizing(path, layout):
    telling(path, OUTPUTS[layout])
    if "detr" in layout:
        expected = CORNERS * [2, 1.5, 2, 1.5]
    else:
        expected = (CORNERS - (0 if "yolox" in layout else [0, 8, 0, 8])) * np.array(2)
    found = detections(path, np.zeros((96, 192, 3), np.uint8), layout=layout, names=NAMES)
    assert_allclose(found[:, 2:], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("layout", "fed"),
    [
        ("yolov5", [0.8, 0.4, 0.2]),
        ("yolox", [51, 102, 204]),
        ("yolox-decoded", [51, 102, 204]),
        ("rtdetr-scores", [0.8, 0.4, 0.2]),
        ("rfdetr", [(0.8 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, (0.2 - 0.406) / 0.225]),
    ],
)
def test_each_network_is_fed_the_colours_that_it_was_trained_on(path, layout, fed):
    name, base = next(iter(OUTPUTS[layout].items()))
    weights = np.array([1, -2, 4]) / (200 * np.abs(fed).max())
    gain = np.zeros((3, *base.shape))
    gain[..., 0] = weights[:, None, None]
    telling(path, OUTPUTS[layout], gains={name: gain})
    found = detections(path, BLANK + np.uint8([204, 102, 51]), layout=layout, names=NAMES)
    px_per_unit = {"yolox": 8, "rtdetr-scores": 96, "rfdetr": 96}.get(layout, 1)
    assert found[0, 2] - CORNERS[0, 0] == pytest.approx(weights @ fed * px_per_unit, rel=0.01)


def test_a_grey_model_is_fed_brightness(path):
    gain = np.zeros((1, 1, 7, 40))
    gain[0, 0, 0] = 10
    telling(path, OUTPUTS["yolov8"], shape=(1, 1, 64, 96), gains={"output0": gain})
    found = detections(path, BLANK + np.uint8([255, 0, 0]), names=NAMES)
    assert found[0, 2] == pytest.approx(10 + 2.99, abs=0.01)


def test_yolox_of_free_size_gets_the_grid_of_each_input(path):
    nodes = [node("AveragePool", ["images"], [f"at{s}"], kernel_shape=[s, s], strides=[s, s]) for s in (8, 16, 32)]
    nodes += [node("Reshape", [f"at{s}", "flat"], [f"flat{s}"]) for s in (8, 16, 32)]
    nodes += [
        node("Concat", ["flat8", "flat16", "flat32"], ["cells"], axis=2),
        node("Transpose", ["cells"], ["rows"], perm=[0, 2, 1]),
        node("MatMul", ["rows", "redness"], ["red"]),
        node("Relu", ["red"], ["output"]),
    ]
    redness = np.float32([[0, 0, 0, 0, -1, -1], [0] * 6, [0, 0, 0, 0, 1, 1]]) / np.float32(255)
    tensors = {"images": (TensorProto.FLOAT, ["n", 3, "h", "w"])}, {"output": (TensorProto.FLOAT, ["n", "a", 6])}
    save(path, nodes, {"flat": np.int64([1, 3, -1]), "redness": redness}, *tensors, opset=11)
    for height, width in ((640, 160), (96, 640)):
        image = np.zeros((height, width, 3), np.uint8)
        image[48:56, 104:112, 0] = 255
        assert_allclose(detections(path, image, layout="yolox"), [[0, 1, 100, 44, 108, 52]], atol=1e-3)


def test_yolov7s_list_may_be_empty_or_long_and_the_output_keeps_its_shape(path):
    rows = np.float32([[0, n, 0, n + 5, 5, n % 3, (n + 1) / 1200] for n in range(1200)])
    nodes = [
        node("ReduceMax", ["images"], ["brightest"], keepdims=0),
        node("Less", ["shown_from", "brightest"], ["shown"]),
        node("Compress", ["rows", "shown"], ["output"], axis=0),
    ]
    tensors = {"images": (TensorProto.FLOAT, [1, 3, 32, 1216])}, {"output": (TensorProto.FLOAT, ["n", 7])}
    save(path, nodes, {"rows": rows, "shown_from": 0.5 + np.float32(rows[:, 6] / 2.1)}, *tensors, opset=12)
    canvas = OnnxRuntimeEngine(load_model(str(path), layout="yolov7", names=NAMES)).canvas(32, 1216)
    assert canvas.run(32).shape == (7, 1000)
    assert not canvas.run(32).any()
    canvas.pixels[:] = 255
    assert_allclose(np.sort(canvas.run(32)[4:].sum(axis=0)), rows[200:, 6])


def test_an_end_to_end_model_of_free_size_runs_on_a_strip_with_fewer_cells_than_it_lists(path):
    spotter(path, end2end=True)
    engine = OnnxRuntimeEngine(load_model(str(path), layout="end2end", names=["red", "blue"]))
    canvas = engine.canvas(768, 384)
    canvas.pixels[:32] = with_squares(32, 384, blue=[(80, 0)])
    assert_allclose(canvas.run(32)[:, 0], [96, 16, 32, 32, 0, 1], atol=1e-3)


@pytest.mark.parametrize(
    ("layout", "metadata"),
    [
        ("yolov8", ULTRALYTICS),
        ("yolov8", {}),
        ("end2end", ULTRALYTICS | {"head": "Detect", "end2end": True}),
        ("end2end", ULTRALYTICS | {"args": {"nms": True}}),
        ("yolov5", {"stride": 32, "names": list(NAMES)}),
        ("yolox", {"layout": "yolox"}),
        ("rtdetr", {"names": list(NAMES)}),
        ("rtdetr-labels", ULTRALYTICS | {"head": "RTDETRDecoder"}),
        ("rfdetr", {"names": list(NAMES)}),
    ],
)
def test_a_layout_that_the_file_settles_need_not_be_given(path, layout, metadata):
    telling(path, OUTPUTS[layout], **metadata)
    assert load_model(str(path)).layout.name == layout
    assert_allclose(detections(path, BLANK), ITEMS, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("YOLOv11", "yolov8"),
        ("yolov8", "end2end"),
        ("yolov7", "yolov5"),
        ("yolov7", "yolov7-nms"),
        ("RT-DETR", "rtdetr-scores"),
        ("rtdetr", "rtdetr-labels"),
        ("D-FINE", "rtdetr"),
    ],
)
def test_a_familys_name_serves_for_each_of_its_exports(path, name, layout):
    assert load_model(str(telling(path, OUTPUTS[layout])), layout=name, names=NAMES).layout.name == layout


def test_rfdetrs_metadata_gives_its_colours_and_the_slots_of_its_classes(path):
    gain = np.zeros((3, 1, 40, 4))
    gain[0, ..., 0] = 1 / 96
    stated = {"means": [0.5] * 3, "stds": [0.25] * 3, "class_id_to_name": {"2": "stone", "0": "sound"}}
    telling(path, OUTPUTS["rfdetr"], gains={"dets": gain}, rfdetr_inference=json.dumps(stated))
    assert load_model(str(path)).names == ("sound", "stone")
    assert_allclose(detections(path, BLANK)[0], [1, 0.9, 8, 20, 28, 36], atol=1e-4)


@pytest.mark.parametrize(
    ("layout", "names", "meanings"),
    [
        ("end2end", NAMES[:2], ["end2end", "rtdetr-scores", "rtdetr-labels"]),
        ("end2end", NAMES[:1], ["end2end", "yolov5", "rtdetr-labels"]),
        ("end2end", (), ["end2end", "yolov5", "rtdetr-scores", "rtdetr-labels"]),
        ("yolox", NAMES, ["yolov5", "yolox", "yolox-decoded"]),
        ("yolox-decoded", (), ["yolov5", "yolox", "yolox-decoded"]),
        ("rtdetr-scores", NAMES, ["rtdetr-scores"]),
        ("yolov7-nms", NAMES, ["yolov7-nms"]),
    ],
)
def test_a_shape_with_two_meanings_is_refused_with_the_key_that_settles_it(path, layout, names, meanings):
    # These two keys are all that YOLOv5 writes, so only the count of rows tells that this is not its export.
    message = refusal(telling(path, OUTPUTS[layout], **({"stride": 32, "names": list(names)} if names else {})))
    assert "--layout" in message and 'layout = "' in message
    assert all(f"\n  {meaning}: " in message for meaning in meanings)


def test_a_family_with_two_readings_of_one_shape_is_refused(path):
    message = refusal(telling(path, OUTPUTS["end2end"]), layout="rtdetr", names=NAMES[:2])
    assert "rtdetr-scores" in message and "rtdetr-labels" in message


def test_an_older_ultralytics_export_that_may_be_rtdetr_is_not_taken_for_a_yolo(path):
    model = onnx.load(telling(path, OUTPUTS["rtdetr-labels"], **ULTRALYTICS))
    model.graph.node.append(node("GridSample", ["images", "where"], ["sampled"]))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros((1, 1, 1, 2), np.float32), "where"))
    onnx.save(model, path)
    assert "rtdetr-labels" in refusal(path)


def test_a_given_layout_overrules_metadata_only_where_that_does_not_fit(path):
    one_class = ULTRALYTICS | {"names": ["seed"]}
    # Read as YOLOv5, each score would be multiplied by its class number, 0, and nothing would ever be found.
    telling(path, {"output0": table(CORNERS, SCORES, 0 * LABELS)}, **one_class)
    assert "is end2end by its own metadata" in refusal(path, layout="yolov5")
    telling(path, OUTPUTS["yolov5"], **ULTRALYTICS)
    assert_allclose(detections(path, BLANK, layout="yolov5"), ITEMS, atol=1e-4)


def spread(centres):
    return np.random.default_rng(0).uniform(0.1, 1, (1, CELLS, 8)) * ([centres] * 2 + [1] * 6)


@pytest.mark.parametrize(
    ("output", "layout", "why"),
    [
        (OUTPUTS["yolov8"]["output0"], "yolov5", "It could be:\n  yolov8"),
        (OUTPUTS["yolov5"]["output0"], "yolox", "It could be:\n  yolov5"),
        (OUTPUTS["yolov8"]["output0"] * 5, "yolov8", "scores outside 0 to 1"),
        (spread(64), "yolox", "far outside the image"),
        (spread(1), "yolov5", "first few pixels"),
        (spread(64)[..., :7], "rtdetr", "far outside the image"),
    ],
)
def test_a_wrong_layout_is_caught_at_load(path, output, layout, why):
    assert why in refusal(telling(path, {"output": output}), layout=layout, names=NAMES)


def test_classes_without_names_are_numbered_where_the_output_shows_how_many(path):
    model = load_model(str(telling(path, OUTPUTS["yolox"])), layout="yolox")
    assert (model.names, model.named) == (("0", "1", "2"), False)
    assert "--names" in refusal(telling(path, OUTPUTS["rtdetr"]))


@pytest.mark.parametrize("stated", ["None", "{}", "", "dict_values(['a', 'b', 'c'])"])
def test_given_names_stand_in_for_stated_ones_that_are_none_or_unreadable(path, stated):
    telling(path, OUTPUTS["yolov8"], **ULTRALYTICS | {"names": stated})
    assert load_model(str(path), names=NAMES).names == tuple(NAMES)


def test_a_model_whose_names_are_none_has_numbered_classes(path):
    assert load_model(str(telling(path, OUTPUTS["yolov8"], **ULTRALYTICS | {"names": "None"}))).names == ("0", "1", "2")


def test_too_few_names_are_refused(path):
    assert "it has 3 as yolov8" in refusal(telling(path, OUTPUTS["yolov8"]), layout="yolov8", names=NAMES[:2])
    assert "more classes than the 2" in refusal(telling(path, OUTPUTS["rtdetr"]), names=NAMES[:2])


def test_an_unnamed_class_that_shows_only_later_is_a_fault_and_not_nothing(path):
    gain = np.zeros((3, 1, 40, 6))
    gain[0, 0, 0, 5], gain[1, 0, 0, 5] = 1, -1
    telling(path, OUTPUTS["end2end"], gains={"output0": gain})
    with pytest.raises(Fault, match="class that has no name"):
        detections(path, BLANK + np.uint8([255, 0, 0]), layout="end2end", names=NAMES)


def test_given_names_may_replace_the_files_but_not_reorder_them(path):
    telling(path, OUTPUTS["yolov8"], **ULTRALYTICS)
    assert load_model(str(path), names=["good", "split", "rock"]).names == ("good", "split", "rock")
    assert "sound, split, stone" in refusal(path, names=NAMES[::-1])


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"shape": (4, 3, 64, 96)}, "batch of 1"),
        ({"shape": (1, 64, 96, 3)}, "channels first"),
        ({"shape": (1, 3, 64, "width")}, "both sides"),
        ({"opset": 10}, "opset 11"),
        ({"task": "pose"}, "trained to detect"),
        ({"names": "{0: 'a'"}, "`names`"),
        ({"names": "{-1: 'a'}"}, "`names`"),
        ({"stride": "inf"}, "`stride`"),
        ({"imgsz": [10**9, 10**9]}, "`imgsz`"),
        ({"resize": "crop"}, "`resize`"),
        ({"layout": "ssd"}, 'no layout "ssd"'),
        ({"rfdetr_inference": "[]"}, "`rfdetr_inference`"),
    ],
)
def test_an_export_that_cannot_be_used_is_refused_with_a_remedy(path, options, remedy):
    assert remedy in refusal(telling(path, OUTPUTS["yolov8"], **options))


def test_a_model_that_takes_bytes_is_not_fed_floats(path):
    model = onnx.load(telling(path, OUTPUTS["yolov8"], **ULTRALYTICS))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path)
    assert "not a float image" in refusal(path)


def test_yolov7s_other_exports_are_refused_with_the_flag_to_use(path):
    assert "--grid" in refusal(telling(path, {"output": np.zeros((1, 3, 8, 12, 8))}), layout="yolov7")
    model = onnx.load(path)
    model.graph.node.append(node("EfficientNMS_TRT", ["output"], ["num_dets"], domain="TRT"))
    onnx.save(model, path)
    assert "without NMS" in refusal(path, layout="yolov7")


def test_a_classifier_is_not_taken_for_a_detector(path):
    assert "\n  timm: " in refusal(telling(path, {"logits": np.zeros((1, 1000))}))
    tensors = {"images": (TensorProto.FLOAT, [1, 3, 8, 8])}, {"words": (TensorProto.STRING, [1, 3, 8, 8])}
    assert "arrays of numbers" in refusal(
        save(path, [node("Cast", ["images"], ["words"], to=TensorProto.STRING)], {}, *tensors)
    )


@given(st.sampled_from(["end2end", "rtdetr", "yolov8"]), st.integers(0, 10_000), st.integers(0, 255))
def test_a_damaged_file_is_refused_or_read_but_never_a_crash(tmp_path_factory, layout, where, byte):
    outputs = {
        name: np.take(values, [0, 1], axis=-1 if layout == "yolov8" else 1) for name, values in OUTPUTS[layout].items()
    }
    path = telling(tmp_path_factory.mktemp("damaged") / "model.onnx", outputs, layout=layout, names=list(NAMES))
    damaged = bytearray(path.read_bytes())
    damaged[where % len(damaged)] = byte
    path.write_bytes(damaged)
    try:
        model = load_model(str(path))
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert len(model.proto.graph.input) == len(model.proto.graph.output) == 1


def test_spare_outputs_are_dropped_and_nodes_out_of_order_are_sorted(path):
    model = onnx.load(telling(path, OUTPUTS["yolov5"] | {"raw": np.zeros((1, 3, 8, 12, 8))}))
    model.graph.node.reverse()
    onnx.save(model, path)
    proto = load_model(str(path), layout="yolov5").proto
    onnx.checker.check_model(proto)
    assert not any(tensor.name.startswith("raw") for tensor in proto.graph.initializer)


def test_weights_in_a_file_of_their_own_are_read_and_missed(path):
    model = onnx.load(telling(path, OUTPUTS["yolov8"]))
    onnx.save(model, path, save_as_external_data=True, location="model.onnx.data")
    assert_allclose(detections(path, BLANK), ITEMS, atol=1e-4)
    path.with_name("model.onnx.data").unlink()
    assert "Put that file beside it" in refusal(path)


@pytest.mark.parametrize(
    ("metadata", "classes"),
    [({"layout": "yolov8", "resize": "none"}, [0, 1]), ({"imgsz": [64, 96]}, [0, 0])],
    ids=["ours: each class, fading above IoU 0.45", "Ultralytics: the best class, IoU 0.7"],
)
def test_overlapping_boxes_are_thinned_as_in_the_models_own_project(path, metadata, classes):
    rows = table([[30, 30, 20, 20], [35, 30, 20, 20], [31, 30, 20, 20]], [[0.9, 0.5], [0.8, 0], [0.7, 0]], at=range(3))
    telling(path, {"output0": rows.transpose(0, 2, 1)}, shape=(1, 3, "h", "w"), names=["a", "b"], **metadata)
    model = onnx.load(path)
    for axis, size in enumerate((1, 6)):
        model.graph.output[0].type.tensor_type.shape.dim[axis].dim_value = size
    onnx.save(model, path)
    assert detections(path, BLANK)[:, 0].tolist() == classes


@pytest.mark.parametrize("layout", ["yolov8-seg", "end2end-seg", "yolov8-obb", "end2end-obb"])
def test_masks_and_turned_boxes_are_known_by_their_task_and_never_taken_for_plain_boxes(path, layout):
    telling(path, OUTPUTS[layout], **ULTRALYTICS | {"task": "segment" if "seg" in layout else "obb"})
    model = load_model(str(path))
    assert (model.layout.name, model.names) == (layout, NAMES)
    assert not any("output1" in name for node in model.proto.graph.node for name in node.output)
    assert "by its own metadata" in refusal(path, layout="yolov8")
