"""One worker: its parts, the tasks that drive them, and what it can truthfully say of itself."""

import logging
import secrets
import socket
import threading
import time
from contextlib import suppress
from datetime import timedelta
from functools import partial

from tygel import telemetry
from tygel.clock import EPOCH, wall_clock
from tygel.deliver.hooks import HookReceiver
from tygel.deliver.kafka import TopicReceiver
from tygel.deliver.outbox import Receiver
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.model import Policy
from tygel.serve.hearing import Hearing
from tygel.serve.home import Home
from tygel.serve.journal import tell_of_decisions
from tygel.serve.office import Office
from tygel.serve.peers import Peers
from tygel.serve.storage import GuardedWriter, StoreHealth
from tygel.serve.tasks import Tasks
from tygel.settings import Settings
from tygel.store.aliases import ServedModels
from tygel.store.database import StoreError, StoreRefused
from tygel.store.migrate import migrate
from tygel.store.retention import expire
from tygel.store.workers import report
from tygel.store.writer import SharedWriter

log = logging.getLogger(__name__)

# Judging has stalled when no look has ended for this long, or when intake is this far behind.
UNJUDGED_LIMIT, BEHIND_LIMIT = 10.0, 120.0
# A judge that has not reached Kafka for this long gives way to a worker that has.
CUT_OFF_LIMIT = 15.0
TICK_SECONDS = 0.2
REPORT_SECONDS = 1.0
RETENTION_SECONDS = 3600.0
STOP_SECONDS = 20.0


class Monitor:
    def __init__(self, home: Home, settings: Settings, policy: Policy, public_url: str, on_loopback: bool) -> None:
        self.name = f"{socket.gethostname()}-{secrets.token_hex(4)}" if home.shared else "embedded"
        self.database = home.database
        self.policy = policy
        self.public_url = public_url
        self.on_loopback = on_loopback
        self.owner_token = home.owner_token
        self.served_models = ServedModels(home.database)
        self.ledger = Ledger(home.impatient, home.ledger_key)
        self.tasks = Tasks()
        # Set once the whole ledger has been read. Until then the gate could miss a cap.
        self.opened = threading.Event()
        # Set once the first attempt to start has come to an end, good or bad.
        self.settled = threading.Event()
        self._home, self._settings = home, settings
        self._office = Office(self)
        self._store = StoreHealth()
        self.writer: SharedWriter = GuardedWriter(home.impatient, self._store, self._office.hear_news)
        self._hearing = Hearing()
        self._peers = Peers(home.impatient, self.ledger) if home.shared else None
        self._judged_once = False
        self._writing = Tasks()
        self._kafka = None
        if settings.kafka:
            # Faust takes half a second to import.
            from tygel.intake.kafka.worker import KafkaWorker

            self._kafka = KafkaWorker(settings.kafka, self.writer, lambda: self.policy, alone=not home.shared)

    def start(self) -> None:
        telemetry.INTAKE_BEHIND.set_function(self._behind)
        self._writing.start("writer", lambda _: self.writer.run())
        self.tasks.start("clock", self._keep_time)
        self.tasks.start("store", self._keep_store)

    def stop(self) -> list[str]:
        """Stores and commits what has been taken in. Returns the tasks that did not end in time."""
        deadline = time.monotonic() + STOP_SECONDS
        late = self.tasks.end(deadline)
        self._writing.stop.set()
        self.writer.close()
        if not (late := late + self._writing.end(deadline)):
            self._home.close()
        return late

    def stalled(self) -> bool:
        unjudged_for = (self._peers or self._office).unjudged_for()
        # A judge that can still read a full disk looks busy, but hears nothing.
        patience = UNJUDGED_LIMIT if self._store.problem else BEHIND_LIMIT
        return unjudged_for > UNJUDGED_LIMIT or self._hearing.behind() > patience

    def broken(self) -> list[str]:
        return self.tasks.failures + self._writing.failures

    def unready(self) -> list[str]:
        problems = {
            self._store.problem: True,
            "the ledger is not loaded": not (self.opened.is_set() and self.ledger.book.policy),
            "no judge has looked yet": not self._judged_once,
            "this worker has not joined Kafka's consumer group yet": self._kafka and not self._kafka.joined(),
        }
        return [problem for problem, holds in problems.items() if problem and holds]

    def warnings(self) -> list[str]:
        problems = {
            "judging has stalled, so the gate gives at most the default level": self.stalled(),
            "Kafka does not answer": self._kafka and self._kafka.backlog.problem,
            "something else consumes in this Kafka group": self._kafka and self._kafka.backlog.trespass,
            "intake is behind": self._behind(),
        }
        return [problem for problem, holds in problems.items() if holds]

    def moment(self) -> Moment:
        return self._hearing.moment()

    def receivers(self, policy: Policy) -> list[Receiver]:
        topics = [TopicReceiver(self._kafka.publish_decision)] if self._kafka else []
        return [*map(HookReceiver, policy.hooks), *topics]

    def elected(self) -> bool:
        """Faust says who fills a vacancy. Without Kafka every worker stands, and the first at the ledger wins."""
        if not self._peers:
            return True
        if not self._kafka or self._kafka.leads():
            return self._hearing.awake()
        # Faust's choice moves at any rebalance, and lapses while Kafka is down. Neither is a reason to stop judging.
        cut_off = self._kafka.backlog.problem and self._hearing.behind() > CUT_OFF_LIMIT
        incumbent = self.ledger.book.judge == self.name and self._hearing.awake()
        return incumbent and not (cut_off and self._peers.any_elected_but(self.name))

    def may_take_office(self) -> bool:
        judge = self.ledger.book.judge
        return not self._peers or judge == self.name or not self._peers.at_work(judge)

    def _behind(self) -> float:
        """Seconds, but 0 for the few that it takes to find out that intake has caught up."""
        behind = self._hearing.behind()
        return behind if behind > 5 * REPORT_SECONDS else 0

    def _keep_time(self, stop: threading.Event) -> None:
        while not stop.is_set():
            stored_through = self._kafka.backlog.heard_through if self._kafka else wall_clock()
            self._hearing.tick(stored_through if self.opened.is_set() and not self._store.problem else EPOCH)
            if not self._judged_once and not self.stalled():
                self._judged_once = True
                self.settled.set()
            stop.wait(TICK_SECONDS if self._judged_once else TICK_SECONDS / 10)

    def _keep_store(self, stop: threading.Event) -> None:
        while not self._open():
            if stop.wait(REPORT_SECONDS):
                return
        self._start_work()
        while not stop.is_set():
            # An embedded store needs no reports, but a small write shows when a full disk has room again.
            if self._peers or self._store.problem:
                self._report(self.elected())
            stop.wait(REPORT_SECONDS if self._judged_once or not self._peers else REPORT_SECONDS / 5)
        if self._peers and not self._store.problem:
            self._report(elected=False)

    def _open(self) -> bool:
        """A server may still be starting, so it is waited for."""
        try:
            with self._store.writing():
                migrate(self.database)
                self.ledger.catch_up()
                if self._kafka:
                    self._kafka.belong_to(self.database.identity())
        except StoreError as error:
            if isinstance(error, StoreRefused) or not self._peers:
                raise
            self.settled.set()
            return False
        self._store.expects_writes = bool(self._peers)
        self.opened.set()
        return True

    def _start_work(self) -> None:
        start = self.tasks.start
        start("journal", partial(tell_of_decisions, self.ledger, len(self.ledger.book.announcements)))
        start("office", self._office.preside)
        start("aliases", self._keep_aliases)
        start("retention", self._keep_retention)
        if self._peers:
            start("follow", partial(self._peers.follow, lambda: self._office.held, self._office.hear_news))
        if self._kafka:
            start("kafka", self._kafka.run)
            start("backlog", self._kafka.measure)

    def _report(self, elected: bool) -> None:
        with suppress(StoreError):
            with self._store.writing():
                report(self._home.impatient, self.name, elected, self._office.unjudged_for())
            if self._peers:
                self._peers.refresh()

    def _keep_retention(self, stop: threading.Event) -> None:
        """Only a judge that has caught up deletes, so that no event goes before it has been judged."""
        while not stop.wait(REPORT_SECONDS):
            if self._office.caught_up:
                # A run is folded from all of its events, for as long as a late one can change it.
                shortest = self.policy.label_window + self.policy.run_timeout
                days = (self._settings.retention_days, self._settings.counts_retention_days)
                try:
                    if expire(self.database, *(wall_clock() - max(timedelta(count), shortest) for count in days)):
                        self._office.renew()
                except StoreError as error:
                    log.warning("old data was not deleted: %s", error)
                    # It may have got as far as forgetting a configuration that the judge still knows.
                    self._office.renew()
                stop.wait(RETENTION_SECONDS)

    def _keep_aliases(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with suppress(StoreError):
                self.served_models.refresh()
            stop.wait(REPORT_SECONDS)
