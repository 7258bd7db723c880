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
MOST_ALIASES = 20_000
_OWNER = ", ".join(AGENT_KEYS)
_NEVER = 1 << 40


class Hosting:
    """It takes a join, so it is `needed` only once an agent that names models has had a run without one."""

    def __init__(self, database: Database, history: str) -> None:
        """`history` is a condition on `runs`."""
        self.needed = False
        self._database, self._history = database, history
        # When each agent's alias was first answered. One that never is, such as a misspelt one, has no host.
        self._answered: dict[int, int] = {}

    def note(self, runs: str, any_nameless: bool) -> None:
        if any_nameless and not self.needed:
            naming = f"({_OWNER}) IN (SELECT {_OWNER} FROM {CONFIGURATIONS.table} WHERE NOT {NAMELESS})"
            if self._database.value(f"SELECT 1 FROM runs WHERE {runs} AND {NAMELESS} AND {naming} LIMIT 1"):
                self.needed, runs = True, self._history
        if not self.needed:
            return
        for row in self._database.rows(
            f"""SELECT cityHash64({_OWNER}, requested_model) AS alias, min(toInt64(started)) AS first
            FROM runs WHERE {runs} AND NOT {NAMELESS} AND NOT moved GROUP BY alias LIMIT {MOST_ALIASES}"""
        ):
            if row["alias"] in self._answered or len(self._answered) < MOST_ALIASES:
                self._answered[row["alias"]] = min(row["first"], self._answered.get(row["alias"], _NEVER))

    @property
    def host(self) -> str:
        """After `join_hosts`: a run's host, or NULL. Several hosts share in proportion to their own runs."""
        aliases = f"CAST('{list(self._answered)}', 'Array(UInt64)')"
        firsts = f"CAST('{list(self._answered.values())}', 'Array(Int64)')"
        # An agent whose served runs name no alias may have been answered under any.
        answered = " OR ".join(
            f"toInt64(started) >= transform(cityHash64({_OWNER}, {alias}), {aliases}, {firsts}, toInt64({_NEVER}))"
            for alias in ("requested_model", "''")
        )
        hosted = f"runs.minute - hosted_from <= {LOOK_BACK} AND (requested_model = '' OR {answered})"
        place = "arrayFirstIndex(edge -> runs.run_key % greatest(host_runs, 1) < edge, host_edges)"
        return f"if({hosted}, arrayElementOrNull(hosts, {place}), NULL)"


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
