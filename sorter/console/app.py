"""Gathers the routes, and turns errors into replies."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp

from sorter.config.console import ConsoleOptions
from sorter.console.access import language_of
from sorter.console.guard import Guard
from sorter.console.line import ConsoleLine
from sorter.console.logins import Logins
from sorter.console.routes import lots, page, recipes, rules, running, seeing, session, teaching
from sorter.core.catalogues import Languages
from sorter.core.errors import Fault, InputError

_ROUTERS = (
    running.router,
    seeing.router,
    session.router,
    page.router,
    recipes.router,
    rules.router,
    teaching.router,
    lots.router,
)


def make_app(line: ConsoleLine, options: ConsoleOptions, logins: Logins, languages: Languages) -> ASGIApp:
    app = FastAPI(title="sorter", openapi_url=None, redirect_slashes=False)
    app.state.line, app.state.options, app.state.logins = line, options, logins
    app.state.languages = languages
    for router in _ROUTERS:
        app.include_router(router)
    for kind in (HTTPException, RequestValidationError, InputError, Fault, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    return Guard(app, options, teaching.UPLOADS)


async def _explain(request: Request, error: Exception) -> JSONResponse:
    status, text, headers = 400 if isinstance(error, InputError) else 409, str(error), {}
    if isinstance(error, HTTPException):
        status, text, headers = error.status_code, error.detail, dict(error.headers or {})
    elif isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))[:80]}: {each['msg']}." for each in error.errors()[:5])
        status, text = 400, " ".join(problems)
    elif isinstance(error, OSError):
        status, text = 500, f"{error.filename or 'The disk'}: {error.strerror}."
    if status == 401 and not request.headers.get("user-agent", "").startswith("Mozilla"):
        headers["WWW-Authenticate"] = 'Basic realm="sorter", charset="UTF-8"'  # A browser would cover Stop with a box.
    language = await language_of(request, request.query_params.get("language", ""))
    return JSONResponse({"error": language.message(text).encode(errors="replace").decode()}, status, headers)
