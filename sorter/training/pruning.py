"""Pruning in steps, down to a FLOPs ratio or a latency, with sparse training between the cuts."""

from dataclasses import dataclass, replace
from functools import cached_property

from sorter.core.errors import InputError
from sorter.training.channel_pruning import NARROWEST, prune_channels
from sorter.training.checkpoint import TrainedNetwork
from sorter.training.cost import exported, latencies_ms, measure
from sorter.training.networks import DetectorNetwork
from sorter.training.refitting import Batch

CUTS = 10
_CUTTING_SHARE = 0.25  # Of the run. The rest is fine-tuning.
_TIMING_MARGIN = 0.97


def cuts_due(done: float) -> int:
    return min(int(done / _CUTTING_SHARE * CUTS), CUTS)


@dataclass(frozen=True)
class Pruning:
    """`ratio` is FLOPs before over FLOPs after. `latency_ms`, if given, is the target instead."""

    teacher: TrainedNetwork
    ratio: float = 2.0
    latency_ms: float | None = None
    multiple: int = 32
    distil: float = 5.0
    """The weight of the teacher's answers, where the labels' is 1."""
    student: TrainedNetwork | None = None
    """A model that was pruned before, to go on with. Otherwise the teacher's own copy is pruned."""

    @property
    def first(self) -> TrainedNetwork:
        return self.student or self.teacher

    @property
    def target(self) -> str:
        return f"{self.latency_ms:g} ms" if self.latency_ms else f"a FLOPs ratio of {self.ratio:g}"

    def __post_init__(self) -> None:
        if self.first.architecture != self.teacher.architecture:
            raise InputError(f"--from is a {self.first.architecture}. Give a pruned {self.teacher.architecture}.")

    def check(self) -> None:
        """Refuses a target that is out of reach, before any time goes on training."""
        if self.latency_ms and self._unpruned_cost <= self.latency_ms * _TIMING_MARGIN:
            raise InputError(f"The model takes {self._unpruned_cost:.2f} ms already. Give a lower --latency-ms.")
        least = self._cost(self.cut(self.first.network, CUTS))
        if least > (self.latency_ms or self._unpruned_cost / self.ratio):
            reach = f"{least:.2f} ms" if self.latency_ms else f"a ratio of {self._unpruned_cost / least:.2f}"
            raise InputError(
                f"Pruning cannot reach {self.target}: a layer must keep {NARROWEST} channels, and with all at that "
                f"it reaches {reach}. Ask for less, or train a smaller architecture."
            )

    def cut(self, network: DetectorNetwork, number: int, batch: Batch | None = None) -> DetectorNetwork:
        """Each cut divides the cost by the same factor. `network` itself comes back if it is small enough."""
        last = self.latency_ms * _TIMING_MARGIN if self.latency_ms else self._unpruned_cost / self.ratio
        goal = self._unpruned_cost * (last / self._unpruned_cost) ** (number / CUTS) if number < CUTS else last
        while (cost := self._cost(network)) > goal:
            smaller = prune_channels(network, cost / goal, self.multiple, batch)
            if smaller is None:
                break
            network = smaller
        return network

    @cached_property
    def _unpruned_cost(self) -> float:
        return self._cost(self.teacher.network)

    def _cost(self, network: DetectorNetwork) -> float:
        if self.latency_ms:
            return latencies_ms([exported(replace(self.teacher, network=network))])[0]
        return measure(network, (4 * network.stride,) * 2).gflops
