"""The pycuda adapter: one GPU with one stream, and buffers that both it and the CPU can reach."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pycuda import driver

from sorter.core.errors import Fault

_PATIENCE_S = 10.0
_POLL_S = 0.00005


class Gpu:
    """Belongs to the thread that opened it. Its other methods, and its buffers, are for use inside `current`."""

    def __init__(self) -> None:
        self._thread, self._failure = threading.current_thread(), ""
        try:
            driver.init()
            device = driver.Device(0)
            self.name: str = device.name()
            self.identity = f"{self.name} {device.compute_capability()} CUDA {driver.get_driver_version()}"
            self.integrated = bool(device.get_attribute(driver.device_attribute.INTEGRATED))
            self._context = device.retain_primary_context()  # TensorRT works in this one.
        except driver.Error as error:
            raise Fault(
                f"No GPU can be opened: {error}. Check NVIDIA's driver, and that this user is in the groups "
                "video and render."
            ) from None
        # It is kept until the process ends. pycuda's destructor would detach it from under TensorRT.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._context))
        with self.current():
            self.stream = driver.Stream()

    @contextmanager
    def current(self) -> Iterator[None]:
        """The context is never left current: pycuda aborts a process that ends with one on its stack."""
        if (thread := threading.current_thread()) is not self._thread:  # Guard: CUDA is called from another thread.
            raise Fault(f"The engine was opened by thread {self._thread.name}, so {thread.name} may not use it.")
        if self._failure:  # CUDA's errors stick to the context, so nothing that follows one can be believed.
            raise Fault(self._failure)
        try:
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()
        except driver.MemoryError:
            raise Fault("The GPU is out of memory. Close other programs, or use a smaller model.") from None
        except driver.Error as error:
            raise self._fail(str(error)) from None

    def scratch(self, size: int) -> Any:
        """Memory that only the GPU touches. `int` gives its address."""
        return driver.mem_alloc(max(size, 1))

    def new_mark(self) -> Any:
        return driver.Event(driver.event_flags.DISABLE_TIMING)

    def set_mark(self, mark: Any) -> None:
        mark.record(self.stream)

    def wait_for(self, mark: Any) -> None:
        """Until all that was queued before `set_mark` is done. CUDA's own wait has no deadline, and spins a core."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while not mark.query():
            if time.monotonic() > deadline_s:
                raise self._fail(f"it gave no result in {_PATIENCE_S:g} s")  # Guard: a GPU times out.
            time.sleep(_POLL_S)

    def _fail(self, what: str) -> Fault:
        self._failure = f"The GPU failed: {what}. Start the daemon again. If it recurs, check dmesg and the cooling."
        return Fault(self._failure)


class Buffer:
    """Pinned memory. An integrated GPU works in it directly, and a discrete one in a copy of its own."""

    def __init__(self, gpu: Gpu, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._stream = gpu.stream
        flags = driver.host_alloc_flags.DEVICEMAP if gpu.integrated else 0
        pinned = driver.pagelocked_empty(shape, np.dtype(dtype), mem_flags=flags)
        pinned.fill(0)
        self.array: NDArray[Any] = pinned
        self._copy = None if gpu.integrated else gpu.scratch(pinned.nbytes)
        self.address = int(pinned.base.get_device_pointer() if self._copy is None else self._copy)

    def send(self, start: NDArray[Any]) -> None:
        """Queues the copy, if one is needed, of a view of the array's start."""
        if self._copy is not None:
            driver.memcpy_htod_async(self.address, start, self._stream)

    def fetch(self, start: NDArray[Any]) -> None:
        if self._copy is not None:
            driver.memcpy_dtoh_async(start, self.address, self._stream)
