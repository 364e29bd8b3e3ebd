"""The supervisor's side: owns the frame ring, and has it saved at each fault and when asked. It touches no disk."""

import logging
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from sorter.config.line import LineFile
from sorter.core.alarms import Alarm
from sorter.core.line_status import FlightJson, LineStatus
from sorter.daemon.flight_process import Job, Saved
from sorter.ipc.command_socket import CommandRequest
from sorter.ipc.link import Link
from sorter.ipc.messages import ProcessEvent
from sorter.ipc.process import disown, spawn
from sorter.recording.flight.archive import ASKED, flights_folder
from sorter.recording.flight.frame_ring import FrameRing
from sorter.recording.recent.ring import Ring

FLIGHT_VERBS = ("flight-save", "flight-frames")

_AFTER_A_STOP_S, _LONGEST_FOLLOW_S = 0.5, 5.0
_HUNG_AFTER_S = 60.0
_CLOSE_WITHIN_S = 0.3

log = logging.getLogger("sorter")


class FlightRecorder:
    """One flight is saved at a time. Whatever is called for meanwhile makes one more."""

    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._config: LineFile | None = None
        self._frame_rings: list[FrameRing] = []
        self._fault_code = ""
        self._waiting: Job | None = None
        self._saver: tuple[BaseProcess, Link, float] | None = None
        self._asked = self._begun = 0
        self._saved_to: list[int] = []
        """Each frame ring's newest entry when the last whole flight was begun."""
        self.last: FlightJson | None = None

    def frame_rings_for(self, config: LineFile) -> list[FrameRing]:
        """One for each camera, or none."""
        self._config, room = config, round(config.store.flight_memory_mb * 1e6)
        rooms = [room] * len(config.cameras) if room else []
        if rooms != [ring.room for ring in self._frame_rings]:
            self._frame_rings, self._saved_to, self._waiting = list(map(FrameRing.create, rooms)), [], None
        return self._frame_rings

    def serve(self, request: CommandRequest, tell_vision: Callable[[object], None] | None, status: LineStatus) -> None:
        if not (self._frame_rings and self._config):
            request.refuse("The daemon keeps no frames. Set store.flight_memory_mb above 0, and restart it.")
        elif request.command == "flight-save" and not self._config.store.flights_mb:
            request.refuse("Flights have no room on the disk. Set store.flights_mb above 0, and restart the daemon.")
        elif request.command == "flight-save":
            self._call_for(ASKED, f"{request.who} asked for it.", at_a_fault=False)
            request.reply({"status": {**status, "flight": self._asked}})
        elif request.arguments.get("camera", 0) not in range(len(self._frame_rings)):
            request.refuse("The daemon has no such camera. If the line file has changed, restart it.")
        elif tell_vision:
            tell_vision(ProcessEvent.OPEN_ANEW)
            ring = self._frame_rings[int(request.arguments.get("camera", 0))]
            request.reply({"status": {**status, "newest": ring.last}}, ring.descriptor)
        else:
            request.refuse("The line is still being checked, or vision is down. See `sorter status`.")

    def step(self, now_s: float, fault: Alarm | None, leaving: bool) -> None:
        if fault and fault.code != self._fault_code and not leaving:
            self._call_for(fault.code, fault.fact, at_a_fault=True)
        self._fault_code = fault.code if fault else ""
        if self._saver:
            self._watch(*self._saver, now_s, leaving)
        elif self._waiting and not leaving:
            self._begin(self._waiting, now_s)

    def close(self) -> None:
        if self._saver:
            self._saver[1].close()
            self._saver[0].join(_CLOSE_WITHIN_S)
            self._saver[0].kill()

    def _call_for(self, cause: str, fact: str, at_a_fault: bool) -> None:
        config = self._config
        if not (self._frame_rings and config and config.store.flights_mb):
            return
        self._asked += 1
        if self._waiting and not at_a_fault:
            return
        folder = flights_folder(config.resolve(config.line.data_dir).absolute())
        newest = [ring.last for ring in self._frame_rings]
        # A run of faults on a line that stands must not push out the flight of the first with copies of it.
        with_past_frames = newest != self._saved_to or not at_a_fault
        follow_s = min(config.drive.stop_s + _AFTER_A_STOP_S, _LONGEST_FOLLOW_S) if at_a_fault else 0
        room = config.store.flights_mb * 1e6, config.store.min_free_mb * 1e6
        self._waiting = Job(folder, *room, cause, fact, config.recording_folders, newest, with_past_frames, follow_s)

    def _begin(self, job: Job, now_s: float) -> None:
        self._waiting, self._begun, self._saved_to = None, self._asked, job.newest
        try:
            process, link = spawn("sorter.daemon.flight_process:main", self._frame_rings, self._ring, job)
        except OSError as error:
            self._tell(Saved(None, 0, f"Its process could not be started: {error.strerror}"))
        else:
            disown(process)
            self._saver = process, link, now_s + _HUNG_AFTER_S

    def _watch(self, process: BaseProcess, link: Link, hung_at_s: float, now_s: float, leaving: bool) -> None:
        ended = process.exitcode is not None
        for message in link.receive():
            self._tell(message)
        if ended:
            link.close()
            self._saver = None
            self._tell(Saved(None, 0, "Its process was killed"))
        elif now_s > hung_at_s:
            process.kill()  # On a frozen disk it lingers, and no other is started beside it.
            self._tell(Saved(None, 0, "The disk does not answer"))
        elif leaving:
            link.send(ProcessEvent.SHUT_DOWN)

    def _tell(self, saved: Saved) -> None:
        """Only the first word of each flight counts."""
        if self.last and self.last["number"] == self._begun:
            return
        self.last = FlightJson(number=self._begun, folder=saved.folder, frames=saved.frames, problem=saved.problem)
        if saved.problem:
            self._saved_to = []
            log.warning("The last seconds could not %sbe saved. %s.", "all " if saved.folder else "", saved.problem)
        if saved.folder:
            log.info("The last seconds are in %s, with %d frames.", saved.folder, saved.frames)
