"""Memory that processes share. It has no name, and is gone when its last descriptor is."""

import fcntl
import os
import weakref
from multiprocessing.reduction import DupFd
from typing import Any


def new_memory(title: str, size_bytes: int) -> int:
    """Its descriptor. Nobody who is given that can change its size."""
    descriptor = os.memfd_create(title, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(descriptor, size_bytes)
    fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
    return descriptor


class Memory:
    """It owns its descriptor, and can be an argument of a process that is spawned."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)

    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (type(self), DupFd(self.descriptor))


def _inherit(kind: type[Memory], duplicate: Any) -> Memory:
    return kind(duplicate.detach())
