"""Names the model of a run that ended before any model answered."""

from datetime import datetime, timedelta

from tygel.events.spans import Fields
from tygel.events.types import UNKNOWN, UNREPORTED
from tygel.store.database import Database
from tygel.store.sql import literal, within

LOOK_BACK = timedelta(days=1)
MAX_REMEMBERED = 100_000
_REQUEST = ("agent", "environment", "requested_model")


class LastServed:
    """Such a run counts against the model that last served the same request.

    Otherwise an outage or a guardrail would look like the release of an unknown model that never succeeds.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._models: dict[tuple[str, ...], str | None] = {}

    def remember(self, run: Fields) -> None:
        if len(self._models) >= MAX_REMEMBERED:
            self._models.clear()
        request = _request(run)
        # A failed call may not even say what it asked for.
        self._models[request] = self._models[*request[:2], ""] = run["model_version"]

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


def _request(run: Fields) -> tuple[str, ...]:
    return tuple([run.get(key) or UNREPORTED.get(key, "") for key in _REQUEST])
