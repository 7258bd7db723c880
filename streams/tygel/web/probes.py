"""Probes for an orchestrator. They need no token."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tygel.web.services import Monitor

router = APIRouter(tags=["probes"])


class Probe(BaseModel):
    ok: bool
    problems: list[str]
    warnings: list[str] = []


@router.get("/healthz", responses={503: {"model": Probe}})
async def healthz(services: Monitor, response: Response) -> Probe:
    """Fails when only a restart will help."""
    return _answer(services.broken(), response, [])


@router.get("/readyz", responses={503: {"model": Probe}})
async def readyz(services: Monitor, response: Response) -> Probe:
    """Fails while this worker cannot store events or answer the gate."""
    return _answer(services.broken() + services.unready(), response, services.warnings())


def _answer(problems: list[str], response: Response, warnings: list[str]) -> Probe:
    response.status_code = 503 if problems else 200
    return Probe(ok=not problems, problems=problems, warnings=warnings)
