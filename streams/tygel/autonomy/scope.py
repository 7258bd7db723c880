"""Scopes: values for some of a configuration's keys, `tenant` and `tool`. A key left out matches all."""

from collections.abc import Iterable, Mapping
from typing import Literal, get_args

from tygel.errors import TygelError
from tygel.events.types import CONFIGURATION_KEYS, UNKNOWN, UNREPORTED, VERSION_KEYS, VersionKey
from tygel.spelling import unknown_name

Scope = Mapping[str, str]
FrozenScope = tuple[tuple[str, str], ...]

ScopeKey = Literal["agent", "environment", VersionKey, "tenant", "tool"]
SCOPE_KEYS: tuple[ScopeKey, ...] = get_args(ScopeKey)


def short_name(key: str) -> str:
    """`model` for `model_version`. `agent` and `tool` are keys of their own, so their versions have no short name."""
    short = key.removesuffix("_version")
    return key if short in SCOPE_KEYS else short


SPELLINGS: dict[str, str] = {name: key for key in SCOPE_KEYS for name in (short_name(key), key)}


class BadScope(TygelError):
    """The words do not make a scope."""


def parse_scope(words: Iterable[str]) -> dict[str, str]:
    """From words such as `hr`, `model=m-2` and `tenant=nordic`. A bare word is the agent."""
    scope: dict[str, str] = {}
    for word in words:
        name, _, value = word.partition("=") if "=" in word else ("agent", "", word)
        if name not in SPELLINGS:
            raise BadScope(unknown_name("key", name, SCOPE_KEYS))
        if SPELLINGS[name] in scope or not value:
            raise BadScope(f"`{SPELLINGS[name]}` should have one value; write other keys as key=value")
        scope[SPELLINGS[name]] = value
    return scope


def frozen(scope: Scope) -> FrozenScope:
    return tuple(sorted(scope.items()))


def covers(scope: Scope, subject: Scope) -> bool:
    """The subject states every value that the scope does."""
    return all(subject.get(key) == value for key, value in scope.items())


def overlap(one: Scope, other: Scope) -> bool:
    """Something could be inside both: they differ on no key that both state."""
    # A plain loop is three times as fast as all(), and the gate runs this for every cap on an agent.
    for key, value in one.items():  # noqa: SIM110
        if other.get(key, value) != value:
            return False
    return True


def configuration_of(subject: Mapping[str, str]) -> dict[str, str]:
    return {key: subject.get(key) or UNREPORTED.get(key, UNKNOWN) for key in CONFIGURATION_KEYS}


def versions_of(scope: Scope) -> dict[str, str]:
    return {key: scope[key] for key in VERSION_KEYS if key in scope}


def describe(scope: Scope) -> str:
    """Short enough for a sentence: versions that nobody reported are left out, unless that is all of them."""
    words = [scope["agent"]] if "agent" in scope else []
    plain = {key for key, value in UNREPORTED.items() if scope.get(key) == value}
    words += [f"{short_name(key)}={scope[key]}" for key in scope if key not in {"agent", *plain}]
    if versions_of(scope) and versions_of(scope).keys() <= plain:
        words.append("(versions unknown)")
    return " ".join(words) or scope.get("environment", "the whole fleet")
