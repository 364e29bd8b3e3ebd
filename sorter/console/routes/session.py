"""Logging in and out."""

from fastapi import APIRouter, Request, Response

from sorter.console.access import Anyone, TheLanguage, cookie_name
from sorter.console.logins import Logins
from sorter.console.routes.bodies import Body, reply
from sorter.console.routes.page import VERSION

router = APIRouter(prefix="/api")


class Credentials(Body):
    name: str
    password: str


@router.get("/session")
async def session(request: Request, person: Anyone) -> Response:
    """The caller's `name` and `role`, the line's `title`, `has_users`, and the page's `version`."""
    state = request.app.state
    known = {"title": state.options.title, "has_users": state.logins.has_users, "version": VERSION}
    return reply({"name": person.name, "role": person.role.name} | known)


@router.get("/catalogue")
async def catalogue(request: Request, t: TheLanguage) -> Response:
    """The page's `messages`, with the line's own words for its codes, and all the `languages`. Here `language` may be
    several codes with commas, the most wanted first."""
    codes = {code: [words] for code, words in t.line_messages.items() if " " not in code}
    languages = [{"code": each.code, "name": each.name} for each in request.app.state.languages.by_code.values()]
    texts = {"messages": {**codes, **t.texts}, "plural_forms": t.plural_forms}
    return reply({"code": t.code, "locale": t.locale, "languages": languages, **texts})


@router.post("/login")
async def login(body: Credentials, request: Request) -> Response:
    """Starts a session, and sets its cookie."""
    logins: Logins = request.app.state.logins
    user = await logins.authenticate(request.scope["caller"], body.name, body.password)
    logins.close_session(request.cookies.get(name := cookie_name(request), ""))
    response, secure = reply({"name": user.name, "role": user.role.name}), request.scope["scheme"] == "https"
    response.set_cookie(name, logins.open_session(user), secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/logout")
async def logout(request: Request) -> Response:
    """Ends the cookie's session."""
    request.app.state.logins.close_session(request.cookies.get(name := cookie_name(request), ""))
    (response := reply({})).delete_cookie(name)
    return response
