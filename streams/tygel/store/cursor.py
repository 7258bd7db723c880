"""Positions in the `events` table. Insert times cannot serve, since inserts become visible out of order."""

from collections.abc import Iterator
from dataclasses import dataclass

from tygel.store.database import Database
from tygel.store.sql import any_of

Cursor = dict[int, int]
"""The last `seq` that has been read, for each writer."""


@dataclass(frozen=True)
class Span:
    """Some of the events: for each writer, those with `after < seq <= through`."""

    ranges: tuple[tuple[int, int, int], ...]

    @property
    def size(self) -> int:
        return sum(through - after for _, after, through in self.ranges)

    @property
    def sql(self) -> str:
        return any_of(f"writer = {writer} AND seq > {after} AND seq <= {last}" for writer, after, last in self.ranges)

    def pieces(self, most: int) -> Iterator["Span"]:
        """The same events in spans of at most `most`, to bound a query's memory."""
        piece: list[tuple[int, int, int]] = []
        room = most
        for writer, after, through in self.ranges:
            while after < through:
                step = min(room, through - after)
                piece.append((writer, after, after + step))
                after, room = after + step, room - step
                if not room:
                    yield Span(tuple(piece))
                    piece, room = [], most
        if piece:
            yield Span(tuple(piece))


@dataclass(frozen=True)
class Head:
    """Where the table ended at one moment."""

    first: Cursor
    last: Cursor

    def since(self, cursor: Cursor) -> Span:
        starts = {writer: max(cursor.get(writer, 0), first - 1) for writer, first in self.first.items()}
        return Span(tuple((w, starts[w], last) for w, last in sorted(self.last.items()) if last > starts[w]))


def read_head(database: Database) -> Head:
    rows = database.rows("SELECT writer, min(seq) AS first, max(seq) AS last FROM events GROUP BY writer")
    return Head({row["writer"]: row["first"] for row in rows}, {row["writer"]: row["last"] for row in rows})
