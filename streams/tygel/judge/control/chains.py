"""Follows delegation from a run to its ancestors."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import pyarrow as pa

from tygel.events.columns import LATEST_TIME, TIMESTAMP
from tygel.judge.control.catalog import pair_in
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.fold import RUNS_WORTH_AN_INDEX
from tygel.store.sql import literal

MAX_ANCESTORS = 100
# With fewer, merging what the threads found costs more than they save.
RUNS_PER_THREAD = 20_000


@dataclass(frozen=True)
class Batch:
    """Runs that are judged together. Their chains are in `control_chains`."""

    judged_at: datetime
    size: int
    # No event of these chains is older.
    since: datetime
    # (run key, agent) of events that name another agent than the run's own. They are no evidence about it.
    strangers: list[tuple[int, str]]
    # Those among them that have a run of their own under the same id, and are judged in a batch of their own.
    rivals: list[tuple[int, str]]
    # The runs whose id another agent used first.
    latecomers: list[int]

    @property
    def chains(self) -> str:
        return f"control_chains WHERE judged_at = {literal(self.judged_at)}"

    @property
    def own_events(self) -> str:
        """Those of the judged runs. Ends in a WHERE clause."""
        return self._events_of(f"SELECT run_key FROM {self.chains} AND depth = 0", self.rivals)

    def events(self, where: str) -> str:
        """Each event once for every `judged_run` in whose chain it is, with its `depth` there."""
        of_members = self._events_of(f"SELECT member_key FROM {self.chains}", self.strangers)
        return f"""(SELECT * FROM {of_members} AND ({where})) AS e
            JOIN (SELECT run_key AS judged_run, member_key, depth FROM {self.chains}) AS links
            ON cityHash64(run_id) = member_key"""

    @property
    def settings(self) -> str:
        """For a query on its events."""
        unindexed = "ignore_data_skipping_indices = 'by_run', " if self.size > RUNS_WORTH_AN_INDEX else ""
        return f"""{unindexed}max_block_size = 4096, max_threads = {1 + self.size // RUNS_PER_THREAD},
            join_algorithm = 'hash', query_plan_join_swap_table = 0, query_plan_optimize_join_order_limit = 0,
            enable_join_runtime_filters = 0"""

    def _events_of(self, run_keys: str, left_out: list[tuple[int, str]]) -> str:
        """The bound on time lets ClickHouse skip all that is older."""
        other = pair_in("run_key", "toString(agent)", left_out)
        return f"events PREWHERE run_key IN ({run_keys}) WHERE time >= {literal(self.since)} AND NOT {other}"


class Links(NamedTuple):
    """What the events of one run_id say about whose it is, and where it comes from."""

    # The agents that have reported it, in the order of arrival.
    owners: list[str]
    # All the agents that its events name.
    agents: list[str]
    parents: list[int]
    # For each parent, the agent of the event that named it, if any.
    named_by: list[str]

    def owner(self, judged: str) -> str | None:
        """Where several agents use the id, it means the judged agent's own run, or else the first."""
        return judged if judged in self.owners else next(iter(self.owners), None)

    def parents_for(self, judged: str) -> list[int]:
        """A run's reports and mandates may name different parents; all count."""
        owner = self.owner(judged)
        return sorted({p for p, by in zip(self.parents, self.named_by, strict=True) if not owner or by in ("", owner)})


def link_chains(database: Database, new: Span, is_control: str, now: datetime) -> Iterator[Batch]:
    """Takes the runs with a new event that meets `is_control`, and those in whose chain anything new happened.

    They make one batch, but for those whose chain has a run_id that several agents use: these go by agent.
    """
    touched = f"""
        SELECT run_key FROM events WHERE {new.sql} AND {is_control}
        UNION DISTINCT
        SELECT run_key FROM control_chains WHERE member_key IN (SELECT run_key FROM events WHERE {new.sql})"""
    runs: list[int] = database.table(touched).column(0).to_pylist()
    links, since = _follow(database, runs)
    contested = {run for run, said in links.items() if len(said.owners) > 1}
    by_agent = {"": runs}
    if contested:
        by_agent, parents = defaultdict(list), {run: said.parents for run, said in links.items()}
        for run in runs:
            is_apart = not contested.isdisjoint([run, *ancestry(run, parents)])
            for agent in (is_apart and links[run].owners) or [""]:
                by_agent[agent].append(run)
    for number, (agent, judged) in enumerate(by_agent.items()):
        if judged:
            yield _batch(database, judged, links, agent, since, now + timedelta(microseconds=number))


def _batch(
    database: Database, runs: Sequence[int], links: dict[int, Links], agent: str, since: datetime, judged_at: datetime
) -> Batch:
    parents = {run: said.parents_for(agent) for run, said in links.items() if said.parents}
    rows = [(run, member, depth) for run in parents.keys() & runs for member, depth in ancestry(run, parents).items()]
    run_keys, members, depths = zip(*rows, strict=True) if rows else ((), (), ())
    database.insert(
        "control_chains",
        pa.table(
            {
                "judged_at": pa.repeat(pa.scalar(judged_at, TIMESTAMP), len(runs) + len(rows)),
                "run_key": pa.array([*runs, *run_keys], pa.uint64()),
                "member_key": pa.array([*runs, *members], pa.uint64()),
                "depth": pa.array([0] * len(runs) + list(depths), pa.uint8()),
            }
        ),
    )
    owned = {run: links[run] for run in links.keys() & {*runs, *members} if links[run].owners}
    strangers = [(run, other) for run, said in owned.items() for other in said.agents if other != said.owner(agent)]
    return Batch(
        judged_at,
        len(runs) + len(rows),
        since,
        strangers,
        rivals=[(run, other) for run, other in strangers if other in owned[run].owners],
        latecomers=[run for run, said in owned.items() if agent in said.owners[1:]],
    )


def _follow(database: Database, runs: Collection[int]) -> tuple[dict[int, Links], datetime]:
    """For those of these runs and their ancestors that name a parent or several agents. Also when they began."""
    links: dict[int, Links] = {}
    since, asked = LATEST_TIME, set[int]()
    for _ in range(MAX_ANCESTORS + 1):
        if not runs:
            break
        asked.update(runs)
        found, oldest = _links(database, runs)
        links.update(found)
        since = min(since, oldest or since)
        runs = {parent for said in found.values() for parent in said.parents} - asked
    return links, since


def ancestry(run: int, parents: dict[int, list[int]]) -> dict[int, int]:
    """The nearest ancestors, each with its distance. A cycle ends where it meets itself."""
    depths, queue = {run: 0}, [run]
    for member in queue:
        for parent in parents.get(member, ()):
            if parent not in depths and len(depths) <= MAX_ANCESTORS:
                depths[parent] = depths[member] + 1
                queue.append(parent)
    del depths[run]
    return depths


def _links(database: Database, runs: Collection[int]) -> tuple[dict[int, Links], datetime | None]:
    [found] = database.rows(
        f"""WITH notEmpty(named) OR length(agents) > 1 AS matters
        SELECT minOrNull(first) AS oldest, groupArrayIf(run_key, matters) AS runs,
            groupArrayIf(arrayDistinct(arraySort(reports).3), matters) AS owners,
            groupArrayIf(agents, matters) AS all_agents,
            groupArrayIf(named.1, matters) AS parents, groupArrayIf(named.2, matters) AS named_by
        FROM (
            SELECT run_key, min(time) AS first,
                groupArrayIf((arrived, seq, toString(agent)), type = 'agent_run') AS reports,
                arrayDistinct(groupArrayIf(toString(agent), agent != '')) AS agents,
                groupArrayIf((cityHash64(parent_run_id), toString(agent)), parent_run_id != '') AS named
            FROM events PREWHERE run_key IN CAST('[{",".join(map(str, runs))}]', 'Array(UInt64)') GROUP BY run_key)
        SETTINGS use_skip_indexes = {int(len(runs) <= RUNS_WORTH_AN_INDEX)}"""
    )
    said = map(Links, found["owners"], found["all_agents"], found["parents"], found["named_by"])
    return dict(zip(found["runs"], said, strict=True)), found["oldest"]
