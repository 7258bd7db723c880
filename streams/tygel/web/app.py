"""Puts the routes together."""

import logging
from collections.abc import Sequence
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import JSONResponse

from tygel.store.database import StoreError
from tygel.store.writer import WriterFull
from tygel.web import control, events, explain, gate, lists, metrics, otlp, probes
from tygel.web.services import Services

log = logging.getLogger(__name__)

ROUTERS = (
    gate.router,
    events.router,
    otlp.router,
    lists.router,
    explain.router,
    control.router,
    probes.router,
    metrics.router,
)


def create_app(services: Services, pages: Sequence[APIRouter] = ()) -> FastAPI:
    # The interactive docs would load scripts from a CDN.
    app = FastAPI(title="Tygel", version=version("tygel"), docs_url=None, redoc_url=None)
    app.state.services = services
    for router in (*ROUTERS, *pages):
        app.include_router(router)
    app.add_exception_handler(StoreError, _try_again)
    app.add_exception_handler(WriterFull, _try_again)
    return app


async def _try_again(request: Request, error: Exception) -> JSONResponse:
    log.warning("%s answered 503: %s", request.url.path, error)
    detail = str(error) if isinstance(error, WriterFull) else "ClickHouse is not available"
    return JSONResponse({"detail": f"{detail}; try again"}, 503, {"Retry-After": "2"})
