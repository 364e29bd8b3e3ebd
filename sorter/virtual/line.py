"""A virtual line in real time: its camera, its rig, and the real daemon between them."""

import math
import select
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from sorter.config.line import LineFile, load_line
from sorter.core.errors import Fault
from sorter.core.line_status import LineStatus
from sorter.ipc.link import Link
from sorter.ipc.process import end, spawn
from sorter.pipeline.product import load_routed_model
from sorter.virtual import hooks
from sorter.virtual.camera.mount import Sheet
from sorter.virtual.daemon import Daemon
from sorter.virtual.line_file import write_line
from sorter.virtual.plan import Drop, FeedFor, FeedOnly, RigOutputs, RigProgress, RunPlan
from sorter.virtual.product.piece import Piece
from sorter.virtual.product.stock import Stock
from sorter.virtual.rig_faults import RigFault

_ASK_EVERY_S = 0.1
_ENDS_WITHIN_S = 15.0


class Hardware:
    """Cameras and a rig. Their processes end with the `stack`. Every wait calls each of the `watchers`."""

    def __init__(self, stack: ExitStack, config: LineFile, plan: RunPlan, stock: Stock) -> None:
        self.config, self.plan, self.folder = config, plan, config.resolve(config.camera.path or ".")
        chute_mm = (
            config.feeder.distance_mm if plan.channels and config.feeder else plan.optics.chute_mm(stock.largest_px)
        )
        snapshot_mm = chute_mm + plan.speed_mm_s * plan.seconds / (4 if plan.fault else 2)
        self._cameras: list[tuple[BaseProcess, Link]] = []
        to_cameras = []
        for camera, mount in zip(config.cameras, plan.mounts, strict=True):
            (folder := config.resolve(camera.path or ".")).mkdir(exist_ok=True)
            to_camera, to_rig = Link.pair()
            arguments = to_rig, folder, plan, mount.from_back, stock.cutouts, snapshot_mm
            self._cameras.append(spawn("sorter.virtual.camera_process:main", *arguments))
            stack.callback(end, self._cameras[-1][0], 5)
            to_cameras.append(to_camera)
        items = stock.kinds(plan.optics.mm_per_px)
        rig, self._rig_link = spawn("sorter.virtual.rig_process:main", to_cameras, config, plan, items, chute_mm)
        stack.callback(end, rig, 5)
        stack.callback(self._rig_link.close)
        cameras_are_up, reports = all(_next(link) for _, link in self._cameras), _next(self._rig_link)
        if not (cameras_are_up and reports):
            raise Fault("The virtual line did not start.")
        self.now: RigProgress = reports[-1]
        self.watchers: list[Callable[[], None]] = []

    def listen(self) -> None:
        """Waits for the rig's next report."""
        reports = _next(self._rig_link)
        if not reports:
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

    def tell_rig(self, message: Drop | FeedFor | FeedOnly | tuple[RigFault, bool]) -> None:
        self._rig_link.send(message, wait=True)

    def tell_camera(self, message: Sheet | tuple[str, bool], which: slice = slice(None)) -> None:
        """A sheet to lay, or a fault with its switch: "losing", "unplugged", "dark" or one of `IMAGE_FAULTS`."""
        for _, link in self._cameras[which]:
            link.send(message, wait=True)

    def finish(self) -> tuple[list[Piece], list[RigOutputs]]:
        """Ends the rig and the camera. Returns every piece, and in a run with a fault, every change of outputs."""
        self._rig_link.send(None, wait=True)
        pieces, trace = list[Piece](), list[RigOutputs]()
        while self._rig_link.open:
            for message in _next(self._rig_link):
                if isinstance(message, RigProgress):
                    self.now = message
                else:
                    (pieces if isinstance(message[0], Piece) else trace).extend(message)
        for process, _ in self._cameras:
            process.join()
        return pieces, trace


class VirtualLine(Hardware):
    def __init__(self, stack: ExitStack, config: LineFile, plan: RunPlan, stock: Stock) -> None:
        super().__init__(stack, config, plan, stock)
        self.status: LineStatus | None = None
        """None while the daemon cannot be asked."""
        self._ask_due_s = 0.0
        environment = None
        if plan.fault and plan.fault.hooked:
            environment = hooks.prepare(self.folder / "hooks")
            self.hooks = hooks.settings_in(self.folder / "hooks")
            self.hooks.frame_width_px = plan.optics.width_px
        self.daemon = Daemon(config.source.path, environment, config.drive.stop_s + _ENDS_WITHIN_S)
        stack.callback(self.daemon.end)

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
        self.status = self.daemon.ask(command)
        self._ask_due_s = time.monotonic() + _ASK_EVERY_S
        return self.status is not None


def open_line(stack: ExitStack, plan: RunPlan, stock: Stock, watch: Callable[[VirtualLine], None]) -> VirtualLine:
    """In a temporary folder, with its daemon starting. `watch` is called some twenty times a second."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sorter-")))
    config = load_line(write_line(folder, plan, stock))
    load_routed_model(config)  # A bad recipe is refused here, and not in the daemon's log.
    line = VirtualLine(stack, config, plan, stock)
    line.watchers.append(lambda: watch(line))
    line.daemon.launch("--start")
    return line


def _next(link: Link) -> list[Any]:
    select.select([link], [], [])
    return link.receive()
