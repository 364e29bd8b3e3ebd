"""Trains a model on this computer, with `sorter model train` as a child, for as long as the line does not sort."""

import importlib.util
import json
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, BinaryIO

from sorter.config.line import LineFile
from sorter.config.starter import is_good_name
from sorter.core.errors import Fault, InputError
from sorter.core.line_status import LineStatus
from sorter.grade.models import Installed
from sorter.recipes.crops import Crops
from sorter.recipes.upload import check_room, install_model, with_classes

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
    minutes: float
    began_s: float
    process: subprocess.Popen[str] | None = None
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
            "state": "training" if not run.over else "failed" if run.problem else "done",
            "problem": run.problem,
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
        folder = (crops := Crops(config)).folder(set_name)
        if not any(crops.sets().get(folder.name, {}).values()):
            raise InputError(f'The set "{set_name}" has no pictures. Record a batch of each class first.')
        check_room(config)
        options = ["--from", FIRST_MODEL, "--minutes", f"{minutes}", *(["--steps", f"{steps}"] if steps else [])]
        with self._lock:
            if self._run and not self._run.over:
                raise Fault(f'"{self._run.set_name}" is being trained. Wait for it, or cancel it.')
            self._run = _Run(folder.name, minutes, time.monotonic())
            threading.Thread(
                target=self._work, args=(config, self._run, folder, options), name="training", daemon=True
            ).start()

    def cancel(self, why: str) -> None:
        with self._lock:
            if (run := self._run) and not run.over:
                run.problem = why
                if run.process:
                    run.process.kill()

    def cancel_if_sorting(self, now_s: float, status: LineStatus) -> None:
        """A listener to the status."""
        if not _is_at_rest(status):
            self.cancel("The line was started, which ends training. Stop it, and train again.")

    def _work(self, config: LineFile, run: _Run, folder: Path, options: list[str]) -> None:
        """The child dies with this thread."""
        try:
            with tempfile.TemporaryDirectory(prefix="sorter-training-") as out:
                command = [*_LOW_PRIORITY, sys.executable, "-m", "sorter", "model", "train", str(folder.absolute())]
                pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
                with self._lock:
                    if run.problem:
                        return
                    run.process = subprocess.Popen(
                        [*command, "--out", out, "--json", *options],
                        stdin=subprocess.DEVNULL,
                        errors="replace",
                        **pipes,
                    )
                result, said = run.process.communicate()
                if run.process.returncode < 0:
                    raise Fault("It was killed. Memory may be short.")
                if run.process.returncode:
                    raise Fault("\n".join(said.splitlines()[-_LAST_LINES:]))
                with Path(out, "model.onnx").open("rb") as content:
                    self.install(config, run.set_name, content, score_of(json.loads(result)["classes"]))
        except (InputError, Fault, OSError, ValueError) as error:
            run.problem = run.problem or str(error)
        finally:
            run.over = True


def score_of(classes: list[dict[str, Any]]) -> dict[str, Any]:
    """From the trainer's figures on pictures that it kept apart. Good product that a model cannot name is ejected."""
    names_the_good = all(each["recall"] >= _LEARNED for each in classes if is_good_name(each["name"]))
    return {
        "learned": names_the_good and fmean(each["f1"] for each in classes) >= _LEARNED,
        "classes": [{key: each[key] for key in ("name", "items", "recall", "precision")} for each in classes],
    }


def _is_at_rest(status: LineStatus) -> bool:
    return status["state"] in _AT_REST and not status["moving"]
