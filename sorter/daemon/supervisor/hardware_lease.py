"""Lends the ports and the camera of an idle line to a technician's tool."""

import select

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.status import State, Status
from sorter.daemon.messages import Word
from sorter.ipc.command_socket import CommandRequest
from sorter.ipc.link import Link

_IDLE = (State.CHECKING, State.STOPPED, State.FAULTED)


def loan_refusal(state: State, moving: bool, lent: bool) -> str:
    if lent:
        return "Another tool has the line. Wait for it, or end it with: sorter stop"
    if moving or state not in _IDLE:
        return f"The line is {state.value if state not in _IDLE else 'still moving'}. Stop it first with: sorter stop"
    return ""


class HardwareLease:
    """The tool holds one end of a link, so the loan ends with the tool, however that ends."""

    def __init__(self) -> None:
        self._request: CommandRequest | None = None
        self._link: Link | None = None
        self.fault: Alarm | None = None
        """What was latched before, and is again afterwards."""

    @property
    def is_open(self) -> bool:
        return self._request is not None

    @property
    def alarms(self) -> list[Alarm]:
        return [alarms.LENT(who=self._request.who)] if self._request else []

    def accept(self, request: CommandRequest, status: Status, was_ready: bool) -> bool:
        """The caller then ends its crew. A line that was never ready finds its fault again by itself."""
        if refusal := loan_refusal(status.state, status.moving, self.is_open):
            request.refuse(refusal)
        else:
            self._request, self.fault = request, status.fault if was_ready else None
        return not refusal

    def recall(self) -> None:
        if self._link:
            self._link.send(Word.SHUT_DOWN)
        elif self._request:  # It is then handed to nobody, and so ends at once.
            self._request.refuse("The line was told to stop, so nothing was done.")

    def has_ended(self) -> bool:
        """Call it while there is no crew. The first call hands the line over."""
        if self._request and not self._link:
            self._link, theirs = Link.pair()
            self._request.reply({"status": {}}, theirs.fileno())
            theirs.close()
        if not self._link or not select.select([self._link], [], [], 0)[0]:  # The tool never writes to it.
            return False
        self._link.close()
        self._request = self._link = None
        return True
