"""What every request passes first: it is for this host, from no other site's page, and not too large.

Checking Host stops a name that is rebound to this computer. Checking Origin and Sec-Fetch-Site, and taking no forms,
stops another site's page from sending a command. The page cannot be framed, and makes only text nodes, under a
Content-Security-Policy that forbids all else.
"""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sorter.config.console import ConsoleOptions
from sorter.console.logins import Caller

LARGEST_BODY = 100_000

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data", "text/plain")
_BY_PROXY = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'; "
    "require-trusted-types-for 'script'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    """`uploads` gives the paths that may take more than `LARGEST_BODY`, and how much."""

    def __init__(self, app: ASGIApp, options: ConsoleOptions, uploads: dict[str, int]) -> None:
        self._app, self._uploads, self._names = app, uploads, {"localhost", *options.names}
        if not ip_address(options.address).is_loopback:
            self._names |= {own := socket.gethostname().lower(), f"{own}.local"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    sent.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        host, peer = _host_of(headers), (scope.get("client") or ("",))[0]
        if refusal := self._refusal(scope, headers, host):
            return await JSONResponse({"error": refusal[1]}, refusal[0])(scope, receive, send_guarded)
        at_panel = _is_local(peer) and _is_local(host) and not any(name in headers for name in _BY_PROXY)
        scope["caller"] = Caller(peer, at_panel)
        return await self._app(scope, receive, send_guarded)

    def _refusal(self, scope: Scope, headers: Headers, host: str) -> tuple[int, str] | None:
        own_address = _address((scope.get("server") or ("",))[0])
        if not (host in self._names or _is_local(host) or (own_address and _address(host) == own_address)):
            return 421, "The console does not go by that name. Use its IP address, or add the name to console.names."
        reads = scope["method"] in ("GET", "HEAD")
        follows_a_link = reads and scope["path"] == "/"
        if not follows_a_link and _is_from_elsewhere(headers):
            return 403, "Another site's page may not use the console."
        if "transfer-encoding" in headers:
            return 411, "Send the body with a Content-Length."
        if int(headers.get("content-length", 0)) > (limit := self._uploads.get(scope["path"], LARGEST_BODY)):
            return 413, f"That is over the limit of {limit:,} bytes."
        if not reads and headers.get("content-type", "").lower().lstrip().startswith(_FORMS):
            return 415, "A form is not taken. Send JSON, with the header Content-Type: application/json."
        return None


def _is_from_elsewhere(headers: Headers) -> bool:
    """A browser sets both headers, and no page can. Another port of this computer is elsewhere too."""
    origin, host = headers.get("origin"), headers.get("host", "").lower()
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return True
    return headers.get("sec-fetch-site", "none") not in ("none", "same-origin")


def _host_of(headers: Headers) -> str:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{(given := headers.get('host', ''))}")).netloc == given and "@" not in given:
            return (parts.hostname or "").removesuffix(".")
    return ""


def _address(text: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(text)
        return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
    return None


def _is_local(host: str) -> bool:
    return host == "localhost" or bool((address := _address(host)) and address.is_loopback)
