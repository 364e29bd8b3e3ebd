"""Takes a line's ports and camera from its daemon, if one runs and is idle, and gives them back."""

import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sorter.commission.interruption import interruptible
from sorter.ipc.client import NoDaemon, ask
from sorter.ipc.lease import check_can_lend
from sorter.ipc.link import Link

_leases: dict[Path, Link] = {}


def items_on_the_belt(line: Path) -> int:
    """That have verdicts, which a lease voids. Raises what `borrowed` would, so that nobody is asked in vain."""
    with suppress(NoDaemon):
        status = ask(line, "status")
        if line not in _leases:
            check_can_lend(status["state"], status["moving"], status["lent"])
        return status["counts"]["on_the_way"]
    return 0


@contextmanager
def borrowed(line: Path) -> Iterator[Link | None]:
    """Raises Fault while the line is sorting. Blocks may nest. Call it in the main thread.

    The block is `interruptible`, by `sorter stop` and by the daemon's end too. The daemon waits for every copy of
    the link to close, and then reads the line file again, so what the tool has written there takes effect.
    """
    with interruptible(), ExitStack() as stack:
        if line not in _leases:
            with suppress(NoDaemon):
                lease = Link(socket.socket(fileno=ask(line, "lend")["descriptor"]))
                stack.callback(lease.close)
                stack.enter_context(_interrupted_by_recall(lease))
                _leases[line] = lease
                stack.callback(_leases.pop, line)
        yield _leases.get(line)


@contextmanager
def _interrupted_by_recall(lease: Link) -> Iterator[None]:
    ours, theirs = Link.pair()
    main = threading.get_ident()

    def watch() -> None:
        if theirs not in select.select([lease, theirs], [], [])[0]:
            signal.pthread_kill(main, signal.SIGINT)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ours.close()
        watcher.join()
        theirs.close()
