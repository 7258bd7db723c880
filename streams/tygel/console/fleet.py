"""The fleet: blockers, changed mandates and the next step first, then rates, then every agent."""

from collections import Counter
from heapq import nlargest

from fastapi import Request, Response

from tygel.console.charts import chart_over, line_of
from tygel.console.page import Reader, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import attention_to, by_urgency
from tygel.console.words import runs_that
from tygel.reports.agents import Agent, agents_of, of_configurations, of_newest_configurations
from tygel.reports.configurations import STATES
from tygel.reports.period import PeriodName, period_of, rates_over, sums_of
from tygel.reports.threats import Threats
from tygel.store.sql import all_of, one_of
from tygel.web.lists import configurations_for
from tygel.web.services import Monitor

MOST_RELEASES = 3
# An agent that rests needs less of a reader's time than one that works.
_STATE_ORDER = sorted(STATES, key=lambda state: state == "idle")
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
    agents = agents_of(configurations_for(services, caller, {}, of_newest_configurations(visible)))
    standing = by_urgency(book.standing.values(), caller)
    if not agents and not standing:
        return render(request, "welcome.html", url=services.public_url, narrowed=caller.narrowed)

    caps = Counter(trigger.scope.get("agent") for trigger in standing if trigger.caps)

    def urgency(agent: Agent) -> tuple[object, ...]:
        return _STATE_ORDER.index(agent.worst.state), not caps[agent.name], agent.key

    listed = page_of(sorted((agent for agent in agents if q.casefold() in agent.name.casefold()), key=urgency), page)
    shown = period_of(database, visible, period, services.ledger.clock())
    on_page = all_of([visible, of_configurations(one_of("agent", {agent.name for agent in listed.rows}))])
    steps = rates_over(database, shown, on_page, _HEADLINE_METRICS, by=("agent", "environment"))
    releases = [release for agent in agents for release in agent.releases if release.changed]
    states = Counter(agent.worst.state for agent in agents)
    return render(
        request,
        "fleet.html",
        period=shown,
        q=q,
        attention=attention_to(standing, agents, book, caller),
        caps=caps,
        latest_releases=nlargest(MOST_RELEASES, releases, key=lambda release: release.configuration.first_seen),
        incidents=Threats(database, shown.start, caller.sql()).incidents("LIMIT 1"),
        states={state: states[state] for state in _STATE_ORDER if states[state]},
        sums=sums_of(rates_over(database, shown, visible, _HEADLINE_METRICS)[()]),
        agents=listed,
        agent_sums={agent.key: sums_of(steps[agent.key]) for agent in listed.rows},
        sparks={
            agent.key: chart_over(shown, runs_that("failure"), [line_of("failed", steps[agent.key], "failure")])
            for agent in listed.rows
        },
    )
