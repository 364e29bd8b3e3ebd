"""How the plant's services reach the daemon."""

from collections.abc import Callable

from sorter.core.line_status import LineStatus
from sorter.ipc.client import StatusReply

Latest = Callable[[], LineStatus | None]
"""It never waits, and gives None while the daemon does not answer."""
Command = Callable[..., StatusReply]
"""Takes who gives it, the command and its arguments. It waits for the daemon, and raises a refusal."""
