"""Puts the routes together."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.telemetry import TelemetryConfig

from tygel.policy.access import ROLES
from tygel.web import assurance, control, decisions, events, explain, export, gate, lists, metrics, ofrep, otlp, probes
from tygel.web.access import Keyring, needs
from tygel.web.origins import SameOrigin
from tygel.web.problems import answer_problems, problems
from tygel.web.services import Services

# Routes are tried in order, so the busiest come first.
GUARDED = (gate, ofrep, events, otlp, lists, decisions, assurance, explain, export, control, metrics)
# FastAPI's own spans and logs could carry off parts of a request.
_NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def create_app(services: Services, pages: Sequence[APIRouter] = ()) -> FastAPI:
    # FastAPI's own reference needs no token, and its interactive pages would load scripts from a CDN.
    app = FastAPI(title="Tygel", version=version("tygel"), openapi_url=None, telemetry=_NO_TELEMETRY)
    app.state.services = services
    app.state.keyring = Keyring(services.policy, services.owner_token)
    for module in GUARDED:
        app.include_router(module.router, responses=problems(401, 403, 422, 503))
    for router in (probes.router, *pages):
        app.include_router(router)

    @app.get("/openapi.json", include_in_schema=False, dependencies=[needs(*ROLES)])
    def reference() -> dict[str, Any]:
        return app.openapi()

    app.add_middleware(SameOrigin, services=services)
    answer_problems(app)
    return app
