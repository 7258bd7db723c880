"""The rules on what is running, and whether it can be heard."""

from typing import Literal

from tygel.policy.rule import Rule


class RevisionRule(Rule, frozen=True):
    kind: Literal["revision"]


class BlindnessRule(Rule, frozen=True):
    kind: Literal["blindness"]


class NoveltyRule(Rule, frozen=True):
    kind: Literal["new_pattern"]
