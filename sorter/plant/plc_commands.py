"""A PLC's commands. Most PLCs write their outputs again and again, so a command is a change of value."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from enum import IntEnum

from sorter.config.line import LineFile
from sorter.config.plant import PlcOptions
from sorter.core.errors import Fault, InputError
from sorter.plant.line_access import Command, Latest
from sorter.recipes.client import Recipes

_VERBS = ("", "start", "stop", "reset", "drain", "recipe")
_ON_THE_MOVE = ("starting", "running", "draining", "cleaning")

log = logging.getLogger("sorter")


class ExceptionCode(IntEnum):
    """Modbus's exception codes."""

    ILLEGAL_FUNCTION = 1
    ILLEGAL_ADDRESS = 2
    ILLEGAL_VALUE = 3
    FAILURE = 4
    BUSY = 6


class PlcRefusal(Exception):
    def __init__(self, code: ExceptionCode) -> None:
        super().__init__(code)
        self.code = code


class CommandResult(IntEnum):
    NONE = 0
    UNDER_WAY = 1
    DONE = 2
    REFUSED = 3


class PlcCommands:
    """Nothing here waits for the daemon. Each client has its own two registers, so two cannot take turns."""

    def __init__(self, config: LineFile, options: PlcOptions, latest: Latest, command: Command) -> None:
        self._config, self._options, self._latest, self._command = config, options, latest, command
        self._lock = threading.Lock()
        self._in_turn, self._aside = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        """A change of recipe can take minutes, and a stop must not wait for it."""
        self._written: dict[str, tuple[int | None, int]] = {}
        self._refused: dict[str, ExceptionCode] = {}
        """A refused command stays refused until its value changes, or writing it again would have it obeyed later."""
        self._under_way: list[tuple[str, Future[CommandResult]]] = []
        self._last: Future[CommandResult] | None = None
        self._number = 0

    def registers(self, host: str) -> tuple[int, int, int, int]:
        with self._lock:
            command, recipe = self._written.get(host, (None, 0))
            result = CommandResult.NONE
            if self._last:
                result = self._last.result() if self._last.done() else CommandResult.UNDER_WAY
            return command or 0, recipe, result, self._number % 0x10000

    def write(self, host: str, command: int | None, recipe: int | None) -> None:
        """None is a register that is not written."""
        with self._lock:
            if not self._options.allow:
                raise PlcRefusal(ExceptionCode.ILLEGAL_FUNCTION)
            before, chosen = self._written.get(host, (None, 0))
            chosen = chosen if recipe is None else recipe
            self._written[host] = before if command is None else command, chosen
            if command not in (None, before):
                self._refused.pop(host, None)
            try:
                if command:
                    self._submit(host, command, before, chosen)
            except PlcRefusal as refusal:
                self._refused[host] = refusal.code
                raise

    def _submit(self, host: str, command: int, before: int | None, recipe: int) -> None:
        if host in self._refused:
            raise PlcRefusal(self._refused[host])
        if command >= len(_VERBS) or (verb := _VERBS[command]) not in self._options.allow:
            raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
        self._under_way = [(each, future) for each, future in self._under_way if not future.done()]
        if verb == "stop":
            status = self._latest()
            is_needed = command != before or not status or status["state"] in _ON_THE_MOVE
            is_queued = any(each == verb and not future.running() for each, future in self._under_way[-1:])
            if is_queued or not is_needed:
                return
        elif command == before:
            return
        # A first value may have stood there since before this process started.
        elif before is None or (verb == "recipe" and not 1 <= recipe <= len(self._options.recipes)):
            raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
        elif any(each != "stop" for each, _ in self._under_way):
            raise PlcRefusal(ExceptionCode.BUSY)
        self._last = (self._aside if verb == "recipe" else self._in_turn).submit(self._obey, host, verb, recipe)
        self._under_way.append((verb, self._last))
        self._number += 1

    def _obey(self, host: str, verb: str, recipe: int) -> CommandResult:
        who = f"PLC at {host}"
        try:
            if verb == "recipe":
                recipes = Recipes(self._config, lambda _line, asked, **given: self._command(who, asked, **given))
                recipes.use(self._options.recipes[recipe - 1])
            else:
                self._command(who, verb)
        except (Fault, InputError, OSError) as error:
            log.warning("%s said %s, which was refused. %s", who, verb, error)
            return CommandResult.REFUSED
        return CommandResult.DONE
