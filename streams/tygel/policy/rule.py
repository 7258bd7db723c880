"""What every kind of rule has."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from tygel.autonomy.decisions import CANARY_STOP, LEDGER_DAMAGED, MANUAL
from tygel.autonomy.levels import LEVELS, Level
from tygel.autonomy.scope import ScopeKey
from tygel.events.types import CONFIGURATION_KEYS
from tygel.policy.values import Name, Names, OneOrMany, Section, Url

Mode = Literal["enforce", "observe"]
FilterKey = Literal[ScopeKey, "task", "error_class", "requested_model"]
BY_AGENT = ("agent", "environment")
# A trigger is known by its rule's name and its scope, so a rule of one of these names could swallow theirs.
RESERVED_NAMES = (
    MANUAL,
    CANARY_STOP,
    LEDGER_DAMAGED,
    "intake-behind",
    "rule-erroring",
    "unattributed-blocker",
    "too-many-series",
)


class Rule(Section, frozen=True):
    # The keys that group runs when `by` is left out, and those that this kind of rule cannot see.
    default_by: ClassVar[tuple[str, ...]] = CONFIGURATION_KEYS
    unseen_keys: ClassVar[tuple[str, ...]] = ("tool",)

    name: Name
    kind: str
    enabled: bool = True
    mode: Mode | None = None
    revoke_to: Level | None = None
    by: Annotated[tuple[ScopeKey, ...], OneOrMany] | None = None
    fleet_wide: bool = False
    match: dict[FilterKey, Names] = {}
    exclude: dict[FilterKey, Names] = {}
    severity: Name | None = None
    team: Name | None = None
    runbook_url: Url | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys of this rule's scopes."""
        return self.default_by if self.by is None else tuple(dict.fromkeys(self.by))

    @property
    def metric_name(self) -> str | None:
        return None

    def applies_to(self, subject: Mapping[str, str]) -> bool:
        """The subject has one of the values of every `match` key, and none of any `exclude` key."""
        matched = all(subject.get(key) in values for key, values in self.match.items())
        return matched and not any(subject.get(key) in values for key, values in self.exclude.items())

    @model_validator(mode="after")
    def _name_is_free(self) -> Self:
        if self.name in RESERVED_NAMES and type(self) is not Rule:
            raise ValueError("that name is kept for Tygel's own triggers")
        return self

    @field_validator("revoke_to")
    @classmethod
    def _caps_something(cls, level: Level | None) -> Level | None:
        if level == LEVELS[-1]:
            raise ValueError(f"{level} is the highest level, so it would cap nothing; leave `revoke_to` out to alert")
        return level

    @model_validator(mode="after")
    def _scope_is_sound(self) -> Self:
        if self.revoke_to and "agent" not in self.keys and not self.fleet_wide:
            raise ValueError("revokes without `agent` in `by`, which caps many agents at once; add `fleet_wide: true`")
        if unseen := [key for key in self.unseen_keys if key in (*self.keys, *self.match, *self.exclude)]:
            raise ValueError(f"a {self.kind} rule cannot group or filter by `{unseen[0]}`")
        return self
