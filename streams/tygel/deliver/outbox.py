"""Delivers the ledger's announcements to one receiver, in order, until each has been acknowledged."""

import logging
import threading
import time
from bisect import bisect_right
from collections.abc import Iterator
from typing import Protocol

from tygel import telemetry
from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Decision, Delivered
from tygel.deliver.message import Message, message_of
from tygel.errors import TygelError
from tygel.ledger.ledger import Ledger
from tygel.store.database import StoreError

log = logging.getLogger(__name__)

ACTOR = "tygel:outbox"
FIRST_RETRY, LONGEST_RETRY, BACKOFF = 0.25, 30.0, 1.6
RECORD_EVERY = 200
# Recording a delivery holds the ledger, and the next blocker would wait behind it.
RECORD_SECONDS = 1.0


class NotDelivered(TygelError):
    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Receiver(Protocol):
    name: str

    def send(self, message: Message) -> None:
        """Blocks until the message is acknowledged, or raises `NotDelivered` with a cause that holds no secret."""

    def close(self) -> None: ...


def undelivered(book: Book, receiver: str) -> int:
    return len(book.announcements) - _place(book, book.delivered.get(receiver, book.sequence))


def deliver(receiver: Receiver, ledger: Ledger, stop: threading.Event) -> None:
    """Runs until `stop`, in a thread for this receiver alone. A crash can repeat a message but never skip one."""
    book = ledger.book
    sent = recorded = book.delivered[receiver.name]
    pause, record_at = FIRST_RETRY, 0.0
    while not stop.is_set():
        seen, place = book.sequence, _place(book, sent)
        try:
            for entry in book.announcements[place : place + RECORD_EVERY]:
                receiver.send(message_of(entry))
                telemetry.DELIVERIES.labels(receiver.name, "delivered").inc()
                sent, pause = entry.sequence, FIRST_RETRY
                if stop.is_set():
                    break
        except NotDelivered as error:
            telemetry.DELIVERIES.labels(receiver.name, "failed").inc()
            log.warning("%s did not take a message: %s", receiver.name, error)
            recorded = _record(ledger, receiver.name, sent, recorded)
            stop.wait(min(LONGEST_RETRY, max(pause, error.retry_after)))
            pause = min(LONGEST_RETRY, pause * BACKOFF)
            continue
        if sent > recorded and time.monotonic() >= record_at:
            recorded = _record(ledger, receiver.name, sent, recorded)
            record_at = time.monotonic() + RECORD_SECONDS
        if _place(book, sent) == len(book.announcements):
            ledger.wait_past(seen, timeout=0.5)
    _record(ledger, receiver.name, sent, recorded)
    receiver.close()


def _place(book: Book, sequence: int) -> int:
    return bisect_right(book.announcements, sequence, key=lambda entry: entry.sequence)


def _record(ledger: Ledger, receiver: str, sent: int, recorded: int) -> int:
    """Delivery goes on while ClickHouse is away, and is recorded when it is back."""

    def decide(book: Book) -> Iterator[Decision]:
        if sent > book.delivered[receiver]:
            yield Delivered(receiver=receiver, through=sent)

    try:
        if sent > recorded:
            ledger.append(ACTOR, decide)
    except StoreError:
        return recorded
    return sent
