"""The part of the standing state that one reader may see."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Entry, GlassBroken, Promoted, Restored, Revoked
from tygel.autonomy.trigger import Trigger
from tygel.console.steps import Step, steps_for
from tygel.reports.agents import Agent
from tygel.reports.reviews import Review, reviews_owed
from tygel.web.access import Caller

MOST_TRIGGERS, MOST_CHANGES = 6, 3
_SEVERITY = {"info": 0, "warning": 1, "critical": 2}


@dataclass(frozen=True)
class Matter:
    """The most urgent trigger on a scope, with what to do, and the alerts that stand on the same scope."""

    trigger: Trigger
    steps: list[Step]
    alerts: list[Trigger]


@dataclass(frozen=True)
class Attention:
    standing: list[Trigger]
    urgent: list[Matter]
    changes: list[Entry]
    reviews: list[Review]
    # How many caps hold the reader's agents and are not the reader's to see.
    unseen: int


def attention_to(triggers: Iterable[Trigger], agents: Iterable[Agent], book: Book, caller: Caller) -> Attention:
    """`triggers` are in order of urgency."""
    standing = [trigger for trigger in triggers if trigger.status == "firing"]
    urgent: list[Matter] = []
    for trigger in standing:
        same = (matter for matter in urgent if matter.trigger.scope == trigger.scope)
        if not trigger.caps and (matter := next(same, None)):
            matter.alerts.append(trigger)
        elif len(urgent) < MOST_TRIGGERS:
            urgent.append(Matter(trigger, steps_for(trigger, book), []))
    changes = list(islice(level_changes(book, caller), MOST_CHANGES))
    holding = {id for agent in agents for configuration in agent.running for id in configuration.trigger_ids}
    unseen = holding - {trigger.id for trigger in standing} if caller.narrowed else ()
    return Attention(standing, urgent, changes, seen_reviews(book, caller), len(unseen))


def seen_reviews(book: Book, caller: Caller) -> list[Review]:
    return [review for review in reviews_owed(book) if caller.covers(review.scope)]


def by_urgency(triggers: Iterable[Trigger], caller: Caller) -> list[Trigger]:
    """Standing ones first, led by caps and blockers, and otherwise the newest."""
    return sorted(filter(caller.sees, list(triggers)), key=_urgency, reverse=True)


def level_changes(book: Book, caller: Caller) -> Iterator[Entry]:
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
    return True, trigger.caps, trigger.kind in ("blocker", "control"), _SEVERITY.get(trigger.severity, 1), trigger.time
