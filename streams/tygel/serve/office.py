"""Takes and leaves the office of judge."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tygel import telemetry
from tygel.deliver.message import Message
from tygel.deliver.outbox import NotDelivered, Receiver
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.serve.term import THOROUGH, URGENT, Term
from tygel.store.database import Database, StoreError

log = logging.getLogger(__name__)

CHECK_SECONDS = 0.1
RETRY_SECONDS = 1.0
# A thorough look is overdue after this long. The first may have a whole store to catch up with.
THOROUGH_LIMIT, FIRST_THOROUGH_LIMIT = 120.0, 900.0


class Worker(Protocol):
    name: str
    database: Database
    ledger: Ledger
    policy: Policy
    public_url: str

    def moment(self) -> Moment: ...

    def receivers(self, policy: Policy) -> list[Receiver]: ...

    def elected(self) -> bool:
        """Whether this worker should be the judge. Never blocks."""

    def may_take_office(self) -> bool:
        """Whether it has been elected, and no other judge is still at work. Never blocks."""


class Office:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._term: Term | None = None
        self._looked_at = -math.inf
        # These outlive a term, so that a judge that keeps failing and starting again is seen to have stalled.
        self._thorough_due: float | None = None
        self._renewing = False
        # Whether this term has folded all that was stored before it.
        self.caught_up = False

    @property
    def held(self) -> bool:
        return self._term is not None

    def unjudged_for(self) -> float:
        """Seconds since this worker last judged in full."""
        now = time.monotonic()
        return math.inf if self._thorough_due and now > self._thorough_due else now - self._looked_at

    def hear_news(self) -> None:
        if term := self._term:
            term.hear_news()

    def renew(self) -> None:
        """Starts a new term, whose judge reads the store anew."""
        self._renewing = True

    def preside(self, stop: threading.Event) -> None:
        """Starts a new term when elected, when the last one has failed, and when the policy has changed."""
        failing = False
        while not stop.is_set():
            if not self._worker.elected():
                self._thorough_due = None
            elif self._worker.may_take_office():
                try:
                    self._serve_a_term(stop)
                    failing = False
                except StoreError as error:
                    if not failing:
                        log.warning("the judge cannot start, and keeps trying: %s", error)
                    failing = True
                    stop.wait(RETRY_SECONDS)
            stop.wait(CHECK_SECONDS)

    def _serve_a_term(self, stop: threading.Event) -> None:
        worker, policy = self._worker, self._worker.policy
        self._thorough_due = self._thorough_due or time.monotonic() + FIRST_THOROUGH_LIMIT
        judge = Judge(worker.database, worker.ledger, policy, worker.name, worker.public_url)
        receivers = [_Fenced(receiver, self._rightful) for receiver in worker.receivers(policy)]
        self._term = term = Term(judge, worker.ledger, receivers, worker.moment, self._note_look, self._rightful)
        telemetry.IS_JUDGE.set(1)
        log.info("judging, under the policy %s", policy.digest[:19])
        while not term.over.wait(CHECK_SECONDS):
            if stop.is_set() or self._renewing or worker.policy is not policy or not self._rightful():
                break
        failed = term.over.is_set()
        if not self._rightful():
            log.warning("this worker is no longer the judge")
            term.over.set()
        term.end()
        self._term, self._renewing, self.caught_up = None, False, False
        telemetry.IS_JUDGE.set(0)
        stop.wait(RETRY_SECONDS if failed else 0)

    def _rightful(self) -> bool:
        return self._worker.elected() and self._worker.ledger.book.judge == self._worker.name

    def _note_look(self, name: str) -> None:
        if name == URGENT:
            self._looked_at = time.monotonic()
        elif name == THOROUGH:
            self._thorough_due = time.monotonic() + THOROUGH_LIMIT
            self.caught_up = True


@dataclass
class _Fenced:
    """A judge that wakes from a pause may hold a message that its successor has delivered long since."""

    receiver: Receiver
    rightful: Callable[[], bool]

    def __post_init__(self) -> None:
        self.name = self.receiver.name

    def send(self, message: Message) -> None:
        if not self.rightful():
            raise NotDelivered("this worker may no longer be the judge")
        self.receiver.send(message)

    def close(self) -> None:
        self.receiver.close()
