"""A redeploy is no way out of a cap, but a rollback is."""

from collections.abc import Iterable
from datetime import datetime

from tygel.autonomy.book import Book
from tygel.autonomy.scope import covers, versions_of
from tygel.autonomy.trigger import Trigger


def spared_by(
    trigger: Trigger, known: Iterable[tuple[dict[str, str], datetime]], book: Book | None = None
) -> list[dict[str, str]] | None:
    """Of an agent's configurations, each with when it was first seen, those that stay free and are not yet in the book.

    None where the cap is not on one agent's versions, and so has no redeploys to hold.
    """
    versions = versions_of(trigger.scope)
    if "agent" not in trigger.scope or not versions:
        return None
    listed = (book or Book()).caps_of(trigger.scope["agent"]).roster
    # A trigger is dated no later than now, but its evidence and `first_seen` are by the sender's clock.
    stated = (datetime.fromisoformat(trigger.evidence[key]) for key in ("since", "until") if key in trigger.evidence)
    capped_at = max([trigger.time, *stated])
    return [
        configuration
        for configuration, first_seen in known
        if first_seen <= capped_at
        and listed.first_place(configuration) is None
        and configuration["environment"] == trigger.scope.get("environment", configuration["environment"])
        and not covers(versions, configuration)
    ]
