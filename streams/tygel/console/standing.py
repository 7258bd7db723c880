"""The part of the standing state that one reader may see."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Entry, GlassBroken, Promoted, Restored, Revoked
from tygel.autonomy.trigger import Trigger
from tygel.clock import wall_clock
from tygel.console.steps import Step, steps_for
from tygel.reports.configurations import Configuration, configurations
from tygel.reports.reviews import Review, reviews_owed
from tygel.store.sql import all_of
from tygel.web.access import Caller
from tygel.web.services import Services

MOST_TRIGGERS, MOST_CHANGES = 6, 3


@dataclass(frozen=True)
class Attention:
    standing: list[Trigger]
    # The most urgent of them, each with what to do.
    urgent: list[tuple[Trigger, list[Step]]]
    changes: list[Entry]
    reviews: list[Review]


def attention_to(triggers: Iterable[Trigger], book: Book, caller: Caller) -> Attention:
    """`triggers` are in order of urgency."""
    standing = [trigger for trigger in triggers if trigger.status == "firing"]
    return Attention(
        standing,
        [(trigger, steps_for(trigger, book)) for trigger in standing[:MOST_TRIGGERS]],
        list(islice(_level_changes(book, caller), MOST_CHANGES)),
        [review for review in reviews_owed(book) if caller.covers(review.scope)],
    )


def seen_configurations(services: Services, caller: Caller, where: str = "true") -> list[Configuration]:
    where = all_of([caller.sql_on_counts(), where])
    found = configurations(services.database, services.ledger.book, where, policy=services.policy, now=wall_clock())
    return [c for c in found if c.runs or caller.covers({"agent": c.agent})]


def by_urgency(triggers: Iterable[Trigger], caller: Caller) -> list[Trigger]:
    """Standing ones first, led by caps and blockers, and otherwise the newest."""
    return sorted(filter(caller.sees, list(triggers)), key=_urgency, reverse=True)


def _level_changes(book: Book, caller: Caller) -> Iterator[Entry]:
    """Newest first."""
    for entry in reversed(book.announcements):
        match entry.decision:
            case Revoked(trigger=trigger) | Restored(trigger=trigger) if caller.sees(trigger):
                yield entry
            case Promoted(scope=scope) | GlassBroken(scope=scope) if caller.covers(scope):
                yield entry


def _urgency(trigger: Trigger) -> tuple[object, ...]:
    if trigger.status != "firing":
        return False, trigger.closed_at or trigger.time
    return True, trigger.caps, trigger.kind in ("blocker", "control"), trigger.severity == "critical", trigger.time
