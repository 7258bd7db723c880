"""A run that no model answered names none. Judged apart, such runs would make a configuration that always fails."""

from tygel.events.types import AGENT_KEYS, UNKNOWN, VERSION_KEYS
from tygel.store.counts import BUCKET_SECONDS
from tygel.store.database import Database
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import all_of, literal

LOOK_BACK = 6 * 3600
# A configuration with no model stands for itself if more than this share of its ended runs succeed.
MOST_SUCCESSES = 0.1

_OWNER = ", ".join(AGENT_KEYS)
_NAMELESS = f"model_version = {literal(UNKNOWN)}"
# A condition on `runs`.
MAY_BE_UNSERVED = f"{_NAMELESS} AND outcome != 'success'"
# After `join_hosts`: the configuration that a run is judged under, or NULL for its own. Hosts share by their runs.
HOST = "arrayElementOrNull(hosts, arrayFirstIndex(edge -> runs.run_key % greatest(host_runs, 1) < edge, host_edges))"


def holds_unserved(database: Database, runs: str) -> bool:
    """An agent that never names a model has none."""
    naming = f"({_OWNER}) IN (SELECT {_OWNER} FROM {CONFIGURATIONS.table} WHERE NOT {_NAMELESS})"
    return bool(database.value(f"SELECT 1 FROM runs WHERE {runs} AND {MAY_BE_UNSERVED} AND {naming} LIMIT 1"))


def join_hosts(start: int, end: int) -> str:
    """A host names a model, has every version that the run does name, and ran in the run's five minutes or last did."""
    counts = f"counts FINAL WHERE bucket >= {max(0, start - LOOK_BACK)} AND bucket < {end + BUCKET_SECONDS}"
    ended, spoilt = "runs - running", "failure_k + abstention_k + escalation_k + unknown_outcome_k"
    nameless = f"configuration_id IN (SELECT configuration_id FROM {CONFIGURATIONS.table} WHERE {_NAMELESS})"
    guests = f"""{_NAMELESS} AND configuration_id IN (
        SELECT configuration_id FROM {counts} AND {nameless} GROUP BY configuration_id
        HAVING sum({spoilt}) >= {1 - MOST_SUCCESSES} * sum({ended}))"""
    fits = all_of(f"(guest.{key} = host.{key} OR guest.{key} = {literal(UNKNOWN)})" for key in VERSION_KEYS)
    return f"""ASOF LEFT JOIN (
        WITH pairs AS (
            SELECT guest.configuration_id AS guest_id, host.configuration_id AS host_id, host.first_seen AS born
            FROM ({CONFIGURATIONS.members(guests)}) AS guest
            JOIN ({CONFIGURATIONS.members(f"NOT {_NAMELESS}")}) AS host USING ({_OWNER}) WHERE {fits}
        )
        SELECT guest_id, hosted_from, sum(size) AS host_runs, arraySort(groupArray((host_id, size))) AS shares,
            shares.1 AS hosts, arrayCumSum(shares.2) AS host_edges
        FROM (
            SELECT guest_id, host_id, bucket AS hosted_from, toUInt64(runs) AS size
            FROM (SELECT configuration_id, bucket, runs FROM {counts} AND runs > 0) AS counted
            JOIN pairs ON counted.configuration_id = pairs.host_id
            UNION ALL SELECT guest_id, host_id, toStartOfFiveMinutes(born), 1 FROM pairs
        ) GROUP BY guest_id, hosted_from
    ) AS hosting ON runs.configuration_id = hosting.guest_id AND runs.minute >= hosting.hosted_from"""
