"""Passes people's commands on to control, and its answers back."""

import logging
import math
from collections.abc import Callable

from sorter.daemon.messages import Order
from sorter.daemon.supervisor.workers import Workers
from sorter.ipc.command_socket import CommandRequest

VERBS = ("start", "stop", "drain", "clean", "reset", "speed")

_MOST_WAITING = 32

log = logging.getLogger("sorter")


class ControlCommands:
    def __init__(self, done: Callable[[CommandRequest], None]) -> None:
        self._done = done
        self._waiting: dict[int, CommandRequest] = {}
        self._number = 0

    def give(self, request: CommandRequest, crew: Workers) -> None:
        speed_mm_s = request.arguments.get("speed_mm_s", math.nan) if request.command == "speed" else 0
        if type(speed_mm_s) not in (int, float) or not abs(speed_mm_s) < 1e9:
            request.refuse('Give the speed as a number, such as "speed_mm_s": 300.', bad_input=True)
        elif request.command in ("reset", "start", "drain", "clean") and crew.vision_fault:
            request.refuse(f"Vision is not back yet. {crew.vision_fault}")
        elif len(self._waiting) >= _MOST_WAITING and request.command != "stop":
            request.refuse("Too many commands are waiting. Try again.")
        else:
            self._number += 1
            self._waiting[self._number] = request
            crew.tell(Order(self._number, request.command, float(speed_mm_s)))

    def collect(self, crew: Workers) -> None:
        while crew.answers:
            answer = crew.answers.pop(0)
            if request := self._waiting.pop(answer.number, None):
                if answer.refusal:
                    request.refuse(answer.refusal, bad_input=request.command == "speed")
                else:
                    self._done(request)
            elif answer.refusal:
                log.error("An order of --start or of the recipe was refused. %s", answer.refusal)
        while self._waiting and not crew.takes_orders:
            if (request := self._waiting.popitem()[1]).command == "stop":  # Its end stops the line.
                self._done(request)
            else:
                request.refuse("Control ended before it answered. See `sorter status`.")
