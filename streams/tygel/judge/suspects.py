"""Names the versions that explain a change, and those to go back to."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from tygel.autonomy.book import Book
from tygel.autonomy.scope import Scope, covers, versions_of
from tygel.events.types import UNKNOWN, VERSION_KEYS

NEAR_RELEASE = timedelta(hours=2)


def suspects_of(
    scope: Scope, onset: datetime, known: Sequence[tuple[dict[str, str], datetime]], book: Book
) -> tuple[tuple[str, ...], dict[str, str] | None]:
    """`known` is the agent's configurations, each with when it was first seen, oldest first."""
    scope = {key: value for key, value in scope.items() if key != "tenant"}
    inside = [(configuration, first) for configuration, first in known if covers(scope, configuration)]
    if not inside or not versions_of(scope) or onset - inside[0][1] > NEAR_RELEASE:
        return (), None
    current, released = inside[0]
    earlier = [c for c, first in known if first < released and c["environment"] == current["environment"]]
    if not earlier:
        return (), None
    suspects = tuple(key for key in VERSION_KEYS if earlier[-1][key] != current[key])
    free = [configuration for configuration in earlier if not book.caps_on(configuration)] or earlier
    return suspects, {key: value for key, value in versions_of(free[-1]).items() if value != UNKNOWN or key in suspects}
