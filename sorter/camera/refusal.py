"""A camera's refusal, and the key of the line file that it is blamed on."""

from collections.abc import Iterator
from contextlib import contextmanager

from sorter.config.camera import CameraConfig
from sorter.core.errors import InputError


class Refused(InputError):
    """The camera will not do what was asked. `key` is the key under [camera] that asked, where one did."""

    def __init__(self, message: str, *key: str) -> None:
        super().__init__(message)
        self.key = key


@contextmanager
def asked_by(*key: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        refusal.key = refusal.key or key
        raise


@contextmanager
def refusals_in(camera: CameraConfig) -> Iterator[None]:
    """Puts a refusal under the line of its key."""
    try:
        yield
    except Refused as refusal:
        raise camera.error(refusal.key, str(refusal)) from None
