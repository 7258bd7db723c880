"""How many of the runs that an agent has counted for itself reached Tygel."""

from datetime import datetime, timedelta

from tygel.clock import EPOCH
from tygel.judge.presence.pulse import ENVIRONMENT, Owner
from tygel.store.database import Database
from tygel.store.sql import literal

# How far ahead a sender's clock may be before its runs are no longer found.
_SKEW = timedelta(days=1)


def coverage_between(database: Database, since: datetime, until: datetime) -> dict[Owner, tuple[int, int]]:
    """Runs counted and runs received, between each agent's first and last `runs_total` in this time.

    A counter that falls has restarted from zero. What an instance counted before its first heartbeat here is left out,
    so lost runs can be overlooked at a restart, but are never invented.
    """
    rows = database.rows(
        f"""WITH counters AS (
            SELECT agent, {ENVIRONMENT} AS place, min(time) AS opens, max(time) AS closes,
                arrayMap(beat -> beat.2, arraySort(groupArray((time, assumeNotNull(runs_total))))) AS totals,
                arraySum(arrayMap((total, step) -> if(step < 0, total, step), totals, arrayDifference(totals))) AS runs
            FROM events
            WHERE type = 'heartbeat' AND runs_total IS NOT NULL AND time BETWEEN {literal(since)} AND {literal(until)}
            GROUP BY agent, place, instance
        ), claims AS (
            SELECT agent, place, min(opens) AS first, max(closes) AS last, toUInt64(least(sum(runs), 1e18)) AS counted
            FROM counters GROUP BY agent, place HAVING counted > 0
        )
        SELECT claims.agent AS agent, place, counted,
            uniqCombined64If(20)(run_key, seen_at >= first AND seen_at <= last) AS received
        FROM (
            SELECT agent, environment, run_key, seen_at FROM runs
            WHERE folded_at >= {literal(max(EPOCH, since - _SKEW))} AND seen_at >= {literal(since)} AND NOT moved
        ) AS reported RIGHT JOIN claims ON reported.agent = claims.agent AND reported.environment = claims.place
        GROUP BY agent, place, counted"""
    )
    return {(row["agent"], row["place"]): (row["counted"], min(row["counted"], row["received"])) for row in rows}
