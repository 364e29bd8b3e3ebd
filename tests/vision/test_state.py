import functools
import json

import numpy as np
import pytest

from sorter.pipeline.product import load_product
from sorter.vision.inspector import open_inspector
from sorter.vision.state import UnfitState
from tests import carriers
from tests.lines import make_line
from tests.vision.scenes import Scene


def through_json(state):
    arrays = []

    def number(array):
        assert type(array) is np.ndarray
        arrays.append(array.copy())
        arrays[-1].flags.writeable = False
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=number)
    return json.loads(text, object_hook=lambda each: arrays[each["array"]] if "array" in each else each)


def belt(folder):
    config, scene = make_line(folder), Scene()
    scene.strew(20, 400, 60)
    scene.positions_mm = range(0, 480, 24)
    return config, scene, load_product(config).engine


def carried(kind, flaw):
    def make(folder):
        config = carriers.carrier_line(folder, kind)
        pieces = [carriers.piece(kind, n, *[flaw] * (n % 2)) for n in (2, 3)]
        return (
            config,
            carriers.Film(kind, pieces, carriers.pulses(kind, 0, 6), empty=1),
            carriers.product(config).engine,
        )

    return make


@pytest.mark.parametrize("make", [belt, carried("trays", ("mould", 50)), carried("rollers", ("rot", 25))])
def test_a_new_inspector_goes_on_from_the_state_of_another_at_every_frame(tmp_path, make):
    config, source, engine = make(tmp_path)
    expose = source.pixels
    source.pixels, source.release = functools.cache(lambda frame: expose(frame).copy()), lambda frame: None
    steady, items = open_inspector(config, source, engine), 0
    for frame in source.frames():
        restored = open_inspector(config, source, engine)
        restored.restore(through_json(steady.state()))
        results = list(steady.offer(frame))
        assert list(restored.offer(frame)) == results
        np.testing.assert_equal(restored.state(), steady.state())
        items += sum(len(result.items) for result in results)
    assert items


@pytest.mark.parametrize(
    "spoil",
    [
        lambda state: state.pop("motion"),
        lambda state: state["following"].pop("slips"),
        lambda state: state["following"].update(more=1),
        lambda state: state["background"].update(empty="text"),
    ],
)
def test_the_state_of_another_version_is_refused(tmp_path, spoil):
    config = make_line(tmp_path)
    inspector = open_inspector(config, Scene(), load_product(config).engine)
    spoil(state := inspector.state())
    with pytest.raises(UnfitState):
        inspector.restore(state)
