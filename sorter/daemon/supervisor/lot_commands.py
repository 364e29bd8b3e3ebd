"""Obeys the commands about lots, and tells the store which recipes each has used. It touches no disk."""

import hashlib
import logging
import unicodedata
from collections.abc import Callable
from functools import lru_cache

from sorter.core.counts import Counts
from sorter.core.errors import Fault, InputError
from sorter.core.line_status import LineStatus
from sorter.core.status import Status
from sorter.daemon.supervisor.storage import Storage
from sorter.grade.library import RecipeSummary
from sorter.ipc.command_socket import CommandRequest
from sorter.recipes.messages import RecipeState
from sorter.store.events import Changed, Described, Used

_LONGEST_NAME = 100
_ITEM_RANGE_G = (0.0001, 100_000)
_SAVED_WITHIN_S = 3.0
_MOST_UNSAVED = 200
_MOST_WAITING = 32

log = logging.getLogger("sorter")


class LotCommands:
    """A command is answered once it is on the disk, or with `lot_saved` false if that takes long."""

    def __init__(self, status: Callable[[], LineStatus], on_new_lot: Callable[[], None]) -> None:
        self._status, self._on_new_lot = status, on_new_lot
        self._waiting: list[tuple[CommandRequest, float]] = []
        self._uses: list[tuple[Used, int]] = []
        """The recipes whose items may still be on the way, each with the run's `seen` after its last."""
        self._seen, self._now_s = 0, 0.0

    def step(self, storage: Storage, now_s: float, status: Status, recipe: Used | None) -> None:
        counts, self._now_s = status.counts, now_s
        storage.add_time(status.state.value, status.fault)
        if recipe and counts.seen > self._seen:
            if self._uses and self._uses[-1][0] == recipe:
                self._uses.pop()
            else:
                storage.record(recipe)
            self._uses = [*self._still_on_the_way(counts), (recipe, counts.seen)]
        self._seen = counts.seen
        while self._waiting and (not storage.unsaved_lot_changes or now_s > self._waiting[0][1]):
            request, _ = self._waiting.pop(0)
            request.answer(self._status())

    def change(self, storage: Storage | None, request: CommandRequest, counts: Counts) -> None:
        if not storage:
            raise Fault("The daemon could not read its files, so it keeps no lots yet. See `sorter status`.")
        details = _details(request)
        self._check_is_open(storage, request.arguments.get("lot"))
        if request.command == "lot-start":
            self._begin(storage, counts)
            details = Described(details.name, details.operator or request.who, details.item_g)
        storage.record(details)
        told = ", ".join(f"{key} {value}" for key in details.__slots__ if (value := getattr(details, key)))
        log.info("%s said %s. %s", request.who, request.command, told)
        storage.record(Changed(request.who, request.command, None, told or None))
        if request.command == "lot-end":
            self._begin(storage, counts)
        self._waiting.append((request, self._now_s + _SAVED_WITHIN_S))

    def _check_is_open(self, storage: Storage, meant: object) -> None:
        """A caller may say which lot it means, so that a second tap on End does not end the next one."""
        lot, unsaved = storage.lot, storage.unsaved_lot_changes
        if meant is not None and (unsaved or not lot or meant != lot["id"]):
            raise Fault("That lot is no longer the open one, or a change to it is not yet saved. See `sorter lot`.")
        if unsaved >= _MOST_UNSAVED or len(self._waiting) >= _MOST_WAITING:
            raise Fault("Too many changes of lot are waiting to be saved. See the alarms in `sorter status`.")

    def _begin(self, storage: Storage, counts: Counts) -> None:
        storage.begin_lot(counts)
        self._on_new_lot()
        self._uses = self._still_on_the_way(counts)
        for recipe, _ in self._uses:
            storage.record(recipe)

    def _still_on_the_way(self, counts: Counts) -> list[tuple[Used, int]]:
        return [(recipe, seen) for recipe, seen in self._uses if seen > counts.seen - counts.on_the_way]


def in_use(state: RecipeState | None) -> Used | None:
    """In teach mode, no recipe grades."""
    return _as_used(state.in_force) if state and not state.teach_target else None


@lru_cache(maxsize=1)
def _as_used(recipe: RecipeSummary) -> Used:
    text_hash = hashlib.sha256(recipe.choice.text.encode(errors="replace")).hexdigest()[: len(recipe.model_key)]
    return Used(recipe.choice.name, text_hash, recipe.model, recipe.model_key, recipe.item_g)


def _details(request: CommandRequest) -> Described:
    given, (least_g, most_g) = request.arguments, _ITEM_RANGE_G
    item_g = given.get("item_g")
    if item_g is not None and (type(item_g) not in (int, float) or not least_g <= item_g <= most_g):
        raise InputError(f"The weight of a usual item must be a number of grams from {least_g} to {most_g}.")
    details = Described(_name(given.get("name"), "A lot's"), _name(given.get("operator"), "An operator's"), item_g)
    if request.command == "lot-start" and not details.name:
        raise InputError("Give the lot a name, as in: sorter lot start B-1042")
    if request.command == "lot-set" and details == Described():
        raise InputError("Give a name, an operator or the grams of an item, as in: sorter lot set --item-g 0.31")
    return details


def _name(typed: object, whose: str) -> str | None:
    name = unicodedata.normalize("NFC", typed).strip() if isinstance(typed, str) else typed
    if name is None or name == "":
        return None
    if not isinstance(name, str) or len(name) > _LONGEST_NAME:
        raise InputError(f"{whose} name must be text of at most {_LONGEST_NAME} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in name):
        raise InputError(f"{whose} name must be one line of text, with no tab or control character. Type it again.")
    return name
