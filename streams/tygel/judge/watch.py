"""What the judge hands to each kind of rule, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from tygel.autonomy.book import Book
from tygel.autonomy.scope import Scope
from tygel.policy.model import Policy
from tygel.policy.rule import Rule
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.tally import Tally


@dataclass(frozen=True)
class Moment:
    """The judge's idea of the time. In a replay, `now` and `heard_through` are the last event's time."""

    now: datetime
    # All that was sent before this has been stored. It stands still while intake is down or behind.
    heard_through: datetime
    # Intake has been up without a break since then. Silence from before is not the agents' doing.
    listening_since: datetime
    live: bool


@dataclass(frozen=True)
class Look:
    moment: Moment
    book: Book
    # The events that this watch has not seen.
    new: Span
    # A condition on `runs` for the rows that this watch has not seen, or None if there are none.
    changed: str | None
    # Saved with the watch's place in the store, as JSON, once its findings are on the ledger. It may change this.
    memo: dict[str, Any]
    # For watches that come after the fold.
    tally: Tally | None = None
    # Runs from this time on may count differently, though their rows did not change.
    recounted_from: datetime | None = None
    # What earlier watches found in this same look, which is not on the ledger yet.
    unfiled: Sequence["Finding"] = ()


@dataclass(frozen=True)
class Breach:
    """Repeating one does no harm: a trigger is raised once, and not again from evidence that was dealt with."""

    rule: Rule
    scope: Scope
    # The event time at which the evidence was in hand.
    time: datetime
    summary: str
    evidence: dict[str, Any] = field(default_factory=dict)
    suspects: tuple[str, ...] = ()
    rollback_to: dict[str, str] | None = None
    # An alert resolves at this event time, unless a later breach moves it.
    lapses_at: datetime | None = None
    # When Tygel first had this evidence, if that rather than `time` says whether a restoration dealt with it.
    arrived: datetime | None = None


@dataclass(frozen=True)
class Passed:
    """Resolves the rule's alert on this scope, if one stands. It never lifts a cap."""

    rule: Rule
    scope: Scope
    time: datetime


@dataclass(frozen=True)
class Failed:
    """A rule raised. The others go on, and an alert names it."""

    rule: Rule
    error: Exception


Finding = Breach | Passed | Failed


class Watch(ABC):
    """Judges all the rules of one kind. It lives as long as one policy and one term as judge."""

    name: str
    # For a thorough watch that judges against caps: it runs once the others' findings are on the ledger.
    after_triggers = False
    # Such a watch looks first. If it then has `stored` events, the others see them in the same look.
    stores_events = False
    stored = False

    def __init__(self, database: Database, policy: Policy) -> None:
        self.database = database
        self.policy = policy

    @property
    @abstractmethod
    def rules(self) -> list[Any]:
        """A watch with no rules is not run."""

    @abstractmethod
    def look(self, look: Look) -> list[Finding]:
        """May block on the store, and must cost next to nothing when nothing is new.

        If it raises, the next look is given the same events again, and more.
        """
