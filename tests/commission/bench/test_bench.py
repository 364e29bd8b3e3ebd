import json
import os

import numpy as np
import pytest
from typer.testing import CliRunner

from sorter.camera.frames import Format
from sorter.cli.main import app
from sorter.commission.bench.capacity import capacity
from sorter.commission.bench.run import TimingSample
from sorter.commission.bench.stages import STAGES, VISION_STAGES
from sorter.core.errors import Fault, InputError
from sorter.core.status import View
from sorter.core.stopwatch import Stopwatch, timed
from sorter.devices.profiles import load_profiles
from sorter.virtual.camera.imager import Imager
from sorter.virtual.recordings import write_empty_recording, write_recording
from sorter.vision.view.stored_view import StoredView, view_path
from tests.lines import make_line, sorter, write_line
from tests.vision.scenes import Scene

GENICAM = {"source": "genicam", "path": None, "producer": "no-such.cti", "region": {"width_px": 480, "height_px": 640}}


def bench(*arguments):
    words = ["bench", *map(str, arguments), "--seconds=0", "--json"]
    return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)


def test_a_stage_leaves_out_the_stages_within_it():
    now_s = [0]

    def spend(seconds):
        now_s[0] += seconds

    watch = Stopwatch(lambda: now_s[0])
    engine = timed("engine")(spend)
    with watch.running():
        timed("pack")(lambda: (spend(1), engine(10), spend(2), engine(20)))()
        spend(100)
    engine(1000)
    assert (watch.lap(), watch.lap()) == ({"pack": 3, "engine": 30}, {})


@pytest.mark.parametrize(
    ("look_s", "tables", "limit", "speed_mm_s"),
    [
        (0.05, {}, "load", 0.85 * 100 / 0.05),
        (0.001, {"camera": {"exposure_us": 2000}}, "blur", 8 * 0.2 / 0.002),
        (0.001, {"camera": {"frame_rate_hz": 5}}, "camera", 5 * 0.8 * 200),
        (0.001, {"bus": {"valves": {"port": "valves.tty", "baud": 9600, "parity": "none"}}}, "bus", None),
        (0.001, {"outlet": {"distance_mm": 140}}, "outlet", 200 / 0.1),
    ],
)
def test_the_lowest_limit_sets_the_speed_and_the_rate(tmp_path, look_s, tables, limit, speed_mm_s):
    config = make_line(tmp_path, **tables)
    sample = TimingSample([dict.fromkeys(STAGES, 0.0) | {"engine": look_s, "schedule": 1.0}] * 10, 1000, items=400)
    held = capacity(sample, config, load_profiles(config), View(288, 200))
    assert (held.limit, held.slowest_stage, next(iter(held.limits))) == (limit, "engine", limit)
    assert held.speed_mm_s == pytest.approx(speed_mm_s or min(held.limits.values()))
    assert held.items_per_s == pytest.approx(0.4 * held.speed_mm_s)


def test_slow_looks_hold_the_belt_to_what_reaches_the_outlet_in_time(tmp_path):
    config = make_line(tmp_path, outlet={"distance_mm": 140})
    looks_s = [dict.fromkeys(STAGES, 0.0) | {"find": look_s} for look_s in [0.001] * 95 + [0.4] * 5]
    held = capacity(TimingSample(looks_s, 10_000), config, load_profiles(config), View(288, 200))
    assert held.stages["find"] == (1, 400, 400) and (held.limit, held.speed_mm_s) == ("outlet", pytest.approx(500))


def test_every_stage_is_timed_at_rising_loads_with_no_camera_or_port(tmp_path):
    camera = GENICAM | {"travel": "left", "frame_rate_hz": 60, "lens": {"size_px": [480, 640], "distortion": [0.1, 0]}}
    config = make_line(tmp_path, camera=camera)
    cast = np.full((8, 8, 3), (2.0, 1.0, 1.5))  # Drawn frames do not show the view that these gains belong to.
    view = StoredView(Format("BayerRG8", 480, 640), np.zeros((640, 480), np.uint8), cast, np.zeros(3), 0)
    view.save(view_path(config))
    found = bench(config.source.path)
    assert "640×480" in found["frames"] and found["model"] == "drawn-corn" and found["not_counted"] == ["blur"]
    light, usual, heavy = (load["items_per_m"] for load in found["loads"])
    assert 0 < 2 * light < usual < heavy / 2
    for stage in (*STAGES, "vision"):
        times = found["stages"][stage]
        assert 0 < times["p50_ms"] <= times["p99_ms"] <= times["max_ms"], stage


@pytest.mark.parametrize(("kind", "items_per_m"), [("trays", 1000 / 100), ("rollers", 2000 / 95)])
def test_full_carriers_give_an_item_each(kind, items_per_m):
    full = bench("--line", kind)["loads"][-1]
    assert full["items_per_m"] == pytest.approx(items_per_m, rel=0.2)
    assert all(full["stages"][stage]["max_ms"] > 0 for stage in VISION_STAGES)


def test_with_no_line_at_all_it_times_the_example_in_80_columns(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "SORTER_LINE"}
    rows = sorter("bench", "--seconds=0", cwd=tmp_path, env=environment).stdout.splitlines()
    assert "corn-kernels" in rows[0] and len(rows) < 24 and max(map(len, rows)) <= 80
    assert not list(tmp_path.iterdir())


def test_a_recording_is_timed_as_it_is(tmp_path):
    scene = Scene()
    scene.strew(300, 2300, 200, apart_mm=18)
    imager = Imager(scene.optics, seed=0)
    for sprite in scene.sprites:
        imager.put(*sprite)
    write_recording(tmp_path / "belt", imager, np.arange(0, 2200, scene.optics.length_mm / 2), 300)
    (load,) = bench(write_line(tmp_path), "--recording", tmp_path / "belt")["loads"]
    assert load["items_per_m"] == pytest.approx(100, rel=0.3)


def test_a_recording_that_is_too_short_gives_no_figures(tmp_path):
    write_empty_recording(tmp_path / "belt", "belt")
    with pytest.raises(InputError, match="leaves no belt to time"):
        bench(write_line(tmp_path), "--recording", tmp_path / "belt")


def test_it_takes_no_time_from_a_line_that_sorts(tmp_path, monkeypatch):
    monkeypatch.setattr("sorter.ipc.client.ask", lambda line, command: {"moving": True})
    with pytest.raises(Fault, match="sorter stop"):
        bench(write_line(tmp_path))
