"""The evidence around decisions: evaluations, comparisons, canaries, draining runs and the audit."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from tygel.autonomy.decisions import Canary
from tygel.autonomy.scope import covers
from tygel.ledger.audit import HEAD_PATTERN, Audit, audit
from tygel.policy.values import Name
from tygel.reports.compare import Comparison, compare, sides_of
from tygel.reports.drain import Drain, drain_of
from tygel.reports.evaluations import Report, evaluation_reports
from tygel.store.record import Record, canary_record
from tygel.store.sql import within
from tygel.web.access import Caller, needs
from tygel.web.lists import Reader, trigger_for
from tygel.web.paging import Page, Paged
from tygel.web.problems import problems
from tygel.web.services import Monitor

router = APIRouter(prefix="/v1", tags=["assurance"])
Side = Annotated[str, Query(min_length=1, max_length=4096, examples=["hr-architect,prompt_version=p-7"])]


class EvaluationFilter(Paged, frozen=True):
    suite: Name | None = None
    suite_revision: Name | None = None
    dimension: Name | None = None


class Evaluations(Page):
    evaluations: list[Report]


class RunningCanary(BaseModel):
    scope: dict[str, str]
    limits: Canary
    so_far: Record


class Canaries(Page):
    canaries: list[RunningCanary]


@router.get("/evaluations")
def list_evaluations(services: Monitor, caller: Reader, asked: Annotated[EvaluationFilter, Query()]) -> Evaluations:
    """One result for each configuration, suite revision and dimension, with its slices. Old revisions stay."""
    wanted = within(asked.model_dump(include={"suite", "suite_revision", "dimension"}, exclude_none=True))
    reports = evaluation_reports(services.database, services.policy, asked.scope, f"{wanted} AND {caller.sql()}")
    placed = {"\0".join((*r.configuration.values(), r.suite, r.suite_revision, r.dimension)): r for r in reports}
    found, cursor = asked.page(sorted(placed.items()))
    return Evaluations(evaluations=found, next_cursor=cursor)


@router.get("/comparison", responses=problems(404))
def compare_two(services: Monitor, caller: Reader, a: Side, b: Side) -> Comparison:
    """Each side is an agent and `key=value` pairs, separated by commas. What `b` leaves out is as in `a`."""
    return compare(services.database, services.ledger.book, services.policy, *sides_of(a, b), caller.sql())


@router.get("/canaries")
def list_canaries(services: Monitor, caller: Reader, asked: Annotated[Paged, Query()]) -> Canaries:
    """The capped canaries that are running, and how much of their limits they have used."""
    placed = {
        "\0".join(map("=".join, promotion.scope.items())): (promotion.scope, promotion.canary)
        for promotion in services.ledger.book.canaries()
        if promotion.canary and covers(asked.scope, promotion.scope) and caller.covers(promotion.scope)
    }
    found, cursor = asked.page(sorted(placed.items()))
    timeout = services.policy.run_timeout
    running = [
        RunningCanary(scope=scope, limits=limits, so_far=canary_record(services.database, scope, limits, timeout))
        for scope, limits in found
    ]
    return Canaries(canaries=running, next_cursor=cursor)


@router.get("/triggers/{id}/drain", responses=problems(404))
def list_draining(id: str, services: Monitor, caller: Reader) -> Drain:
    """The runs that were in flight when this trigger revoked."""
    trigger = trigger_for(services, caller, id)
    return drain_of(services.database, services.policy, trigger, caller.sql())


@router.get("/audit")
def verify_ledger(
    services: Monitor,
    caller: Annotated[Caller, needs("read", whole_fleet=True)],
    head: Annotated[str | None, Query(pattern=HEAD_PATTERN, description="An earlier `head`, or `ledger_head`.")] = None,
) -> Audit:
    """Checks the whole ledger. Integrity, authorization and effect are separate claims."""
    return audit(services.ledger, services.database, head)
