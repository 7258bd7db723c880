"""How the API says no: always `{"detail": <a sentence>}`, which never quotes the request's values."""

import logging
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tygel.autonomy.scope import BadScope
from tygel.ledger.requests import NotFound, Refused
from tygel.spelling import unknown_name
from tygel.store.database import StoreError, StoreUnreachable
from tygel.store.writer import WriterFull

log = logging.getLogger(__name__)

MAX_CAUSES = 5
_MEANINGS = {
    400: "The request cannot be read.",
    401: "No token, or one that is not known.",
    403: "The token lacks the role or does not cover the scope, or the request came from another site.",
    404: "Nothing has that name or id.",
    408: "The body took too long to arrive.",
    409: "The decision was refused. `missing` lists all that stands in its way.",
    413: "The request is too large.",
    415: "The Content-Type is not supported.",
    422: "A parameter or field is wrong.",
    503: "Try again after `Retry-After` seconds.",
}


class Problem(BaseModel):
    detail: str
    missing: list[str] | None = None


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


def refuse_unknown_parameters(request: Request, known: list[str]) -> None:
    """Ignoring a misspelt parameter would answer a wider question than the one asked."""
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, unknown_name("parameter", name, known))


def answer_problems(app: FastAPI) -> None:
    @app.exception_handler(StoreError)
    @app.exception_handler(WriterFull)
    async def try_again(request: Request, error: Exception) -> JSONResponse:
        # An outage is logged once, where it is found, and not for each request that it turns away.
        level = logging.DEBUG if isinstance(error, StoreUnreachable | WriterFull) else logging.WARNING
        log.log(level, "%r answered 503: %s", request.url.path, error)
        detail = error.public if isinstance(error, StoreError) else str(error)
        return JSONResponse({"detail": f"{detail}; try again"}, 503, {"Retry-After": "2"})

    @app.exception_handler(Refused)
    async def refused(request: Request, error: Refused) -> JSONResponse:
        return JSONResponse({"detail": str(error), "missing": error.missing}, 409)

    @app.exception_handler(NotFound)
    async def not_found(request: Request, error: NotFound) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 404)

    @app.exception_handler(BadScope)
    async def bad_scope(request: Request, error: BadScope) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        return JSONResponse({"detail": "; ".join(map(_cause, error.errors()[:MAX_CAUSES]))}, 422)


def _cause(details: dict[str, Any]) -> str:
    if details["type"] == "json_invalid":
        return "the body is not valid JSON"
    place = ".".join(str(part)[:64] for part in details["loc"][1:] if part != "[key]") or details["loc"][0]
    if place == "body" and details["type"] in ("missing", "model_attributes_type"):
        return "the body should be a JSON object, sent as application/json"
    return f"{place}: {details['msg'].removeprefix('Value error, ')}".encode(errors="replace").decode()
