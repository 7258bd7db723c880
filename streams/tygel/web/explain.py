"""A trigger's story, and a proposed policy."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from tygel.autonomy.levels import Level
from tygel.events.types import VERSION_KEYS
from tygel.reports.proposal import NoTraffic, propose
from tygel.reports.story import Story, story_of
from tygel.web.access import Caller, needs
from tygel.web.lists import Reader, configurations_for, trigger_for
from tygel.web.problems import problems
from tygel.web.services import Monitor

router = APIRouter(prefix="/v1", tags=["explain"])


class Proposal(BaseModel):
    # YAML
    policy: str


@router.get("/triggers/{trigger_id}/story", responses=problems(404))
def tell_story(services: Monitor, caller: Reader, trigger_id: str) -> Story:
    """The trigger, the runs around it, and what else happened to its agent."""
    trigger = trigger_for(services, caller, trigger_id)
    return story_of(services.database, services.ledger.book, services.policy, trigger, caller.sql_on_counts())


@router.get("/policy/proposal", responses=problems(404))
def propose_policy(
    services: Monitor,
    caller: Annotated[Caller, needs("read", whole_fleet=True)],
    level: Level | None = None,
    pin: Annotated[list[str] | None, Query()] = None,
) -> Proposal:
    """Grants and limits that fit the stored traffic. It changes nothing.

    `level` goes to sound configurations. `pin` names the version keys that grants may state.
    """
    if not set(pin or ()) <= set(VERSION_KEYS):
        raise HTTPException(422, f"`pin` takes {', '.join(VERSION_KEYS)}")
    seen = configurations_for(services, caller, {})
    try:
        return Proposal(policy=propose(services.database, services.ledger.book, seen, level, pin or VERSION_KEYS))
    except NoTraffic as error:
        raise HTTPException(404, str(error)) from None
