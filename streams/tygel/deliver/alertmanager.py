"""Keeps every Alertmanager told of the triggers that stand, and of those that have closed."""

import logging
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

from tygel import telemetry
from tygel.autonomy.book import Book
from tygel.autonomy.trigger import Trigger
from tygel.clock import Clock, rfc3339, wall_clock
from tygel.deliver.http import Endpoint
from tygel.deliver.outbox import BACKOFF, FIRST_RETRY, NotDelivered
from tygel.deliver.page import annotations_of, labels_of
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy

log = logging.getLogger(__name__)

PATH = "/api/v2/alerts"
# Alertmanager keeps alerts in memory only, so one that has restarted must hear of them again.
RESEND_EVERY = timedelta(seconds=30)
# With Alertmanager's own five minutes, an outage of Tygel would announce every revocation as resolved.
LEASE = timedelta(hours=24)
# An Alertmanager whose clock is behind ours ignores an end that is still in its future, so ends are repeated.
REPEAT_ENDS_FOR = timedelta(minutes=5)
ALERTS_PER_REQUEST = 200
LONGEST_RETRY = 10.0


def keep_paging(policy: Policy, ledger: Ledger, stop: threading.Event, rightful: Callable[[], bool]) -> None:
    """Runs in a thread of the judge's, and returns only when `stop` is set."""
    # An address can hold a secret, so a replica goes by its place in the policy's list.
    replicas = [Replica(f"alertmanager:{place}", url, rightful) for place, url in enumerate(policy.alertmanagers, 1)]
    threads = [threading.Thread(target=r.keep_told, args=(ledger, stop), name=r.name, daemon=True) for r in replicas]
    for thread in threads:
        thread.start()
    while not stop.wait(1):
        if not all(thread.is_alive() for thread in threads) and not stop.is_set():
            raise RuntimeError("a thread that pages has died")


class Replica:
    """One Alertmanager and what it has acknowledged, so that replicas fail apart. Used by one thread."""

    def __init__(self, name: str, url: str, rightful: Callable[[], bool], clock: Clock = wall_clock) -> None:
        self.name = name
        self._rightful = rightful
        self._clock = clock
        self._endpoint = Endpoint(_alerts_url(url))
        self._resend_at = clock()
        # How many of the ledger's announcements it has heard.
        self._heard: int | None = None

    def keep_told(self, ledger: Ledger, stop: threading.Event) -> None:
        pause = FIRST_RETRY
        with closing(self._endpoint):
            while not stop.is_set():
                seen = ledger.book.sequence
                try:
                    self.tell(ledger.book)
                except NotDelivered as error:
                    telemetry.DELIVERIES.labels(self.name, "failed").inc()
                    log.warning("%s did not take its alerts: %s", self.name, error)
                    stop.wait(pause)
                    pause = min(LONGEST_RETRY, pause * BACKOFF)
                else:
                    pause = FIRST_RETRY
                    ledger.wait_past(seen, timeout=1)

    def tell(self, book: Book) -> None:
        """Sends what is new, newest first, and then what is due again. After `NotDelivered` all of it is still due."""
        now, announced = self._clock(), len(book.announcements)
        resending = now >= self._resend_at
        # What an earlier judge had sent is not known, and any alert of the last lease may still be firing there.
        first = _first_since(book, now - LEASE) if self._heard is None else self._heard
        if resending:
            first = min(first, _first_since(book, now - REPEAT_ENDS_FOR))
        alerts: dict[str, dict[str, Any]] = {}
        for trigger, ends in _changes(book, first, announced, now):
            alerts.setdefault(trigger.id, _alert(trigger, ends))
        for trigger in list(book.standing.values()) if resending else ():
            alerts.setdefault(trigger.id, _alert(trigger, now + LEASE))
        due = list(alerts.values())
        for start in range(0, len(due), ALERTS_PER_REQUEST):
            self._post(due[start : start + ALERTS_PER_REQUEST])
        self._heard = announced
        if resending:
            self._resend_at = now + RESEND_EVERY

    def _post(self, alerts: list[dict[str, Any]]) -> None:
        # A judge that wakes from a pause would raise, for a whole lease, alerts that its successor has closed.
        if not self._rightful():
            raise NotDelivered("this worker may no longer be the judge")
        self._endpoint.post(json=alerts)
        telemetry.DELIVERIES.labels(self.name, "delivered").inc()


def _alerts_url(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(path=parts.path.rstrip("/").removesuffix(PATH) + PATH).geturl()


def _first_since(book: Book, moment: datetime) -> int:
    return bisect_left(book.announcements, moment, key=lambda entry: entry.time)


def _changes(book: Book, first: int, end: int, now: datetime) -> Iterator[tuple[Trigger, datetime]]:
    """Newest first: the triggers of these announcements, each with the moment at which its alert ends."""
    for entry in reversed(book.announcements[first:end]):
        if trigger := getattr(entry.decision, "trigger", None):
            yield trigger, now + LEASE if trigger.status == "firing" else entry.time


def _alert(trigger: Trigger, ends: datetime) -> dict[str, Any]:
    return {
        "labels": labels_of(trigger),
        "annotations": annotations_of(trigger),
        # Workers' clocks differ, and Alertmanager refuses an alert that ends before it starts.
        "startsAt": rfc3339(min(trigger.decided_at, ends)),
        "endsAt": rfc3339(ends),
        **({"generatorURL": trigger.url} if trigger.url else {}),
    }
