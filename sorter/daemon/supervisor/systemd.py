"""What the supervisor tells systemd and the journal. Neither can make it wait."""

import logging
import os
import select
import socket
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

_FEED_EVERY_S = 0.1
_LONGEST_STATUS = 500  # In characters. systemd ignores a datagram of more than 4096 bytes.
_MOST_QUEUED = 1000
_FLUSH_S = 0.3
_STDERR = 2
_SYSLOG_PRIORITIES = ((logging.CRITICAL, 2), (logging.ERROR, 3), (logging.WARNING, 4), (logging.INFO, 6))


class Service:
    """systemd's notification socket. Make it before any child, which then does not inherit the socket's address."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._unsent: dict[str, str] = {}
        self._status = ""
        self._fed_at_s = float("-inf")

    def ready(self) -> None:
        self._send("READY", "1")

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        if text != self._status:
            self._status = text
            self._send("STATUS", " ".join(text.replace("\0", " ").split())[:_LONGEST_STATUS])

    def alive(self) -> None:
        """Feeds the watchdog."""
        if (now_s := time.monotonic()) >= self._fed_at_s + _FEED_EVERY_S:
            self._fed_at_s = now_s
            self._send("WATCHDOG", "1")

    def extend_start(self, seconds: float) -> None:
        """The start may take this much longer, counted from now."""
        self._send("EXTEND_TIMEOUT_USEC", f"{seconds * 1e6:.0f}")

    def stopping(self) -> None:
        self._send("STOPPING", "1")

    def _send(self, key: str, value: str) -> None:
        """What a busy systemd has no room for goes with the next message."""
        if not self._address:
            return
        self._unsent[key] = value
        message = "\n".join(f"{key}={value}" for key, value in self._unsent.items())
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
            self._unsent.clear()


def start_logging() -> None:
    """Sends the "sorter" logger to standard error, from a thread of its own."""
    log = logging.getLogger("sorter")
    if not any(isinstance(handler, _QueuedStderr) for handler in log.handlers):
        handler = _QueuedStderr()
        handler.setFormatter(
            _JournalEntry() if _stderr_is_journal() else logging.Formatter("%(levelname)s %(message)s")
        )
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False


def _stderr_is_journal() -> bool:
    """The variable alone does not tell: it is inherited past a redirection."""
    try:
        stream = os.fstat(_STDERR)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


class _JournalEntry(logging.Formatter):
    """The journal makes an entry of each line, and takes its priority from the line's start."""

    def format(self, record: logging.LogRecord) -> str:
        priority = next((priority for level, priority in _SYSLOG_PRIORITIES if record.levelno >= level), 7)
        lines = super().format(record).replace("\0", " ").splitlines()
        return f"<{priority}>" + " | ".join(filter(None, map(str.strip, lines)))


class _QueuedStderr(logging.Handler):
    """It bypasses sys.stderr, whose lock a stalled write would hold against the interpreter's exit."""

    def __init__(self) -> None:
        super().__init__()
        self._queue: SimpleQueue[str | threading.Event] = SimpleQueue()
        self._dropped = 0
        threading.Thread(target=self._write_all, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._queue.qsize() >= _MOST_QUEUED:
            self._dropped += 1
            return
        self._report_dropped()
        self._queue.put(self.format(record))

    def flush(self) -> None:
        """`logging` calls this at exit."""
        self._report_dropped()
        self._queue.put(written := threading.Event())
        written.wait(_FLUSH_S)

    def _report_dropped(self) -> None:
        if self._dropped:
            text = f"{self._dropped} messages were dropped, because the log was not being read."
            self._queue.put(self.format(logging.LogRecord("sorter", logging.WARNING, "", 0, text, None, None)))
            self._dropped = 0

    def _write_all(self) -> None:
        while True:
            entry = self._queue.get()
            if isinstance(entry, threading.Event):
                entry.set()
                continue
            unwritten = f"{entry}\n".encode(errors="backslashreplace")
            with suppress(OSError):
                while unwritten:
                    select.select([], [_STDERR], [])
                    unwritten = unwritten[os.write(_STDERR, unwritten) :]
