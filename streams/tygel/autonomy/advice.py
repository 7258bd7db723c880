"""A trigger's consequences and the way back, in the words that pages, the console and the commands share."""

from collections.abc import Sequence

from tygel.autonomy.levels import lowest
from tygel.autonomy.scope import Scope, describe, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.events.types import UNKNOWN, VERSION_KEYS


def briefly(configuration: Scope, keys: Sequence[str]) -> dict[str, str]:
    """With no keys to go by, the model and the prompt; with neither of those, whatever was reported."""
    usual = [key for key in ("model_version", "prompt_version") if configuration[key] != UNKNOWN]
    kept = ("agent", "environment", *(keys or usual or VERSION_KEYS), "tenant", "tool")
    return {key: configuration[key] for key in kept if key in configuration}


def subject_of(scope: Scope, suspects: Sequence[str]) -> str:
    """Short enough for a headline: a whole configuration goes by its suspects."""
    if scope.keys() == {"environment"}:
        return f"the fleet in {scope['environment']}"
    return describe(briefly(scope, suspects) if len(versions_of(scope)) == len(VERSION_KEYS) else scope)


def way_back(scope: Scope, rollback_to: Scope | None) -> str:
    """Only the versions that have to change."""
    return " ".join(f"{key}={value}" for key, value in (rollback_to or {}).items() if scope.get(key) != value)


def level_change(trigger: Trigger) -> str:
    if trigger.revoke_to is None:
        return f"none: stays at {trigger.from_level}"
    after = lowest([trigger.from_level, trigger.revoke_to])
    if not trigger.enforced:
        return f"none: only observed, and would have been {trigger.from_level} → {after}"
    if after == trigger.from_level:
        return f"none: already at {after}, and cannot rise above {trigger.revoke_to}"
    return f"{trigger.from_level} → {after}"


def restore_command(trigger: Trigger) -> str | None:
    """None where there is no cap to lift. The id is Tygel's own, so no sender's text reaches a shell."""
    return f"tygel restore {trigger.id} --resolution fixed --reason 'what was done'" if trigger.caps else None
