"""Turns alarms into breaches, with their evidence and suspects."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from tygel.autonomy.scope import Scope, covers
from tygel.clock import from_seconds
from tygel.events.types import UNKNOWN, VERSION_KEYS
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.evidence import evidence_of, shares_of, summary_of
from tygel.judge.rates.explained import is_explained
from tygel.judge.rates.inquiry import Alarm, inquire
from tygel.judge.rates.runs import Question
from tygel.judge.rates.sheet import Sheet
from tygel.judge.rates.witnesses import DAY, Witnesses
from tygel.judge.suspects import Inquest, Share, suspects_of
from tygel.judge.watch import Breach
from tygel.policy.model import Policy
from tygel.policy.rates import OutageRule, RateRule
from tygel.store.sql import one_of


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
            partial(_predecessors, reader, case.since),
            partial(witnesses.record, case.since, case.time, evidence["reference"]),
            partial(_was_capped, sheet, case.time),
        )
        suspects, rollback_to = suspects_of(inquest)
        was_redeployed = any(share.first_seen > case.since for share in shares)
        if _keeps_quiet(rule, was_redeployed, partial(is_explained, scope, shares, suspects, pooled_by)):
            yield None
        else:
            time, summary = from_seconds(min(case.time, now)), summary_of(evidence, rule, phrase)
            yield Breach(rule, scope, time, summary, evidence, suspects, rollback_to)


def _keeps_quiet(rule: RateRule, was_redeployed: bool, is_explained: Callable[[], bool]) -> bool:
    if rule.spans_redeploys:
        return not was_redeployed or is_explained()
    return rule.quiet_if_explained and not rule.revoke_to and is_explained()


def _predecessors(reader: CellReader, onset: int, patient: Share, ran_since: float) -> list[dict[str, str]]:
    known, own, until = reader.configurations, patient.configuration, max(onset, int(patient.first_seen))
    earlier = {
        known.ids[number]: number
        for number in known.by_agent[own["agent"]]
        if known.first_seen(number) < patient.first_seen and known.keys[number]["environment"] == own["environment"]
    }
    # Runs that no model answered are no way back from one that did.
    served = {id: number for id, number in earlier.items() if known.keys[number]["model_version"] != UNKNOWN}
    if not (earlier := served if served and own["model_version"] != UNKNOWN else earlier):
        return []
    last_ran = dict.fromkeys(earlier.values(), 0)
    for row in reader.database.rows(
        f"""SELECT configuration_id AS id, max(toInt64(bucket)) AS last FROM counts FINAL
        WHERE bucket BETWEEN {max(0, until - DAY)} AND {until} AND runs > 0 AND {one_of("configuration_id", earlier)}
        GROUP BY id"""
    ):
        last_ran[earlier[row["id"]]] = row["last"]

    def nearness(number: int) -> tuple[int, int, float]:
        """The newest may have been rolled back long ago, and behind a router several run at once."""
        shared = len(known.keys[number].items() & own.items())
        return last_ran[number], shared if last_ran[number] else 0, known.first_seen(number)

    running = (number for number, last in last_ran.items() if last >= ran_since)
    return [known.keys[number] for number in sorted(running, key=nearness, reverse=True)]


def _was_capped(sheet: Sheet, time: float, configuration: Scope) -> bool:
    """By a cap on its own versions. One on the whole agent does not tell one release from another."""
    return any(
        spell.start < time < spell.end
        and covers(scope := dict(spell.scope), configuration)
        and scope.keys() & VERSION_KEYS
        for spell in sheet.spells
    )
