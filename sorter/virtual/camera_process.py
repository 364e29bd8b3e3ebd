"""The virtual camera. It renders in a process of its own, so that it never delays a Modbus reply."""

import json
import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np

from sorter.camera.virtual import CLOCK, DESCRIPTION, MESSAGE, PIXELS, STREAM
from sorter.ipc.link import Link
from sorter.ipc.process import take_real_time_priority
from sorter.training.dataset.cutouts import Cutout
from sorter.virtual.camera.carrier_imager import CarrierImager
from sorter.virtual.camera.chute_imager import ChuteImager
from sorter.virtual.camera.imager import Imager, Optics, Sensor
from sorter.virtual.camera.mount import Mounted, Sheet
from sorter.virtual.camera.sprites import picture_of
from sorter.virtual.plan import RunPlan, Shutter
from sorter.virtual.product.piece import Piece

SHOWN, DELIVERED, SNAPSHOT = "shown.npy", "delivered.npy", "snapshot.npz"

_BUFFERS = 12
_TICKS_PER_S = 125e6 * (1 + 80e-6)  # Its crystal runs 80 parts in a million fast.


class _Cable:
    """The camera's two sockets, its clock, and which buffers its client holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listeners: dict[str, socket.socket] = {}
        self._peers: dict[str, socket.socket] = {}
        self._powered_s = 0.0
        self.free: list[int] = []
        self.in_transit: deque[tuple[float, bytes, float]] = deque()
        self.delivered: list[tuple[float, float]] = []
        """The belt's position in each frame, and when it was handed over."""

    @property
    def sockets(self) -> list[socket.socket]:
        return [*self._listeners.values(), *self._peers.values()]

    def plug(self, on: bool) -> None:
        """It has its power over the cable, so its clock starts afresh."""
        for each in self.sockets:
            each.close()
        self._listeners, self._peers, self.free = {}, {}, []
        self._powered_s = time.monotonic() - 1234.5
        for name in (STREAM, CLOCK):
            (self._folder / name).unlink(missing_ok=True)
            if on:
                self._listeners[name] = listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                listener.bind(str(self._folder / name))
                listener.listen()

    def ticks(self, host_s: float) -> int:
        return round((host_s - self._powered_s) * _TICKS_PER_S)

    def serve(self, ready: list[Link | socket.socket]) -> None:
        for name, listener in self._listeners.items():
            if listener in ready:
                self._hang_up(name)
                self._peers[name] = listener.accept()[0]
                self._peers[name].setblocking(False)
                if name == STREAM:
                    self.free = list(range(_BUFFERS))
            elif (peer := self._peers.get(name)) and peer in ready:
                data = b""
                with suppress(OSError):
                    data = peer.recv(MESSAGE.size)
                    if data and name == CLOCK:
                        peer.send(MESSAGE.pack(MESSAGE.unpack(data)[0], self.ticks(time.monotonic())))
                    elif data and (number := MESSAGE.unpack(data)[0]) not in self.free:
                        self.free.append(number)
                if not data:
                    self._hang_up(name)
        while self.in_transit and self.in_transit[0][0] <= time.monotonic():
            _, arrival, belt_mm = self.in_transit.popleft()
            with suppress(OSError, KeyError):
                self.delivered.append((belt_mm, time.monotonic()))
                self._peers[STREAM].send(arrival)

    def _hang_up(self, name: str) -> None:
        if peer := self._peers.pop(name, None):
            peer.close()
        if name == STREAM:
            self.free = []
            self.in_transit.clear()


class _LineScan:
    """Makes blocks of the lines that have passed between two of the rig's shutters."""

    def __init__(self, optics: Optics) -> None:
        self._block_mm = optics.length_mm
        self._begun: Shutter | None = None

    def blocks(self, now: Shutter) -> Iterator[Shutter]:
        """Each has the moment of its first line, and the position of its middle."""
        while (now.belt_mm >= self._begun.belt_mm + self._block_mm / 2) if self._begun else now.speed_mm_s > 0:
            start_mm = now.belt_mm
            if self._begun:
                yield self._begun._replace(speed_mm_s=now.speed_mm_s)
                start_mm = self._begun.belt_mm + self._block_mm / 2
            start_s = now.host_s - (now.belt_mm - start_mm) / max(now.speed_mm_s, 1)
            self._begun = Shutter(start_s, start_mm + self._block_mm / 2, now.speed_mm_s)


def _scene(plan: RunPlan, from_back: bool, cutouts: list[Cutout]) -> tuple[Sensor, Callable[[Piece], None]]:
    """With what puts a piece in it."""
    optics = plan.optics.flat
    if plan.carriage:
        chain = CarrierImager(optics, plan.carriage, plan.seed, plan.effects)
        return chain, chain.lay
    if plan.channels:
        chute = ChuteImager(optics, cutouts, plan.speed_mm_s, from_back, plan.seed, plan.effects)
        return chute, chute.put
    belt = Imager(optics, plan.seed, plan.effects)
    return belt, lambda piece: belt.put(picture_of(piece, cutouts, optics.mm_per_px), piece.belt_mm, piece.across_mm)


def main(
    parent: Link, rig: Link, folder: Path, plan: RunPlan, from_back: bool, cutouts: list[Cutout], snapshot_mm: float
) -> None:
    cv2.setNumThreads(0)
    optics, cable = plan.optics, _Cable(folder)
    scene, add_piece = _scene(plan, from_back, cutouts)
    imager = scene if plan.channels else Mounted(optics, scene, plan.seed, plan.effects)
    buffers = np.memmap(folder / PIXELS, np.uint8, "w+", shape=(_BUFFERS, optics.height_px, optics.width_px))
    (folder / DESCRIPTION).write_text(json.dumps({"format": astuple(optics.format), "exposure_s": optics.exposure_s}))
    buffers[:] = 0  # So that no frame waits for its pages.
    cable.plug(True)
    take_real_time_priority(10)  # A real camera is not slowed by a busy computer.
    parent.send(True)
    shown_mm, snapshot, losing = [], None, False
    line_scan = _LineScan(optics) if optics.scan == "line" else None

    while rig.open and parent.open:
        sleep_s = max(cable.in_transit[0][0] - time.monotonic(), 0) if cable.in_transit else 1
        watched: list[Link | socket.socket] = [rig, parent, *cable.sockets]
        cable.serve(select.select(watched, [], [], sleep_s)[0])
        for message in parent.receive():
            match message:
                case Sheet() if isinstance(imager, Mounted):
                    imager.lay(message)
                case "unplugged", on:
                    cable.plug(not on)
                case "dark", on:
                    imager.lamp = 0.0 if on else 1.0
                case "losing", on:
                    losing = on
                case fault, on:
                    imager.image_fault = fault if on else ""
        for message in rig.receive():
            if isinstance(message, list):
                for piece in message:
                    add_piece(piece)
                continue
            for shutter in line_scan.blocks(message) if line_scan else [message]:
                if losing or not cable.free:
                    continue
                number = cable.free.pop()
                imager.expose(shutter.belt_mm, shutter.speed_mm_s, buffers[number])
                arrives_s = message.host_s + optics.exposure_s / 2 + plan.transfer_s
                ticks = cable.ticks(shutter.host_s - optics.exposure_s / 2)
                cable.in_transit.append((arrives_s, MESSAGE.pack(number, ticks), shutter.belt_mm))
                if imager.lamp:
                    shown_mm.append(shutter.belt_mm)
                    if snapshot is None and shutter.belt_mm >= snapshot_mm:
                        snapshot = np.array(buffers[number]), shutter.belt_mm
    np.save(folder / SHOWN, shown_mm)
    np.save(folder / DELIVERED, cable.delivered)
    raw, belt_mm = snapshot or (np.array(buffers[0]), 0.0)
    np.savez(folder / SNAPSHOT, raw=raw, belt_mm=belt_mm)
