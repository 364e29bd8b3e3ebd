"""Lets a tool move the belt and fire outlets, and leaves the line safe however the tool ends.

with by_hand(config) as line:
    line.run(BeltRun(200, seconds=20))
    number = line.fire(AtPosition("reject", (3,), line.belt_mm + 50, length_mm=10))
    fired = line.fired(number)
    line.stop()
"""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker

from sorter.commission.interruption import nobody_reads, uninterruptible
from sorter.commission.lease import borrowed
from sorter.commission.manual.manual_process import Command, ManualStatus, PositionReading
from sorter.config.line import LineFile
from sorter.control.machine import Phase
from sorter.control.manual import BeltRun, Ending
from sorter.control.safe import Beforehand, make_safe
from sorter.control.shots import Fired, Shot
from sorter.core.errors import Fault, InputError
from sorter.core.status import CONTROL_SILENT_S
from sorter.devices.profiles import load_profiles
from sorter.ipc.link import Link, readable
from sorter.ipc.messages import CommandReply, Notice, ProcessEvent
from sorter.ipc.process import ENDING_SIGNALS, end, spawn
from sorter.schedule.position import Fix, Track

_ALIVE_S = 0.1
_STARTS_WITHIN_S = 30.0
_SILENT_S = 4 * CONTROL_SILENT_S
_MOST_READINGS = 60_000


class _SharedTrack(Track):
    """One thread adds to it while another asks."""

    def __init__(self, max_age_s: float) -> None:
        super().__init__(max_age_s)
        self._lock = threading.Lock()

    def add(self, fix: Fix) -> None:
        with self._lock:
            super().add(fix)

    def knows(self, host_s: float) -> bool:
        with self._lock:
            return super().knows(host_s)

    def at(self, host_s: float) -> Fix:
        with self._lock:
            return super().at(host_s)


class HandLine:
    """A thread keeps `track` and `readings` up to date, so the caller may block. Calls raise Fault after a fault."""

    def __init__(self, config: LineFile, reset: bool, lease: Link | None) -> None:
        self._lease = lease
        self._changed = threading.Condition()
        self._number = 0
        self._start(config, reset)

    def _start(self, config: LineFile, reset: bool) -> None:
        self.config, self._profiles = config, load_profiles(config)
        self.track: Track = _SharedTrack(config.encoder.max_age_ms / 1000)
        """By the line file's scale and sign, from 0 where the belt stood."""
        self._readings: deque[PositionReading] = deque(maxlen=_MOST_READINGS)
        self.warnings: list[str] = []
        self.report = ManualStatus()
        self._refusals: dict[int, str] = {}
        self._fired: dict[int, Fired] = {}
        self._error: InputError | Fault | None = None
        self._ports_are_safe = False
        self._left_unsafe: tuple[str, ...] = ()
        lease = self._lease and self._lease.copy()
        resource_tracker.ensure_running()  # Now, as starting it lets signals through.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)  # The process and the thread inherit this.
        try:
            self._process, self._link = spawn(
                "sorter.commission.manual.manual_process:main", config, self._profiles, reset, lease
            )
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def change(self, config: LineFile, reset: bool = False) -> None:
        """Stops, and goes on with other values. `track` is then a new one, and it and the counts start at 0 again."""
        with uninterruptible():
            self.close()
            self._start(config, reset)
        self.wait_until_checked()

    def wait_until_checked(self) -> None:
        self.wait_until(lambda: self.report.phase is not Phase.CHECKING)

    @property
    def belt_mm(self) -> float:
        return self.track.at(time.monotonic()).belt_mm

    @property
    def counts(self) -> int:
        return self._readings[-1].counts

    def readings(self, since_s: float = 0) -> list[PositionReading]:
        """Of the last ten minutes at least. With no encoder, their counts are 0."""
        with self._changed:
            return [each for each in self._readings if each.fix.host_s >= since_s]

    @property
    def running(self) -> bool:
        """Whether the belt is driven."""
        return self.report.phase is Phase.RUNNING

    def run(self, run: BeltRun) -> None:
        """Returns at once, with the belt about to ramp up."""
        self.wait_until(lambda: self.report.phase is not Phase.STOPPING)
        self._command(run)

    def wait(self) -> Ending:
        """Until the run has ended and the belt stands."""
        self.wait_until(lambda: self.report.phase is Phase.STOPPED)
        return self.report.ending

    def stop(self) -> Ending:
        self._command(None)
        return self.wait()

    def fire(self, shot: Shot) -> int:
        """Returns at once, with the number to ask `fired` for."""
        return self._command(shot)

    def fired(self, number: int) -> Fired:
        """Waits until that shot is over, or the belt has stopped short of it."""
        self.wait_until(lambda: number in self._fired)
        return self._fired[number]

    def sleep(self, seconds: float) -> None:
        """With 0, it only raises any fault."""
        self.wait_until(lambda: False, seconds)

    def wait_until(self, happened: Callable[[], bool], limit_s: float | None = None) -> bool:
        """`happened` is asked at each new reading, and must be quick."""
        with self._changed:
            result = self._changed.wait_for(lambda: bool(self._error or self.report.fault) or happened(), limit_s)
            if self._error or self.report.fault:
                raise self._error or Fault(self.report.fault)
            return result

    def _command(self, what: BeltRun | Shot | None) -> int:
        self.sleep(0)
        self._number += 1
        self._link.send(Command(self._number, what))
        self.wait_until(lambda: self._number in self._refusals)
        if refusal := self._refusals.pop(self._number):
            raise Fault(refusal)
        return self._number

    def _listen(self) -> None:
        alive_due_s, patience_s, silent_s = 0.0, _STARTS_WITHIN_S, 0.0
        while self._link.open and silent_s < patience_s:
            # Counted in waits, as the clock also runs while this process is suspended.
            silent_s = 0 if readable([self._link], _ALIVE_S) else silent_s + _ALIVE_S
            with self._changed:
                for message in self._link.receive():
                    self._handle(message)
                    patience_s = _SILENT_S
                if time.monotonic() >= alive_due_s:
                    alive_due_s = time.monotonic() + _ALIVE_S
                    if nobody_reads() or not threading.main_thread().is_alive():
                        self._error = self._error or Fault("Nobody reads this command's output any more.")
                    self._link.send(ProcessEvent.SHUT_DOWN if self._error else ProcessEvent.ALIVE)
                self._changed.notify_all()
        end(self._process, 0.5 if self._ports_are_safe else 0)
        problems = self.report.left_unsafe
        if not self._ports_are_safe:
            problems = tuple(make_safe(self.config, self._profiles, Beforehand.NOT_SORTING))
        with self._changed:
            self._left_unsafe = problems
            self._error = self._error or Fault("The process that works the ports has ended. Try again.")
            self._changed.notify_all()

    def _handle(self, message: object) -> None:
        if isinstance(message, PositionReading):
            self.track.add(message.fix)
            self._readings.append(message)
        elif isinstance(message, ManualStatus):
            self.report = message
        elif isinstance(message, CommandReply):
            self._refusals[message.number] = message.refusal
        elif isinstance(message, Fired):
            self._fired[message.number] = message
        elif isinstance(message, Notice):
            self.warnings.append(message.text)
        else:  # Its last message, or why it could not open a port.
            self._ports_are_safe = True
            self._error = message if isinstance(message, InputError | Fault) else self._error

    def close(self) -> None:
        """Returns once the belt stands and the valves are closed, and raises if they could not be made to."""
        with uninterruptible():
            with self._changed:
                self._error = self._error or Fault("The line has been given back.")
                if self._listener.is_alive():
                    self._link.send(ProcessEvent.SHUT_DOWN)
            self._listener.join()
            self._link.close()
            self._raise_if_unsafe()

    def _raise_if_unsafe(self) -> None:
        if self._left_unsafe:
            cause = f"{self.report.fault}\n" if self.report.fault else ""
            raise Fault(
                f"{cause}Could not {', nor '.join(self._left_unsafe)}. If anything moves, use the emergency stop."
            )


@contextmanager
def by_hand(config: LineFile, reset: bool = False) -> Iterator[HandLine]:
    """Takes the ports, from an idle daemon too, and checks every device. Call it in the main thread.

    Ctrl-C, SIGTERM, SIGHUP and `sorter stop` raise KeyboardInterrupt in the block, and Fault once all is safe.
    With `reset`, the drive's own fault is cleared first.
    """
    with borrowed(config.source.path) as lease:
        try:
            with ExitStack() as stack:
                with uninterruptible():
                    stack.callback((line := HandLine(config, reset, lease)).close)
                line.wait_until_checked()
                yield line
        except KeyboardInterrupt:
            raise Fault("Interrupted. The belt is stopped, and the valves are closed.") from None
