"""Whose a judged event is."""

from collections.abc import Iterable

from tygel.events.types import UNREPORTED
from tygel.judge.control.facts import SUBJECT_KEYS
from tygel.store.database import Database, Row
from tygel.store.registry import configurations_of

KEYS = (*SUBJECT_KEYS, "tool")
GROUPED_BY = f"run_reported, {', '.join(KEYS)}"


def attributed(database: Database, rows: list[Row]) -> Iterable[tuple[Row, dict[str, str]]]:
    """The rows that name an agent, each with what is known of its subject.

    Until a run is reported, only what its event carried is known. Its environment is then the agent's only one.
    """
    known = configurations_of(database, {row["agent"] for row in rows if not row["run_reported"]} - {""})
    for row in rows:
        subject = {key: row[key] for key in KEYS if row[key]}
        if row["run_reported"]:
            yield row, {**UNREPORTED, **subject}
        elif row["agent"]:
            seen = {c["environment"] for c, _ in known[row["agent"]]} or {UNREPORTED["environment"]}
            yield row, {"environment": seen.pop(), **subject} if len(seen) == 1 else subject
