"""The gate: what may this agent do now?"""

from datetime import datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel

from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import Level, Writes, writes_at
from tygel.autonomy.scope import SCOPE_KEYS
from tygel.clock import wall_clock
from tygel.web.access import Caller, needs
from tygel.web.services import Monitor

VALID_FOR = timedelta(seconds=10)

router = APIRouter(tags=["gate"])


class Autonomy(BaseModel):
    level: Level
    writes: Writes
    trigger_ids: list[str]
    sequence: int
    valid_until: datetime


@router.get("/v1/autonomy")
async def get_autonomy(
    agent: str, request: Request, services: Monitor, caller: Annotated[Caller, needs("gate")]
) -> Autonomy:
    book = services.ledger.book
    if book.policy is None:
        raise HTTPException(503, "the ledger is not loaded yet", {"Retry-After": "1"})
    sequence = book.sequence
    query: dict[str, str] = {key: value for key in SCOPE_KEYS if (value := request.query_params.get(key))}
    judged = verdict(book, query, stalled=services.stalled())
    return Autonomy(
        level=judged.level,
        writes=writes_at(judged.level),
        trigger_ids=judged.trigger_ids,
        sequence=sequence,
        valid_until=wall_clock() + VALID_FOR,
    )
