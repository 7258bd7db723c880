"""Pages on runs, mandates and human control."""

from collections import Counter
from typing import Annotated

from fastapi import HTTPException, Query, Request, Response

from tygel.clock import wall_clock
from tygel.console.page import Reader, only, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.events.fields import MAX_TEXT
from tygel.policy.control import CHECKS, ControlRule
from tygel.reports.control.enforcement import Enforcement
from tygel.reports.control.obedience import revocations
from tygel.reports.control.oversight import oversight
from tygel.reports.control.run import run_story
from tygel.reports.period import PeriodName, period_of
from tygel.web.control import NO_SUCH_RUN
from tygel.web.services import Monitor

router = page_router()


@router.get("/control")
def control_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    agent: str = "",
    period: PeriodName | None = None,
    page: PageNumber = 1,
    pending: PageNumber = 1,
    approvers: PageNumber = 1,
    caps: PageNumber = 1,
) -> Response:
    database, book, policy, viewer = services.database, services.ledger.book, services.policy, only(caller, agent)
    now = wall_clock()
    shown = period_of(database, viewer.sql_on_counts(), period, now)
    # Runs may have stopped while approvals and caps go on, so the period always reaches the present.
    people = oversight(database, book, policy, viewer, shown.start, now)
    obedience = revocations(database, book, viewer, shown.start, now)
    enforcement = Enforcement(database, policy, viewer, shown.start, now)
    agents = page_of(list(enforcement.standings), page)
    return render(
        request,
        "control.html",
        agent=agent,
        period=shown,
        judged=bool(policy.rules_of(ControlRule)),
        hasty_below=policy.control.hasty_below.total_seconds(),
        people=people,
        pending=page_of(people.pending, pending),
        approvers=page_of(people.approvers, approvers),
        obedience=obedience,
        caps=page_of(obedience, caps),
        checks=CHECKS,
        standings=Counter(enforcement.standings.values()),
        agents=agents,
        matrix=[enforcement.of(*key) for key in agents.rows],
    )


@router.get("/run")
def run_page(
    request: Request, services: Monitor, caller: Reader, id: Annotated[str, Query(min_length=1, max_length=MAX_TEXT)]
) -> Response:
    story = run_story(services.database, services.ledger.book, services.policy, caller, id)
    if not story:
        raise HTTPException(404, NO_SUCH_RUN)
    return render(request, "run.html", story=story, run=story.run)
