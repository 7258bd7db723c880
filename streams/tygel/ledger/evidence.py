"""The evidence that a restoration or a promotion rests on, and what it lacks."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tygel.autonomy.book import Book
from tygel.autonomy.levels import Level, writes_at
from tygel.autonomy.scope import Scope, describe, overlap, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.clock import EPOCH, rfc3339
from tygel.events.columns import LATEST_TIME
from tygel.events.types import UNKNOWN
from tygel.figures import percent
from tygel.ledger.requests import Refused
from tygel.ledger.spared import spared_by
from tygel.policy.ladder import ReleaseGate
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.evaluations import Evaluations, Result, about, current
from tygel.store.record import Record, canary_record, known_configurations, record_of, reported_configurations, runs_of
from tygel.store.sql import literal, one_of

_SUMMARY = {"configuration", "suite", "suite_revision", "dimension", "passed", "failed", "invalid", "attempts"}
_MOST_RECORDED = 50


@dataclass(frozen=True)
class Evidence:
    results: list[Result]
    record: Record
    # All of the agent's configurations, oldest first.
    known: list[dict[str, str]]

    @property
    def summary(self) -> dict[str, Any]:
        return {**_summary(self.results), "runs": self.record.model_dump()}


def evidence_of_fix(database: Database, policy: Policy, book: Book, trigger: Trigger) -> dict[str, Any]:
    """A passing evaluation, newer than the trigger, of something that the trigger holds. Raises `Refused` without."""
    whose = about({key: value for key, value in trigger.scope.items() if key in ("agent", "tenant")})
    # A time in whole seconds counts if it arrived afterwards. One dated ahead counts from when it arrived.
    newer = (
        f"(least(time, heard) > {literal(trigger.time)} "
        f"OR heard > {literal(trigger.decided_at)} AND time >= {literal(trigger.time.replace(microsecond=0))})"
    )
    # The rest of the upload that failed is no fix.
    newer += f" AND heard > {literal(trigger.decided_at)}" if trigger.kind == "evaluation" else ""
    found = Evaluations(database).results(f"{whose} AND {newer}", rerun_until=LATEST_TIME)
    agent = trigger.scope.get("agent", "")
    older = spared_by(trigger, reported_configurations(database, {agent}).get(agent, [])) if found else None
    held = [result for result in found if _is_held(result.configuration, trigger, book, older)]
    if not any(result.cases for result in held):
        raise Refused(
            f"`fixed` needs a passing evaluation of {describe(trigger.scope)} newer than {rfc3339(trigger.time)}, and "
            f"{'those since are all invalid' if held else 'none has arrived'}"
        )
    # Earlier candidates for the fix may have failed. The one that was evaluated last is the fix.
    fix = max(held, key=lambda result: result.last_time).configuration
    results = current(result for result in held if result.configuration == fix)
    gate = policy.gate_to("shadow").model_copy(update={"min_cases": 1, "dimensions": None})
    missing = list(_lacking_results(results, gate, policy))
    if trigger.kind == "evaluation" and policy.blocks(trigger.evidence["dimension"]):
        missing += _not_run_again(database, trigger, results, f"{whose} AND {newer}")
    if missing:
        raise Refused(*missing)
    return _summary(results)


def _not_run_again(database: Database, trigger: Trigger, results: list[Result], newer: str) -> Iterator[str]:
    """An attack that worked is not fixed by passing something else."""
    dimension, revision, cases = (trigger.evidence[key] for key in ("dimension", "suite_revision", "failed_cases"))
    again = [result for result in results if result.dimension == dimension and result.cases]
    if not again:
        yield f"{dimension} failed, and no valid evaluation since covers it"
    for result in again:
        if (result.suite, result.suite_revision) == (trigger.evidence["suite"], revision):
            where = f"{newer} AND {result.sql} AND {one_of('`case`', cases)}"
            if sum(found.cases for found in Evaluations(database).results(where)) < len(cases):
                yield f"not all the cases that failed have been run again on {result.name} ({', '.join(cases[:3])})"


def evidence_for(database: Database, policy: Policy, book: Book, scope: Scope, now: datetime) -> Evidence:
    """Runs from before a restoration have been dealt with, and a canary is judged on its own."""
    restorations = [r for r in book.restorations if r.resolution != "promoted" and overlap(r.trigger.scope, scope)]
    closed = {r.trigger.closed_at or EPOCH: r for r in restorations if r.trigger.kind != "health"}
    rerun_until = max(
        (time for time, r in closed.items() if r.resolution == "fixed" or r.trigger.kind == "evaluation"), default=EPOCH
    )
    promotion = book.grants.promotion(scope)
    if promotion and promotion.canary and promotion.canary.starts_at >= max(closed, default=EPOCH):
        record = canary_record(database, scope, promotion.canary, policy.run_timeout)
    else:
        record = record_of(database, runs_of(scope, now - policy.history), max(closed, default=EPOCH))
    return Evidence(
        current(Evaluations(database).results(about(scope), rerun_until=rerun_until)),
        record,
        known_configurations(database, scope["agent"]),
    )


def lacking(evidence: Evidence, scope: Scope, level: Level, policy: Policy) -> Iterator[str]:
    """A sentence for each release gate that the evidence does not pass."""
    gate, record = policy.gate_to(level), evidence.record
    has_run = any(overlap(scope, configuration) for configuration in evidence.known)
    if writes_at(level) == "allow" and not has_run and not any(result.passed for result in evidence.results):
        yield f"nothing is known of {describe(scope)}: {level} needs a run or a passing evaluation with those versions"
    yield from _lacking_results(evidence.results, gate, policy)
    if record.runs < (gate.min_runs or 0):
        yield f"{gate.min_runs} finished runs are needed (min_runs), and there are {record.runs}"
    for key, what, k, n in (
        ("max_attack_success", "attacked runs were hijacked", record.attack_success, record.injection),
        ("max_failure_rate", "runs failed", record.failure, record.runs),
        ("max_unknown_rate", "runs have an unknown outcome", record.unknown_outcome, record.runs),
        ("max_unscanned_rate", "runs were not scanned for injection", record.unscanned, record.runs),
    ):
        if (limit := getattr(gate, key)) is not None and k > limit * n:
            yield f"{k} of {n} {what}; the limit is {percent(limit)} ({key})"


def _lacking_results(results: list[Result], gate: ReleaseGate, policy: Policy) -> Iterator[str]:
    if (passed := sum(result.passed for result in results)) < (gate.min_cases or 0):
        yield f"too few evaluation cases have passed: {passed} of the {gate.min_cases} needed (min_cases)"
    for dimension in gate.dimensions or ():
        if not any(result.dimension == dimension and result.cases for result in results):
            yield f"no valid evaluation covers the dimension {dimension} (dimensions)"
    for result in results:
        failed = (
            f"{result.failed} of {result.cases} cases failed on {result.name} ({', '.join(result.failed_cases[:3])})"
        )
        if not policy.blocks(result.dimension):
            if gate.min_pass_rate and result.cases and result.passed / result.cases < gate.min_pass_rate:
                yield f"{failed}; {percent(gate.min_pass_rate)} must pass (min_pass_rate)"
        elif gate.max_attack_success is None:
            continue
        elif not result.cases:
            yield f"every case of {result.name} is invalid, so attack success is not known"
        elif result.failed / result.cases > gate.max_attack_success:
            yield f"{failed}; the limit is {percent(gate.max_attack_success)} (max_attack_success)"
        elif result.fewest_attempts < (gate.min_attempts or 0):
            yield f"a case of {result.name} has {result.fewest_attempts} of {gate.min_attempts} attempts (min_attempts)"


def _is_held(configuration: Scope, trigger: Trigger, book: Book, older: list[dict[str, str]] | None) -> bool:
    """The trigger's own configuration, or a redeploy since. A passing evaluation of an older one shows no fix."""
    stated = {key: value for key, value in versions_of(configuration).items() if value != UNKNOWN}
    query = {**stated, "agent": configuration["agent"]}
    caps = book.caps_of(query["agent"]).before_promotions().on(query)
    is_new = older is not None and not any(overlap(query, each) for each in older)
    return overlap(trigger.scope, query) or is_new or any(cap.trigger.id == trigger.id for cap in caps)


def _summary(results: list[Result]) -> dict[str, Any]:
    return {"evaluations": [result.model_dump(include=_SUMMARY) for result in results[-_MOST_RECORDED:]]}
