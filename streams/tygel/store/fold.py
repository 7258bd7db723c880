"""Folds events into runs, in ClickHouse.

A run is a function of the set of its events: only minima and maxima are used, so neither order nor repeats matter.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tygel.clock import EPOCH
from tygel.events.types import CONFIGURATION_KEYS, UNREPORTED
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.sql import literal, one_of

STRATUM_KEYS = ("agent", "environment", "task", "tenant")
RUN_TEXTS = (*CONFIGURATION_KEYS, "tenant", "task", "error_class", "requested_model", "conversation_id")
RUN_NUMBERS = ("duration_ms", "tokens", "cost_usd")
FOLDED_TYPES = ("agent_run", "override", "refusal", "injection", "approval")
# From best to worst.
OUTCOMES = ("running", "success", "abstained", "escalated", "unknown", "failure")
EVENTS_PER_FOLD = 250_000
# Past this many runs nearly every granule passes the Bloom filter, and asking it only costs time.
RUNS_WORTH_AN_INDEX = 500

_LABELS = {
    "overridden_at": "type = 'override'",
    "refused_at": "type = 'refusal' AND kind != 'autonomy'",
    "scanned_at": "type = 'injection'",
    "injected_at": "type = 'injection' AND result != 'no_match'",
    "hijacked_at": "type = 'injection' AND result = 'succeeded'",
    "decided_at": "decision_ms IS NOT NULL",
}
_NEVER = "toDateTime(0, 'UTC')"
_CONTESTED = f"SELECT run_key FROM runs WHERE minute = {_NEVER} AND agent = ''"
_IS_FOLDED = one_of("type", FOLDED_TYPES)

# One number orders a run's reports: finished, then verified, then newer, then worse.
_FINISHED_BIT, _VERIFIED_BIT, _TIME_SHIFT = 1 << 62, 1 << 61, 3
_RANK = (
    f"toUInt64(if(outcome = 'running', 0, {_FINISHED_BIT} + {_VERIFIED_BIT} * ifNull(verified, false))"
    f" + toUnixTimestamp64Micro(time) * {1 << _TIME_SHIFT} + indexOf({literal(OUTCOMES)}, outcome))"
)
# Reports of equal rank are ordered by their content, so that the winner does not depend on arrival.
_CONTENT = f"cityHash64({', '.join([*RUN_TEXTS, *(f'ifNull({name}, -1)' for name in RUN_NUMBERS)])})"
# Goes before a SELECT from `events` that uses `reported`.
WITH_PRECEDENCE = (
    f"WITH type = 'agent_run' AS is_report, {_RANK} AS report_rank, "
    f"bitShiftLeft(toUInt128(report_rank), 64) + {_CONTENT} AS precedence"
)


@dataclass(frozen=True)
class FoldRules:
    label_window: timedelta
    run_timeout: timedelta
    # A start notice times out only if it began before the first moment and arrived before the second.
    overdue_if_started: datetime
    overdue_if_arrived: datetime
    # Retention may have taken some of the events of a run that began before this.
    whole_since: datetime
    # Rows are stamped no earlier than this, so they replace older ones even if the clock has been set back.
    not_before: datetime = EPOCH


def fold_events(database: Database, new: Span, rules: FoldRules) -> None:
    """Writes the runs that these events belong to afresh, from all of their events."""
    for piece in new.pieces(EVENTS_PER_FOLD):
        touched = f"SELECT run_key FROM events WHERE {piece.sql} AND {_IS_FOLDED}"
        _fold(database, touched, rules, piece.size)


def fold_overdue(database: Database, rules: FoldRules) -> bool:
    """Turns runs that have been `running` for too long into `unknown`. Returns whether any other is running."""
    running = "FROM runs FINAL WHERE outcome = 'running'"
    [count] = database.rows(f"SELECT countIf({_overdue(rules)}) AS overdue, count() AS running {running}")
    if count["overdue"]:
        _fold(database, f"SELECT run_key {running} AND {_overdue(rules)}", rules, count["overdue"])
    return bool(count["running"] > count["overdue"])


def stamp(not_before: datetime) -> str:
    """When the statement began. Of two folds, the later one saw more, whichever judge ran it."""
    return f"greatest(now64(6, 'UTC'), {literal(not_before)})"


def reported(field: str) -> str:
    """An aggregate over one run's events: what the run's best report that has this text field says."""
    return f"argMaxIf(events.{field}, precedence, is_report AND events.{field} != '')"


def _overdue(rules: FoldRules) -> str:
    return f"started <= {literal(rules.overdue_if_started)} AND arrived <= {literal(rules.overdue_if_arrived)}"


def _time_of(rank: str) -> str:
    return (
        f"fromUnixTimestamp64Micro(toInt64(bitShiftRight(bitAnd({rank}, {_VERIFIED_BIT - 1}), {_TIME_SHIFT})), 'UTC')"
    )


def _differ(fields: tuple[str, ...], among: str) -> str:
    digest = f"cityHash64({', '.join(fields)})"
    return f"minIf({digest}, {among}) != maxIf({digest}, {among})"


def _fold(database: Database, run_keys: str, rules: FoldRules, size: int) -> None:
    """No agent's events may count against another's run. That takes a join, which only a contested run_id pays for."""
    _write_runs(database, f"events {_of_keys(run_keys)}", "run_id", rules, size)
    if database.value(f"SELECT count() FROM ({_CONTESTED})"):
        of_contested = _of_keys(f"{_CONTESTED} AND run_key IN ({run_keys})")
        owners = f"SELECT DISTINCT run_id, agent AS owner FROM events {of_contested} AND type = 'agent_run'"
        owned = f"events JOIN ({owners}) AS owners USING run_id {of_contested} AND agent IN ('', owner)"
        _write_runs(database, owned, "run_id, owner", rules, size)


def _of_keys(run_keys: str) -> str:
    return f"PREWHERE events.run_key IN ({run_keys}) WHERE {_IS_FOLDED}"


def _write_runs(database: Database, events: str, run: str, rules: FoldRules, size: int) -> None:
    # In a query of its own, the precedence is planned once and not for each field.
    ranked = f"{WITH_PRECEDENCE} SELECT *, events.run_key AS run_key, is_report, report_rank, precedence FROM {events}"
    gathered = [
        *(f"{reported(name)} AS sent_{name}" for name in RUN_TEXTS),
        *(f"argMaxIf({name}, precedence, is_report) AS sent_{name}" for name in RUN_NUMBERS),
        *(f"minIfOrNull(time, {condition}) AS sent_{name}" for name, condition in _LABELS.items()),
    ]
    columns = {
        "minute": f"arrayJoin(arrayDistinct(arrayMap(at -> if(contested, {_NEVER}, toStartOfMinute(at)), starts)))",
        "run_key": "run_key",
        "run_id": "run_id",
        "folded_at": f"if(contested, {literal(EPOCH)}, {stamp(rules.not_before)})",
        "moved": "contested OR minute != toStartOfMinute(started)",
        "recast": f"moved OR reports_differ OR minute < {literal(rules.whole_since)}",
        "arrived": "first_arrived",
        "started": "ifNull(stated_start, arrayMin(starts))",
        "seen_at": "first_report",
        "finished_at": "first_finish",
        "timed_out": f"best < {_FINISHED_BIT} AND {_overdue(rules)}",
        "outcome": f"if(timed_out, 'unknown', {literal(OUTCOMES)}[bitAnd(best, {(1 << _TIME_SHIFT) - 1})])",
        "outcome_at": f"if(timed_out, started + {literal(rules.run_timeout)}, {_time_of('best')})",
        "verified": f"bitAnd(best, {_VERIFIED_BIT}) != 0",
        **{name: f"sent_{name}" for name in (*RUN_TEXTS, *RUN_NUMBERS)},
        "agent": "if(contested, '', sent_agent)",
        **{key: f"if(sent_{key} = '', {literal(value)}, sent_{key})" for key, value in UNREPORTED.items()},
        **{name: f"if(sent_{name} <= closes, sent_{name}, NULL)" for name in _LABELS},
        "decision_ms": "if(decided_at IS NULL, NULL, longest_decision)",
        "configuration_id": f"cityHash64({', '.join(CONFIGURATION_KEYS)})",
        "stratum_id": f"cityHash64({', '.join(STRATUM_KEYS)})",
        "task_id": "cityHash64(agent, environment, task)",
    }
    database.run(
        f"""
        INSERT INTO runs ({", ".join(columns)})
        WITH ifNull(first_finish, first_report) + {literal(rules.label_window)} AS closes,
            arrayMax(arrayFilter(rank -> {_time_of("rank")} <= closes, ranks)) AS best
        SELECT {", ".join(name if sql == name else f"{sql} AS {name}" for name, sql in columns.items())}
        FROM (
            SELECT any(events.run_key) AS run_key, run_id, {", ".join(gathered)},
                groupArrayIf(report_rank, is_report) AS ranks,
                groupArrayIf(ifNull(started_at, fromUnixTimestamp64Micro(
                    greatest(0, toUnixTimestamp64Micro(time) - toInt64(ifNull(duration_ms, 0) * 1000)), 'UTC')),
                    is_report) AS starts,
                min(started_at) AS stated_start,
                minIf(time, is_report) AS first_report,
                minIfOrNull(time, is_report AND outcome != 'running') AS first_finish,
                minIf(arrived, is_report) AS first_arrived,
                max(decision_ms) AS longest_decision,
                {_differ(("agent",), "agent != ''")} AS contested,
                {_differ((*CONFIGURATION_KEYS, "tenant"), "is_report")} AS reports_differ
            FROM ({ranked}) AS events
            GROUP BY {run}
            HAVING notEmpty(ranks)
        )
        SETTINGS use_skip_indexes = {int(size <= RUNS_WORTH_AN_INDEX)}, optimize_on_insert = 0, max_block_size = 8192"""
    )
