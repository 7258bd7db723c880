"""One agent: its versions over time."""

from collections.abc import Mapping, Sequence

from fastapi import HTTPException, Request, Response

from tygel.autonomy.decisions import Canary
from tygel.autonomy.scope import Scope, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.console.charts import Chart, Mark, chart_over, line_of
from tygel.console.page import Reader, only, page_router, render
from tygel.console.paging import PageNumber, page_of
from tygel.console.standing import attention_to, by_urgency
from tygel.console.words import runs_that, short
from tygel.events.types import UNREPORTED, VERSION_KEYS
from tygel.reports.agents import Agent, Release, agents_of, of_configurations
from tygel.reports.evaluations import Report, evaluation_reports
from tygel.reports.period import Period, PeriodName, period_of, rates_over
from tygel.store.database import Row
from tygel.store.metrics import METRICS
from tygel.store.record import Record, canary_record
from tygel.store.sql import all_of, within
from tygel.web.access import Caller
from tygel.web.lists import configurations_for
from tygel.web.services import Monitor, Services

# The newest releases get a colour each. The older ones are drawn together, as one grey line.
TONES = ("c0", "c1", "c2", "c3", "c4", "c5")
MOST_MARKS = 20
_ALWAYS_CHARTED = ("failure", "override", "refusal")

Versions = tuple[str, ...]

router = page_router()


@router.get("/agent")
def agent_page(
    request: Request,
    services: Monitor,
    caller: Reader,
    name: str,
    environment: str = "",
    period: PeriodName | None = None,
    page: PageNumber = 1,
    evaluations: PageNumber = 1,
) -> Response:
    database, book, viewer = services.database, services.ledger.book, only(caller, name)
    agents = {agent.environment: agent for agent in agents_of(configurations_for(services, viewer, {"agent": name}))}
    environments = sorted(agents, key=lambda other: (other != UNREPORTED["environment"], other))
    environment = environment or next(iter(environments), UNREPORTED["environment"])
    agent = agents.get(environment)
    # Triggers on many agents at once count if they hold or flag this one.
    wider = {id for c in (agent.configurations if agent else ()) for id in (*c.trigger_ids, *c.alert_ids)}
    triggers = [
        trigger
        for trigger in by_urgency(book.triggers.values(), caller)
        if trigger.id in wider
        or (trigger.scope.get("agent"), trigger.scope.get("environment", environment)) == (name, environment)
    ]
    results = evaluation_reports(database, services.policy, {"agent": name}, viewer.sql())
    if not name or not (agents or triggers or results):
        raise HTTPException(404, "no agent that you may see has this name")

    where = all_of([viewer.sql_on_counts(), of_configurations(within({"agent": name, "environment": environment}))])
    shown = period_of(database, where, period, services.ledger.clock())
    steps = rates_over(database, shown, where, METRICS, by=VERSION_KEYS)
    releases = agent.releases if agent else []
    drawn = [release for release in releases if release.key in steps]
    return render(
        request,
        "agent.html",
        name=name,
        environment=environment,
        environments=environments,
        agent=agent,
        period=shown,
        attention=attention_to(triggers, [agent] if agent else [], book, viewer),
        releases=page_of(releases, page),
        canaries=_canaries(services, viewer, environment),
        unevaluated=_unevaluated(agent, results) if agent else [],
        evaluations=page_of(sorted(results, key=_recency), evaluations),
        tones={release.key: tone for release, tone in zip(drawn, TONES, strict=False)},
        charts=_charts(shown, drawn, steps, triggers),
    )


def _canaries(services: Services, viewer: Caller, environment: str) -> list[tuple[Scope, Canary, Record]]:
    return [
        (scope, canary, canary_record(services.database, scope, canary, services.policy.run_timeout))
        for scope, canary in ((promotion.scope, promotion.canary) for promotion in services.ledger.book.canaries())
        if canary and viewer.covers(scope) and scope.get("environment", environment) == environment
    ]


def _unevaluated(agent: Agent, results: Sequence[Report]) -> list[Scope]:
    """An older version's passes say nothing of the one that runs."""
    evaluated = [versions_of(result.configuration) for result in results if result.cases]
    running = (versions_of(vars(configuration)) for configuration in agent.running if configuration.runs)
    return [versions for versions in running if versions not in evaluated]


def _recency(result: Report) -> tuple[object, ...]:
    """One suite's dimensions are run together, so within the hour a failed blocker comes first."""
    return -(result.last_time.timestamp() // 3600), not (result.blocking and result.failed), not result.failed


def _charts(
    period: Period, releases: Sequence[Release], steps: Mapping[Versions, list[Row]], triggers: Sequence[Trigger]
) -> list[Chart]:
    """The metrics that a standing trigger is about come first."""
    newest, older = releases[: len(TONES)], releases[len(TONES) :]
    telling = [key for key in VERSION_KEYS if len({release.versions[key] for release in releases}) > 1]
    series = [
        (", ".join(f"{short(key)} {release.versions[key]}" for key in telling) or "all runs", steps[release.key], tone)
        for release, tone in zip(newest, TONES, strict=False)
    ]
    if older:
        series.append(("earlier versions", [step for release in older for step in steps[release.key]], "quiet"))
    flagged = [trigger.metric for trigger in triggers if trigger.status == "firing" and trigger.metric]
    counted = [name for name in METRICS if any(step[f"k_{name}"] for _, rows, _ in series for step in rows)]
    return [
        chart_over(
            period,
            runs_that(metric),
            [line_of(label, rows, metric, tone) for label, rows, tone in reversed(series)],
            [_mark(trigger) for trigger in triggers if trigger.caps or trigger.metric == metric][:MOST_MARKS][::-1],
        )
        for metric in dict.fromkeys((*flagged, *_ALWAYS_CHARTED, *counted))
    ]


def _mark(trigger: Trigger) -> Mark:
    return Mark(trigger.time, "revoked", "bad") if trigger.caps else Mark(trigger.time, "alert", "warn")
