"""Plants every fault in the practice rig, and times `sorter doctor` on each and on a healthy line of each kind.

python -m benchmarks.doctor [FAULT...]

It exits 1 if a cause is not named, if anything fails on a healthy line, or if an answer takes over 30 s.
With no FAULT, it rewrites its table in docs/performance.md.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import tomlkit

from benchmarks.timing import rewrite, table
from sorter.engine.shipped import shipped_models
from sorter.virtual.carrier_plan import carrier_plan, example_carriage
from sorter.virtual.daemon import Daemon
from sorter.virtual.plan import RunPlan
from sorter.virtual.practice.planted_faults import plantable
from sorter.virtual.practice.practice import PracticeRig
from sorter.virtual.product.stock import load_stock
from tests.commission.doctor.causes import named

LIMIT_S = 30


class Answer(NamedTuple):
    line_is_healthy: bool
    right: bool
    took_s: float


def examine(rig, title, is_right):
    command = [sys.executable, "-m", "sorter", "doctor", rig.line, "--json"]
    began_s = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        rig.hardware.wait((run := pool.submit(subprocess.run, command, stdout=subprocess.PIPE)).done)
    checks, took_s = json.loads(run.result().stdout)["checks"], time.monotonic() - began_s
    right = is_right(checks)
    print(f"{title:<34}{'right' if right else 'WRONG':<7}{took_s:5.1f} s", flush=True)
    for each in () if right else checks:
        print(f"    {each['status']} {each['name']}: {each['detail']}")
    return Answer(is_right is healthy, right, took_s)


def healthy(checks):
    return not named(checks) and all(each["status"] != "fail" for each in checks)


def saying(name, words):
    return lambda checks: any(each["name"] == name and words in each["detail"] for each in checks)


def run_line(stack, kind, faults):
    """A daemon first sorts for a while, which arms the watchdog and leaves product in view."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sorter-")))
    stock = load_stock(None, None, 0, kind)
    model = shutil.copy(shipped_models()[stock.recipe.parent.name] / "model.onnx", folder)
    recipe = tomlkit.parse(stock.recipe.read_text())
    recipe["model"] = model
    (folder / "recipe.toml").write_text(tomlkit.dumps(recipe))
    plan = RunPlan(rate_hz=50) if kind == "belt" else carrier_plan(example_carriage(kind), 300, None)
    rig = PracticeRig(stack, folder, plan, replace(stock, recipe=folder / "recipe.toml"), calibrated=True)
    stack.callback((daemon := Daemon(rig.line, None, 20)).end)
    rig.pour(600)
    daemon.launch("--start")
    rig.hardware.wait(lambda: rig.hardware.now.sorted > 3, 60)
    yield examine(rig, f"healthy {kind}, sorting", healthy)
    if kind == "belt":
        shutil.copy(stock.recipe.with_name("float.onnx"), model)
        yield examine(rig, "stale-engine, sorting", saying("engine", "stale"))
        shutil.copy(stock.recipe.with_name("model.onnx"), model)
    with ThreadPoolExecutor(1) as pool:
        rig.hardware.wait(pool.submit(daemon.end).done)
    yield examine(rig, f"healthy {kind}, no daemon", healthy)
    if kind != "belt":
        return
    for fault in faults or plantable(rig.hardware.config):
        rig.plant(fault)
        yield examine(rig, fault, lambda checks, fault=fault: fault in named(checks))
    rig.mend()
    line = tomlkit.parse(rig.line.read_text())
    line["outlet"][0]["distance_mm"] = 90
    rig.line.write_text(tomlkit.dumps(line))
    yield examine(rig, "outlet-too-close", saying("timing", "inside the camera's view"))


def row(title, answers):
    slowest_s = max(each.took_s for each in answers)
    return title, f"{sum(each.right for each in answers)} of {len(answers)}", f"{slowest_s:.0f} s"


def main():
    answers = []
    for kind in ("belt",) if sys.argv[1:] else ("belt", "trays", "rollers"):
        with ExitStack() as stack:
            answers += run_line(stack, kind, sys.argv[1:])
    if not sys.argv[1:]:
        faulty = row("With a planted fault", [each for each in answers if not each.line_is_healthy])
        sound = row("Healthy", [each for each in answers if each.line_is_healthy])
        rewrite("performance.md", "doctor", table(["Lines", "Diagnosed right", "Slowest answer"], [faulty, sound]))
    sys.exit(not all(each.right and each.took_s <= LIMIT_S for each in answers))


if __name__ == "__main__":
    main()
