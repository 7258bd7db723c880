"""Whether a pooled series only repeats a story that a narrower or a likelier one tells."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median

from tygel.autonomy.scope import Scope, versions_of
from tygel.detect.intervals import innocence, surprise
from tygel.events.types import CONFIGURATION_KEYS, UNKNOWN
from tygel.judge.suspects import CLEARED, IMPLICATED, Share, multiple_of, totals

# Where the same runs share several versions and none has just changed, the first of these speaks for them.
# Only a model can change under an unchanged name.
PRECEDENCE = (
    "model_version",
    "prompt_version",
    "tool_version",
    "policy_version",
    "data_version",
    "agent_version",
    "runtime_version",
)


def is_explained(scope: Scope, shares: Sequence[Share], suspects: Collection[str], pooled_by: Collection[str]) -> bool:
    """`pooled_by` is the versions by which the policy pools this metric across agents."""
    if scope.keys() >= set(CONFIGURATION_KEYS) or not shares:
        return False
    if UNKNOWN in versions_of(scope).values():
        return True
    _, others = _split(shares, CONFIGURATION_KEYS if "agent" in scope else ("agent",))
    if surprise(*totals(others)) < IMPLICATED:
        return True
    if "agent" in scope:
        return False
    if scope.keys().isdisjoint(suspects) and surprise(*totals(_without_outliers(others))) < IMPLICATED:
        return True

    def rank(key: str) -> tuple[bool, int]:
        return key not in suspects, PRECEDENCE.index(key)

    own = min(map(rank, versions_of(scope)), default=(True, len(PRECEDENCE)))
    for key in set(pooled_by) - scope.keys():
        worst, others = _split(shares, (key,))
        if worst[0].configuration[key] != UNKNOWN and surprise(*totals(others)) < IMPLICATED:
            cleared = innocence(*totals(others), multiple_of(worst)) > CLEARED
            if cleared or rank(key) < own:
                return True
    return False


def _split(shares: Sequence[Share], keys: Sequence[str]) -> tuple[list[Share], list[Share]]:
    """Those with the values of these keys that have the most excess, and the rest."""
    groups = _grouped(shares, keys)
    worst = max(groups, key=lambda group: sum(share.bad - share.expected for share in group))
    return worst, [share for group in groups if group is not worst for share in group]


def _without_outliers(shares: Sequence[Share]) -> list[Share]:
    """Leaves out the agents that do far worse than the typical one. Each has a story of its own."""
    agents = [(group, *totals(group)) for group in _grouped(shares, ("agent",))]
    typical = max(1, median(bad / max(expected, 0.5) for _, bad, expected in agents))
    ordinary = (group for group, bad, expected in agents if surprise(bad, typical * expected) < IMPLICATED)
    return [share for group in ordinary for share in group]


def _grouped(shares: Sequence[Share], keys: Sequence[str]) -> list[list[Share]]:
    groups: defaultdict[tuple[str, ...], list[Share]] = defaultdict(list)
    for share in shares:
        groups[tuple(share.configuration[key] for key in keys)].append(share)
    return list(groups.values())
