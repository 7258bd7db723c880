"""One trigger's story: the runs around it, and what else happened to its agent."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from pydantic import BaseModel

from tygel.autonomy.advice import restore_command
from tygel.autonomy.book import Book
from tygel.autonomy.decisions import Promoted, Restored
from tygel.autonomy.scope import SCOPE_KEYS, describe, overlap, versions_of
from tygel.autonomy.trigger import Trigger
from tygel.clock import from_seconds
from tygel.events.types import VERSION_KEYS
from tygel.judge.rates.runs import Question, question_of
from tygel.policy.model import Policy
from tygel.policy.rates import RateRule
from tygel.store.database import Database
from tygel.store.metrics import METRICS
from tygel.store.registry import CONFIGURATIONS
from tygel.store.sql import within
from tygel.store.thresholds import JOIN_THRESHOLDS

MOST_POINTS = 60
MOST_RELEASES = 8
_STEPS = (5, 10, 30, 60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 86_400)
# How much is shown on each side of a trigger that had no build-up, such as a blocker.
_SUDDEN = timedelta(minutes=15)
_SHORTEST = timedelta(minutes=1)


class Point(BaseModel):
    """The runs that started in one step: of the trigger's agent under any version, and of its scope alone."""

    time: datetime
    n: int = 0
    k: int = 0
    inside_n: int = 0
    inside_k: int = 0


class Chart(BaseModel):
    # With none, the chart is of how many runs there were.
    metric: str | None
    step_seconds: int
    reference: float | None
    points: list[Point]


class Step(BaseModel):
    time: datetime
    kind: Literal["release", "onset", "trigger", "closed", "promotion", "earlier"]
    what: str


class Story(BaseModel):
    trigger: Trigger
    chart: Chart | None
    history: list[Step]
    restore_command: str | None


def story_of(database: Database, book: Book, policy: Policy, trigger: Trigger, where: str = "true") -> Story:
    """`where` is a condition on `configuration_id` and `tenant`, for a reader who may not see every run."""
    onset = min(trigger.time, datetime.fromisoformat(trigger.evidence.get("since") or trigger.time.isoformat()))
    build_up = max(_SHORTEST, trigger.time - onset) if trigger.metric else max(_SUDDEN, trigger.time - onset)
    start, end = onset - 2 * build_up, trigger.time + build_up
    steps = [*_releases(database, trigger, start, where), *_own_steps(trigger, onset), *_decisions(book, trigger)]
    return Story(
        trigger=trigger,
        chart=_chart(database, policy, trigger, start, end, where),
        history=sorted(steps, key=lambda step: step.time),
        restore_command=restore_command(trigger) if trigger.status == "firing" else None,
    )


def _work_of(trigger: Trigger) -> dict[str, str]:
    """A swap's scope is a model, but its story is that of the agent that met it first."""
    scope = trigger.evidence["configuration"] if trigger.kind == "model_swap" else trigger.scope
    return {key: scope[key] for key in ("agent", "environment", "tenant") if key in scope}


def _chart(
    database: Database, policy: Policy, trigger: Trigger, start: datetime, end: datetime, where: str
) -> Chart | None:
    """None where the trigger is not about runs, or they are no longer kept."""
    if trigger.scope.keys() - set(SCOPE_KEYS):
        return None
    first, last = max(0, int(start.timestamp())), int(end.timestamp())
    least = (last - first) // (MOST_POINTS - 1) + 1
    step = next((step for step in _STEPS if step >= least), least)
    first -= first % step
    question, inside = _question(policy, trigger), within(versions_of(trigger.scope))
    rows = database.rows(
        f"""SELECT intDiv(toInt64(toUnixTimestamp(started)), {step}) * {step} AS at, count() AS n,
            countIf({question.bad}) AS k, countIf({inside}) AS inside_n,
            countIf({inside} AND {question.bad}) AS inside_k
        FROM runs FINAL {JOIN_THRESHOLDS}
        WHERE minute >= {first - first % 60} AND minute <= {last} AND at >= {first} AND at <= {last}
            AND {within(_work_of(trigger))} AND {question.counted} AND {where}
        GROUP BY at"""
    )
    if not rows:
        return None
    counted = {row.pop("at"): row for row in rows}
    through = max(*counted, int(trigger.time.timestamp()))
    points = [Point(time=from_seconds(at), **counted.get(at, {})) for at in range(first, through + 1, step)]
    return Chart(metric=trigger.metric, step_seconds=step, reference=trigger.evidence.get("reference"), points=points)


def _question(policy: Policy, trigger: Trigger) -> Question:
    """The runs are counted as the rule counts them, if it is still in the policy."""
    for rule in policy.rules_of(RateRule):
        if (rule.name, rule.metric) == (trigger.rule, trigger.metric):
            return question_of(rule, ())
    metric = METRICS.get(trigger.metric or "")
    return Question(metric.name, metric.counted(), metric.bad()) if metric else Question("", "true", "false")


def _releases(database: Database, trigger: Trigger, start: datetime, where: str) -> list[Step]:
    """Those from `start` on, and the last one before it."""
    work = {key: value for key, value in _work_of(trigger).items() if key != "tenant"}
    if "agent" not in work:
        return []
    visible = f"{within(work)} AND configuration_id IN (SELECT configuration_id FROM counts WHERE {where})"
    known = database.rows(CONFIGURATIONS.select(visible) + " ORDER BY environment, first_seen")
    steps = []
    for before, after in pairwise(known):
        if before["environment"] == after["environment"]:
            changes = ", ".join(f"{k} {before[k]} -> {after[k]}" for k in VERSION_KEYS if before[k] != after[k])
            steps.append(
                Step(time=after["first_seen"], kind="release", what=f"first run after the change of {changes}")
            )
    earlier = [step for step in steps if step.time < start]
    return [*earlier[-1:], *(step for step in steps if step.time >= start)][:MOST_RELEASES]


def _own_steps(trigger: Trigger, onset: datetime) -> Iterator[Step]:
    if onset < trigger.time:
        what = "the last sign of life" if trigger.kind == "blindness" else "the evidence begins"
        yield Step(time=onset, kind="onset", what=what)
    verb = f"{'capped' if trigger.enforced else 'would have capped'} it at {trigger.revoke_to}"
    yield Step(time=trigger.time, kind="trigger", what=f"{trigger.rule} {verb if trigger.revoke_to else 'alerted'}")
    if trigger.status == "resolved" and trigger.closed_at:
        yield Step(time=trigger.closed_at, kind="closed", what="the alert resolved")


def _finding(trigger: Trigger) -> tuple[object, ...]:
    """With the tenant of its evidence, since the reasons given for another tenant's are not this reader's to see."""
    return trigger.rule, trigger.scope, trigger.subject.get("tenant")


def _decisions(book: Book, trigger: Trigger) -> Iterator[Step]:
    """What people decided about this trigger, or about the same rule and scope before it, and promotions since."""
    for entry in list(book.announcements):
        match entry.decision:
            case Restored(trigger=closed) as restored if _finding(closed) == _finding(trigger):
                what = f"{entry.actor} restored it ({restored.resolution}): {restored.reason}"
                if closed.id == trigger.id:
                    yield Step(time=entry.time, kind="closed", what=what)
                elif closed.time < trigger.time:
                    yield Step(time=entry.time, kind="earlier", what=f"after the same finding, {what}")
            case Promoted(scope=scope, level=level) if entry.time >= trigger.time:
                # Another tenant's promotion is not this reader's to see.
                same = all(scope.get(key) == trigger.scope.get(key) for key in ("agent", "tenant"))
                if same and overlap(scope, _work_of(trigger)):
                    what = f"{entry.actor} promoted {describe(scope)} to {level}"
                    yield Step(time=entry.time, kind="promotion", what=what)
