"""The camera's steps through the real command, on the practice rig."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import tomlkit

from sorter.config.line import load_line
from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import RunPlan
from sorter.virtual.practice.practice import PracticeRig
from sorter.virtual.product.stock import load_stock
from tests.lines import sorter_json


def test_a_wrong_scale_travel_count_and_sign_are_put_right(tmp_path_factory):
    optics = Optics(640, 480, 0.35, barrel=0.08, skew_deg=1, travel="up", cast=(0.7, 1, 0.9), lap_mm=None)
    plan = RunPlan(optics=optics, frame_rate_hz=20)
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        rig = PracticeRig(stack, tmp_path_factory.mktemp("rig"), plan, load_stock(None, None, 0))
        stated = tomlkit.parse(rig.line.read_text())
        stated["camera"]["travel"], stated["encoder"]["reversed"], stated["drive"]["mm_s_per_hz"] = "down", True, 36
        rig.line.write_text(tomlkit.dumps(stated))
        documents = []
        for step, paper, answers in (("scale", "board", "100\n\nyes\nyes\n"), ("belt", "sheet", "\nyes\nyes\n")):
            rig.lay(paper)
            done = pool.submit(sorter_json, "calibrate", rig.line, step, input=answers)
            rig.hardware.wait(done.done)
            documents.append(done.result())
    config, true = load_line(rig.line), rig.hardware.config
    assert config.camera.mm_per_px == pytest.approx(true.camera.mm_per_px, rel=0.002)
    assert config.encoder.counts_per_mm == pytest.approx(true.encoder.counts_per_mm, rel=0.002)
    assert (config.camera.travel, config.encoder.reversed) == ("up", False)
    assert config.drive.mm_s_per_hz == pytest.approx(0.97 * true.drive.mm_s_per_hz, rel=0.02)  # Its belt slips.
    assert documents[1]["belt"]["white"] == pytest.approx(optics.cast, abs=0.01)
