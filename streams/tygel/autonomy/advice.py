"""A trigger's consequences and the way back, in the words that pages, the console and the commands share."""

from tygel.autonomy.levels import lowest
from tygel.autonomy.trigger import Trigger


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
