"""What a worker of a cluster knows of the others. It learns all of it through ClickHouse."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from tygel.ledger.ledger import Ledger
from tygel.store.database import Database, StoreError
from tygel.store.workers import Peer, read_peers

# A judge that has said nothing for this long may be replaced by whoever Faust has elected.
VACANT_AFTER = 5.0
FOLLOW_SECONDS = {"judge": 0.05, "standby": 0.1}


class Peers:
    def __init__(self, database: Database, ledger: Ledger) -> None:
        self._database, self._ledger = database, ledger
        self._read: tuple[float, dict[str, Peer]] = (-math.inf, {})
        self._followed_at = -math.inf

    def unjudged_for(self) -> float:
        """Seconds since any worker judged, as far as this one can see the results."""
        now, (read_at, peers) = time.monotonic(), self._read
        latest = min((peer.unjudged_for for peer in peers.values()), default=math.inf)
        return max(latest + now - read_at, now - self._followed_at)

    def at_work(self, judge: str | None) -> bool:
        """True also when this worker cannot tell."""
        read_at, peers = self._read
        peer = peers.get(judge or "")
        known = time.monotonic() - min(read_at, self._followed_at) < VACANT_AFTER / 2
        return not known or bool(peer and peer.elected and peer.silent_for < VACANT_AFTER)

    def any_elected_but(self, worker: str) -> bool:
        return any(
            peer.elected and peer.silent_for < VACANT_AFTER for name, peer in self._read[1].items() if name != worker
        )

    def refresh(self) -> None:
        self._read = (time.monotonic(), read_peers(self._database))

    def follow(self, judging: Callable[[], bool], on_events: Callable[[], None], stop: threading.Event) -> None:
        """Keeps the gate up with the ledger, and tells the judge when another worker has stored events."""
        events = 0
        while not stop.wait(FOLLOW_SECONDS["judge" if judging() else "standby"]):
            asked_at = time.monotonic()
            with suppress(StoreError):
                # ClickHouse keeps these counts in memory, so asking often costs little.
                [count] = self._database.rows(
                    "SELECT (SELECT count() FROM ledger) AS entries, (SELECT count() FROM events) AS events"
                )
                if count["events"] != events:
                    events = count["events"]
                    on_events()
                if count["entries"] != self._ledger.book.sequence:
                    self._ledger.catch_up()
                self._followed_at = asked_at
