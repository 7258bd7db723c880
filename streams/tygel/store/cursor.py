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
    # It has no events of other types. None if that is not known.
    types: frozenset[str] | None = None

    def may_hold(self, *types: str) -> bool:
        """Costs no query."""
        return bool(self.ranges) and (self.types is None or not self.types.isdisjoint(types))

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
                    yield Span(tuple(piece), self.types)
                    piece, room = [], most
        if piece:
            yield Span(tuple(piece), self.types)


@dataclass(frozen=True)
class Head:
    """Where the table ended at one moment."""

    first: Cursor
    last: Cursor
    last_of_type: dict[tuple[int, str], int]

    def since(self, cursor: Cursor) -> Span:
        starts = {writer: max(cursor.get(writer, 0), first - 1) for writer, first in self.first.items()}
        return Span(
            tuple((w, starts[w], last) for w, last in sorted(self.last.items()) if last > starts[w]),
            frozenset(name for (writer, name), last in self.last_of_type.items() if last > starts[writer]),
        )


def read_head(database: Database) -> Head:
    head = Head({}, {}, {})
    for row in database.rows(
        "SELECT writer, type, min(seq) AS first, max(seq) AS last FROM events GROUP BY writer, type"
    ):
        writer, first, last = int(row["writer"]), int(row["first"]), int(row["last"])
        head.first[writer] = min(first, head.first.get(writer, first))
        head.last[writer] = max(last, head.last.get(writer, last))
        head.last_of_type[writer, row["type"]] = last
    return head
