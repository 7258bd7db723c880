"""What the ledger allowed at each moment, since an action is judged by what held when it ran."""

from collections import deque
from collections.abc import Iterator
from datetime import datetime

from tygel.autonomy.book import Book, Cap
from tygel.autonomy.decisions import PolicyLoaded, Promoted, Restored
from tygel.autonomy.gate import default_level, grant_for
from tygel.autonomy.levels import Level
from tygel.autonomy.scope import Scope
from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.ledger.ledger import entry_of
from tygel.store.database import Database

# Actions from before the oldest change of grants that is kept are judged by the grants that it brought.
GRANT_CHANGES_KEPT = 256


class History:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._book = Book()
        self._read_through = 0
        self._grants: deque[tuple[datetime, Book]] = deque(maxlen=GRANT_CHANGES_KEPT)
        self._lifted: dict[str | None, list[tuple[Cap, datetime]]] = {}

    def catch_up(self, sequence: int) -> None:
        if sequence <= self._read_through:
            return
        for row in self._database.rows(
            f"""SELECT * FROM ledger WHERE sequence > {self._read_through} AND sequence <= {sequence}
                AND (type = 'policy.loaded' OR startsWith(type, 'autonomy.')) ORDER BY sequence"""
        ):
            entry = entry_of(row)
            if isinstance(entry.decision, Restored):
                trigger = entry.decision.trigger
                self._lifted.setdefault(trigger.scope.get("agent"), []).extend(
                    (cap, trigger.closed_at or entry.time)
                    for cap in self._book.caps_on(trigger.scope)
                    if cap.trigger.id == trigger.id
                )
            self._book.apply(entry)
            if isinstance(entry.decision, PolicyLoaded | Promoted):
                self._grants.append((entry.time, self._book.draft()))
        self._read_through = sequence

    def grants(self, subject: Scope, first: datetime, last: datetime) -> Iterator[tuple[Level, datetime, datetime]]:
        """The levels granted between two moments, each with when it held. The first policy also covers its past."""
        until = LATEST_TIME
        for age, (since, book) in enumerate(reversed(self._grants), 1):
            since = EPOCH if age == len(self._grants) else since
            if since <= last:
                grant = grant_for(book, subject)
                yield grant.level if grant else default_level(book), since, until
            if since <= first:
                return
            until = since

    def grant_keys(self, agent: str) -> set[str]:
        """What must be known of this agent's action to say which grant it has."""
        return {key for grant in self._book.grants_near(agent) for key in grant.scope}

    def caps(self, subject: Scope) -> Iterator[tuple[Cap, datetime]]:
        """Every cap that has held the subject, with when it was lifted."""
        yield from ((cap, LATEST_TIME) for cap in self._book.caps_on(subject))
        for agent in (subject["agent"], None):
            yield from ((cap, lifted) for cap, lifted in self._lifted.get(agent, ()) if cap.holds(subject))
