"""The fleet: blockers, changed mandates and the next step first, then rates, then every agent."""

from collections import Counter
from itertools import islice

from fastapi import Request, Response

from tygel.clock import wall_clock
from tygel.console.charts import chart_over, line_of
from tygel.console.page import Reader, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import by_urgency, level_changes, seen_configurations
from tygel.console.steps import steps_for
from tygel.reports.agents import Agent, agents_of, newest_configurations
from tygel.reports.configurations import STATES
from tygel.reports.period import PeriodName, period_of, rates_over, sums_of
from tygel.reports.reviews import reviews_owed
from tygel.store.sql import one_of
from tygel.web.services import Monitor

MOST_TRIGGERS, MOST_CHANGES = 5, 5
_HEADLINE_METRICS = ("failure", "override", "attack_success", "unverified", "unscanned")

router = page_router()


@router.get("/")
def fleet_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    period: PeriodName | None = None,
    q: str = "",
    page: PageNumber = 1,
) -> Response:
    database, book, visible = services.database, services.ledger.book, caller.sql_on_counts()
    agents = agents_of(seen_configurations(services, caller, newest_configurations(visible)))
    standing = by_urgency(book.standing.values(), caller)
    if not agents and not standing:
        return render(request, "welcome.html", url=services.public_url, narrowed=caller.narrowed)

    caps = Counter(trigger.scope.get("agent") for trigger in standing if trigger.caps)

    def urgency(agent: Agent) -> tuple[object, ...]:
        order = ("revoked", "blind", "drifting", "insufficient_evidence", "healthy", "idle")
        return order.index(agent.worst.state), not caps[agent.name], agent.key

    listed = page_of(sorted((agent for agent in agents if q.casefold() in agent.name.casefold()), key=urgency), page)
    shown = period_of(database, visible, period, wall_clock())
    named = one_of("agent", {agent.name for agent in listed.rows})
    on_page = f"{visible} AND configuration_id IN (SELECT configuration_id FROM configurations WHERE {named})"
    steps = rates_over(database, shown, on_page, _HEADLINE_METRICS, by=("agent", "environment"))
    states = Counter(agent.worst.state for agent in agents)
    return render(
        request,
        "fleet.html",
        period=shown,
        q=q,
        standing=standing,
        urgent=[(trigger, steps_for(trigger, book)) for trigger in standing[:MOST_TRIGGERS]],
        caps=caps,
        changes=list(islice(level_changes(book, caller), MOST_CHANGES)),
        reviews=[review for review in reviews_owed(book) if caller.covers(review.scope)],
        states={state: states[state] for state in STATES if states[state]},
        sums=sums_of(rates_over(database, shown, visible, _HEADLINE_METRICS)[()]),
        agents=listed,
        agent_sums={agent.key: sums_of(steps[agent.key]) for agent in listed.rows},
        sparks={
            agent.key: chart_over(shown, "Runs that failed", [line_of("failed", steps[agent.key], "failure")])
            for agent in listed.rows
        },
    )
