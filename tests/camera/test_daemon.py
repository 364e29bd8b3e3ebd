"""The real daemon sorts the virtual line, with every frame coming through harvesters and TLSimu."""

import os
from pathlib import Path

import tomlkit

from sorter.virtual import demo
from sorter.virtual import line as virtual_line
from sorter.virtual.camera.imager import Optics
from sorter.virtual.plan import RunPlan
from sorter.virtual.product.stock import load_stock
from tests.camera.bench import SERIAL


def test_the_daemon_sorts_with_frames_that_come_through_harvesters(tlsimu, tmp_path, monkeypatch):
    optics = Optics(width_px=640, height_px=640, lap_mm=None)
    plan = RunPlan(speed_mm_s=150, rate_hz=12, defect_share=0.3, seconds=5, optics=optics, frame_rate_hz=20)
    write_virtual_line = virtual_line.write_line

    def write_line(*arguments):
        path = write_virtual_line(*arguments)
        line = tomlkit.parse(path.read_text()).unwrap()
        del line["camera"]["path"]
        line["camera"] |= {"source": "genicam", "producer": str(tlsimu), "serial": SERIAL, "exposure_us": 1000}
        line["camera"]["region"] = {"width_px": optics.width_px, "height_px": optics.height_px}
        line["encoder"]["max_age_ms"] = 500
        line["vision"] = {"verdict_ms": 600}
        path.write_text(tomlkit.dumps(line))
        return path

    monkeypatch.setattr(virtual_line, "write_line", write_line)
    (tmp_path / "sitecustomize.py").write_text("from tests.camera.belt_bench import install\ninstall()\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])]))

    outcome = demo.run_demo(plan, load_stock(None, None, seed=0), lambda progress: None)
    score, log = outcome.score, "\n".join(outcome.log)
    assert score.defects >= 10, log
    assert score.defects_ejected >= 0.9 * score.defects, log
    assert score.good_ejected <= 0.25 * (score.items - score.defects), log
    assert score.counted_once >= 0.9 * score.items, log
    assert score.uninspected_passed == 0
    assert "a frame came incomplete" in log or "never came" in log
