"""The configurations and strata that are judged apart, bounded so that no sender can exhaust memory."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from tygel.clock import EPOCH
from tygel.events.types import AGENT_KEYS, CONFIGURATION_KEYS
from tygel.store.database import Database
from tygel.store.fold import STRATUM_KEYS
from tygel.store.sql import literal

OVERFLOW = "(overflow)"
_AGENT_OVERFLOW_ID = "cityHash64(agent, environment)"
_FLEET_OVERFLOW_ID = 0

FirstSeen = dict[str, list[tuple[dict[str, str], datetime]]]
"""Each agent's configurations, with the start of their first run, oldest first."""


@dataclass(frozen=True)
class Dimension:
    table: str
    id: str
    keys: tuple[str, ...]

    @property
    def registered(self) -> str:
        return f"{self.id} IN (SELECT {self.id} FROM {self.table})"

    @property
    def bounded_id(self) -> str:
        """For a row of `runs`: its own id if that is registered, else its agent's overflow, else the fleet's."""
        known = f"(SELECT {self.id} FROM {self.table})"
        return (
            f"multiIf(runs.{self.id} IN {known}, runs.{self.id}, "
            f"{_AGENT_OVERFLOW_ID} IN {known}, {_AGENT_OVERFLOW_ID}, {_FLEET_OVERFLOW_ID})"
        )

    def select(self, where: str = "true") -> str:
        columns = ", ".join((self.id, *self.keys))
        return (
            f"SELECT {columns}, min(first_seen) AS first_seen, max(last_seen) AS last_seen "
            f"FROM {self.table} WHERE {where} GROUP BY {columns}"
        )


CONFIGURATIONS = Dimension("configurations", "configuration_id", CONFIGURATION_KEYS)
STRATA = Dimension("strata", "stratum_id", STRATUM_KEYS)


class Registry:
    """The judge's copy of one dimension. `members` maps an id to its keys."""

    def __init__(self, database: Database, dimension: Dimension, per_agent: int, in_all: int) -> None:
        self.dimension = dimension
        self.members: dict[int, dict[str, str]] = {}
        self.first_seen: dict[int, datetime] = {}
        self._database = database
        self._per_agent, self._in_all = per_agent, in_all
        self._sizes: Counter[str] = Counter()
        for row in database.rows(dimension.select()):
            self._add(row[dimension.id], {key: row[key] for key in dimension.keys}, row["first_seen"])

    def admit(self, changed: str) -> dict[str, datetime]:
        """Registers what the runs matching `changed` belong to. Returns when each agent last overflowed."""
        overflowed: dict[str, datetime] = {}
        unknown = f"{changed} AND NOT moved AND NOT {self.dimension.registered}"
        admitted = []
        for row in self._database.rows(self._candidates(unknown)):
            keys = {key: row[key] for key in self.dimension.keys}
            member, agent = row["member"], row["agent"]
            if member not in self.members and len(self.members) >= self._in_all:
                member, agent, keys = _FLEET_OVERFLOW_ID, OVERFLOW, dict.fromkeys(keys, OVERFLOW)
            elif member not in self.members and self._sizes[agent] >= self._per_agent:
                member, keys = row["overflow"], {k: v if k in AGENT_KEYS else OVERFLOW for k, v in keys.items()}
            if member != row["member"]:
                overflowed[agent] = max(row["last"], overflowed.get(agent, EPOCH))
            self._add(member, keys, row["first"])
            admitted.append((member, row["first"]))
        if admitted:
            self._register(dict(reversed(admitted)))
        self._note_seen(changed)
        return overflowed

    def _candidates(self, unknown: str) -> str:
        """Earliest first. One more than an agent has room for is enough to know that it overflowed."""
        keys = ", ".join(self.dimension.keys)
        return f"""
            SELECT {self.dimension.id} AS member, {_AGENT_OVERFLOW_ID} AS overflow, {keys},
                min(started) AS first, max(started) AS last
            FROM runs WHERE {unknown} GROUP BY member, {keys}
            ORDER BY first, member LIMIT {self._per_agent + 1} BY agent, environment LIMIT {2 * self._in_all + 1}"""

    def _register(self, admitted: dict[int, datetime]) -> None:
        dimension, firsts = self.dimension, list(admitted.values())
        keys = {key: [self.members[member][key] for member in admitted] for key in dimension.keys}
        times = {"first_seen": firsts, "last_seen": firsts, "last_arrived": [self._database.now()] * len(firsts)}
        ids = pa.array(list(admitted), pa.uint64())
        self._database.insert(dimension.table, pa.table({dimension.id: ids, **keys, **times}))

    def _note_seen(self, changed: str) -> None:
        dimension, columns = self.dimension, ", ".join((self.dimension.id, *self.dimension.keys))
        seen = self._database.table(
            f"""SELECT {columns}, any(first) AS first_seen, any(last) AS last_seen, any(latest) AS last_arrived,
                any(first) < min(known.first_seen) AS is_earlier
            FROM {dimension.table} AS known JOIN (
                SELECT {dimension.bounded_id} AS member, min(started) AS first, max(started) AS last,
                    max(arrived) AS latest
                FROM runs WHERE {changed} AND NOT moved GROUP BY member
            ) AS touched ON {dimension.id} = member GROUP BY {columns}"""
        )
        # A judge that was being replaced may have registered a member after this one read the table.
        marked = zip(seen[dimension.id].to_pylist(), seen["is_earlier"].to_pylist(), strict=True)
        news = pa.array([bool(earlier) or member not in self.members for member, earlier in marked], pa.bool_())
        for row in seen.filter(news).to_pylist():
            self._add(row[dimension.id], {key: row[key] for key in dimension.keys}, row["first_seen"])
        if seen.num_rows:
            self._database.insert(dimension.table, seen.drop_columns("is_earlier"))

    def _add(self, member: int, keys: dict[str, str], first_seen: datetime) -> None:
        if member not in self.members:
            self.members[member] = keys
            self._sizes[keys["agent"]] += 1
        self.first_seen[member] = min(first_seen, self.first_seen.get(member, first_seen))


def configurations_of(database: Database, agents: set[str]) -> FirstSeen:
    found: FirstSeen = {agent: [] for agent in agents}
    if agents:
        for row in database.rows(CONFIGURATIONS.select(f"has({literal(agents)}, agent)") + " ORDER BY first_seen"):
            found[row["agent"]].append(({key: row[key] for key in CONFIGURATION_KEYS}, row["first_seen"]))
    return found
