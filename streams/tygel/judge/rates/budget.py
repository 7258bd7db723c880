"""Shares the policy's `false_alarms_per_year` among its statistical rules."""

from tygel.policy.model import Policy
from tygel.policy.rates import MixRule, RateRule
from tygel.policy.rule import Rule

# Delay costs most where a rule revokes, and a crowd of alerts should not slow those rules down.
REVOKING_WEIGHT = 10


def budget_of(rule: Rule, policy: Policy) -> float:
    rules = [*policy.rules_of(RateRule), *policy.rules_of(MixRule)]
    return policy.false_alarms_per_year * _weight(rule) / sum(map(_weight, rules))


def _weight(rule: Rule) -> int:
    return REVOKING_WEIGHT if rule.revoke_to else 1
