"""Which configurations an agent's grants stand for."""

from collections.abc import Mapping

from tygel.autonomy.book import Book
from tygel.autonomy.scope import Scope, covers, versions_of
from tygel.events.types import CONFIGURATION_KEYS


def pins_on(book: Book, run: Mapping[str, str]) -> list[dict[str, str]]:
    """The sets of versions that grants naming this run's agent give it in the run's environment."""
    here = (s for s in _own_scopes(book, run) if s.get("environment", run["environment"]) == run["environment"])
    return [versions for scope in here if (versions := versions_of(scope))]


def broken_pins(book: Book, run: Mapping[str, str]) -> list[dict[str, str]]:
    """The pins on this run's agent, nearest first, if no grant matches the run. Else none."""
    if any(_matches(grant.scope, run) for grant in book.grants_near(run["agent"])):
        return []
    elsewhere = {scope.get("environment", run["environment"]) for scope in _own_scopes(book, run)}
    if run["environment"] not in elsewhere:
        return [{"environment": environment} for environment in sorted(elsewhere)]
    # Promotions come last among the grants, and of two that are as near, the later is the better way back.
    return sorted(pins_on(book, run), key=lambda pin: -len(differences(pin, run)))[::-1]


def differences(pin: Scope, run: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(key for key, value in pin.items() if run[key] != value)


def _own_scopes(book: Book, run: Mapping[str, str]) -> list[Scope]:
    return [grant.scope for grant in book.grants_near(run["agent"]) if "agent" in grant.scope]


def _matches(scope: Scope, run: Mapping[str, str]) -> bool:
    """A grant for one tenant or tool shows that its versions were meant. With no versions it speaks only for itself."""
    if versions_of(scope):
        scope = {key: value for key, value in scope.items() if key in CONFIGURATION_KEYS}
    return covers(scope, run)
