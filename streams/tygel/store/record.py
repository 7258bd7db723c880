"""What a scope has run: the evidence that people's decisions rest on."""

from datetime import datetime, timedelta

from pydantic import BaseModel

from tygel.autonomy.scope import Scope, configuration_of
from tygel.events.types import CONFIGURATION_KEYS
from tygel.store.database import Database
from tygel.store.fold import WITH_PRECEDENCE, reported
from tygel.store.metrics import METRICS
from tygel.store.registry import OVERFLOW, configurations_of
from tygel.store.sql import literal, within

MOST_UNFOLDED = 1_000
# Inserts become visible a little out of order.
_OVERLAP = timedelta(minutes=1)


class Record(BaseModel):
    """Counts of finished runs."""

    runs: int
    failure: int
    unknown_outcome: int
    unscanned: int
    injection: int
    attack_success: int


def record_of(database: Database, scope: Scope, started_since: datetime, arrived_since: datetime) -> Record:
    counts = ", ".join(f"countIf({METRICS[name].k}) AS {name}" for name in Record.model_fields if name in METRICS)
    [row] = database.rows(
        f"""SELECT count() AS runs, {counts} FROM runs FINAL
        WHERE {runs_of(scope, started_since)} AND arrived >= {literal(arrived_since)} AND outcome != 'running'"""
    )
    return Record(**row)


def runs_of(scope: Scope, started_since: datetime) -> str:
    """A condition on `runs`. A run is not tied to one tool, so that key narrows nothing."""
    keys = within({key: value for key, value in scope.items() if key != "tool"})
    return f"{keys} AND minute >= toStartOfMinute({literal(started_since)})"


def known_configurations(database: Database, agent: str) -> list[dict[str, str]]:
    """Oldest first, with those whose runs have been acknowledged but not yet folded."""
    mine = f"agent = {literal(agent)}"
    # Read before the registered ones, so that a fold between the two reads hides nothing.
    unfolded = database.rows(
        f"""SELECT {", ".join(f"sent_{key}" for key in CONFIGURATION_KEYS)} FROM (
            {WITH_PRECEDENCE}
            SELECT {", ".join(f"{reported(key)} AS sent_{key}" for key in CONFIGURATION_KEYS)}, min(time) AS first
            FROM events WHERE type = 'agent_run' AND {mine}
                AND arrived + {literal(_OVERLAP)} >= (SELECT max(last_arrived) FROM configurations WHERE {mine})
            GROUP BY run_id
        ) GROUP BY ALL ORDER BY min(first) LIMIT {MOST_UNFOLDED}"""
    )
    known = [c for c, _ in configurations_of(database, {agent})[agent] if OVERFLOW not in c.values()]
    known += [configuration_of({key: row[f"sent_{key}"] for key in CONFIGURATION_KEYS}) for row in unfolded]
    return list({tuple(configuration.values()): configuration for configuration in known}.values())
