"""The effective level: the lowest of the grant and every cap that applies."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from tygel.autonomy.book import Book
from tygel.autonomy.caps import Cap
from tygel.autonomy.decisions import GlassBroken
from tygel.autonomy.levels import RUNG, Level, lowest
from tygel.autonomy.roster import Roster
from tygel.autonomy.scope import Scope, covers, overlap
from tygel.clock import wall_clock
from tygel.events.types import CONFIGURATION_KEYS, UNREPORTED


@dataclass(frozen=True)
class Verdict:
    level: Level
    trigger_ids: list[str]
    # When the level falls again, if it rests on break-glass.
    expires_at: datetime | None = None


def default_level(book: Book) -> Level:
    return book.grants.default_level


def verdict(
    book: Book, query: Scope, *, stalled: bool = False, now: datetime | None = None, seen: Roster | None = None
) -> Verdict:
    """While judging is `stalled`, nobody is above the default level.

    Given the configurations `seen` of the agent, a partial query is also capped if it fits a redeploy that is held.
    """
    caps = {cap.trigger.id: cap for cap in book.caps_on(query)}
    for redeploy in _newest_unpromoted(book, query, seen) if seen else ():
        caps.update((cap.trigger.id, cap) for cap in book.caps_on(redeploy))
    glass = _open_glass(book, query, now)
    levels = {_eased(cap, glass) for cap in caps.values()} if glass else {cap.level for cap in caps.values()}
    levels.add(book.grants.level(query))
    if stalled:
        levels.add(default_level(book))
    return Verdict(lowest(levels), list(caps), min((broken.expires_at for broken in glass), default=None))


def _newest_unpromoted(book: Book, query: Scope, seen: Roster) -> Iterator[Scope]:
    """If a cap holds any redeploy that the query could mean, it holds the newest that has not been promoted."""
    if all(key in query for key in CONFIGURATION_KEYS):
        return
    waiting = [hold.like for hold in book.caps_of(query.get("agent")).holds if overlap(hold.like.reach, query)]
    for configuration in seen.newest_first(query):
        if not waiting:
            return
        subject = {**configuration, **query}
        left = [cap for cap in waiting if not overlap(cap.reach, subject) or cap.frees(subject)]
        if len(left) < len(waiting):
            yield subject
        waiting = left


def _open_glass(book: Book, query: Scope, now: datetime | None) -> list[GlassBroken]:
    return [
        broken
        for broken in book.broken_glass(query.get("agent"))
        if broken.expires_at > (now or wall_clock()) and covers(broken.scope, {**UNREPORTED, **query})
    ]


def _eased(cap: Cap, glass: list[GlassBroken]) -> Level:
    levels = [cap.level, *(broken.level for broken in glass if cap.trigger.id in broken.trigger_ids)]
    return max(levels, key=RUNG.__getitem__)
