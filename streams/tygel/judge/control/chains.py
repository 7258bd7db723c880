"""Follows delegation from a run to its ancestors."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from tygel.events.columns import TIMESTAMP
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.fold import RUNS_WORTH_AN_INDEX
from tygel.store.sql import literal

MAX_ANCESTORS = 100


@dataclass(frozen=True)
class Batch:
    """Runs that are judged together. Their chains are in `control_chains`."""

    judged_at: datetime
    size: int
    # (run key, agent) of events that name another agent than their run's reports do. They are no evidence about it.
    strangers: list[tuple[int, str]]

    @property
    def chains(self) -> str:
        return f"control_chains WHERE judged_at = {literal(self.judged_at)}"


def link_chains(database: Database, new: Span, is_control: str, judged_at: datetime) -> Batch | None:
    """Takes the runs with a new event that meets `is_control`, and those in whose chain anything new happened."""
    touched = f"""
        SELECT run_key FROM events WHERE {new.sql} AND {is_control}
        UNION DISTINCT
        SELECT run_key FROM control_chains WHERE member_key IN (SELECT run_key FROM events WHERE {new.sql})"""
    runs: list[int] = database.table(touched).column(0).to_pylist()
    if not runs:
        return None
    parents, strangers = _follow(database, runs)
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
    return Batch(judged_at, len(runs) + len(rows), strangers)


def _follow(database: Database, runs: Collection[int]) -> tuple[dict[int, list[int]], list[tuple[int, str]]]:
    """For these runs and their ancestors. A run's reports and mandates may name different parents; all count."""
    parents: dict[int, list[int]] = {}
    strangers: list[tuple[int, str]] = []
    asked: set[int] = set()
    for _ in range(MAX_ANCESTORS):
        if not runs:
            break
        asked.update(runs)
        found = _links(database, runs)
        parents.update((run, named) for run, named, _ in found)
        strangers += [(run, agent) for run, _, agents in found for agent in agents]
        runs = {parent for _, named, _ in found for parent in named} - asked
    return parents, strangers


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


def _links(database: Database, runs: Collection[int]) -> list[tuple[int, list[int], list[str]]]:
    found = database.table(
        f"""WITH groupArrayIf(toString(agent), type = 'agent_run') AS owners,
            groupArrayIf((cityHash64(parent_run_id), toString(agent)), parent_run_id != '') AS links
        SELECT run_key,
            arraySort(arrayDistinct(arrayFilter((parent, by) -> NOT has(strangers, by), links.1, links.2))) AS parents,
            arrayDistinct(arrayFilter(named -> notEmpty(owners) AND NOT has(owners, named),
                groupArrayIf(toString(agent), agent != '' AND type != 'agent_run'))) AS strangers
        FROM events PREWHERE run_key IN CAST('[{",".join(map(str, runs))}]', 'Array(UInt64)')
        WHERE parent_run_id != '' OR agent != ''
        GROUP BY run_key HAVING notEmpty(parents) OR notEmpty(strangers)
        SETTINGS use_skip_indexes = {int(len(runs) <= RUNS_WORTH_AN_INDEX)}"""
    )
    return list(zip(*found.to_pydict().values(), strict=True))
