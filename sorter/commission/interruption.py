"""The ways in which a person, or a lost connection, ends a tool."""

import select
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sorter.core.errors import Fault
from sorter.ipc.process import ENDING_SIGNALS

_STDOUT = 1
_ENDINGS = {*ENDING_SIGNALS, signal.SIGQUIT}


@contextmanager
def _on_signals(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _interrupt(number: int, frame: object) -> None:
    raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """SIGTERM, SIGHUP and SIGQUIT act as Ctrl-C does. One that the block does not catch leaves it as a Fault."""
    try:
        with _on_signals(_ENDINGS, _interrupt):
            yield
    except KeyboardInterrupt:
        raise Fault("Interrupted.") from None


@contextmanager
def uninterruptible() -> Iterator[None]:
    """For making the line safe, which a second Ctrl-C must not cut short. A signal takes effect afterwards."""
    received: list[int] = []
    with _on_signals(_ENDINGS, lambda number, frame: received.append(number)):
        yield
    if received:
        raise KeyboardInterrupt


def unsuspendable() -> AbstractContextManager[None]:
    """For a process that has switched an output on, and alone can switch it off. Ctrl-Z then does nothing."""
    return _on_signals([signal.SIGTSTP], lambda number, frame: None)


def nobody_reads() -> bool:
    """Whether standard output's far end has closed. With no terminal, that is all that a dropped SSH link shows."""
    poller = select.poll()
    poller.register(_STDOUT, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(0))
