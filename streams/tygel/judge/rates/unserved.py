"""A run that no model answered names none. Judged apart, such runs would make a configuration that always fails.

So they are judged with a host: a configuration that names a model, has every version that they do name, and ran in
their five minutes or was the last to. How a run ended has no say in this, or the host's rate would be skewed.
"""

from tygel.events.types import AGENT_KEYS, UNKNOWN, VERSION_KEYS
from tygel.store.counts import BUCKET_SECONDS
from tygel.store.database import Database
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import all_of, literal

# When no host has run for this many seconds, the agent has stopped naming its model.
LOOK_BACK = 6 * 3600
NAMELESS = f"model_version = {literal(UNKNOWN)}"
# After `join_hosts`: a run's host, or NULL. Several hosts share in proportion to their own runs.
HOST = f"""arrayElementOrNull(hosts, arrayFirstIndex(
    edge -> runs.minute - hosted_from <= {LOOK_BACK} AND runs.run_key % greatest(host_runs, 1) < edge, host_edges))"""
_OWNER = ", ".join(AGENT_KEYS)


def holds_unserved(database: Database, runs: str) -> bool:
    """An agent that never names a model has none."""
    naming = f"({_OWNER}) IN (SELECT {_OWNER} FROM {CONFIGURATIONS.table} WHERE NOT {NAMELESS})"
    return bool(database.value(f"SELECT 1 FROM runs WHERE {runs} AND {NAMELESS} AND {naming} LIMIT 1"))


def join_hosts(start: int, end: int) -> str:
    until = f"bucket < {end + BUCKET_SECONDS}"
    active = f"SELECT configuration_id FROM counts WHERE bucket >= {start - start % BUCKET_SECONDS} AND {until}"
    fits = all_of(f"(guest.{key} = host.{key} OR guest.{key} = {literal(UNKNOWN)})" for key in VERSION_KEYS)
    return f"""ASOF LEFT JOIN (
        SELECT guest_id, bucket AS hosted_from, sum(runs) AS host_runs,
            arraySort(groupArray((host_id, runs))) AS shares, shares.1 AS hosts, arrayCumSum(shares.2) AS host_edges
        FROM (
            SELECT configuration_id AS host_id, bucket, runs FROM counts FINAL
            WHERE bucket >= {max(0, start - LOOK_BACK - BUCKET_SECONDS)} AND {until} AND runs > 0
        ) AS counted JOIN (
            SELECT guest.configuration_id AS guest_id, host.configuration_id AS host_id
            FROM ({CONFIGURATIONS.members(f"{NAMELESS} AND configuration_id IN ({active})")}) AS guest
            JOIN ({CONFIGURATIONS.members(f"NOT {NAMELESS}")}) AS host USING ({_OWNER}) WHERE {fits}
        ) AS pairs USING host_id GROUP BY guest_id, hosted_from
    ) AS hosting ON runs.configuration_id = hosting.guest_id AND runs.minute >= hosting.hosted_from"""
