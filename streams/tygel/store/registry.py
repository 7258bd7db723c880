"""The configurations and strata that are judged apart, bounded so that no sender can exhaust memory."""

from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from tygel.clock import EPOCH
from tygel.events.columns import TIMESTAMP
from tygel.events.types import AGENT_KEYS, CONFIGURATION_KEYS
from tygel.store.database import Database
from tygel.store.fold import STRATUM_KEYS
from tygel.store.numbering import Numbering
from tygel.store.sql import literal

OVERFLOW = "(overflow)"
_AGENT_OVERFLOW_ID = "cityHash64(agent, environment)"
FLEET_OVERFLOW_ID = 0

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
            f"{_AGENT_OVERFLOW_ID} IN {known}, {_AGENT_OVERFLOW_ID}, {FLEET_OVERFLOW_ID})"
        )

    @property
    def activity(self) -> str:
        return f"activity WHERE dimension = '{self.table}'"

    def members(self, where: str = "true") -> str:
        """Gives the id, the keys and `first_seen`."""
        columns = ", ".join((self.id, *self.keys))
        return f"SELECT {columns}, min(first_seen) AS first_seen FROM {self.table} WHERE {where} GROUP BY {columns}"

    def select(self, where: str = "true") -> str:
        """Gives `last_seen` too, which takes a join."""
        return f"""SELECT {", ".join((self.id, *self.keys))}, first_seen, greatest(first_seen, latest) AS last_seen
            FROM ({self.members(where)}) AS members
            LEFT JOIN (SELECT member, max(last_seen) AS latest FROM {self.activity} GROUP BY member) AS active
            ON {self.id} = member"""


CONFIGURATIONS = Dimension("configurations", "configuration_id", CONFIGURATION_KEYS)
STRATA = Dimension("strata", "stratum_id", STRATUM_KEYS)


class Registry:
    """The judge's copy of one dimension."""

    def __init__(self, database: Database, dimension: Dimension, per_agent: int, in_all: int) -> None:
        self.dimension = dimension
        self.members = Numbering()
        # The agents that have an overflow member. The fleet's is that of the agent OVERFLOW.
        self.overflowing: set[str] = set()
        self._database = database
        self._per_agent, self._in_all = per_agent, in_all
        self._load()

    @property
    def registered(self) -> str:
        """As the dimension's, for runs that have been admitted. It costs nothing until something overflows."""
        return self.dimension.registered if self.overflowing else "true"

    @property
    def bounded_id(self) -> str:
        """Likewise."""
        return self.dimension.bounded_id if self.overflowing else f"runs.{self.dimension.id}"

    def admit(self, changed: str) -> tuple[dict[str, datetime], pa.Table]:
        """Registers what the runs matching `changed` belong to.

        Returns when each agent last overflowed, and rows for `activity`.
        """
        overflowed: dict[str, datetime] = {}
        seen = self._seen(changed, self.dimension.id)
        numbers = self.members.numbers(seen["member"])
        if (numbers < 0).any():
            overflowed = self._admit_unknown(changed)
            seen = self._seen(changed, self.bounded_id)
            numbers = self.members.numbers(seen["member"])
        earlier = seen.filter((numbers >= 0) & (seen["first"].to_numpy() < self.members.firsts[numbers]))
        self._register(dict(zip(earlier["member"].to_pylist(), earlier["first"].to_pylist(), strict=True)))
        dimension = pa.repeat(self.dimension.table, seen.num_rows)
        return overflowed, seen.drop_columns("first").append_column("dimension", dimension)

    def _seen(self, changed: str, member: str) -> pa.Table:
        """Past the limit, one at least is unknown."""
        return self._database.table(
            f"""SELECT {member} AS member, toUnixTimestamp64Micro(min(started)) AS first, max(started) AS last_seen,
                max(arrived) AS last_arrived
            FROM runs WHERE {changed} AND NOT moved GROUP BY member LIMIT {len(self.members) + self._in_all + 1}"""
        )

    def _admit_unknown(self, changed: str) -> dict[str, datetime]:
        overflowed: dict[str, datetime] = {}
        admitted: dict[int, int] = {}
        for row in self._database.rows(
            self._candidates(f"{changed} AND NOT moved AND NOT {self.dimension.registered}")
        ):
            keys = {key: row[key] for key in self.dimension.keys}
            member, agent = row["member"], row["agent"]
            if member not in self.members and len(self.members) >= self._in_all:
                member, agent, keys = FLEET_OVERFLOW_ID, OVERFLOW, dict.fromkeys(keys, OVERFLOW)
            elif member not in self.members and len(self.members.by_agent.get(agent, ())) >= self._per_agent:
                member, keys = row["overflow"], {k: v if k in AGENT_KEYS else OVERFLOW for k, v in keys.items()}
            if member != row["member"]:
                overflowed[agent] = max(row["last"], overflowed.get(agent, EPOCH))
            self._add(member, keys, row["first"])
            admitted.setdefault(member, row["first"])
        self._register(admitted)
        # A judge that was being replaced may have registered members after this one read the table.
        if self._database.value(f"SELECT uniqExact({self.dimension.id}) FROM {self.dimension.table}") != len(
            self.members
        ):
            self._load()
        return overflowed

    def _candidates(self, unknown: str) -> str:
        """Earliest first. One more than an agent has room for is enough to know that it overflowed."""
        keys = ", ".join(self.dimension.keys)
        return f"""
            SELECT {self.dimension.id} AS member, {_AGENT_OVERFLOW_ID} AS overflow, {keys},
                toUnixTimestamp64Micro(min(started)) AS first, max(started) AS last
            FROM runs WHERE {unknown} GROUP BY member, {keys}
            ORDER BY first, member LIMIT {self._per_agent + 1} BY agent, environment LIMIT {2 * self._in_all + 1}"""

    def _register(self, firsts: dict[int, int]) -> None:
        if not firsts:
            return
        for member, first in firsts.items():
            self.members.add(member, self.members.keys_of(member), first)
        columns = {
            self.dimension.id: pa.array(firsts, pa.uint64()),
            **{key: [self.members.keys_of(member)[key] for member in firsts] for key in self.dimension.keys},
            "first_seen": pa.array(firsts.values(), TIMESTAMP),
            "registered_at": pa.repeat(self._database.now(), len(firsts)),
        }
        self._database.insert(self.dimension.table, pa.table(columns))

    def _load(self) -> None:
        members = (
            f"SELECT * EXCEPT first_seen, toUnixTimestamp64Micro(first_seen) AS first FROM ({self.dimension.members()})"
        )
        for row in self._database.rows(members):
            self._add(row[self.dimension.id], {key: row[key] for key in self.dimension.keys}, row["first"])

    def _add(self, member: int, keys: dict[str, str], first_seen: int) -> None:
        self.members.add(member, keys, first_seen)
        if keys[self.dimension.keys[-1]] == OVERFLOW:
            self.overflowing.add(keys["agent"])


def configurations_of(database: Database, agents: set[str]) -> FirstSeen:
    found: FirstSeen = {agent: [] for agent in agents}
    if agents:
        for row in database.rows(CONFIGURATIONS.members(f"has({literal(agents)}, agent)") + " ORDER BY first_seen"):
            found[row["agent"]].append(({key: row[key] for key in CONFIGURATION_KEYS}, row["first_seen"]))
    return found
