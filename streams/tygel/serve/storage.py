"""This worker's way into the store, and whether that works."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import pyarrow as pa

from tygel.store.database import Database, StoreError, StoreUnreachable
from tygel.store.writer import SharedWriter, Writer

log = logging.getLogger(__name__)

# A server that has not taken a worker's once-a-second report for this long is taken to be away.
SILENT_SECONDS = 5.0


class StoreHealth:
    """Known from how the latest write went. Logs each change, not each failure."""

    def __init__(self) -> None:
        self.written_at = -math.inf
        # Set where something writes every second, so that silence means that a write hangs.
        self.expects_writes = False
        self._failure: str | None = None

    @property
    def problem(self) -> str | None:
        silent = self.expects_writes and time.monotonic() - self.written_at > SILENT_SECONDS
        return self._failure or ("ClickHouse does not answer" if silent else None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            if not self._failure:
                log.error("nothing can be stored: %s", error)
            # Probes need no token, so they do not repeat the server's words.
            self._failure = "ClickHouse " + (
                "does not answer" if isinstance(error, StoreUnreachable) else "fails to write"
            )
            raise
        if self._failure:
            log.info("ClickHouse takes writes again")
        self._failure, self.written_at = None, time.monotonic()


class _WatchedWriter(Writer):
    def __init__(self, database: Database, health: StoreHealth) -> None:
        super().__init__(database)
        self._health = health

    def write(self, events: pa.Table) -> None:
        with self._health.writing():
            super().write(events)


class GuardedWriter(SharedWriter):
    """Turns senders away at once while the store is failing, so that they do not queue behind a timeout."""

    def __init__(self, database: Database, health: StoreHealth, on_written: Callable[[], None]) -> None:
        super().__init__(_WatchedWriter(database, health), on_written)
        self._health = health

    def submit(self, events: pa.Table) -> Future[None]:
        if not (events.num_rows and (problem := self._health.problem)):
            return super().submit(events)
        refused: Future[None] = Future()
        refused.set_exception(StoreUnreachable(problem))
        return refused
