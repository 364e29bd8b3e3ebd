"""A PLC's commands. Most PLCs write their outputs again and again, so a command is a change of value."""

import threading
from enum import IntEnum

from sorter.config.line import LineFile
from sorter.config.plant import PLANT_COMMANDS, PlcOptions
from sorter.plant.command_queue import CommandQueue
from sorter.plant.line_access import Command, Latest

_VERBS = ("", *PLANT_COMMANDS)
_ON_THE_MOVE = ("starting", "running", "draining", "cleaning")


class ExceptionCode(IntEnum):
    """Modbus's exception codes."""

    ILLEGAL_FUNCTION = 1
    """No command is allowed, or there is no such function."""
    ILLEGAL_ADDRESS = 2
    """There is no such register, or it cannot be written."""
    ILLEGAL_VALUE = 3
    """That command is not allowed, it did not follow another value, or there is no such recipe."""
    FAILURE = 4
    """The daemon does not answer."""
    BUSY = 6
    """An earlier command is still under way. A stop never gets this."""


class PlcRefusal(Exception):
    def __init__(self, code: ExceptionCode) -> None:
        super().__init__(code)
        self.code = code


class PlcCommands:
    """Nothing here waits for the daemon. Each client has its own two registers, so two cannot take turns."""

    def __init__(self, config: LineFile, options: PlcOptions, latest: Latest, command: Command) -> None:
        self._options, self._latest, self._queue = options, latest, CommandQueue(config, command)
        self._lock = threading.Lock()
        self._written: dict[str, tuple[int | None, int]] = {}
        self._refused: dict[str, ExceptionCode] = {}
        """A refused command stays refused until its value changes, or writing it again would have it obeyed later."""

    def registers(self, host: str) -> tuple[int, int, int, int]:
        with self._lock:
            command, recipe = self._written.get(host, (None, 0))
            return command or 0, recipe, self._queue.result, self._queue.taken % 0x10000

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
        if verb == "stop":
            status = self._latest()
            if command == before and status and status["state"] not in _ON_THE_MOVE:
                return
        elif command == before:
            return
        # A first value may have stood there since before this process started.
        elif before is None or (verb == "recipe" and not 1 <= recipe <= len(self._options.recipes)):
            raise PlcRefusal(ExceptionCode.ILLEGAL_VALUE)
        elif self._queue.is_busy:
            raise PlcRefusal(ExceptionCode.BUSY)
        self._queue.submit(f"PLC at {host}", verb, self._options.recipes[recipe - 1] if verb == "recipe" else "")
