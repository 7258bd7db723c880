"""Deletes what arrived long ago. The ledger and the evaluations are kept for ever, so no cap or grant can change."""

from datetime import datetime, timedelta

from tygel.clock import EPOCH
from tygel.store.database import Database
from tygel.store.registry import CONFIGURATIONS, STRATA
from tygel.store.sql import literal, one_of

# Partitioned by day, each with the column that picks the day.
_DAILY = {"events": "arrived", "control_chains": "judged_at"}
_KEPT_AS_EVENTS = {"control_events": "arrived", "presence": "last_arrived"}
# Counts are made afresh from runs whenever a late run arrives, so these two must go together.
_KEPT_AS_COUNTS = {"runs": "arrived", "counts": "arrived", "activity": "last_arrived"}


def expire(database: Database, events_before: datetime, counts_before: datetime) -> bool:
    """Returns whether configurations or strata were forgotten, so that the judge should read its registries anew."""
    events_before, counts_before = _midnight(events_before), _midnight(min(counts_before, events_before))
    for table, column in _DAILY.items():
        days = f"SELECT _partition_id AS id FROM {table} GROUP BY id HAVING max({column}) < {literal(events_before)}"
        for day in database.rows(days):
            # A server otherwise refuses to drop a day of more than 50 GB.
            database.run(
                f"ALTER TABLE {table} DROP PARTITION ID {literal(day['id'])}", {"max_partition_size_to_drop": 0}
            )
    for tables, before in ((_KEPT_AS_EVENTS, events_before), (_KEPT_AS_COUNTS, counts_before)):
        for table, column in tables.items():
            _delete(database, table, f"{column} < {literal(before)}")
    forgotten, old = False, f"registered_at < {literal(counts_before)}"
    for dimension in (CONFIGURATIONS, STRATA):
        idle = f"{dimension.table} WHERE {dimension.id} NOT IN (SELECT member FROM {dimension.activity})"
        dead = _listed(database, dimension.id, f"{idle} GROUP BY {dimension.id} HAVING min({old})")
        forgotten |= _delete(database, dimension.table, f"{dead} AND {old}")
    if forgotten:
        tasks = f"SELECT cityHash64(agent, environment, task) FROM {STRATA.table}"
        _delete(database, "thresholds", _listed(database, "task_id", f"thresholds WHERE task_id NOT IN ({tasks})"))
    return forgotten


def _listed(database: Database, column: str, rows: str) -> str:
    """A mutation runs in the background, where the embedded engine cannot run a subquery."""
    return one_of(column, database.table(f"SELECT DISTINCT {column} FROM {rows}").column(0).to_pylist())


def _midnight(moment: datetime) -> datetime:
    """Deleting rewrites whole parts, so it is done for a day at a time."""
    return moment - (moment - EPOCH) % timedelta(days=1)


def _delete(database: Database, table: str, where: str) -> bool:
    found = bool(database.value(f"SELECT 1 FROM {table} WHERE {where} LIMIT 1"))
    if found:
        database.run(f"ALTER TABLE {table} DELETE WHERE {where}", {"mutations_sync": 1})
    return found
