"""One worker."""

import logging
import threading
import time

from tygel.clock import wall_clock
from tygel.deliver.hooks import HookReceiver
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.serve.office import Term
from tygel.store.aliases import ServedModels
from tygel.store.database import Database, StoreError
from tygel.store.migrate import migrate
from tygel.store.writer import SharedWriter, Writer

log = logging.getLogger(__name__)

STALLED_AFTER = {"urgent": 10.0, "thorough": 120.0}


class Monitor:
    def __init__(
        self, database: Database, policy: Policy, ledger_key: bytes, public_url: str, on_loopback: bool
    ) -> None:
        self.database = database
        self.policy = policy
        self.public_url = public_url
        self.on_loopback = on_loopback
        self.owner_token: str | None = None
        self.served_models = ServedModels(database)
        self.ledger = Ledger(database, ledger_key)
        self.writer = SharedWriter(Writer(database), self._hear_news)
        self._listening_since = wall_clock()
        self._term: Term | None = None
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=work, name=work.__name__) for work in (self.writer.run, self._preside)]

    def start(self) -> None:
        migrate(self.database)
        self._term = self._new_term()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self.writer.close()
        for thread in self._threads:
            thread.join()
        self.database.close()

    def stalled(self) -> bool:
        term, now = self._term, time.monotonic()
        return not term or any(now - term.looked_at[look] > limit for look, limit in STALLED_AFTER.items())

    def broken(self) -> list[str]:
        return [f"the thread {thread.name} has died" for thread in self._threads if not thread.is_alive()]

    def unready(self) -> list[str]:
        return [] if self.ledger.book.policy else ["the ledger is not loaded"]

    def _hear_news(self) -> None:
        if self._term:
            self._term.hear_news()

    def _moment(self) -> Moment:
        now = wall_clock()
        return Moment(now, now, self._listening_since, live=True)

    def _new_term(self) -> Term:
        judge = Judge(self.database, self.ledger, self.policy, "embedded", self.public_url)
        return Term(judge, self.ledger, [HookReceiver(hook) for hook in self.policy.hooks], self._moment)

    def _preside(self) -> None:
        """Starts a new term when the last one has failed, or the policy has changed."""
        while not self._stopping.wait(0.5):
            if self._term and (self._term.over.is_set() or self._term.judge.policy is not self.policy):
                self._term.end()
                self._term = None
            try:
                self._term = self._term or self._new_term()
                self.served_models.refresh()
            except StoreError as error:
                log.warning("the judge cannot start: %s", error)
        if self._term:
            self._term.end()
