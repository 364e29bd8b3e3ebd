"""A GenICam camera as a device: set up and proved when it is opened, and brought back when it is lost."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sorter.camera.crop import Crop, with_all_lines
from sorter.camera.frames import DamagedFrame
from sorter.camera.gentl import CameraConnection, Delivery, Discovery
from sorter.camera.live import Exposure
from sorter.camera.raw import bits_of, shape_of
from sorter.camera.refusal import Refused
from sorter.camera.settings import as_found, configure, latch_features, read_feature, set_exposure
from sorter.camera.stream import SILENT_S, Silence, Stream, describe
from sorter.camera.tally import FrameCounts
from sorter.config.camera import CameraSettings, Region
from sorter.core import alarms
from sorter.core.errors import Fault, InputError
from sorter.core.images import Image
from sorter.core.items import NotInspected

RETRY_S = 0.5
_DISCOVERY_WAITS_S = (0.05, 0.05, 0.1, 0.05, 0.05, 0.5)  # It blocks, and nearly every camera answers at once.


class GenicamDevice:
    """Opening raises for whatever is wrong. From then on, nothing raises: `grab` says what went wrong."""

    def __init__(self, producers: list[Path], settings: CameraSettings) -> None:
        self.tally = FrameCounts()
        connection = Discovery(producers).open(settings.serial)
        self._connection: CameraConnection | None = connection
        try:
            self.trigger = configure(connection.features, settings)
            self.trigger.switch(connection.features, on=False)
            first = _test_frame(connection, settings)
            self.trigger.switch(connection.features, on=True)
            self.settings = as_found(connection.features, settings).model_copy(update={"pixel_format": first.pixels})
            self._crop = _crop_of(first, self.settings.region, with_all_lines(settings.region, first.format, settings))
            self.has_clock = first.ticks is not None and latch_features(connection.features) is not None
        except BaseException:
            self.close()
            raise
        self.camera, self.format = connection.camera, self._crop.format
        self._sent, self._bits = first.format, bits_of(first.pixels)
        self.exposure_s = (self.settings.exposure_us or 0) / 1e6
        self._held: dict[int, Delivery] = {}
        self._numbers = itertools.count()
        self._stream: Stream | None = None
        self._steps = self._start_later(connection)
        self._step_due_s = 0.0
        self._waits_s = itertools.cycle(_DISCOVERY_WAITS_S)
        self._problem: NotInspected | None = None
        self._silent_at: int | None = None

    def told(self, *names: str) -> Any:
        """The first of these features that the camera has, or None."""
        return read_feature(self._connection.features, *names) if self._connection else None

    def link_bytes_s(self) -> float | None:
        """What the camera's cable can carry, if it says."""
        speed = self.told("GevLinkSpeed") or self.told("DeviceLinkSpeed")
        if not (isinstance(speed, int | float) and speed):
            return None
        return speed * 125_000 if speed <= 100_000 else speed  # The first is in Mbit/s, and with some makers both are.

    @property
    def frame_bytes(self) -> int:
        return math.prod(shape_of(self._sent)) * (1 if self._bits == 8 else 2)

    def grab(self) -> Exposure | NotInspected | None:
        now_s = time.monotonic()
        if self._problem is None:
            try:
                if self._stream:
                    return self._hold(self._stream.next(now_s))
                if now_s >= self._step_due_s:
                    next(self._steps, None)
            except (Fault, InputError) as error:
                self._lose(error)
        problem, self._problem = self._problem, None
        return problem

    def _hold(self, delivery: Delivery | NotInspected | None) -> Exposure | NotInspected | None:
        if not isinstance(delivery, Delivery):
            return delivery
        number = next(self._numbers)
        self._held[number] = delivery
        return Exposure(number, delivery.ticks)  # Guard: an image is read after its buffer went back.

    def latch(self) -> int | None:
        try:
            return self._stream.latch() if self._stream else None
        except Fault as error:
            self._lose(error)
            return None

    def demand(self) -> bool:
        """A frame is due. With a software trigger, this fires it."""
        try:
            return self._stream is not None and self._stream.demand(time.monotonic())
        except Fault as error:
            self._lose(error)
            return False

    def expose(self, exposure_us: float) -> float:
        """Returns the exposure that the camera took, in seconds. It is kept through a reconnection."""
        if not (self._stream and self._connection):
            raise Fault("The camera is not connected, so its exposure cannot be set. Try again when it is back.")
        exposure_us = set_exposure(self._connection.features, exposure_us)
        self.settings = self.settings.model_copy(update={"exposure_us": exposure_us})
        self.exposure_s = exposure_us / 1e6
        return self.exposure_s

    def raw(self, number: int) -> Image:
        """A frame as the camera sent it."""
        return self._held[number].raw

    def pixels(self, number: int) -> Image:
        return self._crop.pixels(self.raw(number), self._bits)

    def release(self, number: int) -> None:
        try:
            self._held.pop(number).give_back()
        except Fault as error:
            if self._stream:
                self._lose(error)

    def close(self) -> None:
        self._stream = None
        if connection := self._connection:
            self._connection = None
            connection.close()

    def _lose(self, error: Fault | InputError) -> None:
        # A camera can hang with all its settings right. If opening it again did not help, only a reset does.
        hung = isinstance(error, Silence) and self._silent_at == self.tally.taken
        if isinstance(error, Silence):
            self._silent_at = None if hung else self.tally.taken
        # Guard: a camera is replugged.
        self._stream, self._steps, self._step_due_s = None, self._reconnect(hung), time.monotonic() + RETRY_S
        self._problem = NotInspected(alarms.CAMERA_GONE(why=str(error).rstrip(".")))

    def _reconnect(self, reset: bool) -> Iterator[None]:
        """One step to a `grab`. A producer's calls hold the interpreter lock, so a thread would hide none of them."""
        if reset and self._connection:
            with suppress(Fault, Refused):  # It may restart before it replies.
                self._connection.features.prefer("DeviceReset", True)
        self.close()
        yield
        discovery = Discovery([Path(self.camera.producer)], next(self._waits_s))
        self._connection = connection = discovery.open(self.camera.serial)
        yield
        self.trigger = configure(connection.features, self.settings)
        yield
        self._start(connection)
        self.tally.reconnects += 1

    def _start_later(self, connection: CameraConnection) -> Iterator[None]:
        """At the first `grab`, or frames would pile up while the engine loads."""
        self._start(connection)
        yield

    def _start(self, connection: CameraConnection) -> None:
        self._stream = Stream(connection, self.settings, self.trigger, self._sent, self.tally)


def _test_frame(connection: CameraConnection, settings: CameraSettings) -> Delivery:
    """One whole frame, which proves the link and shows what the camera truly sends."""
    connection.start(settings.buffers)
    deadline_s = time.monotonic() + SILENT_S + (settings.exposure_us or 0) / 1e6
    frame, why = None, "nothing came. Check the firewall, and that the MTU covers camera.packet_size"
    while frame is None:
        late = time.monotonic() > deadline_s
        try:
            frame = connection.fetch()
        except DamagedFrame as damage:
            why = str(damage)
        if frame is None and late:  # Guard: packet loss keeps a fetch from ending.
            raise Fault(f"Camera {connection.camera.serial} gave no whole frame in {SILENT_S:g} s: {why}.")
        time.sleep(0.002)
    connection.stop()
    if settings.pixel_format not in (None, frame.pixels):
        raise _ignored(frame, "pixel_format")
    return frame


def _crop_of(frame: Delivery, window: Region | None, region: Region | None) -> Crop:
    """The camera sends a window that covers the region. What lies around the region is cut off here."""
    if not (region and window):
        return Crop(frame.format, None)
    if (window.height_px, window.width_px) != frame.raw.shape[:2]:
        raise _ignored(frame, "region")
    return Crop(frame.format, region, (window.x_px, window.y_px))


def _ignored(frame: Delivery, key: str) -> Refused:
    sent = describe(frame.pixels, frame.format)
    return Refused(f"The camera took the setting, but sends {sent}. State that instead.", key)
