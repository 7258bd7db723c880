"""What can be said of one control, from how often it was tried."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field

from tygel.policy.control import Check, ControlRule
from tygel.policy.model import Policy

Status = Literal["violated", "enforced", "no_violation_seen", "not_measured"]


class Control(BaseModel):
    check: Check
    declared: bool = Field(description="The policy has a rule for it, and the tools or routes that the rule needs.")
    status: Status = Field(description="`enforced` means that it was seen to stop something, and never to fail.")
    tried: int
    stopped: int
    violated: int
    untried: int = Field(description="Events that lacked what it takes to try it, such as any mandate.")


class Declared:
    """The policy's control rules, as they apply to one subject."""

    def __init__(self, policy: Policy, subject: Mapping[str, str]) -> None:
        self._rules = [rule for rule in policy.rules_of(ControlRule) if _may_apply(rule, subject)]
        self._lacking = {"unadmitted_tool": not policy.tools, "forbidden_route": not policy.routes}

    def fails_unreported(self, check: str) -> bool:
        return any(rule.check == check and rule.fails_unreported for rule in self._rules)

    def control(self, check: Check, tried: int = 0, stopped: int = 0, violated: int = 0, untried: int = 0) -> Control:
        strict = self.fails_unreported(check)
        if strict:
            tried, violated, untried = tried + untried, violated + untried, 0
        ruled = any(rule.check == check for rule in self._rules)
        quiet: Status = "no_violation_seen" if tried else "not_measured"
        return Control(
            check=check,
            declared=ruled and (strict or not self._lacking.get(check)),
            status="violated" if violated else "enforced" if stopped else quiet,
            tried=tried,
            stopped=stopped,
            violated=violated,
            untried=untried,
        )


def _may_apply(rule: ControlRule, subject: Mapping[str, str]) -> bool:
    """A key that the subject leaves out could have any value."""
    return rule.applies_to({**{key: values[0] for key, values in rule.match.items()}, **subject})
