"""The practice rig: virtual hardware with no daemon, and a socket through which a person handles it."""

import fcntl
import json
import random
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import tomlkit

from sorter.config.line import LineFile, load_line
from sorter.config.templates import unmeasured
from sorter.core.errors import Fault, InputError, choose_from
from sorter.virtual.camera.mount import blank_sheet, printed_board
from sorter.virtual.daemon import Document
from sorter.virtual.line import Hardware
from sorter.virtual.line_file import commented
from sorter.virtual.plan import Drop, FeedFor, RunPlan
from sorter.virtual.practice.handle import HANDS, LONGEST_MESSAGE, RIG
from sorter.virtual.practice.hidden import hide
from sorter.virtual.practice.planted_faults import PLANTED_FAULTS, plantable
from sorter.virtual.product.stock import Stock

_LONGEST_SOCKET_PATH = 100


class PracticeRig:
    """Its processes end with the `stack`. A line file that an earlier rig left in the folder is kept."""

    def __init__(self, stack: ExitStack, folder: Path, plan: RunPlan, stock: Stock, calibrated: bool = False) -> None:
        self.line = folder / "line.toml"
        self._listener = stack.enter_context(_claim(stack, folder))
        self.hidden = hidden = hide(plan, stock, RIG, calibrated)
        self.hardware = Hardware(stack, load_line(self.line, tomlkit.dumps(hidden.true)), hidden.plan, stock)
        self.kept = self.line.exists()
        if not self.kept:
            text = commented(hidden.stated)
            self.line.write_text(text if calibrated else unmeasured(text), encoding="utf-8")
        self._test_piece, self._drops = _boldest(stock, plan), 0
        self._planted = ""
        self._bins_before: Counter[tuple[str | None, str | None]] = Counter()
        by_hand = self.lay, self.drop, self.pour, self.plant, self.mend
        by_eye = self.belt, self.dropped, self.score, self.reveal
        self.actions: dict[str, Callable[..., Document]] = {each.__name__: each for each in (*by_hand, *by_eye)}
        self.hardware.watchers.append(self._serve)

    def lay(self, what: str) -> Document:
        self.hardware.tell_camera({"board": printed_board, "sheet": blank_sheet}[what]())
        return {"laid": what}

    def drop(self, pieces: int) -> Document:
        self._drops += 1
        drop = Drop(pieces, self._test_piece, self._drops)
        self.hardware.tell_rig(drop)
        self._until(lambda: self.hardware.now.dropped.drop == drop)
        return self.dropped()

    def belt(self) -> Document:
        return {"moving": self.hardware.now.outputs.moving}

    def dropped(self) -> Document:
        _, over, landed = self.hardware.now.dropped
        return {"over": over, "pieces": len(landed), "taken": dict(Counter(filter(None, landed)))}

    def pour(self, seconds: float) -> Document:
        """The bins are emptied first."""
        self._bins_before, pours = self.hardware.now.bins, self.hardware.now.pours
        self.hardware.tell_rig(FeedFor(seconds))
        self._until(lambda: self.hardware.now.pours > pours)
        return self.score()

    def score(self) -> Document:
        now = self.hardware.now
        bins = (now.bins - self._bins_before).items()
        return {
            "over": now.finished or not now.pours,
            "items": sum(count for _, count in bins),
            "defects": sum(count for (belongs, _), count in bins if belongs),
            "defects_ejected": sum(count for (belongs, landed), count in bins if belongs and landed == belongs),
            "good_ejected": sum(count for (belongs, landed), count in bins if landed and not belongs),
        }

    def reveal(self) -> Document:
        """Each true value that calibration should find, beside the line file's."""
        carriage = self.hidden.plan.carriage
        true, stated = (_measurable(each, not carriage) for each in (self.hardware.config, load_line(self.line)))
        if carriage:  # Its chain has stretched.
            true["carriers.pitch_mm"] = carriage.pitch_mm
            for outlet in self.hardware.config.outlets:
                true[f"outlet.{outlet.name}.distance_mm"] = outlet.pitches * carriage.pitch_mm
        return {"values": [{"key": key, "true": value, "stated": stated.get(key)} for key, value in true.items()]}

    def plant(self, fault: str | None) -> Document:
        """One at a time. With no name, the rig chooses, and keeps it to itself until it is mended."""
        possible = plantable(self.hardware.config)
        if fault and fault not in possible:
            raise InputError(f'This rig cannot have the fault "{fault}". {choose_from(fault, possible)}')
        self.mend()
        self._planted = fault or random.choice(possible)
        self._switch(True)
        return {"planted": fault}

    def mend(self) -> Document:
        mended = self._planted or None
        if mended:
            self._switch(False)
        self._planted = ""
        return {"mended": mended}

    def _switch(self, on: bool) -> None:
        if self._planted in PLANTED_FAULTS:
            self.hardware.tell_rig((PLANTED_FAULTS[self._planted].switch, on))
        else:
            self.hardware.tell_camera((self._planted, on))

    def _until(self, done: Callable[[], bool]) -> None:
        while not done():
            self.hardware.listen()

    def _serve(self) -> None:
        with suppress(OSError), self._listener.accept()[0] as caller:
            caller.settimeout(1)
            try:
                request = json.loads(caller.recv(LONGEST_MESSAGE))
                reply = {"result": self.actions[request.pop("action")](**request)}
            except InputError as error:
                reply = {"refusal": {"why": str(error)}}
            except (ValueError, LookupError, TypeError, AttributeError):
                reply = {"refusal": {"why": "The rig did not understand that. Start it again with this version."}}
            caller.send(json.dumps(reply).encode())


def _claim(stack: ExitStack, folder: Path) -> socket.socket:
    """Clears away what an earlier rig left, and listens."""
    rig = folder / RIG
    taken = [each for each in (folder / "line.toml", rig) if each.exists()]
    if taken and not (rig / "lock").exists():
        raise InputError(f"{taken[0]}: exists already, and was left as it is. Give another folder.")
    if len(bytes(rig.resolve() / HANDS)) > _LONGEST_SOCKET_PATH:
        raise InputError(f"{folder}: its full path is too long for the rig's sockets. Give a shorter one.")
    rig.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(stack.enter_context((rig / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Fault(f"A practice rig is running in {folder} already. Use that one, or give another folder.") from None

    def unplug() -> None:
        for each in (*rig.glob("*.tty"), rig / HANDS):  # A pseudo-terminal's number may pass to another program.
            each.unlink(missing_ok=True)

    unplug()
    stack.callback(unplug)
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(str(rig / HANDS))
    listener.listen()
    listener.setblocking(False)
    return listener


def _boldest(stock: Stock, plan: RunPlan) -> int:
    """The cut-out that stands out most from the belt."""
    colours = [np.median(each.rgba[each.rgba[..., 3] > 127, :3], axis=0) for each in stock.cutouts[:50]]
    return int(np.argmax([np.ptp(colour - plan.optics.belt_rgb) for colour in colours] or [0]))


def _measurable(config: LineFile, on_a_belt: bool) -> dict[str, float | bool | None]:
    values = {
        "camera.mm_per_px": config.camera.mm_per_px,
        "encoder.counts_per_mm": config.encoder.counts_per_mm or None,
    }
    for outlet in config.outlets:
        lanes = ("offset_mm", "pitch_mm") if on_a_belt else ()
        keys = ("distance_mm", "delay_ms", *lanes, "reversed")
        values |= {f"outlet.{outlet.name}.{key}": getattr(outlet, key) for key in keys}
    return values
