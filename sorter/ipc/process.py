"""Starting a child process, and its priority."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name

from sorter.core.errors import Fault, InputError
from sorter.ipc.link import Link

ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def spawn(entry: str, *arguments: object) -> tuple[BaseProcess, Link]:
    """Runs "module:function" with a link to this process as its first argument.

    It is named and not imported, so that each process loads only its own libraries. The child is deaf to
    Ctrl-C and SIGTERM, which reach a whole group at once, because stopping has an order.
    """
    ours, theirs = Link.pair()
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(entry, theirs, *arguments))
    process.start()
    for link in (theirs, *arguments):
        if isinstance(link, Link):
            link.close()
    return process, ours


def _run(entry: str, parent: Link, *arguments: object) -> None:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    gc.disable()  # Imports make many objects and little garbage.
    function: Callable[..., None] = resolve_name(entry)
    gc.freeze()
    gc.enable()
    try:
        function(parent, *arguments)
    except (InputError, Fault) as error:
        parent.send(error, wait=True)
    finally:
        gc.freeze()  # The process ends, so nothing is worth collecting.


def disown(process: BaseProcess) -> None:
    """At exit, multiprocessing would wait for it without limit, and even SIGKILL waits for a frozen disk."""
    multiprocessing.process._children.discard(process)  # type: ignore[attr-defined]


def end(process: BaseProcess, patience_s: float) -> None:
    process.join(patience_s)
    process.kill()
    process.join()


def take_real_time_priority(priority: int) -> bool:
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except PermissionError:
        return False
    return True
