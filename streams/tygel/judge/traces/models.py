"""What to do about a run whose spans name no model."""

from datetime import datetime, timedelta

from tygel.autonomy.book import Book
from tygel.events.spans import Fields
from tygel.events.types import UNKNOWN, UNREPORTED
from tygel.store.database import Database
from tygel.store.registry import configurations_of
from tygel.store.sql import literal, within

# For an agent of which nothing is known, so that a first run shows soon.
FIRST_WAIT = timedelta(seconds=3)
LOOK_BACK = timedelta(days=1)
MAX_REMEMBERED = 100_000


def waits(database: Database, book: Book, agents: set[str], longest: timedelta) -> dict[str, timedelta]:
    """How long each agent's runs wait for their model. A run under an unknown one could cost an agent its grant."""
    found = {}
    for agent, known in configurations_of(database, agents).items():
        has_grant = any(grant.scope.get("agent") == agent for grant in book.grants.near(agent))
        if has_grant or any(configuration["model_version"] != UNKNOWN for configuration, _ in known):
            found[agent] = longest
        else:
            found[agent] = timedelta(0) if known else min(FIRST_WAIT, longest)
    return found


class LastServed:
    """A call that the provider never answered counts against the model that last served the same request.

    Otherwise an outage would look like the release of an unknown model that always fails.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._models: dict[tuple[str, ...], str | None] = {}

    def remember(self, run: Fields) -> None:
        if len(self._models) >= MAX_REMEMBERED:
            self._models.clear()
        request = _request(run)
        # A failed call may not even say what it asked for.
        self._models[request] = self._models[*request[:2], ""] = run.get("model_version")

    def model_for(self, run: Fields, now: datetime) -> str | None:
        request = _request(run)
        if request not in self._models:
            same = {key: value for key, value in zip(_REQUEST, request, strict=True) if value}
            self._models[request] = self._database.value(
                f"""SELECT model_version FROM runs
                WHERE minute >= {literal(now - LOOK_BACK)} AND {within(same)} AND model_version != {literal(UNKNOWN)}
                ORDER BY minute DESC LIMIT 1"""
            )
        return self._models[request]


_REQUEST = ("agent", "environment", "requested_model")


def _request(run: Fields) -> tuple[str, ...]:
    return tuple(run.get(key) or UNREPORTED.get(key, "") for key in _REQUEST)
