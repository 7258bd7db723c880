"""Turns failed checks into breaches of the rules that name them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from tygel.autonomy.scope import SCOPE_KEYS
from tygel.judge.control.subjects import GROUPED_BY, attributed
from tygel.judge.control.wording import DETAILS, why
from tygel.judge.watch import Breach
from tygel.policy.control import ControlRule, ControlSettings
from tygel.store.database import Database, Row
from tygel.store.sql import literal, one_of

HASTY_SHARE = 0.9
# Decisions further apart than this are not "in a row".
STREAK_WITHIN = timedelta(days=1)
_EXAMPLE = ("time", "known_at", "arrived", "run_id", *DETAILS)


def failed_checks(database: Database, rules: list[ControlRule], judged: str, grace: timedelta) -> Iterator[Breach]:
    """Of many alike, the first raises a trigger, the last keeps an alert up, and the last to arrive may be the
    first that a restoration has not dealt with."""
    if not rules:
        return
    example = f"tuple({', '.join(_EXAMPLE)})"
    presumed = literal({rule.check for rule in rules if rule.fails_unreported})
    step = max(1, min(rule.resolve_after for rule in rules) // timedelta(seconds=1))
    rows = database.rows(
        f"""SELECT {GROUPED_BY}, check, has(failed, check) AS measured,
            [argMin({example}, (known_at, event_key)), argMax({example}, (known_at, event_key)),
                argMax({example}, (arrived, known_at, event_key))] AS examples
        FROM control_verdicts
        ARRAY JOIN arrayConcat(failed, arrayFilter(name -> has({presumed}, name), presumed)) AS check
        WHERE {judged} AND ran AND {one_of("check", {rule.check for rule in rules})}
        GROUP BY {GROUPED_BY}, check, measured,
            intDiv(toUnixTimestamp(known_at), {step})"""
    )
    for row, subject in attributed(database, rows):
        examples = [dict(zip(_EXAMPLE, values.values(), strict=True)) for values in row["examples"]]
        for rule in rules:
            if rule.check == row["check"] and (row["measured"] or rule.fails_unreported):
                for event in {(e["known_at"], e["arrived"]): e for e in reversed(examples)}.values():
                    time = max(event["time"] + grace, event["known_at"])
                    details = {name: event[name] for name in DETAILS if event[name] and type(event[name]) is not bool}
                    evidence = {"n": 1, "k": 1, "since": event["time"], "run_ids": [event["run_id"]], "event": details}
                    summary = f"in run {event['run_id']} of {subject['agent']}, {why(rule.check, event)}"
                    yield from _breach(rule, row, subject, time, summary, evidence, _completed_at(event))


def _completed_at(event: Row) -> datetime:
    """About when the last event that the failure rests on arrived. Senders' clocks and backlogs blur that."""
    arrived: datetime = event["arrived"]
    return max(arrived, min(event["known_at"], arrived + (event["known_at"] - event["time"])))


def rubber_stamping(
    database: Database, rules: list[ControlRule], judged: str, settings: ControlSettings
) -> Iterator[Breach]:
    """An approver nearly all of whose last decisions were approvals too quick to have been read."""
    if not rules:
        return
    hasty = f"decision = 'approved' AND decision_ms < {settings.hasty_below.total_seconds() * 1000}"
    [new] = database.rows(
        f"""SELECT groupUniqArray(toString(approver)) AS approvers, min(time) AS first, max(time) AS last
        FROM control_events WHERE {judged} AND type = 'approval' AND {hasty}"""
    )
    if not new["approvers"]:
        return
    rows = database.rows(
        f"""SELECT {GROUPED_BY}, approver, time, arrived, run_id, since, hasty FROM (
            SELECT *, count() OVER last AS decided, min(time) OVER last AS since,
                countIf({hasty}) OVER last AS hasty
            FROM control_events FINAL
            WHERE type = 'approval' AND decision != 'pending' AND {one_of("approver", new["approvers"])}
                AND time BETWEEN {literal(new["first"] - STREAK_WITHIN)} AND {literal(new["last"] + STREAK_WITHIN)}
            WINDOW last AS (PARTITION BY approver ORDER BY time, event_key ROWS {settings.hasty_among - 1} PRECEDING))
        WHERE decided = {settings.hasty_among} AND hasty >= {HASTY_SHARE} * decided AND time >= {literal(new["first"])}
            AND since >= time - {literal(STREAK_WITHIN)}
        ORDER BY time LIMIT 1 BY {GROUPED_BY}, toStartOfFiveMinutes(time)"""
    )
    for row, subject in attributed(database, rows):
        summary = (
            f"{row['approver']} approved {row['hasty']} of their last {settings.hasty_among} requests in under "
            f"{settings.hasty_below.total_seconds():g} s each, most recently for {row['agent']}"
        )
        evidence = {"n": settings.hasty_among, "k": row["hasty"], "since": row["since"], "run_ids": [row["run_id"]]}
        for rule in rules:
            found = {**evidence, "approver": row["approver"]}
            yield from _breach(rule, row, subject, row["time"] + settings.grace, summary, found, row["arrived"])


def _breach(
    rule: ControlRule,
    row: Row,
    subject: dict[str, str],
    time: datetime,
    summary: str,
    evidence: dict[str, Any],
    arrived: datetime,
) -> Iterator[Breach]:
    """None while the run's report, which has the event judged again, may still change whose it is."""
    needed = {*rule.keys, *rule.match, *rule.exclude} - {"tool"}
    if rule.applies_to(subject) and (row["run_reported"] or needed <= subject.keys()):
        scope = {key: subject[key] for key in rule.keys if key in subject}
        configuration = {key: subject[key] for key in SCOPE_KEYS if key in subject}
        evidence = {**evidence, "check": rule.check, "configuration": configuration}
        yield Breach(rule, scope, time, summary, evidence, lapses_at=time + rule.resolve_after, arrived=arrived)
