"""The part of the standing state that one reader may see."""

from collections.abc import Iterable, Iterator

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Entry, GlassBroken, Promoted, Restored, Revoked
from tygel.autonomy.trigger import Trigger
from tygel.clock import wall_clock
from tygel.reports.configurations import Configuration, configurations
from tygel.web.access import Caller
from tygel.web.services import Services


def seen_configurations(services: Services, caller: Caller, where: str) -> list[Configuration]:
    found = configurations(services.database, services.ledger.book, where, policy=services.policy, now=wall_clock())
    return [c for c in found if c.runs or caller.covers({"agent": c.agent})]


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
    return True, trigger.caps, trigger.kind in ("blocker", "control"), trigger.severity == "critical", trigger.time
