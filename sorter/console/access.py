"""What a route asks for: the line, and a caller with a role."""

import base64
from collections.abc import Awaitable, Callable
from typing import Annotated, NamedTuple

from fastapi import Depends, Request
from starlette.exceptions import HTTPException

from sorter.console.line import ConsoleLine
from sorter.console.logins import Caller, Logins
from sorter.console.users import Role
from sorter.core.catalogues import Languages
from sorter.core.language import ENGLISH, Language

_MOST_LANGUAGES = 12


class Person(NamedTuple):
    """`name` is None for someone who has not logged in."""

    name: str | None
    role: Role

    @property
    def who(self) -> str:
        """As the store records it."""
        return f"{self.name} (console)" if self.name else "the panel"


def cookie_name(request: Request) -> str:
    """Browsers keep one set of cookies for all of a host's ports."""
    return f"sorter-{request.scope['server'][1]}"


async def identify(request: Request) -> Person:
    logins: Logins = request.app.state.logins
    caller: Caller = request.scope["caller"]
    if (given := request.headers.get("authorization")) is not None:
        user = await logins.authenticate(caller, *_name_and_password(given))
        return Person(user.name, user.role)
    least = logins.panel_role if caller.at_panel else Role.none
    if known := logins.user_of(request.cookies.get(cookie_name(request), "")):
        return Person(known.name, max(known.role, least))
    return Person(None, least)


def _name_and_password(authorization: str) -> tuple[str, str]:
    scheme, _, encoded = authorization.partition(" ")
    try:
        name, password = base64.b64decode(encoded if scheme.lower() == "basic" else "").decode().split(":", 1)
    except ValueError:
        raise HTTPException(401, "Give a name and a password by HTTP Basic authentication.") from None
    return name, password


def require(person: Person, role: Role, refusal: str) -> Person:
    if person.role < role:
        raise HTTPException(403 if person.name else 401, refusal)
    return person


def _at_least(role: Role, refusal: str) -> Callable[[Request], Awaitable[Person]]:
    async def admit(request: Request) -> Person:
        return require(await identify(request), role, refusal)

    return admit


async def _line(request: Request) -> ConsoleLine:
    line: ConsoleLine = request.app.state.line
    return line


async def language_of(request: Request, language: str = "") -> Language:
    """`language` is one code or several, the most wanted first. The header Accept-Language changes nothing."""
    languages: Languages = request.app.state.languages
    return languages.choose(language.split(",")[:_MOST_LANGUAGES]) if language else ENGLISH


# These are coroutines so that they need none of the threads, which may all be busy when Stop is pressed.
Anyone = Annotated[Person, Depends(identify)]
Viewer = Annotated[Person, Depends(_at_least(Role.viewer, "Log in first."))]
Operator = Annotated[Person, Depends(_at_least(Role.operator, "Log in as an operator to do that."))]
Technician = Annotated[Person, Depends(_at_least(Role.technician, "Log in as a technician to do that."))]
TheLanguage = Annotated[Language, Depends(language_of)]
TheLine = Annotated[ConsoleLine, Depends(_line)]
