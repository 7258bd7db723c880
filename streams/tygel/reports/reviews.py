"""The reviews that are owed: for restoring without a fix, and for breaking glass."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from tygel.autonomy.book import Book


class Review(BaseModel):
    # The id of the trigger or the break-glass.
    id: str
    kind: Literal["false_alarm", "accepted", "break_glass"]
    scope: dict[str, str]
    actor: str
    reason: str
    owed_since: datetime
    sequence: int


def reviews_owed(book: Book) -> list[Review]:
    """Oldest first."""
    return [
        Review(
            id=id,
            kind=getattr(entry.decision, "resolution", "break_glass"),
            scope=entry.scope or {},
            actor=entry.actor,
            reason=getattr(entry.decision, "reason", ""),
            owed_since=entry.time,
            sequence=entry.sequence,
        )
        for id, entry in book.owed.copy().items()
    ]
