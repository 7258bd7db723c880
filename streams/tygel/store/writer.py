"""Appends validated events to the `events` table."""

import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
import pyarrow as pa

from tygel.clock import Clock, wall_clock
from tygel.errors import TygelError
from tygel.events.columns import TIMESTAMP, combined
from tygel.store.database import Database

MAX_WAITING_BYTES = 64 * 1024 * 1024
# ClickHouse writes this many rows as one part, so a reader sees all of them or none.
MAX_INSERT_ROWS = 200_000
LINGER_SECONDS = 0.03


class WriterFull(TygelError):
    """Events arrive faster than ClickHouse takes them."""


class Writer:
    """Has one insert in flight, so its rows become visible in the order of `seq`. Not for several threads."""

    def __init__(self, database: Database, clock: Clock = wall_clock) -> None:
        self._database = database
        self._clock = clock
        self._id = secrets.randbits(63)
        self._next_seq = 1

    def write(self, events: pa.Table) -> None:
        """Blocks until the events are on disk. After an error, write them again: repeats change no count."""
        for start in range(0, events.num_rows, MAX_INSERT_ROWS):
            rows = events.slice(start, MAX_INSERT_ROWS)
            # Numbers are spent even if the insert fails, since it may have landed.
            first, self._next_seq = self._next_seq, self._next_seq + rows.num_rows
            rows = rows.append_column("writer", pa.repeat(pa.scalar(self._id, pa.uint64()), rows.num_rows))
            rows = rows.append_column("seq", pa.array(np.arange(first, self._next_seq, dtype=np.uint64)))
            rows = rows.append_column("arrived", pa.repeat(pa.scalar(self._clock(), TIMESTAMP), rows.num_rows))
            self._database.insert("events", rows.combine_chunks())


class SharedWriter:
    """Lets many senders share inserts, in bounded memory. `run` belongs in a thread of its own."""

    def __init__(self, writer: Writer, on_written: Callable[[], None] = lambda: None) -> None:
        self._writer = writer
        self._on_written = on_written
        self._waiting: list[tuple[pa.Table, Future[None]]] = []
        self._waiting_bytes = 0
        self._changed = threading.Condition()
        self._closed = False

    def submit(self, events: pa.Table) -> Future[None]:
        """Never blocks. The future ends when the events are durable, or with `StoreError` or `WriterFull`."""
        durable: Future[None] = Future()
        durable.set_running_or_notify_cancel()
        with self._changed:
            if not events.num_rows:
                durable.set_result(None)
            elif self._closed or self._waiting_bytes > MAX_WAITING_BYTES:
                cause = "Tygel is shutting down" if self._closed else "events arrive faster than ClickHouse takes them"
                durable.set_exception(WriterFull(cause))
            else:
                self._waiting.append((events, durable))
                self._waiting_bytes += events.get_total_buffer_size()
                self._changed.notify()
        return durable

    def run(self) -> None:
        """Returns after `close`, once all that was submitted has had its turn."""
        while taken := self._take():
            try:
                self._writer.write(combined(events for events, _ in taken))
            except Exception as error:
                for _, durable in taken:
                    durable.set_exception(error)
                continue
            for _, durable in taken:
                durable.set_result(None)
            self._on_written()
            # An insert costs the same however small. A lone sender gains nothing from waiting; a crowd does.
            if len(taken) > 1:
                time.sleep(LINGER_SECONDS)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _take(self) -> list[tuple[pa.Table, Future[None]]]:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            taken, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return taken
