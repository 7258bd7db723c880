"""Turns alarms into breaches, with their evidence and suspects."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from tygel.autonomy.scope import Scope, covers
from tygel.clock import from_seconds
from tygel.events.types import VERSION_KEYS
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.evidence import evidence_of, shares_of, summary_of
from tygel.judge.rates.explained import is_explained
from tygel.judge.rates.inquiry import Alarm, inquire
from tygel.judge.rates.runs import Question
from tygel.judge.rates.sheet import Sheet
from tygel.judge.rates.witnesses import Witnesses
from tygel.judge.suspects import Inquest, Share, suspects_of
from tygel.judge.watch import Breach
from tygel.policy.model import Policy
from tygel.policy.rates import OutageRule, RateRule


def breaches_of(
    alarms: Sequence[Alarm], rule: RateRule, question: Question, phrase: str, sheet: Sheet, policy: Policy, now: float
) -> Iterator[Breach | None]:
    """One for each alarm, or None where the rule keeps quiet."""
    reader, grouping = sheet.reader, sheet.reader.grouping(rule.keys)
    witnesses = Witnesses(reader, question)
    pooled = [other for other in policy.rules_of(RateRule) if other.metric == rule.metric and len(other.keys) == 1]
    pooled_by = {other.keys[0] for other in pooled} & set(VERSION_KEYS)
    for alarm, case in zip(alarms, inquire(sheet, grouping, question, alarms), strict=True):
        scope, shares = grouping.scopes[alarm.series], shares_of(case, reader)
        evidence = evidence_of(case, rule, reader)
        inquest = Inquest(
            case.since,
            case.until,
            [] if isinstance(rule, OutageRule) else shares,
            cache(partial(witnesses.of, case.since, case.until, case.time, evidence["reference"])),
            partial(_predecessors, reader),
            partial(_was_capped, sheet, case.time),
        )
        suspects, rollback_to = suspects_of(inquest)
        if rule.quiet_if_explained and not rule.revoke_to and is_explained(scope, shares, suspects, pooled_by):
            yield None
        else:
            time, summary = from_seconds(min(case.time, now)), summary_of(evidence, rule, phrase)
            yield Breach(rule, scope, time, summary, evidence, suspects, rollback_to)


def _predecessors(reader: CellReader, patient: Share) -> list[dict[str, str]]:
    known, own = reader.configurations, patient.configuration
    earlier = [
        number
        for number in known.by_agent[own["agent"]]
        if known.first_seen(number) < patient.first_seen and known.keys[number]["environment"] == own["environment"]
    ]
    return [known.keys[number] for number in sorted(earlier, key=known.first_seen, reverse=True)]


def _was_capped(sheet: Sheet, time: float, configuration: Scope) -> bool:
    """By a cap on its own versions. One on the whole agent does not tell one release from another."""
    return any(
        spell.start < time < spell.end
        and covers(scope := dict(spell.scope), configuration)
        and scope.keys() & VERSION_KEYS
        for spell in sheet.spells
    )
