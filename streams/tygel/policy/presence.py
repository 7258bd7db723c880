"""The rules on what is running, and whether it can be heard."""

from datetime import timedelta
from typing import ClassVar, Literal, get_args

from pydantic import field_validator

from tygel.policy.rule import BY_AGENT, FilterKey, Rule
from tygel.policy.values import Duration

DEFAULT_SILENCE = timedelta(minutes=5)


class RevisionRule(Rule, frozen=True):
    kind: Literal["revision"]


class BlindnessRule(Rule, frozen=True):
    default_by: ClassVar[tuple[str, ...]] = BY_AGENT
    unseen_keys: ClassVar[tuple[str, ...]] = tuple(key for key in get_args(FilterKey) if key not in BY_AGENT)

    kind: Literal["blindness"]
    after: Duration = DEFAULT_SILENCE


class SwapRule(Rule, frozen=True):
    """A provider swaps a model for all its callers at once, so by default that is one alert."""

    default_by: ClassVar[tuple[str, ...]] = ("model_version",)
    unseen_keys: ClassVar[tuple[str, ...]] = tuple(
        key for key in get_args(FilterKey) if key not in (*BY_AGENT, "model_version", "requested_model")
    )

    kind: Literal["model_swap"]
    # Models that serve an alias this soon after its first run are the usual ones, as behind a router.
    learn_for: Duration = timedelta(minutes=15)
    resolve_after: Duration = timedelta(hours=1)


class NoveltyRule(Rule, frozen=True):
    """A pattern is new to the whole fleet or not at all, so this rule has no groups or filters."""

    default_by: ClassVar[tuple[str, ...]] = ()
    unseen_keys: ClassVar[tuple[str, ...]] = get_args(FilterKey)

    kind: Literal["new_pattern"]
    # Patterns that turn up this soon after the first scan are the usual ones.
    learn_for: Duration = timedelta(hours=1)
    resolve_after: Duration = timedelta(hours=1)

    @field_validator("revoke_to")
    @classmethod
    def _only_alerts(cls, level: object) -> None:
        if level:
            raise ValueError("a new_pattern rule only alerts; to revoke on a pattern, use a blocker")


AnyPresenceRule = RevisionRule | BlindnessRule | SwapRule | NoveltyRule
