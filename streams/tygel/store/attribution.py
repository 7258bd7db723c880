"""Finds whose an event is. What it leaves out comes from its run, whichever of the two arrived first."""

from collections.abc import Collection, Iterator
from datetime import datetime

from tygel.store.database import Database, Row
from tygel.store.fold import RUN_TEXTS, RUNS_WORTH_AN_INDEX, WITH_PRECEDENCE, reported
from tygel.store.sql import literal, one_of

RUNS_PER_LOOKUP = 1_000
_TYPES_OF_A_RUN = ("override", "refusal", "injection", "incident", "mandate", "approval", "action")
# A condition on `events`: those that name a run and are not its report.
OF_A_RUN = f"{one_of('type', _TYPES_OF_A_RUN)} AND run_id != ''"


def reports_of(database: Database, run_ids: Collection[str]) -> dict[str, dict[str, Row]]:
    """By run_id, then by agent, in case several use one id. Texts that nobody reported are ''.

    Straight from the events, so it does not wait for the fold.
    """
    if not run_ids:
        return {}
    rows = database.rows(
        f"""{WITH_PRECEDENCE}
        SELECT run_id, max(outcome != 'running') AS finished, min(time) AS seen_at,
            min(arrived) AS first_arrived,
            {", ".join(f"{reported(name)} AS sent_{name}" for name in RUN_TEXTS)}
        FROM events PREWHERE {of_runs(run_ids)} WHERE type = 'agent_run'
        GROUP BY run_id, agent {run_lookup_settings(run_ids)}"""
    )
    return _by_run_and_agent(rows)


def expired_reports_of(database: Database, run_ids: Collection[str]) -> dict[str, dict[str, Row]]:
    """Likewise for runs whose events retention has deleted. It has no index to go by."""
    if not run_ids:
        return {}
    return _by_run_and_agent(
        database.rows(
            f"""SELECT run_id, true AS finished, seen_at, arrived AS first_arrived, {", ".join(RUN_TEXTS)}
            FROM runs FINAL PREWHERE {of_runs(run_ids)}
            WHERE minute < (SELECT min(arrived) FROM events) AND {one_of("run_id", run_ids)}"""
        )
    )


def _by_run_and_agent(rows: list[Row]) -> dict[str, dict[str, Row]]:
    reports: dict[str, dict[str, Row]] = {}
    for row in rows:
        report = {name.removeprefix("sent_"): value for name, value in row.items()}
        reports.setdefault(report["run_id"], {})[report["agent"]] = report
    return reports


def runs_of_others(database: Database, run_ids: Collection[str], tenants: Collection[str]) -> Iterator[str]:
    """The ids that an event has used for another tenant, and that no run of these tenants has."""
    own, ids = one_of("tenant", tenants), list(run_ids)
    for start in range(0, len(ids), RUNS_PER_LOOKUP):
        some = ids[start : start + RUNS_PER_LOOKUP]
        for row in database.rows(
            f"""SELECT run_id FROM events PREWHERE {of_runs(some)} WHERE tenant != '' GROUP BY run_id
            HAVING max(NOT {own}) AND NOT max({own} AND type = 'agent_run') {run_lookup_settings(some)}"""
        ):
            yield row["run_id"]


def of_runs(run_ids: Collection[str]) -> str:
    """A condition on `events` or `runs` that can use the index. Compare `run_id` too where a collision would matter."""
    return f"run_key IN (SELECT cityHash64(arrayJoin(CAST({literal(run_ids)}, 'Array(String)'))))"


def run_lookup_settings(run_ids: Collection[str]) -> str:
    return f"SETTINGS use_skip_indexes = {int(len(run_ids) <= RUNS_WORTH_AN_INDEX)}"


def count_unattributed(database: Database, since: datetime, until: datetime) -> int:
    """Distinct events that arrived between the two moments and name a run that has not."""
    labels = f"{OF_A_RUN} AND arrived >= {literal(since)} AND arrived <= {literal(until)}"
    count: int = database.value(
        f"""SELECT uniqExact(run_key, type, time, id) FROM events WHERE {labels} AND run_key NOT IN (
            SELECT run_key FROM events WHERE type = 'agent_run'
                AND run_key IN (SELECT run_key FROM events WHERE {labels}))
        SETTINGS use_skip_indexes = 0"""
    )
    return count
