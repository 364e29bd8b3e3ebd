"""The real daemon and the tools, on recordings of two cameras that face each other."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from sorter.cli.line import check
from sorter.cli.replay import replay
from sorter.cli.why import why
from sorter.core.errors import Fault, InputError
from sorter.recipes.client import Recipes
from sorter.recording.recent.reader import Recent
from sorter.virtual.camera.imager import Imager
from sorter.virtual.recordings import write_recording
from tests.daemon.conftest import Line
from tests.lines import sorter_json, write_line
from tests.vision.scenes import Scene

SIDES = [("yellow-dent", "yellow-dent"), ("mouldy", "white-waxy"), ("white-waxy", "mouldy"), ("mouldy", "mouldy")] * 2
PLACES = [(100 + 35 * number, 20 + 11 * number) for number in range(len(SIDES))]
OUTLETS = ["reject" if "mouldy" in sides else None for sides in SIDES]
UPSTREAM_MM = 20


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder, front, back = tmp_path_factory.mktemp("sides"), Scene(), Scene()
    for (belt_mm, across_mm), names in zip(PLACES, SIDES, strict=True):
        front.seed(belt_mm, across_mm, names[0])
        back.seed(belt_mm - UPSTREAM_MM, back.optics.width_mm - across_mm, names[1])
    for name, scene in (("front", front), ("back", back)):
        imager = Imager(scene.optics, seed=0)
        for sprite in scene.sprites:
            imager.put(*sprite)
        write_recording(folder / name, imager, np.arange(0, 900, 30), 150)
    return folder, front


def cameras(folder, **of_the_back):
    back = {"name": "Back", "path": str(folder / "back"), "mirrored": True, "upstream_mm": UPSTREAM_MM}
    return [{"name": "front", "path": str(folder / "front")}, back | of_the_back]


def outlets_of(items):
    return [item["outlet"] for item in sorted(items, key=lambda item: item["belt_mm"])]


def test_each_item_has_one_verdict_and_one_count_and_every_camera_follows_the_recipe(tmp_path, recorded, capsys):
    line = Line(tmp_path, recorded, cameras(recorded[0]))
    path, recipes = line.config.source.path, Recipes(line.config)
    with (
        closing(line.terminals),
        line.daemon("--item-log", tmp_path / "items") as daemon,
        ThreadPoolExecutor(1) as pool,
    ):
        line.status(lambda status: status["state"] == "stopped")
        text = f'{recipes.text()}\n[[rule]]\nname = "mould"\nclasses = "mouldy"\noutlet = "reject"\n'
        line.serve((change := pool.submit(recipes.use, "named", text)).done)
        recording = pool.submit(sorter_json, "record", path, tmp_path / "taken", "--frames", 2)
        line.serve(lambda: (tmp_path / "taken/back").exists() or recording.done())
        line.command("start")
        line.run_to(540)
        status = line.status(lambda status: not status["counts"]["on_the_way"])
        line.serve((rings := pool.submit(lambda: [Recent.of(path, camera) for camera in (0, 1)])).done)
        os.kill(status["pids"]["vision.back"], signal.SIGKILL)
        faulted = line.status(lambda status: status["last_flight"])
        os.killpg(daemon.pid, signal.SIGTERM)
        line.finish()
    counts = status["counts"]
    assert (counts["seen"], counts["accepted"], counts["ejected"]["reject"] + counts["missed"]) == (8, 2, 6)
    assert [(each["name"], each["across_mm"]) for each in status["cameras"]] == [
        ("front", [0, 128]),
        ("back", [0, 128]),
    ]
    assert outlets_of(map(json.loads, (tmp_path / "items").read_text().splitlines())) == OUTLETS
    for ring in rings.result():
        reasons = [item.graded.verdict.reason for item in ring.items() if item.graded.verdict.outlet]
        assert len(reasons) == 4 and all(reason.startswith('rule "mould"') for reason in reasons)
    assert change.result()["recipe"]["name"] == "named" and faulted["fault"]["fact"].startswith('Camera "back": ')
    assert recording.result()["frames"] >= 3 and (tmp_path / "taken/back/frames.csv").exists()

    (flight,) = sorter_json("flight", "list", "--config", path)
    replay(path, tmp_path / flight["folder"], as_json=True)
    replayed = json.loads(capsys.readouterr().out)
    assert flight["cause"] == "vision-lost" and replayed["live"]["identical"]
    assert outlets_of(replayed["items"]) == OUTLETS


def test_replay_and_why_give_the_worse_side_or_the_camera_that_is_named(tmp_path, recorded, capsys):
    line = write_line(tmp_path, camera=cameras(recorded[0]))

    def said(command, *arguments, **options):
        command(line, *arguments, as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    assert outlets_of(said(replay, recorded[0])["items"]) == OUTLETS
    of_the_back = said(replay, recorded[0], camera="BACK")["items"]
    assert outlets_of(of_the_back) == ["reject" if back == "mouldy" else None for _, back in SIDES]
    assert np.allclose([(each["belt_mm"], each["across_mm"]) for each in of_the_back], PLACES, atol=2)
    found = said(why, recorded[0], "{}x{}".format(*PLACES[2]), tmp_path / "item.png")
    assert [(side["camera"], side["outlet"]) for side in found["sides"]] == [("back", "reject"), ("front", None)]
    assert found["label"] == "mouldy" and (tmp_path / "item.png").exists()
    with pytest.raises(InputError, match="--camera"):
        replay(line, tmp_path)


def test_check_warns_of_a_strip_that_only_one_of_two_facing_cameras_sees(tmp_path, recorded, capsys):
    check(write_line(tmp_path, camera=cameras(recorded[0], offset_mm=20), outlet={"lanes": 19}), as_json=True)
    warnings = "".join(json.loads(capsys.readouterr().out)["warnings"])
    assert "only this camera sees from 0 to 20 mm" in warnings and "from 128 to 148 mm" in warnings


def test_check_refuses_belt_that_lies_between_two_views(tmp_path, recorded, capsys):
    with pytest.raises(Fault, match=r"camera\.offset_mm: no camera sees from 128 to 140 mm"):
        check(write_line(tmp_path, camera=cameras(recorded[0], offset_mm=140)))
    capsys.readouterr()
    check(write_line(tmp_path, camera=cameras(recorded[0], offset_mm=100), outlet={"lanes": 19}), as_json=True)
    assert any("lanes of 12.0 mm" in fact for fact in json.loads(capsys.readouterr().out)["facts"])
