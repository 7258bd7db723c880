"""Decides a promotion: one rung at a time, past the release gates, with nothing standing against it."""

from collections.abc import Iterator
from datetime import datetime

from tygel.autonomy.book import Book
from tygel.autonomy.decisions import CANARY_STOP, LEDGER_DAMAGED, Canary, Decision, Promoted, Restored
from tygel.autonomy.levels import LEVELS, RUNG, Level, lowest
from tygel.autonomy.scope import Scope, covers, describe, overlap, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.events.types import UNREPORTED
from tygel.ledger.evidence import Evidence, lacking
from tygel.ledger.requests import CanaryRequest, Promotion, Refused
from tygel.policy.model import Policy
from tygel.policy.values import parse_duration

# A trigger of these kinds stops a promotion even if it caps nothing.
BLOCKING_KINDS = ("blocker", "blindness")


def promotion_of(
    request: Promotion, book: Book, policy: Policy, evidence: Evidence, now: datetime, stalled: bool
) -> Iterator[Decision]:
    """The promotion, then the triggers that it clears. Raises `Refused` with all that is missing."""
    scope, level = request.subject, request.level
    standing = list(book.standing.values())
    cleared = [trigger for trigger in standing if _is_cleared(trigger, scope, level)]
    spent = {trigger.id for trigger in cleared if trigger.rule == CANARY_STOP}
    caps = [cap for cap in book.caps_on(scope) if cap.trigger.id not in spent]
    earlier = book.grants.promotion(scope)
    in_canary = bool(spent) or bool(earlier and earlier.level == "capped_canary")
    from_level = lowest(["capped_canary" if in_canary else book.grants.level(scope), *(cap.level for cap in caps)])

    missing = list(_wrong_rung(scope, from_level, level, repeats=bool(earlier) and not (caps or cleared)))
    missing += _in_the_way([trigger for trigger in standing if trigger not in cleared], scope)
    if caps:
        missing += _outranking(book, scope, level)
    if stalled:
        missing.append("judging is stalled, so nobody would notice if this went wrong")
    missing += lacking(evidence, scope, level, policy)
    canary = _canary(request, book, policy, evidence, now) if level == "capped_canary" else None
    if missing:
        raise Refused(*missing)

    yield Promoted(
        scope=scope, level=level, from_level=from_level, reason=request.reason, canary=canary, evidence=evidence.summary
    )
    for trigger in cleared:
        yield Restored(trigger=trigger.restored(now), resolution="promoted", reason=request.reason)


def _is_cleared(trigger: Trigger, scope: Scope, level: Level) -> bool:
    """A revision that now has its grant, or a canary that used up its runs or time without too many failures."""
    if trigger.rule == CANARY_STOP:
        return trigger.scope == scope and level == "bounded_autonomy" and bool(trigger.evidence.get("completed"))
    configuration = {key: value for key, value in trigger.subject.items() if key != "tenant"}
    return trigger.kind == "revision" and covers(scope, configuration | trigger.scope)


def _wrong_rung(scope: Scope, from_level: Level, level: Level, repeats: bool) -> Iterator[str]:
    """Staying on a rung is allowed once: it gives a new configuration its grant, or frees it from a hold."""
    now = f"{describe(scope)} is at {from_level}"
    if RUNG[level] > RUNG[from_level] + 1:
        yield f"{now}, and a promotion goes one rung at a time: the next is {LEVELS[RUNG[from_level] + 1]}"
    elif RUNG[level] < RUNG[from_level]:
        yield f"{now}, which is above {level}; a revocation lowers a level"
    elif level == from_level and repeats:
        yield f"{now} already"


def _in_the_way(standing: list[Trigger], scope: Scope) -> Iterator[str]:
    for trigger in standing:
        if trigger.rule == "rule-erroring":
            yield f"measurement is blind: {trigger.summary} ({trigger.id})"
        elif trigger.rule == LEDGER_DAMAGED:
            yield f"{trigger.summary} ({trigger.id})"
        elif _blocks(trigger) and overlap(trigger.scope, scope):
            apart = "" if covers(trigger.scope, {**UNREPORTED, **scope}) else ", or promote a scope apart from it"
            yield f"{trigger.id} ({trigger.rule}) stands on {describe(trigger.scope)}; restore it first{apart}"


def _blocks(trigger: Trigger) -> bool:
    return trigger.caps or trigger.kind in BLOCKING_KINDS or trigger.rule == CANARY_STOP


def _outranking(book: Book, scope: Scope, level: Level) -> Iterator[str]:
    """Freed from its hold, a redeploy would jump straight to any grant that is more specific than the promotion."""
    for grant in book.grants_near(scope["agent"]):
        if len(grant.scope) > len(scope) and RUNG[grant.level] > RUNG[level] and overlap(grant.scope, scope):
            yield f"the grant of {grant.level} to {describe(grant.scope)} is more specific; name more keys than it does"


def _canary(request: Promotion, book: Book, policy: Policy, evidence: Evidence, now: datetime) -> Canary:
    asked, scope = request.canary or CanaryRequest(), request.subject
    if asked.tenants and "tenant" in scope:
        raise Refused("name a canary's tenants in its scope or in `canary.tenants`, not in both")
    earlier = [
        configuration
        for configuration in evidence.known
        if configuration["environment"] == scope.get("environment", configuration["environment"])
        and not overlap(scope, configuration)
        and not book.caps_on(configuration)
    ]
    # The most trusted of those that have run, and the newest of those.
    fallback = max(reversed(earlier), key=lambda configuration: RUNG[book.grants.level(configuration)], default=None)
    target: Scope | None = (
        {str(key): value for key, value in asked.rollback_to.items()} if asked.rollback_to else fallback
    )
    return Canary(
        tenants=[scope["tenant"]] if "tenant" in scope else asked.tenants,
        max_runs=asked.max_runs or policy.canary.max_runs,
        max_failures=policy.canary.max_failures if asked.max_failures is None else asked.max_failures,
        starts_at=now,
        ends_at=now + parse_duration(asked.duration or policy.canary.duration),
        rollback_to=versions_of(target) if target else None,
    )
