"""What a scope has run: the evidence that people's decisions rest on."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain

from pydantic import BaseModel

from tygel.autonomy.decisions import Canary
from tygel.autonomy.scope import Scope, configuration_of, covers, frozen
from tygel.autonomy.trigger import Trigger
from tygel.events.columns import LATEST_TIME
from tygel.events.types import CONFIGURATION_KEYS
from tygel.store.database import Database, Row
from tygel.store.fold import WITH_PRECEDENCE, reported
from tygel.store.metrics import METRICS
from tygel.store.progress import unread_by
from tygel.store.registry import OVERFLOW, FirstSeen, configurations_of
from tygel.store.sql import literal, one_of, within
from tygel.store.tally import TALLY

MOST_UNFOLDED = 1_000
MOST_STOPS = 1_000_000


class Record(BaseModel):
    """Counts of finished runs."""

    runs: int
    failure: int
    unknown_outcome: int
    unscanned: int
    injection: int
    attack_success: int


def canary_record(database: Database, scope: Scope, canary: Canary, longest_run: timedelta) -> Record:
    """The runs that were reported since the canary started, for the tenants that it admits."""
    admitted = one_of("tenant", canary.tenants) if canary.tenants else "true"
    return record_of(database, f"{runs_of(scope, canary.starts_at - longest_run)} AND {admitted}", canary.starts_at)


def record_of(database: Database, where: str, arrived_since: datetime) -> Record:
    counts = ", ".join(f"countIf({METRICS[name].k}) AS {name}" for name in Record.model_fields if name in METRICS)
    [row] = database.rows(
        f"""SELECT count() AS runs, {counts} FROM runs FINAL
        WHERE {where} AND arrived >= {literal(arrived_since)} AND outcome != 'running'"""
    )
    return Record(**row)


def runs_of(scope: Scope, started_since: datetime) -> str:
    """A condition on `runs`. A run is not tied to one tool, so that key narrows nothing."""
    keys = within({key: value for key, value in scope.items() if key != "tool"})
    return f"{keys} AND minute >= toStartOfMinute({literal(started_since)})"


def stops_reported(database: Database, triggers: Iterable[Trigger]) -> set[str]:
    """The ids of the triggers under which a run of their scope reported an autonomy refusal or a denied action."""
    keys = (*CONFIGURATION_KEYS, "tenant")
    stop = "(type = 'refusal' AND kind = 'autonomy' OR type = 'action' AND result = 'denied')"
    stops: dict[str, list[Row]] = {}
    for row in database.rows(
        f"""SELECT {", ".join(keys)}, tool, arraySort(groupArray(time)) AS times
        FROM (SELECT run_id, tool, time FROM events WHERE {stop} ORDER BY time DESC LIMIT {MOST_STOPS}) AS stops
        JOIN (
            SELECT run_id, {", ".join(keys)} FROM runs FINAL WHERE run_key IN (SELECT run_key FROM events WHERE {stop})
        ) AS stopped USING run_id GROUP BY ALL"""
    ):
        stops.setdefault(row["agent"], []).append(row)

    def was_obeyed(trigger: Trigger) -> bool:
        rows = stops.get(trigger.scope["agent"], []) if "agent" in trigger.scope else chain(*stops.values())
        since, until = trigger.decided_at, trigger.closed_at or LATEST_TIME
        return any(
            covers(trigger.scope, row) and bisect_left(row["times"], since) < bisect_right(row["times"], until)
            for row in rows
        )

    return {trigger.id for trigger in triggers if was_obeyed(trigger)}


def known_configurations(database: Database, agent: str) -> list[dict[str, str]]:
    """Oldest first."""
    return [c for c, _ in reported_configurations(database, {agent})[agent] if OVERFLOW not in c.values()]


def reported_configurations(database: Database, agents: set[str]) -> FirstSeen:
    """As `configurations_of`, and also those whose runs have been acknowledged but not yet folded."""
    if not agents:
        return {}
    # Read before the registered ones, so that a fold between the two reads hides nothing.
    unfolded = unread_by(database, TALLY)
    theirs = f"type = 'agent_run' AND has({literal(agents)}, agent)"
    rows = database.rows(
        f"""SELECT {", ".join(f"sent_{key}" for key in CONFIGURATION_KEYS)}, min(first) AS first_seen FROM (
            {WITH_PRECEDENCE}
            SELECT {", ".join(f"{reported(key)} AS sent_{key}" for key in CONFIGURATION_KEYS)},
                min(ifNull(started_at, time)) AS first
            FROM events WHERE {theirs} AND run_key IN (SELECT run_key FROM events WHERE {unfolded.sql} AND {theirs})
            GROUP BY agent, run_id
        ) GROUP BY ALL ORDER BY first_seen LIMIT {MOST_UNFOLDED} BY sent_agent"""
    )
    found = configurations_of(database, agents)
    registered = {frozen(configuration) for known in found.values() for configuration, _ in known}
    for row in rows:
        configuration = configuration_of({key: row[f"sent_{key}"] for key in CONFIGURATION_KEYS})
        if frozen(configuration) not in registered:
            found[configuration["agent"]].append((configuration, row["first_seen"]))
    return found
