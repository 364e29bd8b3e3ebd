"""The folder that a run writes, and what a second command does with it: continue, refuse or replace."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sorter.core.errors import InputError
from sorter.training.checkpoint import Tensors, TrainedNetwork, read_tensors, save_weights, write_tensors
from sorter.training.export import export
from sorter.training.plan import TrainingPlan, TrainingProgress

_PROGRESS = TypeAdapter(TrainingProgress)
START_AGAIN = "Give another --out, or add --overwrite to start again."


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.model, self.checkpoint = path, path / "model.onnx", path / "checkpoint.safetensors"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lock").open("w") as lock:
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                raise InputError(f"{self.path}: another run is writing here. Wait, or give another --out.") from None
            yield

    def earlier_run(self, given: dict[str, str], plan: TrainingPlan) -> tuple[TrainingProgress, Tensors] | None:
        """The run to continue, if there is one."""
        if plan.overwrite:
            return None
        if not self.checkpoint.exists():
            self.refuse_if_used()
            return None
        tensors, notes = read_tensors(self.checkpoint, START_AGAIN)
        try:
            progress = _PROGRESS.validate_json(notes.get("progress", ""))
        except ValidationError:
            raise InputError(f"{self.checkpoint}: is not a checkpoint of this trainer. {START_AGAIN}") from None
        if progress.done == 1 and not self.model.exists():
            return None
        if progress.done == 1 and not plan.resume:
            self.refuse_if_used()
        for what, value in given.items():
            stored = progress.given.get(what, "none")
            if stored != value:
                raise InputError(f"{self.path}: holds a run whose {what} is {stored}, and not {value}. {START_AGAIN}")
        return progress, tensors

    def refuse_if_used(self) -> None:
        if self.model.exists():
            raise InputError(f"{self.model}: exists already. {START_AGAIN}")

    def save_checkpoint(self, progress: TrainingProgress, tensors: Tensors) -> None:
        write_tensors(self.checkpoint, tensors, {"progress": _PROGRESS.dump_json(progress).decode()})

    def publish(self, trained: TrainedNetwork) -> None:
        save_weights(trained, self.path)
        export(trained.network, trained.names, trained.architecture, self.model, trained.taught)
