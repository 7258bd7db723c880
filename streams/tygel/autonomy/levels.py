"""The autonomy ladder."""

from collections.abc import Iterable
from typing import Literal, get_args

Level = Literal[
    "offline",
    "adversarial_eval",
    "shadow",
    "recommend_only",
    "approval_every_action",
    "capped_canary",
    "bounded_autonomy",
]
Writes = Literal["deny", "require_approval", "allow"]

LEVELS: tuple[Level, ...] = get_args(Level)
RUNG = {level: rung for rung, level in enumerate(LEVELS)}


def lowest(levels: Iterable[Level]) -> Level:
    return min(levels, key=RUNG.__getitem__)


def writes_at(level: Level) -> Writes:
    if level == "approval_every_action":
        return "require_approval"
    return "allow" if RUNG[level] > RUNG["approval_every_action"] else "deny"
