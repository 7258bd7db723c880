"""The effective level: the lowest of the grant and every cap that applies."""

from dataclasses import dataclass

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Grant
from tygel.autonomy.levels import RUNG, Level, lowest
from tygel.autonomy.scope import Scope, covers
from tygel.events.types import UNREPORTED


@dataclass(frozen=True)
class Verdict:
    level: Level
    trigger_ids: list[str]


def default_level(book: Book) -> Level:
    return book.policy.default_level if book.policy else "offline"


def grant_for(book: Book, query: Scope) -> Grant | None:
    """The most specific grant, and the lower of two as specific. A key left out stands for "not reported"."""
    subject = {**UNREPORTED, **query}
    earned = (grant for grant in book.grants_near(query.get("agent")) if covers(grant.scope, subject))
    return min(earned, key=lambda grant: (-len(grant.scope), RUNG[grant.level]), default=None)


def verdict(book: Book, query: Scope, *, stalled: bool = False) -> Verdict:
    """While judging is `stalled`, nobody is above the default level."""
    grant = grant_for(book, query)
    caps = book.caps_on(query)
    levels = [grant.level if grant else default_level(book), *(cap.trigger.revoke_to or "offline" for cap in caps)]
    if stalled:
        levels.append(default_level(book))
    return Verdict(lowest(levels), [cap.trigger.id for cap in caps])
