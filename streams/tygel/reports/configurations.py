"""Each configuration with its counts, its effective level and its state."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from operator import itemgetter

from pydantic import BaseModel, Field

from tygel.autonomy.book import Book
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import Level
from tygel.autonomy.scope import configuration_of
from tygel.clock import wall_clock
from tygel.judge.presence.pulse import load_pulses
from tygel.policy.model import Policy
from tygel.reports.states import STATES, Assessor, State, owner_of
from tygel.store.counts import BUCKET_SECONDS, totals
from tygel.store.database import Database, Row
from tygel.store.metrics import METRICS
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import all_of, literal, one_of

__all__ = ["STATES", "Configuration", "Count", "State", "agents_from", "configurations"]

_keys_of = itemgetter(*CONFIGURATIONS.keys)
_NO_RUNS: Row = {"runs": 0, "running": 0, "metrics": {name: {"n": 0, "k": 0} for name in METRICS}}


class Count(BaseModel):
    n: int
    k: int


class Configuration(BaseModel):
    configuration_id: int | None = Field(None, exclude=True)
    agent: str
    environment: str
    agent_version: str
    model_version: str
    prompt_version: str
    tool_version: str
    policy_version: str
    data_version: str
    runtime_version: str
    runs: int
    level: Level
    state: State
    state_reason: str
    # The triggers that cap it, and the other standing ones that are about it.
    trigger_ids: list[str]
    alert_ids: list[str]
    metrics: dict[str, Count]
    first_seen: datetime
    last_seen: datetime
    # These two are its agent's, and None without heartbeats. Of `n` runs that the agent counted, `k` arrived.
    coverage: Count | None
    last_heard: datetime | None


def configurations(
    database: Database,
    book: Book,
    where: str = "true",
    *,
    policy: Policy | None = None,
    now: datetime | None = None,
    listed: str | None = None,
) -> list[Configuration]:
    """Those with runs in the `counts` that match `where`; or, if `listed` is given, those in `configurations` that
    match it, with runs or without. An agent that has only sent heartbeats gets a row with no runs."""
    policy, now = policy or Policy(), now or wall_clock()
    rows = totals(database, where) if listed is None else _listed(database, where, listed)
    _date_by_arrival(database, rows, now)
    if pulses := load_pulses(database):
        ran = {owner_of(row) for row in database.rows("SELECT DISTINCT agent, environment FROM configurations")}
        rows += [
            {
                **configuration_of(pulse.subject),
                **_NO_RUNS,
                "first_seen": pulse.first_sign,
                "last_seen": pulse.last_sign,
            }
            for owner, pulse in sorted(pulses.items())
            if owner not in ran
        ]
    assessor = Assessor(book, policy, now, pulses, rows)
    found = []
    for row in rows:
        configuration, pulse = configuration_of(row), pulses.get(owner_of(row))
        judged, alerts = verdict(book, configuration), assessor.alerts_on(configuration)
        state, reason = assessor.state_of(row, judged.trigger_ids, alerts)
        found.append(
            Configuration(
                **row,
                level=judged.level,
                state=state,
                state_reason=reason,
                trigger_ids=judged.trigger_ids,
                alert_ids=[alert.id for alert in alerts],
                coverage=Count(n=pulse.counted, k=pulse.received) if pulse and pulse.counted else None,
                last_heard=pulse.last_sign if pulse else None,
            )
        )
    return found


def agents_from(database: Database, first: str, size: int) -> Iterator[set[str]]:
    """The agents in order from `first` on, in groups that have more than `size` configurations after the first's."""
    group: set[str] = set()
    room = size
    for row in database.rows(
        f"""SELECT agent, uniqExact(configuration_id) AS size FROM (
            SELECT agent, configuration_id FROM configurations UNION ALL SELECT agent, 0 FROM presence
        ) WHERE agent >= {literal(first)} GROUP BY agent ORDER BY agent"""
    ):
        room -= row["size"] if group else 0
        group.add(row["agent"])
        if room < 0:
            yield group
            group, room = set(), size
    if group:
        yield group


def _date_by_arrival(database: Database, rows: list[Row], now: datetime) -> None:
    """One run dated a year ahead must not keep a silent configuration looking busy for a year."""
    horizon = now + timedelta(seconds=BUCKET_SECONDS)
    if not (ahead := [row for row in rows if row["last_seen"] > horizon]):
        return
    keys = ", ".join(CONFIGURATIONS.keys)
    registered = f"{CONFIGURATIONS.select()} WHERE last_seen > {literal(horizon)}"
    found = database.rows(
        f"""SELECT {keys}, maxIf(least(bucket + {BUCKET_SECONDS}, arrived) AS at, at <= {literal(horizon)}) AS seen
        FROM counts JOIN ({registered}) AS registered USING configuration_id GROUP BY {keys}"""
    )
    seen = {_keys_of(row): row["seen"] for row in found}
    for row in ahead:
        row["first_seen"] = min(row["first_seen"], now)
        row["last_seen"] = min(now, max(row["first_seen"], seen.get(_keys_of(row), now)))


def _listed(database: Database, where: str, listed: str) -> list[Row]:
    registered = database.rows(CONFIGURATIONS.select(listed) + " ORDER BY agent, environment, first_seen")
    chosen = one_of("configuration_id", [row["configuration_id"] for row in registered])
    counted = {_keys_of(row): row for row in totals(database, all_of([where, chosen]))}
    return [row | counted.get(_keys_of(row), _NO_RUNS) for row in registered]
