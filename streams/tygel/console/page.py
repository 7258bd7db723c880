"""What every page shares: the templates, the headers, and errors that a person can read."""

import logging
from collections.abc import Callable, Coroutine
from dataclasses import replace
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from tygel.autonomy.levels import LEVELS, writes_at
from tygel.clock import rfc3339, wall_clock
from tygel.console.links import LINKS, link
from tygel.console.steps import settle_command
from tygel.console.words import FILTERS, visible
from tygel.events.types import VERSION_KEYS
from tygel.reports.period import PERIODS
from tygel.store.database import StoreError
from tygel.web.access import COOKIE, Caller, needs
from tygel.web.services import Services

log = logging.getLogger(__name__)

Reader = Annotated[Caller, needs("read")]
SIGN_IN = "signin.html"

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

templates = Environment(
    loader=PackageLoader("tygel.console"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=visible,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(FILTERS, rfc3339=rfc3339)
templates.globals.update(LINKS, LEVELS=LEVELS, PERIODS=PERIODS, VERSION_KEYS=VERSION_KEYS)
templates.globals.update(writes_at=writes_at, settle_command=settle_command)


def only(caller: Caller, agent: str) -> Caller:
    """The caller's view of one agent, or of all theirs if none is named."""
    return replace(caller, agents=frozenset(filter(caller.covers_agent, [agent]))) if agent else caller


def render(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    """Templates also get `here(**changes)`: this page's address with some of its query changed."""
    path = request.url.path.removeprefix(request.scope.get("root_path", "")).removeprefix("/")

    def here(**changes: object) -> str:
        return link(path or "./", **{**request.query_params, **changes})

    shared = {
        "root": "../" * path.count("/") or "./",
        "here": here,
        "now": wall_clock(),
        "signed_in": COOKIE in request.cookies,
        # Only a reader is told how Tygel is doing.
        "troubles": _troubles(request.app.state.services) if status == HTTPStatus.OK and template != SIGN_IN else [],
    }
    return HTMLResponse(templates.get_template(template).render({**shared, **context}), status, HEADERS)


def _troubles(services: Services) -> list[str]:
    """Why what a page shows may not be the whole truth."""
    damaged = "the ledger was changed, or has another key; run `tygel audit verify`"
    return [*services.warnings(), *([damaged] if services.ledger.book.damaged else [])]


class _Page(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def answer_or_explain(request: Request) -> Response:
            try:
                return await answer(request)
            except HTTPException as error:
                return _problem(request, error.status_code, error.detail)
            except RequestValidationError as error:
                causes = (f"{found['loc'][-1]}: {found['msg'].lower()}" for found in error.errors())
                return _problem(request, HTTPStatus.BAD_REQUEST, "; ".join(causes))
            except StoreError as error:
                log.warning("%s answered 503: %s", request.url.path, error)
                return _problem(request, HTTPStatus.SERVICE_UNAVAILABLE, error.public)

        return answer_or_explain


def _problem(request: Request, status: int, cause: str) -> HTMLResponse:
    if status == HTTPStatus.UNAUTHORIZED:
        page = render(request, SIGN_IN, status, cause="")
        page.headers["WWW-Authenticate"] = "Bearer"
        return page
    return render(request, "problem.html", status, heading=HTTPStatus(status).phrase, cause=cause)


def page_router() -> APIRouter:
    """Its routes answer an `HTTPException`, a bad query or a `StoreError` with a page."""
    return APIRouter(route_class=_Page, include_in_schema=False)
