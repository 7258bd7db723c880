"""Reads the fleet's metrics from the ledger and the store, in a bounded number of series."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from heapq import nlargest

from prometheus_client import Metric

from tygel import telemetry
from tygel.autonomy.advice import level_change
from tygel.autonomy.book import Book
from tygel.autonomy.levels import RUNG
from tygel.autonomy.trigger import Trigger
from tygel.deliver.outbox import undelivered
from tygel.policy.model import Policy
from tygel.reports.configurations import STATES, Configuration, configurations
from tygel.store.attribution import count_unattributed
from tygel.store.database import Database
from tygel.store.metrics import METRICS
from tygel.store.sql import literal

MOST_TRIGGERS = 100
MOST_AGENTS = 250
OTHERS = ("(other)", "(other)")
RECENT, RECENT_INCIDENTS = timedelta(hours=1), timedelta(hours=24)
RATES = ("failure", "override", "refusal", "injection", "attack_success", "unknown_outcome", "unverified", "unscanned")
# A run is usually reported when it ends, after its other events.
UNATTRIBUTED_AFTER, UNATTRIBUTED_FOR = timedelta(minutes=5), timedelta(minutes=10)

Labels = tuple[str, ...]


def of_ledger(book: Book, now: datetime) -> Iterator[Metric]:
    """From memory. A ledger that is not loaded yet gives nothing, rather than a reassuring zero."""
    if not book.policy:
        return
    standing = list(book.standing.values())
    yield telemetry.LEDGER_SEQUENCE.of({(): book.sequence})
    yield telemetry.LEDGER_HEAD.of({(book.head,): book.sequence})
    yield telemetry.POLICY.of({(book.policy.digest,): 1})
    yield telemetry.TRIGGERS_STANDING.of(Counter((trigger.rule, _response(trigger)) for trigger in standing))
    shown = nlargest(MOST_TRIGGERS, standing, key=lambda trigger: (trigger.caps, trigger.decided_at))
    yield telemetry.TRIGGER_TIME.of({_labels(trigger): trigger.decided_at.timestamp() for trigger in shown})
    announcements = book.announcements
    waiting: dict[Labels, int] = {(name,): undelivered(book, name) for name in book.policy.receivers}
    yield telemetry.UNDELIVERED.of(waiting)
    yield telemetry.OLDEST_UNDELIVERED.of(
        {name: max(0, (now - announcements[-n].time).total_seconds()) if n else 0 for name, n in waiting.items()}
    )


def of_store(database: Database, book: Book, policy: Policy, now: datetime) -> Iterator[Metric]:
    """Blocks on ClickHouse."""
    fleet = configurations(
        database, book, f"bucket >= {literal(now - policy.history)}", policy=policy, now=now, listed="true"
    )
    yield telemetry.CONFIGURATIONS.of(Counter((c.level, c.state) for c in fleet))
    agents = _current_by_agent(fleet)
    yield telemetry.AGENT_LEVEL.of({agent: min(RUNG[c.level] for c in its) for agent, its in agents.items()})
    yield telemetry.AGENT_STATE.of({(*agent, STATES[_worst(its)]): 1 for agent, its in agents.items()})
    releases = {(c.agent, c.environment): c.first_seen.timestamp() for c in sorted(fleet, key=lambda c: c.first_seen)}
    yield telemetry.AGENT_RELEASE.of({agent: releases[agent[0], agent[1]] for agent in agents.keys() & releases.keys()})
    yield from _recent_rates(database, set(agents), now)
    incidents = database.rows(
        f"SELECT kind, count() AS n FROM v_incidents WHERE time > {literal(now - RECENT_INCIDENTS)} "
        f"AND time <= {literal(now)} GROUP BY kind"
    )
    yield telemetry.RECENT_INCIDENTS.of({(row["kind"],): row["n"] for row in incidents})
    until = now - UNATTRIBUTED_AFTER
    yield telemetry.UNATTRIBUTED.of({(): count_unattributed(database, until - UNATTRIBUTED_FOR, until)})


def _current_by_agent(fleet: list[Configuration]) -> dict[Labels, list[Configuration]]:
    """Those that are not idle, else the last to run. Past the bound, the agents that do best are one."""
    by_agent = defaultdict[Labels, list[Configuration]](list)
    for configuration in sorted(fleet, key=lambda c: c.last_seen):
        by_agent[configuration.agent, configuration.environment].append(configuration)
    current = {agent: [c for c in its if c.state != "idle"] or its[-1:] for agent, its in by_agent.items()}
    bounded = defaultdict[Labels, list[Configuration]](list)
    ranked = sorted(current, key=lambda agent: (min(_worst(current[agent]), STATES.index("idle")), agent))
    for place, agent in enumerate(ranked):
        bounded[agent if place < MOST_AGENTS else OTHERS] += current[agent]
    return bounded


def _recent_rates(database: Database, named: set[Labels], now: datetime) -> Iterator[Metric]:
    sums = ", ".join(
        f"sum({name}_k) AS k_{name}, sum({'runs' if METRICS[name].n == 'true' else f'{name}_n'}) AS n_{name}"
        for name in RATES
    )
    runs, k, n = Counter[Labels](), Counter[Labels](), Counter[Labels]()
    for row in database.rows(
        f"SELECT toString(agent) AS name, toString(environment) AS place, sum(runs) AS total, {sums} FROM v_rates "
        f"WHERE time > {literal(now - RECENT)} AND time <= {literal(now)} GROUP BY name, place"
    ):
        agent = (row["name"], row["place"]) if (row["name"], row["place"]) in named else OTHERS
        runs[agent] += row["total"]
        for name in RATES:
            k[*agent, name] += row[f"k_{name}"]
            n[*agent, name] += row[f"n_{name}"]
    yield from (telemetry.RECENT_RUNS.of(runs), telemetry.RECENT_K.of(k), telemetry.RECENT_N.of(n))


def _worst(some: list[Configuration]) -> int:
    return min(STATES.index(configuration.state) for configuration in some)


def _response(trigger: Trigger) -> str:
    return trigger.response if trigger.enforced else "observe"


def _labels(trigger: Trigger) -> Labels:
    agent, environment = (trigger.scope.get(key, "") for key in ("agent", "environment"))
    told = (level_change(trigger), ", ".join(trigger.suspects), trigger.url or "")
    return trigger.id, trigger.rule, _response(trigger), agent, environment, *told
