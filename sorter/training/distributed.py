"""The processes that torchrun starts, one for each GPU or machine. Without torchrun, the group is this process."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar, cast

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from sorter.core.errors import Fault, InputError

T = TypeVar("T")
_LONGEST_WAIT = timedelta(hours=3)  # The others wait while the leader scores the valid split on its CPU.


class ProcessGroup:
    """The leader alone reads and writes the run's folder, so the machines need not share one."""

    def __init__(self) -> None:
        self.rank, self.size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.leads = self.rank == 0
        self.on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self.device = torch.device("cpu")
        if torch.cuda.is_available():
            gpus = torch.cuda.device_count()
            if self.on_this_machine > gpus:
                raise InputError(f"This machine has {gpus} GPUs. Give torchrun --nproc-per-node {gpus}.")
            self.device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.cuda.set_device(self.device)
        if self.size > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo", timeout=_LONGEST_WAIT)
            atexit.register(distributed.destroy_process_group)

    def from_leader(self, work: Callable[[], T]) -> T:
        """The leader does the work, and every process gets its result or its error."""
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [work()]
            except (InputError, Fault) as error:
                outcome = [error]
        if self.size > 1:
            distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], InputError | Fault):
            raise outcome[0]
        return cast(T, outcome[0])

    def greatest(self, *values: float) -> list[float]:
        """Of each value, over the processes."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def in_step(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the processes."""
        return DistributedDataParallel(module, find_unused_parameters=True) if self.size > 1 else module


@cache
def join_group() -> ProcessGroup:
    return ProcessGroup()
