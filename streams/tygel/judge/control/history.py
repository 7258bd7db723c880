"""What the ledger allowed at each moment, since an action is judged by what held when it ran."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import AlertRaised, AlertResolved, GlassBroken
from tygel.autonomy.gate import verdict
from tygel.autonomy.levels import RUNG, writes_at
from tygel.autonomy.scope import SCOPE_KEYS, Scope, covers
from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.store.database import Database
from tygel.store.sql import one_of


class Window(NamedTuple):
    """A time during which something held for a subject."""

    # `level`: its grant needs approvals. `mandate` or `approval`: the agent reports those. For a cap, its `Writes`.
    what: str
    since: datetime
    until: datetime = LATEST_TIME
    trigger_id: str = ""


class History:
    """Lives as long as one policy does."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._book = Book()
        self._policy_loads: list[datetime] = []
        self._read = 0
        # When levels may have changed, by agent, with None for scopes that name no agent.
        self._changes: dict[str | None, list[datetime]] = {}
        self._pasts: dict[tuple[str, datetime], Book] = {}

    def catch_up(self, book: Book) -> None:
        self._book, self._pasts = book, {}
        if not self._policy_loads:
            loads = self._database.rows("SELECT time FROM ledger WHERE type = 'policy.loaded' ORDER BY sequence")
            self._policy_loads = [row["time"] for row in loads]
        for entry in book.announcements[self._read :]:
            self._read += 1
            if not isinstance(entry.decision, AlertRaised | AlertResolved):
                ends = [entry.decision.expires_at] if isinstance(entry.decision, GlassBroken) else []
                self._changes.setdefault((entry.scope or {}).get("agent"), []).extend([entry.time, *ends])

    @property
    def maybe_capped(self) -> str:
        """A condition that every agent that has ever been under a cap meets."""
        return "true" if None in self._changes else one_of("agent", self._changes)

    def windows(self, subject: Scope, whole: bool, first: datetime) -> Iterator[Window]:
        """From `first` on. Unless the subject is `whole`, its run's report may still add to it.

        Unlike the gate this accuses, so what an action may yet turn out to be is never held against it.
        """
        opened: dict[tuple[str, str], datetime] = {}
        seen: set[str] = set()
        for since, book in self._eras(subject["agent"], first):
            holding = set(_holding(book, subject, whole, max(since, first)))
            for what, trigger_id in opened.keys() - holding:
                yield Window(what, opened.pop((what, trigger_id)), since, trigger_id)
            for what, trigger_id in holding - opened.keys():
                is_new_cap = trigger_id and trigger_id not in seen
                opened[what, trigger_id] = book.triggers[trigger_id].decided_at if is_new_cap else since
                seen.add(trigger_id)
        yield from (Window(what, since, LATEST_TIME, trigger_id) for (what, trigger_id), since in opened.items())

    def _eras(self, agent: str, first: datetime) -> Iterator[tuple[datetime, Book]]:
        """The first policy also covers the time before it was loaded."""
        start = max([first, *self._policy_loads[:1]])
        changes = (*self._policy_loads, *self._changes.get(agent, ()), *self._changes.get(None, ()))
        *past, latest = sorted({start, *(time for time in changes if time > start)})
        for time in past:
            if (agent, time) not in self._pasts:
                self._pasts[agent, time] = self._book.as_of(time, agent)
            yield EPOCH if time == start else time, self._pasts[agent, time]
        yield latest if past else EPOCH, self._book


def _holding(book: Book, subject: Scope, whole: bool, now: datetime) -> Iterator[tuple[str, str]]:
    query: Scope = {key: subject.get(key, "") for key in SCOPE_KEYS}
    if writes_at(book.grants.level(query)) != "allow" and (whole or _grant_keys(book, subject) <= subject.keys()):
        yield "level", ""
    for cap in book.caps_on(query):
        if whole or covers(cap.trigger.scope, subject):
            # The verdict is above a cap only while break-glass eases it.
            eased = max(cap.level, verdict(book, query, now=now).level, key=RUNG.__getitem__)
            yield writes_at(eased), cap.trigger.id


def _grant_keys(book: Book, subject: Scope) -> set[str]:
    """What must be known of this agent's action to say which grant it has. A canary may be for some tenants only."""
    grants = book.grants_near(subject["agent"])
    canary = ["tenant"] if any(grant.level == "capped_canary" for grant in grants) else []
    return {*canary, *(key for grant in grants for key in grant.scope)}
