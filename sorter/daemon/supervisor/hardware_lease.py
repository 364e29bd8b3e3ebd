"""Lends the ports and the camera of an idle line to a technician's tool."""

from sorter.core import alarms
from sorter.core.alarms import Alarm
from sorter.core.status import Status
from sorter.ipc.command_socket import CommandRequest
from sorter.ipc.lease import check_can_lend
from sorter.ipc.link import Link, readable
from sorter.ipc.messages import ProcessEvent


class HardwareLease:
    """The tool holds one end of a link, so the lease ends with the tool, however that ends."""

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

    def accept(self, request: CommandRequest, status: Status, was_ready: bool) -> None:
        """The caller then ends its workers. A line that was never ready finds its fault again by itself."""
        check_can_lend(status.state.value, status.moving, self.is_open)
        self._request = request
        self.fault = status.fault if was_ready else None

    def recall(self) -> None:
        if self._link:
            self._link.send(ProcessEvent.SHUT_DOWN)
        elif self._request:  # It is then handed to nobody, and so ends at once.
            self._request.refuse("The line was told to stop, so nothing was done.")

    def has_ended(self) -> bool:
        """Call it while there are no workers. The first call hands the line over."""
        if self._request and not self._link:
            self._link, theirs = Link.pair()
            self._request.answer({}, theirs.fileno())
            theirs.close()
        if not self._link or not readable([self._link]):  # The tool never writes to it.
            return False
        self._link.close()
        self._request = self._link = None
        return True
