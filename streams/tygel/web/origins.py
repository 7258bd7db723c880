"""Keeps other sites' pages away. A browser would lend them its place on loopback, and the console's cookie."""

from functools import lru_cache
from urllib.parse import urlsplit

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tygel.loopback import is_loopback
from tygel.web.services import Services

_SET_BY_PROXIES = ("forwarded", "x-forwarded-for", "x-real-ip")


def is_local(headers: Headers) -> bool:
    """The request was made to this machine by name, and no proxy says that it brought it from elsewhere."""
    return _names_loopback(headers.get("host", "")) and not any(name in headers for name in _SET_BY_PROXIES)


class SameOrigin:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app = app
        self._services = services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["method"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (JSONResponse({"detail": refusal}, 403) if refusal else self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> str | None:
        host, public = headers.get("host", "").lower(), urlsplit(self._services.public_url).netloc.lower()
        # A page that has pointed its own name at 127.0.0.1 is the same origin to the browser, but it has no token.
        known_host = host == public or _names_loopback(host)
        if self._services.on_loopback and not known_host and "authorization" not in headers:
            return "this server is not known by that host name; use 127.0.0.1, or set TYGEL_PUBLIC_URL"
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        followed_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        foreign_site = site in ("cross-site", "same-site") and not followed_link
        foreign_origin = origin and site != "same-origin" and origin.lower().partition("://")[2] not in (host, public)
        return "a page on another origin may not call this server" if foreign_site or foreign_origin else None


@lru_cache(64)
def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname)
    except ValueError:
        return False
