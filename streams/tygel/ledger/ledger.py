"""Appends decisions to the ledger, and keeps a `Book` up to date with it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter

from pydantic import TypeAdapter, ValidationError

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Decision, Entry, Revoked
from tygel.clock import Clock, wall_clock
from tygel.ledger.chain import is_genuine, link
from tygel.store.database import Database, Row, StoreError
from tygel.store.sql import literal

log = logging.getLogger(__name__)

COLUMNS = ("sequence", "time", "type", "actor", "data", "previous", "hash")
PAGE = 2_000
MAX_ATTEMPTS = 50
COMMIT_SECONDS = 3.0

_decision = TypeAdapter[Decision](Decision)

Decide = Callable[[Book], Iterable[Decision]]
"""Makes decisions from the state given, which follows each one it yields. It runs again if another writer got in
first, so it must change nothing itself."""


class Ledger:
    """Any number of threads and workers may append. Each decision is made on the state that it is recorded after."""

    def __init__(self, database: Database, key: bytes = b"", clock: Clock = wall_clock) -> None:
        self.book = Book()
        self._database = database
        self.key = key
        self.clock = clock
        self._appending = threading.Lock()
        self._grown = threading.Condition()
        # A second book, kept in step, for drafting. Copying one for each append would slow as the ledger grows.
        self._spare: Book | None = None

    def catch_up(self) -> None:
        """Reads what other workers have appended."""
        for sequence, rows in groupby(self.rows(after=self.book.sequence), itemgetter("sequence")):
            claimants = list(rows)
            with self._grown:
                if sequence > self.book.sequence:
                    self._take(sequence, claimants)
                    self._grown.notify_all()

    def append(self, actor: str, decide: Decide) -> list[Entry]:
        """Blocks until the decisions are durable and in `book`. After a `StoreError` they may still have landed."""
        with self._appending:
            for _ in range(MAX_ATTEMPTS):
                self.catch_up()
                with self._drafting() as book:
                    rows, entries = self._draft(book, actor, decide)
                    if not rows:
                        return []
                    if self._insert_if_next(rows):
                        self.catch_up()
                        return entries
        raise StoreError(f"other writers got to the ledger first {MAX_ATTEMPTS} times in a row")

    def rows(self, after: int = 0, where: str = "true") -> Iterator[Row]:
        while True:
            page = self._database.rows(
                f"SELECT * FROM ledger WHERE sequence > {after} AND {where} ORDER BY sequence LIMIT {PAGE} WITH TIES"
            )
            yield from page
            if len(page) < PAGE:
                return
            after = page[-1]["sequence"]

    def wait_past(self, sequence: int, timeout: float) -> None:
        self.wait_until(lambda book: book.sequence > sequence, timeout)

    def wait_until(self, holds: Callable[[Book], bool], timeout: float) -> bool:
        with self._grown:
            return self._grown.wait_for(lambda: holds(self.book), timeout)

    def _take(self, sequence: int, claimants: list[Row]) -> None:
        """Only tampering puts two rows under one number. The forged one must not hide the other."""
        genuine = [row for row in claimants if not self.key or is_genuine(self.key, row)]
        row = (genuine or claimants)[0]
        if len(genuine) < len(claimants) or row["previous"] != self.book.head:
            if sequence - 1 not in self.book.damaged[-1:]:
                log.error("the ledger was changed at entry %d, or has another key; run `tygel audit verify`", sequence)
            self.book.damaged.append(sequence)
        entry = entry_of(row) if genuine else _revocation_in(row)
        for book in filter(None, (self.book, self._spare)):
            if entry:
                book.apply(entry)
            else:
                book.sequence, book.head = sequence, row["hash"]

    @contextmanager
    def _drafting(self) -> Iterator[Book]:
        with self._grown:
            book, self._spare = self._spare or self.book.draft(), None
        try:
            yield book
        finally:
            with self._grown:
                self._spare = book if book.head == self.book.head else None

    def _draft(self, book: Book, actor: str, decide: Decide) -> tuple[list[Row], list[Entry]]:
        rows, entries = [], []
        for decision in decide(book):
            row: Row = {
                "sequence": book.sequence + 1,
                "time": self.clock(),
                "type": decision.type,
                "actor": actor,
                "data": decision.model_dump_json(),
                "previous": book.head,
            }
            rows.append({**row, "hash": link(self.key, **row)})
            entries.append(entry_of(rows[-1]))
            book.apply(entries[-1])
        return rows, entries

    def _insert_if_next(self, rows: list[Row]) -> bool:
        """The token settles a race for one number. The condition stops a writer that slept past the token's life."""
        first = rows[0]
        arrays = ", ".join(f"{literal([row[name] for row in rows])} AS {name}" for name in COLUMNS)
        # A crash can leave a token spent without its row. Every writer then goes on to the same next token.
        for spent in range(MAX_ATTEMPTS):
            self._database.run(
                f"""INSERT INTO ledger ({", ".join(COLUMNS)})
                SELECT {", ".join(COLUMNS)} FROM system.one ARRAY JOIN {arrays}
                WHERE (SELECT count() FROM ledger WHERE ledger.sequence >= {first["sequence"]}) = 0
                ORDER BY ALL""",
                {"insert_deduplication_token": f"ledger-{first['sequence']}-{spent}", "max_block_size": len(rows)},
            )
            if (winner := self._hash_at(first["sequence"])) is not None:
                return bool(winner == first["hash"])
        raise StoreError(f"ClickHouse does not keep entry {first['sequence']} of the ledger")

    def _hash_at(self, sequence: int) -> str | None:
        """Waits for the row, since the winner of a race may hold the token and not have committed yet."""
        query = f"SELECT hash FROM ledger WHERE sequence >= {sequence} ORDER BY sequence LIMIT 1"
        deadline = time.monotonic() + COMMIT_SECONDS
        while (found := self._database.value(query)) is None and time.monotonic() < deadline:
            time.sleep(0.05)
        return None if found is None else str(found)


def entry_of(row: Row) -> Entry:
    decision = _decision.validate_json(row["data"])
    return Entry(sequence=row["sequence"], time=row["time"], actor=row["actor"], decision=decision, hash=row["hash"])


def _revocation_in(altered: Row) -> Entry | None:
    """Someone who can write to the table, but lacks the key, must not be able to add what raises a level."""
    with suppress(ValidationError):
        if isinstance((entry := entry_of(altered)).decision, Revoked):
            return entry
    return None
