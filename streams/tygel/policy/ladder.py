"""What it takes to climb the ladder."""

from typing import Literal

from tygel.policy.rule import Rule
from tygel.policy.values import Section


class EvaluationRule(Rule, frozen=True):
    kind: Literal["evaluation"]


class LadderSections(Section, frozen=True):
    """The policy's keys for promotion."""
