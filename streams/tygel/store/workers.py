"""What the workers of a cluster tell each other."""

from dataclasses import dataclass

import pyarrow as pa

from tygel.store.database import Database


@dataclass(frozen=True)
class Peer:
    elected: bool
    silent_for: float
    unjudged_for: float


def report(database: Database, worker: str, elected: bool, unjudged_for: float) -> None:
    database.insert("workers", pa.table({"worker": [worker], "elected": [elected], "unjudged_for": [unjudged_for]}))


def read_peers(database: Database) -> dict[str, Peer]:
    rows = database.rows(
        """SELECT worker, argMax(elected, said_at) AS elected, argMax(unjudged_for, said_at) AS unjudged_for,
            dateDiff('millisecond', max(said_at), now64(6, 'UTC')) / 1000 AS age
        FROM workers WHERE said_at > now() - INTERVAL 1 MINUTE GROUP BY worker"""
    )
    return {row["worker"]: Peer(row["elected"], row["age"], row["age"] + row["unjudged_for"]) for row in rows}
