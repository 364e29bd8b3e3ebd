"""When a daemon lends its ports and camera to a tool. Both sides ask, so that nobody is prompted in vain."""

from sorter.core.errors import Fault


def check_can_lend(state: str, moving: bool, lent: bool) -> None:
    if lent:
        raise Fault("Another tool has the line. Wait for it, or end it with: sorter stop")
    if state not in ("checking", "stopped", "faulted"):
        raise Fault(f"The line is {state}. Stop it first with: sorter stop")
    if moving:
        raise Fault("The line is still moving. Stop it first with: sorter stop")
