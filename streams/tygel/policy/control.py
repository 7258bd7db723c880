"""What the control chain is checked against."""

from typing import Literal

from tygel.policy.rule import Rule
from tygel.policy.values import Section


class ControlRule(Rule, frozen=True):
    kind: Literal["control"]


class ControlSections(Section, frozen=True):
    """The policy's keys for the control chain."""
