"""Gives a PLC's or an OPC UA client's commands to the daemon, in order, and keeps what came of the last."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor
from enum import IntEnum

from sorter.config.line import LineFile
from sorter.core.errors import Fault, InputError
from sorter.plant.line_access import Command
from sorter.recipes.client import Recipes

log = logging.getLogger("sorter")


class CommandResult(IntEnum):
    NONE = 0
    UNDER_WAY = 1
    DONE = 2
    REFUSED = 3


class CommandQueue:
    """Nothing here waits for the daemon. One thread at a time may use it."""

    def __init__(self, config: LineFile, command: Command) -> None:
        self._config, self._command = config, command
        self._in_turn, self._aside = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        """A change of recipe can take minutes, and a stop must not wait for it."""
        self._under_way: list[tuple[str, Future[str]]] = []
        self._last: Future[str] | None = None
        self.taken = 0

    @property
    def refusal(self) -> str:
        return self._last.result() if self._last and self._last.done() else ""

    @property
    def result(self) -> CommandResult:
        if not self._last:
            return CommandResult.NONE
        if not self._last.done():
            return CommandResult.UNDER_WAY
        return CommandResult.REFUSED if self.refusal else CommandResult.DONE

    @property
    def is_busy(self) -> bool:
        """Only a stop may then be given."""
        return any(verb != "stop" and not future.done() for verb, future in self._under_way)

    def submit(self, who: str, verb: str, recipe: str = "") -> Future[str]:
        """It gives the daemon's refusal, if there is one. A stop that still waits its turn is not queued again."""
        self._under_way = [(each, future) for each, future in self._under_way if not future.done()]
        for each, future in self._under_way[-1:]:
            if each == verb == "stop" and not future.running():
                return future
        self._last = (self._aside if verb == "recipe" else self._in_turn).submit(self._give, who, verb, recipe)
        self._under_way.append((verb, self._last))
        self.taken += 1
        return self._last

    def _give(self, who: str, verb: str, recipe: str) -> str:
        try:
            if verb == "recipe":
                Recipes(self._config, lambda _line, asked, **given: self._command(who, asked, **given)).use(recipe)
            else:
                self._command(who, verb)
        except (Fault, InputError, OSError) as error:
            log.warning("%s said %s, which was refused. %s", who, verb, error)
            return str(error)
        return ""
