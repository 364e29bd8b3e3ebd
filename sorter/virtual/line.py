"""A virtual line in real time: its camera, its plant, and the real daemon between them."""

import math
import select
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from sorter.config.line import LineFile
from sorter.core.errors import Fault
from sorter.core.line_status import LineStatus
from sorter.ipc.link import Link
from sorter.ipc.process import end, spawn
from sorter.virtual import hooks
from sorter.virtual.camera.mount import Sheet
from sorter.virtual.daemon import Daemon
from sorter.virtual.plan import Drop, FeedOnly, RigOutputs, RigProgress, RunPlan
from sorter.virtual.product.piece import Piece
from sorter.virtual.product.stock import Stock
from sorter.virtual.rig_faults import RigFault

_ASK_EVERY_S = 0.1
_ENDS_WITHIN_S = 15.0


class Hardware:
    """A camera and a plant. Their processes end with the `stack`. Every wait calls each of the `watchers`."""

    def __init__(self, stack: ExitStack, config: LineFile, plan: RunPlan, stock: Stock) -> None:
        self.config, self.plan, self.folder = config, plan, config.resolve(config.camera.path or ".")
        chute_mm = plan.optics.chute_mm(stock.largest_px)
        snapshot_mm = chute_mm + plan.speed_mm_s * plan.seconds / (4 if plan.fault else 2)
        to_camera, to_plant = Link.pair()
        self._camera, self._camera_link = spawn(
            "sorter.virtual.camera_process:main", to_plant, self.folder, plan, stock.cutouts, snapshot_mm
        )
        stack.callback(end, self._camera, 5)
        plant, self._plant_link = spawn(
            "sorter.virtual.rig_process:main",
            to_camera,
            config,
            plan,
            stock.kinds(plan.optics.mm_per_px),
            chute_mm,
        )
        stack.callback(end, plant, 5)
        stack.callback(self._plant_link.close)
        camera_is_up, reports = _next(self._camera_link), _next(self._plant_link)
        if not (camera_is_up and reports):
            raise Fault("The virtual line did not start.")
        self.now: RigProgress = reports[-1]
        self.watchers: list[Callable[[], None]] = []

    def listen(self) -> None:
        """Waits for the plant's next report."""
        if not (reports := _next(self._plant_link)):
            raise Fault("The virtual line has ended.")
        self.now = reports[-1]

    def wait(self, until: Callable[[], object] = lambda: False, seconds: float = math.inf) -> bool:
        """Returns whether it came true in time."""
        ends_s = time.monotonic() + seconds
        while time.monotonic() < ends_s:
            self.listen()
            for watcher in self.watchers:
                watcher()
            if until():
                return True
        return False

    def drop(self, drop: Drop) -> None:
        self._plant_link.send(drop, wait=True)

    def feed_for(self, seconds: float) -> None:
        self._plant_link.send(seconds, wait=True)

    def pour(self, batch: FeedOnly) -> None:
        self._plant_link.send(batch, wait=True)

    def upset_rig(self, mishap: RigFault, on: bool) -> None:
        self._plant_link.send((mishap, on), wait=True)

    def upset_camera(self, trouble: str, on: bool) -> None:
        self._camera_link.send((trouble, on), wait=True)

    def lay(self, sheet: Sheet | None) -> None:
        self._camera_link.send(("sheet", sheet), wait=True)

    def finish(self) -> tuple[list[Piece], list[RigOutputs]]:
        """Ends the plant and the camera. Returns every piece, and in a run with a fault, every change of outputs."""
        self._plant_link.send(None, wait=True)
        record = []
        while self._plant_link.open:
            for message in _next(self._plant_link):
                if isinstance(message, RigProgress):
                    self.now = message
                else:
                    record += message
        self._camera.join()
        return [each for each in record if isinstance(each, Piece)], [
            each for each in record if isinstance(each, RigOutputs)
        ]


class VirtualLine(Hardware):
    def __init__(self, stack: ExitStack, config: LineFile, plan: RunPlan, stock: Stock) -> None:
        super().__init__(stack, config, plan, stock)
        self.status: LineStatus | None = None
        """None while the daemon cannot be asked."""
        self._ask_due_s = 0.0

        environment = hooks.prepare(self.folder / "tamper") if plan.fault and plan.fault.hooked else None
        if environment:
            self.dials[hooks.FRAME_WIDTH_PX] = plan.optics.width_px
        self.daemon = Daemon(config.source.path, environment, config.drive.stop_s + _ENDS_WITHIN_S)
        stack.callback(self.daemon.end)

    @cached_property
    def dials(self) -> hooks.HookSettings:
        return hooks.HookSettings(self.folder / "tamper")

    @property
    def state(self) -> str | None:
        return self.status["state"] if self.status else None

    @property
    def halted(self) -> bool:
        return self.state == "faulted" or not self.daemon.lives

    def listen(self) -> None:
        super().listen()
        if time.monotonic() >= self._ask_due_s:
            self.ask("status")

    def ask(self, command: str) -> bool:
        """Returns whether the daemon did it."""
        self.status, self._ask_due_s = self.daemon.ask(command), time.monotonic() + _ASK_EVERY_S
        return self.status is not None


def _next(link: Link) -> list[Any]:
    select.select([link], [], [])
    return link.receive()
