"""The commands that move the line. Control decides on each, and it is answered when control has."""

import logging
from collections.abc import Callable
from pathlib import Path

from sorter.core.alarms import Alarm
from sorter.core.errors import Fault, InputError
from sorter.daemon.messages import ControlCommand
from sorter.daemon.supervisor.recipe_commands import RecipeCommands
from sorter.daemon.supervisor.restart_policy import RestartPolicy
from sorter.daemon.supervisor.workers import Workers
from sorter.ipc.command_socket import CommandRequest

_MOST_WAITING = 32

log = logging.getLogger("sorter")


class LineCommands:
    def __init__(
        self, line: Path, policy: RestartPolicy, recipes: RecipeCommands, done: Callable[[CommandRequest], None]
    ) -> None:
        self._line, self._policy, self._recipes, self._done = line, policy, recipes, done
        self._waiting: dict[int, CommandRequest] = {}
        self._number = 0
        self.unready: list[Alarm] = []
        """What the line file lacks before the line may start."""

    def move(self, request: CommandRequest) -> None:
        """`start`, `drain` or `clean`."""
        self._check_not_lent()
        if request.command == "start" and self.unready:
            raise Fault(self.unready[0])
        if request.command != "clean" and self._policy.workers:
            self._recipes.check_may_sort(self._policy.config)
        self._pass_on_if_vision_is_up(request)

    def stop(self, request: CommandRequest) -> None:
        self._policy.start = False
        if self._policy.ready_workers:
            self._pass_on(request, self._policy.ready_workers)
        else:  # Nothing moves, or it is being stopped already.
            self._policy.lease.recall()
            self._done(request)

    def reset(self, request: CommandRequest) -> None:
        policy = self._policy
        self._check_not_lent()
        if policy.ready_workers and policy.was_corrected(self._line):
            policy.replace_workers()
            self._done(request)
        elif not policy.workers and not policy.leaving:
            policy.start_workers(None)
            self._done(request)
        else:
            self._pass_on_if_vision_is_up(request)

    def set_speed(self, request: CommandRequest) -> None:
        self._check_not_lent()
        workers = self._ready_workers()
        speed_mm_s = request.arguments.get("speed_mm_s", "")
        if type(speed_mm_s) not in (int, float) or not abs(speed_mm_s) < 1e9:
            raise InputError('Give the speed as a number, such as "speed_mm_s": 300.')
        self._pass_on(request, workers, float(speed_mm_s))

    def collect_replies(self, workers: Workers) -> None:
        while workers.replies:
            reply = workers.replies.pop(0)
            request = self._waiting.pop(reply.number, None)
            if request and reply.refusal:
                request.refuse(reply.refusal, bad_input=request.command == "speed")
            elif request:
                self._done(request)
            elif reply.refusal:
                log.error("A command of --start or of the recipe was refused. %s", reply.refusal)
        while self._waiting and not workers.take_commands:
            _, request = self._waiting.popitem()
            if request.command == "stop":  # Control's end stops the line.
                self._done(request)
            else:
                request.refuse("Control ended before it answered. See `sorter status`.")

    def _check_not_lent(self) -> None:
        if self._policy.lease.is_open:
            raise Fault(self._policy.lease.alarms[0])

    def _ready_workers(self) -> Workers:
        policy = self._policy
        if policy.ready_workers:
            return policy.ready_workers
        if policy.leaving or policy.workers:
            raise Fault(f"The daemon is {'ending' if policy.leaving else 'still starting'}. Try again later.")
        raise Fault(f"The line is faulted, and needs a reset. {policy.status.fault}")

    def _pass_on_if_vision_is_up(self, request: CommandRequest) -> None:
        workers = self._ready_workers()
        if workers.vision_fault:
            raise Fault(f"Vision is not back yet. {workers.vision_fault}")
        self._pass_on(request, workers)

    def _pass_on(self, request: CommandRequest, workers: Workers, speed_mm_s: float = 0.0) -> None:
        if len(self._waiting) >= _MOST_WAITING and request.command != "stop":
            raise Fault("Too many commands are waiting. Try again.")
        self._number += 1
        self._waiting[self._number] = request
        workers.send_to_control(ControlCommand(self._number, request.command, speed_mm_s))
