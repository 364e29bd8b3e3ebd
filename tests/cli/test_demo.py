"""The demo runs in real time, so these bounds leave room for a busy computer. benchmarks/ has the figures."""

import os
import subprocess
import sys
import zipfile
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from sorter.virtual.effects import MILD
from tests.lines import sorter, sorter_json

ROOT = Path(__file__).parents[2]


def test_the_demo_sorts_drawn_seeds(tmp_path):
    score = sorter_json("demo", "--seconds", 4, "--picture", tmp_path / "frame.png")
    assert score["items"] > 300 and score["defects"] > 20 and score["uninspected_passed"] == 0
    assert score["defects_ejected"] >= 0.9 * score["defects"] and score["good_ejected"] <= 0.05 * score["items"]
    assert score["counted_once"] >= 0.98 * score["items"]
    assert cv2.imread(score["picture"]).shape == (1080, 1440, 3)


def test_the_demo_sorts_photographs_of_real_corn(photographs, tmp_path):
    score = sorter_json(
        "demo",
        "--items",
        photographs / "corn-kernels",
        "--seconds",
        6,
        "--picture",
        tmp_path / "a.jpg",
    )
    assert score["defects_ejected"] >= 0.85 * score["defects"] > 0 and score["good_ejected"] <= 0.08 * score["items"]


def test_by_default_the_belt_has_stones_and_every_good_item_that_is_lost_has_a_reason(tmp_path):
    score = sorter_json("demo", "--seconds", 3, "--defects", 0.5, "--picture", tmp_path / "frame.png")
    assert score["effects"] == asdict(MILD) and 0 < score["stones"] < score["defects"]
    assert sum(score["good_lost"].values()) == score["good_ejected"] > 0


def test_items_that_no_recipe_sorts_are_refused(tmp_path):
    (tmp_path / "valid/images").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "valid/images/a.png"), np.zeros((8, 8, 3), np.uint8))
    (tmp_path / "data.yaml").write_text("names: [nuts, bolts]\nval: valid/images")
    assert "--recipe" in sorter("demo", "--items", tmp_path, status=2).stderr


def test_the_demo_runs_without_torch_from_a_wheel_and_git_gives_the_same_package(tmp_path):
    def run(*command):
        result = subprocess.run(list(map(str, command)), cwd=tmp_path, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def files_in(folder):
        with zipfile.ZipFile(next(tmp_path.glob(f"{folder}/*.whl"))) as wheel:
            return {(each.filename, each.CRC) for each in wheel.infolist() if not each.filename.endswith("/RECORD")}

    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    run("venv/bin/pip", "install", "--no-compile", *tmp_path.glob("dist/*"))
    assert "torch" not in run("venv/bin/pip", "list")
    assert "Rejects removed" in run("venv/bin/sorter", "demo", "--seconds", 1, "--picture", "frame.jpg")
    assert (tmp_path / "frame.jpg").exists()

    run("venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", "cloned", f"git+{ROOT.as_uri()}")
    uncommitted = run("git", "-C", ROOT, "status", "--porcelain", "sorter", "models", "pyproject.toml", "README.md")
    assert files_in("cloned") == files_in("dist") or uncommitted
