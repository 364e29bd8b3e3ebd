"""Cameras and their buffers, through GenTL producers. This is the adapter for harvesters."""

import ctypes
import logging
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from genicam import gentl

from sorter.camera.features import LIBRARY_ERRORS, Features, as_fault, reason
from sorter.camera.frames import DamagedFrame, Format
from sorter.camera.quirks import DESCRIPTION_ERRORS, mend
from sorter.camera.raw import bits_of, usable_format, view
from sorter.camera.refusal import Refused
from sorter.config.camera import PixelFormat
from sorter.core.errors import Fault
from sorter.core.images import Image

with warnings.catch_warnings():  # Importing it turns on every warning of the whole process.
    from harvesters import core
    from harvesters.core import ACQ_STOP_FLAGS_LIST, Callback, Harvester, ParameterKey, ParameterSet
    from harvesters.util.pfnc import dict_by_ints

mend(core)

_IN_USE = (gentl.AccessDeniedException, gentl.ResourceInUseException, gentl.BusyException)
_NO_ANSWER = (gentl.IoException, gentl.TimeoutException)
_SHORTEST_FETCH_S = 0.0009  # harvesters waits in steps of 1 ms, and takes 0 to mean for ever.
_IMAGE_PAYLOADS = (None, 0, 1, 4)  # Not stated, unknown, an image, and an image with chunks.
_BIG_ENDIAN = 2


class DiscoveredCamera(NamedTuple):
    vendor: str
    model: str
    serial: str
    transport: str
    producer: str


class Delivery(NamedTuple):
    """`raw` is the producer's own buffer, which it fills again once it is given back."""

    frame_id: int | None
    ticks: int | None
    pixels: PixelFormat
    format: Format
    raw: Image
    give_back: Callable[[], None]


class _Complaints(logging.Handler):
    """harvesters logs a producer's failure and carries on, as if it had found no camera."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        self.last = reason(record.msg)


@contextmanager
def _chatter_to_stderr() -> Iterator[None]:
    """A producer may print as it loads, and standard output may be carrying JSON."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(stdout, 1)
        os.close(stdout)


class Discovery:
    """The cameras that answer. Each network interface is given `wait_s`, and the call blocks meanwhile."""

    def __init__(self, producers: list[Path], wait_s: float = 1.0) -> None:
        self.problems: list[str] = []
        self._harvesters: list[Any] = []
        self._cameras: dict[DiscoveredCamera, tuple[Any, Any]] = {}
        for producer in producers:
            self._ask(producer, wait_s)

    @property
    def cameras(self) -> list[DiscoveredCamera]:
        return list(self._cameras)

    def _ask(self, producer: Path, wait_s: float) -> None:
        logger = logging.Logger("harvesters", logging.WARNING)
        logger.addHandler(complaints := _Complaints())
        self._harvesters.append(harvester := Harvester(config=ParameterSet({ParameterKey.LOGGER: logger})))
        harvester.timeout_for_update = round(1000 * wait_s)
        harvester.add_file(str(producer))
        try:
            with _chatter_to_stderr():
                harvester.update()
        except LIBRARY_ERRORS as error:
            complaints.last = reason(error)
        for info in harvester.device_info_list:
            told = info.property_dict
            names = (told["vendor"], told["model"], told["serial_number"] or told["id_"], told["tl_type"], producer)
            self._cameras[DiscoveredCamera(*(str(name or "") for name in names))] = harvester, info
        if complaints.last and not harvester.device_info_list:
            self.problems.append(f"{producer} does not work: {complaints.last}. Install the SDK for this computer.")

    def open(self, serial: str | None) -> "CameraConnection":
        """The connection takes this discovery over, and closes it."""
        try:
            camera = self._pick(serial)
            harvester, info = self._cameras[camera]
            options = ParameterSet({ParameterKey.ENABLE_AUTO_CHUNK_DATA_UPDATE: False})
            try:
                # In the main thread, harvesters would take SIGINT over, and destroy the camera on Ctrl-C.
                with ThreadPoolExecutor(1) as thread:
                    return CameraConnection(
                        camera, thread.submit(harvester.create, info, config=options).result(), self
                    )
            except DESCRIPTION_ERRORS as error:
                raise Fault(f"Camera {camera.serial} cannot be opened: {reason(error)}. {_remedy(error)}.") from None
        except BaseException:
            self.close()
            raise

    def _pick(self, serial: str | None) -> DiscoveredCamera:
        by_serial = {camera.serial: camera for camera in reversed(self._cameras)}
        seen = ", ".join(sorted(by_serial))
        if serial is None and len(by_serial) > 1:
            raise Refused(f"There are {len(by_serial)} cameras. Give the serial number of one: {seen}.", "serial")
        if camera := next(iter(by_serial.values()), None) if serial is None else by_serial.get(serial):
            return camera
        missing = "No camera answers." if serial is None else f"Camera {serial} does not answer."
        others = [f"These do: {seen}."] if seen else []
        raise Fault(" ".join([missing, *others, *self.problems, "Check its cable, its power and its address."]))

    def close(self) -> None:
        self._cameras.clear()
        while self._harvesters:
            harvester = self._harvesters.pop()
            harvester.image_acquirers.clear()  # One that failed to close must not keep its producer open.
            with suppress(*LIBRARY_ERRORS):
                harvester.reset()


def _remedy(error: Exception) -> str:
    if isinstance(error, _IN_USE):
        return "Close any other program that uses it. After a crash it stays locked for some seconds"
    if isinstance(error, _NO_ANSWER):
        return "Check its cable, its power and its address"
    return "Install its maker's newest SDK, and name that SDK's producer in camera.producer"


class _Incomplete(Callback):  # type: ignore[misc]
    """harvesters queues an incomplete buffer again by itself, and says so only here."""

    happened = False

    def emit(self, context: object = None) -> None:
        self.happened = True


class CameraConnection:
    def __init__(self, camera: DiscoveredCamera, acquirer: Any, discovery: Discovery) -> None:
        self.camera, self._acquirer, self._discovery = camera, acquirer, discovery
        streams = [stream.node_map for stream in acquirer.data_streams if stream.node_map]
        self.features = Features(acquirer.remote_device.node_map, *streams)
        self._incomplete = _Incomplete()
        acquirer.add_callback(acquirer.Events.INCOMPLETE_BUFFER, self._incomplete)
        self._streaming = self._counts_arrivals = False
        self._described: tuple[str, int, int] = ("", 0, 0)

    def start(self, buffers: int) -> None:
        if len(self._acquirer.data_streams) != 1:
            raise Fault(f"Camera {self.camera.serial} does not have exactly one stream. Use a camera that does.")
        self._described = self.features.get("PixelFormat"), self.features.get("Width"), self.features.get("Height")
        with as_fault("The camera did not start", "Check its cable. On USB, raise usbcore.usbfs_memory_mb"):
            self._acquirer.num_buffers = max(buffers, self._acquirer.min_num_buffers)
            self._acquirer.start()
        self._streaming = True

    def stop(self) -> None:
        self._streaming = False
        with as_fault("The camera did not stop"):
            self._acquirer.stop()

    def fetch(self) -> Delivery | None:
        """The oldest frame that has arrived. A `DamagedFrame` has had its buffer given back already.

        The shortest fetch takes 1 ms, which is saved once the producer has shown that it counts its arrivals.
        """
        waiting = _told(self._acquirer.data_streams[0], "num_awaiting_delivery")
        self._counts_arrivals |= bool(waiting)
        if waiting == 0 and self._counts_arrivals:
            return None
        self._incomplete.happened = False
        with as_fault("The camera's stream broke"):
            buffer = self._acquirer.try_fetch(timeout=_SHORTEST_FETCH_S * (10 if waiting else 1), is_raw=True)
        if self._incomplete.happened:
            raise DamagedFrame("a frame came incomplete. Check the cable, and that the MTU covers camera.packet_size")
        try:
            return None if buffer is None else self._read(buffer)
        except DamagedFrame:
            self._give_back(buffer)  # Guard: a damaged frame leaks its buffer.
            raise

    def _read(self, buffer: Any) -> Delivery:
        """A buffer's own description comes first, as a camera may accept a setting and ignore it."""
        name, width, height = self._described
        if code := _told(buffer, "pixel_format"):
            name = dict_by_ints.get(code, hex(code))
        if (pixels := usable_format(name)) is None or _told(buffer, "payload_type") not in _IMAGE_PAYLOADS:
            raise DamagedFrame(f"a frame in {name} is not a plain image that can be read. Change camera.pixel_format")
        format = Format(pixels, _told(buffer, "width") or width, _told(buffer, "height") or height)
        if 0 < (rows := _told(buffer, "delivered_image_height") or 0) < format.height_px:
            raise DamagedFrame(f"a frame came with {rows} of its {format.height_px} rows")
        data = memoryview(buffer.raw_buffer)[_told(buffer, "image_offset") : _told(buffer, "size_filled") or None]
        big_endian = _told(buffer, "pixel_endianness") == _BIG_ENDIAN
        raw = view(data, format, bits_of(pixels), _told(buffer, "padding_x") or 0, big_endian)
        # A latch counts in the camera's own ticks. Nanoseconds are the producer's guess at what those are.
        ticks = _told(buffer, "timestamp") or _told(buffer, "timestamp_ns") or None
        return Delivery(_told(buffer, "frame_id"), ticks, pixels, format, raw, partial(self._give_back, buffer))

    def _give_back(self, buffer: Any) -> None:
        if self._streaming:
            with as_fault("The camera's stream broke"):
                buffer.parent.queue_buffer(buffer)

    def close(self) -> None:
        """Frees all that it can, even of a camera that is gone. Frames that are still held stay readable."""
        streams, device = list(self._acquirer.data_streams), self._acquirer.device
        try:
            self.stop()
        except Fault:
            # harvesters gives up at the unanswered command, and leaves the stream running.
            for stream in streams:
                with suppress(*LIBRARY_ERRORS):
                    stream.stop_acquisition(ACQ_STOP_FLAGS_LIST.ACQ_STOP_FLAGS_KILL)
        with suppress(*LIBRARY_ERRORS), self._acquirer:
            pass  # Only leaving its `with` both destroys an acquirer and lets it be collected.
        # That too gives up at an error, and a producer that is unloaded with a device open can crash.
        for module in (*streams, device):
            with suppress(*LIBRARY_ERRORS):
                if module.is_open():
                    module.close()
        self._discovery.close()


def _told(module: Any, name: str) -> int | None:
    """Nearly all that GenTL can tell of a stream or a buffer is optional."""
    try:
        return int(getattr(module, name))
    except LIBRARY_ERRORS:
        return None
