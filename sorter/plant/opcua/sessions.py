"""Who may connect, and as whom. The users, their passwords and the limit on guessing are the console's."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto import permission_rules
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from starlette.exceptions import HTTPException

from sorter.config.plant import OpcUaOptions
from sorter.console.logins import Caller, Logins
from sorter.console.users import NOBODY, User

calling_user: ContextVar[User] = ContextVar("calling_user")
"""While a method runs. asyncua does not tell a method who called it."""


@dataclass
class _SessionUser(permission_rules.User):  # type: ignore[misc]
    """To asyncua, everyone may read and call, and nobody may change a node."""

    role: permission_rules.UserRole = permission_rules.UserRole.User
    name: str | None = None
    ours: User = NOBODY


class _Session(InternalSession):  # type: ignore[misc]
    async def call(self, params: list[ua.CallMethodRequest]) -> list[ua.CallMethodResult]:
        calling_user.set(self.user.ours if isinstance(self.user, _SessionUser) else NOBODY)
        results: list[ua.CallMethodResult] = await super().call(params)
        return results


class SessionServer(InternalServer):  # type: ignore[misc]
    def __init__(self, options: OpcUaOptions, logins: Logins) -> None:
        super().__init__(user_manager=self)
        self._options, self._logins, self._host = options, logins, ""
        self.max_connections = options.most_connections
        self.max_session_timeout_ms = max(1000 * options.idle_s, self.min_session_timeout_ms)

    def create_session(self, name: Any, user: Any = None, external: bool = False) -> InternalSession:
        """`name` is the client's address."""
        if external and not self._options.admits(name[0]):
            raise ServiceError(ua.StatusCodes.BadSecurityChecksFailed)
        return _Session(self, self.aspace, self.subscription_service, name, user or permission_rules.User(), external)

    def lookup_external_session(self, auth_token: ua.NodeId) -> None:
        """A session ends with its connection. asyncua's tokens count up, so another client could take one over."""

    def decrypt_user_token(self, isession: InternalSession, token: ua.UserNameIdentityToken) -> tuple[str, str]:
        """asyncua calls `get_user` next, but does not tell it the session."""
        self._host = isession.name[0]
        name, password = super().decrypt_user_token(isession, token)
        return name or "", password or ""

    def get_user(
        self, iserver: InternalServer, username: str | None, password: str | None, certificate: bytes | None
    ) -> _SessionUser | None:
        """Only an encrypted channel has a `certificate`. asyncua opens a plain one for anybody, for discovery."""
        if username is None or password is None:
            return _SessionUser() if self._options.anonymous else None
        if not certificate:
            raise ServiceError(ua.StatusCodes.BadSecurityModeInsufficient)
        login = self._logins.authenticate(Caller(self._host, at_panel=False), username, password)
        try:
            with ThreadPoolExecutor(1) as thread:  # Before 2.2, asyncua cannot await this.
                user = thread.submit(asyncio.run, login).result()
        except HTTPException:
            return None
        return _SessionUser(name=user.name, ours=user)
