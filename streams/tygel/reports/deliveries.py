"""Which receivers have been told of a trigger, and when."""

from dataclasses import dataclass
from datetime import datetime

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Entry
from tygel.store.database import Database


@dataclass(frozen=True)
class Delivery:
    receiver: str
    message: Entry
    # None while the receiver has not acknowledged it.
    delivered_at: datetime | None


def announcements_of(book: Book, trigger_id: str) -> list[Entry]:
    about = ((entry, getattr(entry.decision, "trigger", None)) for entry in list(book.announcements))
    return [entry for entry, trigger in about if trigger and trigger.id == trigger_id]


def deliveries_of(database: Database, book: Book, messages: list[Entry]) -> list[Delivery]:
    """A receiver that was added after a message is not sent it, and one that has been removed is owed nothing."""
    found = []
    for message in messages:
        rows = database.rows(
            f"""SELECT receiver, delivered_at FROM (
                SELECT DISTINCT arrayJoin(JSONExtract(data, 'receivers', 'Array(String)')) AS receiver
                FROM ledger WHERE type = 'policy.loaded' AND sequence < {message.sequence}
            ) AS known LEFT JOIN (
                SELECT JSONExtractString(data, 'receiver') AS receiver, minOrNull(time) AS delivered_at
                FROM ledger WHERE type = 'hook.delivered' AND sequence > {message.sequence}
                    AND JSONExtractUInt(data, 'through') >= {message.sequence}
                GROUP BY receiver
            ) AS acknowledged USING receiver ORDER BY receiver"""
        )
        present = book.policy.receivers if book.policy else []
        found += [Delivery(message=message, **row) for row in rows if row["delivered_at"] or row["receiver"] in present]
    return found
