"""Takes a line's ports and camera from its daemon, if one runs and is idle, and gives them back."""

import select
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sorter.commission.interruption import interruptible
from sorter.core.errors import Fault
from sorter.core.status import State
from sorter.daemon.supervisor.hardware_lease import loan_refusal
from sorter.ipc.client import NoDaemon, ask
from sorter.ipc.link import Link

_loans: dict[Path, Link] = {}


def items_on_the_belt(line: Path) -> int:
    """That have verdicts, which a loan voids. Raises what `borrowed` would, so that nobody is asked in vain."""
    with suppress(NoDaemon):
        status = ask(line, "status")
        if line not in _loans and (refusal := loan_refusal(State(status["state"]), status["moving"], status["lent"])):
            raise Fault(refusal)
        return int(status["counts"]["on_the_way"])
    return 0


@contextmanager
def borrowed(line: Path) -> Iterator[Link | None]:
    """Raises Fault while the line is sorting. Blocks may nest. Call it in the main thread.

    The block is `interruptible`, by `sorter stop` and by the daemon's end too. The daemon waits for every copy of
    the link to close, and then reads the line file again, so what the tool has written there takes effect.
    """
    with interruptible(), ExitStack() as stack:
        if line not in _loans:
            with suppress(NoDaemon):
                loan = stack.enter_context(closing(Link(socket.socket(fileno=ask(line, "lend")["descriptor"]))))
                stack.enter_context(_heeding_recall(loan))
                _loans[line] = loan
                stack.callback(_loans.pop, line)
        yield _loans.get(line)


@contextmanager
def _heeding_recall(loan: Link) -> Iterator[None]:
    ours, theirs = Link.pair()
    main = threading.get_ident()

    def heed() -> None:
        if theirs not in select.select([loan, theirs], [], [])[0]:
            signal.pthread_kill(main, signal.SIGINT)

    watcher = threading.Thread(target=heed, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ours.close()
        watcher.join()
        theirs.close()
