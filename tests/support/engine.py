"""The live engine in this process, on a clock that the test moves."""

from datetime import datetime

from tests.support.events import at, texts
from tygel.autonomy.gate import verdict
from tygel.events.validate import validate
from tygel.intake.files import Piece
from tygel.judge.judge import Judge
from tygel.judge.watch import Moment
from tygel.ledger.ledger import Ledger
from tygel.policy.load import parse_policy
from tygel.replay import replay
from tygel.reports.configurations import configurations
from tygel.store.migrate import migrate
from tygel.store.writer import Writer


def only(*rules):
    """A policy with these rules, given as YAML flow mappings, and no others."""
    return "default_rules: false\nrules:\n" + "".join(f"  - {rule}\n" for rule in rules)


def replayed(database, events, policy=""):
    return replay([Piece("events", texts(events), range(1, len(events) + 1), 0)], parse_policy(policy), database)


class Engine:
    def __init__(self, database, policy="", now=0):
        self.database = database
        self.now = at(now)
        migrate(database)
        self.restart(policy)

    def restart(self, policy=None):
        """Forgets all that is not in the store."""
        self.policy = self.policy if policy is None else parse_policy(policy)
        self.listening_since = self.now
        self.writer = Writer(self.database, lambda: self.now)
        self.ledger = Ledger(self.database, b"key", lambda: self.now)
        self.judge = Judge(self.database, self.ledger, self.policy, "worker")
        self.judge.take_office(self.now)

    def send(self, *events):
        batch = validate(texts(events))
        assert not batch.rejected
        self.writer.write(batch.events)

    def look(self, now=None):
        if now is not None:
            self.now = now if isinstance(now, datetime) else at(now)
        moment = Moment(self.now, self.now, self.listening_since, live=True)
        self.judge.look_urgently(moment)
        self.judge.look_thoroughly(moment)

    def play(self, events, step):
        """Sends the events as their times come, with a look every `step` seconds."""
        by_step = {}
        for event in events:
            seconds = (datetime.fromisoformat(event["time"]) - at(0)).total_seconds()
            by_step.setdefault(int(seconds // step) + 1, []).append(event)
        for number in sorted(by_step):
            self.now = max(self.now, at(number * step))
            self.send(*by_step[number])
            self.look()

    @property
    def triggers(self):
        return list(self.ledger.book.triggers.values())

    @property
    def configurations(self):
        return configurations(self.database, self.ledger.book, policy=self.policy, now=self.now)

    def level(self, **query):
        return verdict(self.ledger.book, query).level
