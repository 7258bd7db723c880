"""The whole policy."""

import hashlib
from datetime import timedelta
from functools import cached_property
from typing import Annotated, TypeVar

from pydantic import Field, field_validator

from tygel.autonomy.decisions import Grant
from tygel.autonomy.levels import Level
from tygel.policy.access import AccessSections, Token
from tygel.policy.blocker import BlockerRule
from tygel.policy.control import ControlRule, ControlSections
from tygel.policy.ladder import EvaluationRule, LadderSections
from tygel.policy.otel import OtelSections
from tygel.policy.presence import AnyPresenceRule
from tygel.policy.rates import AnyRateRule
from tygel.policy.receivers import Hook
from tygel.policy.rule import Mode, Rule
from tygel.policy.values import Duration, Name, ScopeFields, Section, Url

AnyRule = Annotated[
    BlockerRule | AnyRateRule | AnyPresenceRule | EvaluationRule | ControlRule,
    Field(discriminator="kind"),
]
R = TypeVar("R", bound=Rule)


class GrantLine(ScopeFields, frozen=True):
    level: Level
    tool: Name | None = None

    @property
    def grant(self) -> Grant:
        return Grant(scope=self.scope, level=self.level)


class Bounds(Section, frozen=True):
    """How many configurations and strata are judged apart. Further ones share an overflow series."""

    configurations_per_agent: Annotated[int, Field(ge=1)] = 1_000
    configurations: Annotated[int, Field(ge=1)] = 100_000
    strata_per_agent: Annotated[int, Field(ge=1)] = 2_000
    strata: Annotated[int, Field(ge=1)] = 200_000


class Policy(AccessSections, LadderSections, ControlSections, OtelSections, frozen=True):
    mode: Mode = "enforce"
    default_level: Level = "approval_every_action"
    false_alarms_per_year: Annotated[float, Field(gt=0)] = 1
    label_window: Duration = timedelta(hours=48)
    run_timeout: Duration = timedelta(hours=1)
    history: Duration = timedelta(days=14)
    bounds: Bounds = Bounds()
    grants: tuple[GrantLine, ...] = ()
    default_rules: bool = True
    rules: tuple[AnyRule, ...] = ()
    hooks: tuple[Hook, ...] = ()
    alertmanagers: tuple[Url, ...] = Field((), repr=False)

    @cached_property
    def digest(self) -> str:
        """Of the policy's meaning, so comments and layout do not change it."""
        return "sha256:" + hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def rules_of(self, kind: type[R]) -> list[R]:
        return [rule for rule in self.rules if isinstance(rule, kind) and rule.enabled]

    def enforces(self, rule: Rule) -> bool:
        return "observe" not in (self.mode, rule.mode)

    @field_validator("hooks", "tokens")
    @classmethod
    def _names_differ(cls, items: tuple[Hook | Token, ...]) -> tuple[Hook | Token, ...]:
        names = [item.name for item in items]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two are named `{repeated[0]}`")
        return items
