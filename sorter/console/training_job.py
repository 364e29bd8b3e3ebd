"""Makes one model at a time on this computer, in a child process of low priority.

A fit takes seconds, and runs beside the line. Training a detector runs only for as long as the line does not sort.
"""

import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, BinaryIO

from sorter.config.line import LineFile
from sorter.config.starter import is_good_name
from sorter.core.errors import Fault, InputError
from sorter.core.host import wall_s
from sorter.core.line_status import LineStatus
from sorter.grade.models import Installed, ModelCard
from sorter.recipes.crops import Crops
from sorter.recipes.upload import add_model, check_room, install_model, scratch_home, with_classes

FIRST_MODEL = "corn-kernels"

_AT_REST = ("stopped", "faulted")
_LAST_LINES = 6
_LEARNED = 0.5
# It must not outlive the console, and it is the first to go if memory runs out.
_LOW_PRIORITY = ("setpriv", "--pdeathsig", "KILL", "choom", "-n", "1000", "--", "nice", "-n", "5")


def has_trainer() -> bool:
    return importlib.util.find_spec("torch") is not None


@dataclass
class _Run:
    set_name: str
    minutes: float | None
    """None for a fit."""
    began_s: float
    process: subprocess.Popen[str] | None = None
    share_done: float = 0
    model: str | None = None
    problem: str = ""
    over: bool = False


class TrainingJob:
    def __init__(self) -> None:
        self._run: _Run | None = None
        self._lock, self._installing = threading.Lock(), threading.Lock()

    def document(self) -> dict[str, Any]:
        training = (run := self._run) and {
            "set": run.set_name,
            "minutes": run.minutes,
            "elapsed_s": None if run.over else round(time.monotonic() - run.began_s),
            "share_done": None if run.minutes else run.share_done,
            "state": "training" if not run.over else "failed" if run.problem else "done",
            "problem": run.problem,
            "model": run.model,
        }
        return {"can_train": has_trainer(), "training": training}

    def install(self, config: LineFile, name: str, content: BinaryIO, score: dict[str, Any] | None = None) -> Installed:
        with self._installing:
            return install_model(config, name, content, score=score)

    def model(self, config: LineFile, model: str) -> Installed:
        with self._installing:
            return with_classes(config, model)

    def train(self, config: LineFile, status: LineStatus, set_name: str, minutes: float, steps: int | None) -> None:
        if not has_trainer():
            raise Fault("This computer has no PyTorch. Download the pictures, and train on a PC.")
        if not _is_at_rest(status):
            raise Fault("Training would take the computer from the line. Stop the line first.")
        options = ["--from", FIRST_MODEL, "--minutes", f"{minutes}", *(["--steps", f"{steps}"] if steps else [])]
        self._begin(config, set_name, minutes, partial(self._train, options))

    def fit(self, config: LineFile, set_name: str, good: Sequence[str]) -> None:
        self._begin(config, set_name, None, partial(self._fit, good))

    def _begin(
        self, config: LineFile, set_name: str, minutes: float | None, make: Callable[[LineFile, _Run, Path], Installed]
    ) -> None:
        crops = Crops(config)
        folder = crops.folder(set_name)
        if not any(crops.sets().get(folder.name, {}).values()):
            raise InputError(f'The set "{set_name}" has no pictures. Record a batch of each class first.')
        check_room(config)
        run = _Run(folder.name, minutes, time.monotonic())

        def work() -> None:
            try:
                run.model = make(config, run, folder.absolute()).model
            except (InputError, Fault, OSError, ValueError) as error:
                run.problem = run.problem or str(error)
            finally:
                run.over = True

        with self._lock:
            if self._run and not self._run.over:
                raise Fault(f'"{self._run.set_name}" is being trained. Wait for it, or cancel it.')
            self._run = run
            threading.Thread(target=work, name="training", daemon=True).start()

    def cancel(self, why: str) -> None:
        with self._lock:
            if (run := self._run) and not run.over:
                run.problem = why
                if run.process:
                    run.process.kill()

    def cancel_if_sorting(self, now_s: float, status: LineStatus) -> None:
        """A listener to the status."""
        if self._run and self._run.minutes and not _is_at_rest(status):
            self.cancel("The line was started, which ends training. Stop it, and train again.")

    def _train(self, options: list[str], config: LineFile, run: _Run, folder: Path) -> Installed:
        with tempfile.TemporaryDirectory(prefix="sorter-training-") as out:
            result = self._child(run, "sorter", "model", "train", str(folder), "--out", out, "--json", *options)
            with Path(out, "model.onnx").open("rb") as content:
                return self.install(config, run.set_name, content, score_of(result["classes"]))

    def _fit(self, good: Sequence[str], config: LineFile, run: _Run, folder: Path) -> Installed:
        with scratch_home(config) as home:
            scale = f"{config.camera.mm_per_px}"
            result = self._child(run, "sorter.console.fit_process", str(folder), str(home), scale, *good)
            card = ModelCard(run.set_name, wall_s(), tuple(result.pop("classes")), None, result)
            with self._installing:
                return add_model(config, home, card)

    def _child(self, run: _Run, *module_and_arguments: str) -> dict[str, Any]:
        """It dies with this thread. It prints JSON, and before that may print lines with the share that is done."""
        with tempfile.TemporaryFile("w+", errors="replace") as said:
            with self._lock:
                if run.problem:
                    raise Fault(run.problem)
                command = [*_LOW_PRIORITY, sys.executable, "-m", *module_and_arguments]
                pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": said}
                environment = {"OPENBLAS_NUM_THREADS": "1"} | os.environ
                run.process = subprocess.Popen(command, errors="replace", env=environment, **pipes)
            lines: list[str] = []
            with run.process:
                for line in run.process.stdout or ():
                    if not lines and line[0].isdigit():
                        run.share_done = max(float(line), run.share_done)
                    else:
                        lines.append(line)
            if run.process.returncode < 0:
                raise Fault("It was killed. Memory may be short.")
            if run.process.returncode:
                said.seek(0)
                raise Fault("\n".join(said.read().splitlines()[-_LAST_LINES:]))
        result: dict[str, Any] = json.loads("".join(lines))
        return result


def score_of(classes: list[dict[str, Any]]) -> dict[str, Any]:
    """From the trainer's figures on pictures that it kept apart. Good product that a model cannot name is ejected."""
    names_the_good = all(each["recall"] >= _LEARNED for each in classes if is_good_name(each["name"]))
    return {
        "learned": names_the_good and fmean(each["f1"] for each in classes) >= _LEARNED,
        "classes": [{key: each[key] for key in ("name", "items", "recall", "precision")} for each in classes],
    }


def _is_at_rest(status: LineStatus) -> bool:
    return status["state"] in _AT_REST and not status["moving"]
