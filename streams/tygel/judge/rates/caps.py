"""A lowered level brings more review, so runs made under a cap say nothing about the rates that review drives."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tygel.autonomy.book import Book
from tygel.autonomy.scope import FrozenScope, covers, frozen, overlap, versions_of
from tygel.detect.timeline import Flags
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.watch import Breach, Finding
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule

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


def overtaken_at(breach: Breach, bucket: int, spells: Iterable[Spell]) -> float | None:
    """When a cap came between the runs of `bucket` and the breach. People then review the earlier runs harder too.

    A cap on only a part of a pool leaves the rest to be judged.
    """
    if breach.rule.metric_name not in RAISED_BY_REVIEW:
        return None
    between = (spell for spell in spells if spell.start < breach.time.timestamp() and spell.end > bucket)
    return max((spell.start for spell in between if covers(dict(spell.scope), breach.scope)), default=None)


def follows_a_cap(finding: Finding, spells: Iterable[Spell]) -> bool:
    """An alert adds nothing where its metric has cost the series its autonomy.

    Nor does a cap on a whole agent when one of its configurations has just been capped. It would only bar the way back.
    """
    if not isinstance(finding, Breach) or not isinstance(rule := finding.rule, RateRule):
        return False
    time = finding.time.timestamp()
    standing = (spell for spell in spells if spell.metric == rule.metric and spell.start <= time < spell.end)
    if rule.spans_redeploys:
        recent = (dict(spell.scope) for spell in standing if spell.start > time - JUST_CAPPED)
        return any(scope != finding.scope and covers(finding.scope, scope) for scope in recent)
    defers = rule.quiet_if_explained and not rule.revoke_to
    return defers and any(covers(dict(spell.scope), finding.scope) for spell in standing)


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
