"""Who is who: passwords, sessions, and the limit on guessing. Only `read_users` runs outside the server's loop."""

import asyncio
import hmac
import logging
import math
import secrets
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from sorter.config.console import ConsoleOptions
from sorter.console.users import LONGEST_NAME, NOBODY, Role, User, key_of, load_users
from sorter.core.alarms import NO_LOGINS, Alarm
from sorter.core.errors import InputError

FREE_GUESSES, NEXT_GUESS_S = 5, 30.0
SHIFT_S = 12 * 3600.0

_SESSIONS_EACH = 50
_MOST_REMEMBERED = 2000
_MOST_WAITING = 8

log = logging.getLogger("sorter")


class Caller(NamedTuple):
    address: str
    at_panel: bool
    """On this computer, and not by way of a proxy."""


class Logins:
    def __init__(self, path: Path, options: ConsoleOptions, clock: Callable[[], float] = time.monotonic) -> None:
        self._path, self._options, self._clock = path, options, clock
        self._users: dict[str, User] = {}
        self._sessions: dict[str, tuple[User, float]] = {}
        self._authenticated: dict[bytes, User] = {}
        """By a digest of the caller, the name and the password, so that a script is not hashed at each request."""
        self._pepper = secrets.token_bytes(32)
        self._guesses = _RateLimit()
        self._hasher, self._waiting = ThreadPoolExecutor(1, "scrypt"), 0
        self.alarms: list[Alarm] = []
        self.has_users = True

    def read_users(self) -> None:
        """A file that cannot be read lets nobody in. It is never taken for one with no users."""
        try:
            self._users, self.alarms = load_users(self._path), []
        except InputError as error:
            self._users, self.alarms = {}, [NO_LOGINS(problem=error)]
        self.has_users = bool(self._users or self.alarms)

    @property
    def panel_role(self) -> Role:
        """Of someone at the panel who has not logged in."""
        return Role[self._options.panel_role or ("viewer" if self.has_users else "technician")]

    async def authenticate(self, caller: Caller, name: str, password: str) -> User:
        """Guesses count against the caller and against the name. Those from afar cannot lock the panel out."""
        key, now_s = key_of(name)[: 4 * LONGEST_NAME], self._clock()
        digest = hmac.digest(self._pepper, ascii((caller, key, password)).encode(), "sha256")
        self._guesses.spend(caller, now_s)
        user = self._users.get(key, NOBODY)
        if self._authenticated.get(digest) != user:
            self._guesses.spend(account := (key, caller.at_panel), now_s)
            if not await self._check(user, password):
                log.warning("A wrong password for %s came from %s.", user.name or "an unknown name", caller.address)
                raise HTTPException(401, "That name or password is wrong.")
            self._guesses.refund(account)
            self._authenticated = dict([*self._authenticated.items(), (digest, user)][-_MOST_REMEMBERED:])
        self._guesses.refund(caller)
        return user

    async def _check(self, user: User, password: str) -> bool:
        if self._waiting >= _MOST_WAITING:
            raise HTTPException(429, "Too many are logging in. Try again.", {"Retry-After": "2"})
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._hasher.submit(user.has_password, password))
        finally:
            self._waiting -= 1

    def open_session(self, user: User) -> str:
        """A viewer's does not run out, as that may be a screen on a wall."""
        own = [token for token, (owner, _) in self._sessions.items() if owner.name == user.name]
        for token in own[: 1 - _SESSIONS_EACH]:
            del self._sessions[token]
        token = secrets.token_urlsafe(32)
        self._sessions[token] = user, math.inf if user.role is Role.viewer else self._clock() + SHIFT_S
        return token

    def close_session(self, token: str) -> None:
        self._sessions.pop(token, None)

    def user_of(self, token: str) -> User | None:
        """A change of the user's password or role ends their sessions."""
        user, ends_s = self._sessions.get(token, (NOBODY, 0))
        return user if self.is_current(user) and self._clock() < ends_s else None

    def is_current(self, user: User) -> bool:
        return self._users.get(key_of(user.name)) == user


class _RateLimit:
    """Each guess is paid for before it is checked, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._clear_at_s: dict[Hashable, float] = {}

    def spend(self, key: Hashable, now_s: float) -> None:
        if len(self._clear_at_s) > _MOST_REMEMBERED:
            self._clear_at_s = dict(sorted(self._clear_at_s.items(), key=lambda each: each[1])[_MOST_REMEMBERED // 2 :])
        clear_at_s = max(self._clear_at_s.get(key, now_s), now_s) + NEXT_GUESS_S
        if (wait_s := math.ceil(clear_at_s - now_s - FREE_GUESSES * NEXT_GUESS_S - 1e-6)) > 0:
            raise HTTPException(
                429, f"Too many wrong passwords. Try again in {wait_s} s.", {"Retry-After": f"{wait_s}"}
            )
        self._clear_at_s[key] = clear_at_s

    def refund(self, key: Hashable) -> None:
        if key in self._clear_at_s:
            self._clear_at_s[key] -= NEXT_GUESS_S
