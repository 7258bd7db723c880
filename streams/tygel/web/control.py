"""The control chain, over HTTP."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Self

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field, model_validator

from tygel.clock import EPOCH, wall_clock
from tygel.events.fields import Time
from tygel.policy.values import Name
from tygel.reports.control.enforcement import AgentControls, Enforcement
from tygel.reports.control.obedience import Obedience, obedience_to, revocations
from tygel.reports.control.oversight import Oversight, oversight
from tygel.reports.control.run import RunStory, run_story
from tygel.web.caller import Caller
from tygel.web.lists import Reader
from tygel.web.problems import problems
from tygel.web.services import Monitor

router = APIRouter(prefix="/v1", tags=["control"])

NO_SUCH_RUN = "no run or incident that you may see has this id"


class Asked(BaseModel, extra="forbid"):
    agent: Name | None = None
    tenant: Name | None = None
    since: Time | None = Field(None, description="By default, a day before `until`.")
    until: Time | None = Field(None, description="By default, now.")

    @property
    def period(self) -> tuple[datetime, datetime]:
        until = datetime.fromisoformat(self.until) if self.until else wall_clock()
        return datetime.fromisoformat(self.since) if self.since else max(EPOCH, until - timedelta(days=1)), until

    def viewer(self, caller: Caller) -> Caller:
        """The caller, narrowed to what was asked for."""
        for key, name in (("agents", self.agent), ("tenants", self.tenant)):
            if name:
                allowed = getattr(caller, key)
                caller = replace(caller, **{key: frozenset({name} if allowed is None else {name} & allowed)})  # type: ignore[arg-type]
        return caller

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        since, until = self.period
        if since > until:
            raise ValueError("`since` is later than `until`")
        return self


class AskedOfCaps(Asked):
    trigger_id: Name | None = Field(None, description="Only this one, whenever it stood.")


class Controls(BaseModel):
    controls: list[AgentControls]


class Revocations(BaseModel):
    revocations: list[Obedience]


@router.get("/runs/{run_id:path}", responses=problems(404))
def tell_run(services: Monitor, caller: Reader, run_id: Annotated[Name, Path()]) -> RunStory:
    """The run's effective mandate, and a timeline across its parent and child runs. An incident's id will also do."""
    story = run_story(services.database, services.ledger.book, services.policy, caller, run_id)
    if not story:
        raise HTTPException(404, NO_SUCH_RUN)
    return story


@router.get("/controls")
def list_controls(services: Monitor, caller: Reader, asked: Annotated[Asked, Query()]) -> Controls:
    """Declared against enforced, for each agent, tool and check."""
    enforcement = Enforcement(services.database, services.policy, asked.viewer(caller), *asked.period)
    return Controls(controls=[enforcement.of(*agent) for agent in enforcement.standings])


@router.get("/revocations")
def list_revocations(services: Monitor, caller: Reader, asked: Annotated[AskedOfCaps, Query()]) -> Revocations:
    """Whether each cap that stood in the period was obeyed, and how long that took."""
    database, book, viewer = services.database, services.ledger.book, asked.viewer(caller)
    if asked.trigger_id:
        named = filter(None, [book.triggers.get(asked.trigger_id)])
        return Revocations(revocations=obedience_to(database, viewer, named))
    return Revocations(revocations=revocations(database, book, viewer, *asked.period))


@router.get("/oversight")
def tell_oversight(services: Monitor, caller: Reader, asked: Annotated[Asked, Query()]) -> Oversight:
    """Pending approvals, decision times, each approver's load, rubber-stamping, and time to recover."""
    return oversight(services.database, services.ledger.book, services.policy, asked.viewer(caller), *asked.period)
