"""A lowered level brings more review, so runs made under a cap say nothing about the rates that review drives."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tygel.autonomy.book import Book
from tygel.autonomy.scope import FrozenScope, covers, frozen, overlap, versions_of
from tygel.detect.timeline import Flags
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.watch import Breach, Failed, Finding, Passed
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.policy.rule import Rule

RAISED_BY_REVIEW = {"override", "decision_time", "escalation", "abstention", "latency"}
# In seconds.
JUST_CAPPED = 86_400


@dataclass(frozen=True)
class Spell:
    """A cap's time in force."""

    scope: FrozenScope
    metric: str | None
    start: float
    end: float = math.inf


def spells_on(book: Book) -> frozenset[Spell]:
    caps = [t for t in (*book.standing.values(), *(restored.trigger for restored in book.restorations)) if t.caps]
    return frozenset(
        Spell(frozen(t.scope), t.metric, t.time.timestamp(), t.closed_at.timestamp() if t.closed_at else math.inf)
        for t in caps
    )


def spells_from(findings: Iterable[Finding], book: Book, policy: Policy) -> frozenset[Spell]:
    """The caps that these findings will become."""
    return frozenset(
        Spell(frozen(found.scope), found.rule.metric_name, found.time.timestamp())
        for found in findings
        if isinstance(found, Breach) and found.rule.revoke_to and policy.enforces(found.rule)
        if not (latest := book.latest(found.rule.name, found.scope)) or (latest.closed_at or found.time) < found.time
    )


def heeds_caps(rule: Rule) -> bool:
    return isinstance(rule, RateRule) and (rule.metric in RAISED_BY_REVIEW or rule.spans_redeploys)


def bears_on(spell: Spell, finding: Finding) -> bool:
    """The finding might not have been made, had the cap been known."""
    if isinstance(finding, Failed) or not heeds_caps(finding.rule) or not overlap(dict(spell.scope), finding.scope):
        return False
    return spell.start < finding.time.timestamp() or _forestalls(spell, finding)


def overtaken_at(breach: Breach, bucket: int, spells: Iterable[Spell]) -> float | None:
    """The start of a cap that makes the breach, which rests on the runs up to `bucket`, void."""
    if not heeds_caps(breach.rule):
        return None
    voiding = (spell for spell in spells if _forestalls(spell, breach) or _came_between(spell, bucket, breach))
    return max((spell.start for spell in voiding), default=None)


def _came_between(spell: Spell, bucket: int, breach: Breach) -> bool:
    """After a cap, people review the earlier runs harder too. One agent's cap leaves a pool of many to be judged."""
    scope = dict(spell.scope)
    concerns = overlap(scope, breach.scope) if "agent" in breach.scope else covers(scope, breach.scope)
    return breach.rule.metric_name in RAISED_BY_REVIEW and concerns and bucket <= spell.start < breach.time.timestamp()


def _forestalls(spell: Spell, finding: Breach | Passed) -> bool:
    """When one configuration has just been capped, a cap on its whole agent would only bar the way back."""
    rule, scope, time = finding.rule, dict(spell.scope), finding.time.timestamp()
    if not (isinstance(rule, RateRule) and rule.spans_redeploys and spell.metric == rule.metric):
        return False
    is_narrower = scope != finding.scope and covers(finding.scope, scope)
    return is_narrower and spell.start <= time < min(spell.end, spell.start + JUST_CAPPED)


def follows_a_cap(finding: Finding, spells: Iterable[Spell]) -> bool:
    """An alert adds nothing where its metric has already cost the series its autonomy."""
    if not isinstance(finding, Breach) or not isinstance(rule := finding.rule, RateRule) or not rule.quiet_if_explained:
        return False
    return not rule.revoke_to and any(
        spell.metric == rule.metric
        and spell.start <= finding.time.timestamp() < spell.end
        and covers(dict(spell.scope), finding.scope)
        for spell in spells
    )


def under_cap(cells: Cells, width: int, spells: Iterable[Spell], reader: CellReader) -> Flags:
    capped = np.zeros(len(cells), dtype=np.bool_)
    if not len(cells):
        return capped
    first, last, configurations = cells.bucket.min(), cells.bucket.max() + width, reader.configurations
    for spell in (spell for spell in spells if spell.start < last and spell.end > first):
        scope = dict(spell.scope)
        near = configurations.by_agent.get(scope["agent"], []) if "agent" in scope else range(len(configurations.ids))
        holds_redeploys = "agent" in scope and bool(versions_of(scope))
        held = [
            number
            for number in near
            if overlap(scope, configurations.keys[number])
            or (holds_redeploys and configurations.first_seen(number) > spell.start)
        ]
        rows = cells.rows_of(reader.strata_within(scope))
        during = (cells.bucket[rows] + width > spell.start) & (cells.bucket[rows] < spell.end)
        capped[rows[during & np.isin(cells.configuration[rows], held)]] = True
    return capped
