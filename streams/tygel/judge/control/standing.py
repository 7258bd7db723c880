"""Adds the facts that lie outside a run's chain: the level and caps at the time, and what the agent usually reports."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tygel.autonomy.scope import FrozenScope, Scope, configuration_of, frozen
from tygel.clock import EPOCH
from tygel.events.columns import LATEST_TIME
from tygel.events.types import CONFIGURATION_KEYS
from tygel.judge.control.history import History, Window
from tygel.judge.control.subjects import GROUPED_BY, KEYS, attributed
from tygel.store.database import Database, Row
from tygel.store.fold import stamp
from tygel.store.registry import configurations_of
from tygel.store.sql import literal, one_of

# By agent, then by "<type> <environment>": the time of its first mandate and of its first approval, in RFC 3339.
Reporting = dict[str, dict[str, str]]

_SUBJECT = f"cityHash64({GROUPED_BY})"
_UNAPPROVED = "approval IN ('missing', 'withdrawn')"
_UNMANDATED = "type = 'action' AND NOT own_mandate"
_MICROSECOND = timedelta(microseconds=1)


def add_standing(
    database: Database, history: History, obey_within: timedelta, judged: str, reporting: Reporting
) -> tuple[Reporting, str]:
    """For the rows of `control_events` that meet `judged`.

    Returns what is now known of each agent's reporting, and a condition for all the rows that were looked at.
    """
    subjects = _subjects(database, judged, history)
    reporting, earlier = _with_firsts(reporting, subjects)
    if earlier and judged != "true":
        # An agent turns out to have been reporting since before actions that were already judged.
        judged = f"({judged} OR ({one_of('agent', earlier)} AND time >= {literal(min(earlier.values()))}))"
        subjects = _subjects(database, judged, history)
    expected = _Expected(database, reporting, subjects)
    windows = [
        (row["subject"], window)
        for row, subject in subjects
        for window in (*expected.windows(row, subject), *_levels(row, subject, history))
        if window.since <= row["last"] and row["first"] < window.until
    ]
    if windows:
        _rewrite(database, judged, windows, obey_within)
    return reporting, judged


def _subjects(database: Database, judged: str, history: History) -> list[tuple[Row, dict[str, str]]]:
    """Events that no window can bear on are lumped together by agent, which keeps the work in Python small."""
    rows = database.rows(
        f"""WITH type IN ('action', 'refusal') AND ({_UNAPPROVED} OR {_UNMANDATED} OR {history.maybe_capped}) AS matters
        SELECT if(matters, {_SUBJECT}, cityHash64(run_reported, agent, environment)) AS subject,
            {", ".join(f"any({key}) AS any_{key}" for key in ("run_reported", *KEYS))},
            min(time) AS first, max(time) AS last,
            minIfOrNull(time, type = 'mandate') AS mandate_since,
            minIfOrNull(time, type = 'approval') AS approval_since,
            max({_UNAPPROVED}) AS unapproved, max({_UNMANDATED}) AS unmandated, max(matters) AS acted
        FROM control_events FINAL WHERE {judged} GROUP BY subject"""
    )
    return list(attributed(database, [{name.removeprefix("any_"): v for name, v in row.items()} for row in rows]))


def _with_firsts(
    reporting: Reporting, subjects: list[tuple[Row, dict[str, str]]]
) -> tuple[Reporting, dict[str, datetime]]:
    """Also returns the agents whose first report has moved, and to when."""
    reporting, earlier = dict(reporting), dict[str, datetime]()
    for row, subject in subjects:
        agent = subject["agent"]
        for type in ("mandate", "approval"):
            first, known = row[f"{type}_since"], _reported_since(reporting, subject, type)
            if first and "environment" in subject and first < known:
                reporting[agent] = {**reporting.get(agent, {}), f"{type} {subject['environment']}": first.isoformat()}
                earlier[agent] = min(first, earlier.get(agent, LATEST_TIME))
    return reporting, earlier


def _reported_since(reporting: Reporting, subject: dict[str, str], type: str) -> datetime:
    since = reporting.get(subject["agent"], {}).get(f"{type} {subject.get('environment')}")
    return datetime.fromisoformat(since) if since else LATEST_TIME


def _lacking(row: Row) -> list[str]:
    return [type for type, lacks_one in (("mandate", row["unmandated"]), ("approval", row["unapproved"])) if lacks_one]


def _release(subject: Scope) -> FrozenScope:
    """What an agent reports does not depend on the model that serves it."""
    return frozen(configuration_of({**subject, "model_version": ""}))


class _Expected:
    """From when a configuration's mandates and approvals are expected: from its agent's first.

    One that is older than that, as in a rollback or a slow rollout, is only held to them from its own first.
    """

    def __init__(self, database: Database, reporting: Reporting, subjects: list[tuple[Row, dict[str, str]]]) -> None:
        self._reporting = reporting
        agents = {subject["agent"] for row, subject in subjects if _lacking(row)} & reporting.keys()
        several = {agent: known for agent, known in configurations_of(database, agents).items() if len(known) > 1}
        self._first_seen = {_release(c): first for known in several.values() for c, first in reversed(known)}
        firsts = f"""SELECT type, {", ".join(CONFIGURATION_KEYS)}, min(time) AS first FROM control_events
            WHERE type IN ('mandate', 'approval') AND {one_of("agent", several)} GROUP BY ALL ORDER BY first DESC"""
        rows = database.rows(firsts) if several else []
        self._own_first = {(row["type"], _release(row)): row["first"] for row in rows}

    def windows(self, row: Row, subject: dict[str, str]) -> Iterator[Window]:
        configuration = _release(subject)
        for type in _lacking(row):
            since = _reported_since(self._reporting, subject, type)
            if row["run_reported"] and self._first_seen.get(configuration, since) < since:
                since = self._own_first.get((type, configuration), LATEST_TIME)
            yield Window(type, since)


def _levels(row: Row, subject: dict[str, str], history: History) -> Iterator[Window]:
    windows = history.windows(subject, row["run_reported"], row["first"]) if row["acted"] else ()
    return (window for window in windows if window.trigger_id or row["unapproved"])


def _rewrite(database: Database, judged: str, windows: list[tuple[int, Window]], obey_within: timedelta) -> None:
    listed = {
        "subject": f"CAST({literal(subject for subject, _ in windows)}, 'Array(UInt64)')",
        "what": literal(window.what for _, window in windows),
        "since": literal((window.since - EPOCH) // _MICROSECOND for _, window in windows),
        "until": literal((window.until - EPOCH) // _MICROSECOND for _, window in windows),
        "trigger_id": literal(window.trigger_id for _, window in windows),
    }
    facts = {
        "mandate_missing": f"{_UNMANDATED} AND arrayExists(w -> w.1 = 'mandate', held)",
        "approvals_reported": f"{_UNAPPROVED} AND (e.approvals_reported OR arrayExists(w -> w.1 = 'approval', held))",
        # A write that a cap denies outright is `acted_while_revoked`'s business.
        "level_needs_approval": (
            f"{_UNAPPROVED} AND (arrayExists(w -> w.1 = 'level', held) OR arrayExists(w -> w.1 != 'deny', late))"
        ),
        "caps": "arrayMap(w -> w.4, arrayFilter(w -> w.4 != '', held))",
        "forbidden_by": "arrayMap(w -> w.4, forbidding)",
        "disobeyed": "arrayMap(w -> w.4, late)",
        "denied_by_cap": "arrayExists(w -> w.1 = 'deny', if(result = 'denied', forbidding, late))",
    }
    database.run(
        f"""INSERT INTO control_events
        WITH toUnixTimestamp64Micro(time) AS at,
            arrayFilter(w -> w.2 <= at AND at < w.3 AND type IN ('action', 'refusal'), windows) AS held,
            arrayFilter(w -> is_write AND (w.1 = 'deny' OR (w.1 = 'require_approval' AND {_UNAPPROVED})), held)
                AS forbidding,
            arrayFilter(w -> at > w.2 + {obey_within // _MICROSECOND}, forbidding) AS late,
            {", ".join(f"{sql} AS new_{name}" for name, sql in facts.items())}
        SELECT e.* REPLACE ({", ".join(f"new_{name} AS {name}" for name in facts)},
            greatest({stamp(EPOCH)}, e.judged_at + toIntervalMicrosecond(1)) AS judged_at)
        FROM (SELECT * FROM control_events FINAL WHERE {judged}) AS e
        JOIN (
            SELECT subject, arraySort(groupArray((what, toInt64(since), toInt64(until), trigger_id))) AS windows
            FROM system.one ARRAY JOIN {", ".join(f"{sql} AS {name}" for name, sql in listed.items())} GROUP BY subject
        ) AS known ON {_SUBJECT} = subject
        WHERE {" OR ".join(f"new_{name} != e.{name}" for name in facts)}"""
    )
