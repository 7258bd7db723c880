"""Injection findings, incidents, and events that belong to no run. Repeated events count once.

`visible` is a condition on `agent` and `tenant`, which an event takes from its run where it leaves them out.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tygel.store.attribution import OF_A_RUN
from tygel.store.database import Database, Row
from tygel.store.sql import literal, within

FINDING_KEYS = ("result", "pattern_id", "source", "content_hash")
SAMPLES = 3
# Looking for their runs costs memory, so only the newest events are checked.
MOST_CHECKED, LONGEST_CHECKED = 200_000, timedelta(days=1)

_FINDING = "type = 'injection' AND result != 'no_match'"
_WORST_FIRST = "indexOf(['succeeded', 'detected', 'blocked'], result)"


@dataclass(frozen=True)
class Threats:
    """Each list takes the `LIMIT` clause of one page, and its rows carry the `total` of all pages."""

    database: Database
    since: datetime
    visible: str

    def findings(self, limit: str) -> list[Row]:
        """One row for each result, pattern, source and content."""
        keys = ", ".join(FINDING_KEYS)
        return self.database.rows(
            f"""SELECT {keys}, uniqExact(run_key) AS runs, max(time) AS last, max(scan_basis) AS basis,
                min(run_id) AS some_run, min(agent) AS some_agent, uniqExactIf(agent, agent != '') AS agents,
                count() OVER () AS total
            FROM {self._attributed(_FINDING, f"{keys}, scan_basis")}
            GROUP BY {keys} ORDER BY {_WORST_FIRST}, runs DESC, last DESC, {keys} {limit}"""
        )

    def runs_with(self, finding: dict[str, str], limit: str) -> list[Row]:
        """`finding` has values for some of `FINDING_KEYS`."""
        return self.database.rows(
            f"""SELECT run_id, agent, tenant, result, max(incident_id) AS incident, max(time) AS last,
                count() OVER () AS total
            FROM {self._attributed(f"{_FINDING} AND {within(finding)}", "result, incident_id")}
            GROUP BY run_id, agent, tenant, result ORDER BY {_WORST_FIRST}, last DESC, run_id {limit}"""
        )

    def incidents(self, limit: str) -> list[Row]:
        """Reports that share an `incident_id` and an agent are one incident. Those not recovered come first."""
        columns = "id, kind, incident_id, severity, consequence, recovered_at"
        latest = (f"argMaxIf({name}, time, {name} != '') AS last_{name}" for name in ("severity", "consequence"))
        return self.database.rows(
            f"""SELECT kind, incident_id, agent, min(time) AS began, max(recovered_at) AS recovered,
                {", ".join(latest)}, groupArraySortedIf({SAMPLES})(DISTINCT run_id, run_id != '') AS run_ids,
                count() OVER () AS total
            FROM {self._attributed("type = 'incident'", columns)}
            GROUP BY kind, incident_id, agent, if(incident_id = '', cityHash64(if(id = '', run_id, id), time), 0)
            ORDER BY recovered IS NOT NULL, began DESC, agent, incident_id {limit}"""
        )

    def _attributed(self, condition: str, columns: str) -> str:
        wanted = f"FROM events PREWHERE {condition} AND time >= {literal(self.since)}"
        return f"""(
            SELECT time, run_id, sent.run_key AS run_key, {columns},
                if(own_agent = '', run_agent, own_agent) AS agent, if(own_tenant = '', run_tenant, own_tenant) AS tenant
            FROM (SELECT time, run_id, run_key, agent AS own_agent, tenant AS own_tenant, {columns} {wanted}) AS sent
            LEFT JOIN (
                SELECT run_key, agent AS run_agent, argMax(tenant, folded_at) AS run_tenant
                FROM runs PREWHERE run_key IN (SELECT run_key {wanted}) WHERE agent != '' GROUP BY run_key, agent
            ) AS owners ON sent.run_key = owners.run_key AND (own_agent = '' OR own_agent = run_agent)
            WHERE {self.visible})"""


def unattributed(database: Database, since: datetime, overdue_if_before: datetime, visible: str) -> list[Row]:
    """By type, the events that arrived since then and name a run that has not. Scans that found nothing are left out.

    An event that arrived after `overdue_if_before` may belong to a run that is still under way.
    """
    newest = f"""SELECT type, run_id, run_key, time, id, arrived FROM events
        WHERE {OF_A_RUN} AND result != 'no_match' AND arrived >= {literal(since)} AND {visible}
        ORDER BY arrived DESC, writer, seq LIMIT {MOST_CHECKED}"""
    return database.rows(
        f"""SELECT type, arrived < {literal(overdue_if_before)} AS overdue, uniqExact(run_key, time, id) AS events,
            max(arrived) AS last, groupArraySorted({SAMPLES})(DISTINCT run_id) AS run_ids
        FROM ({newest})
        WHERE run_key NOT IN (SELECT run_key FROM runs WHERE run_key IN (SELECT run_key FROM ({newest})))
        GROUP BY type, overdue ORDER BY overdue DESC, events DESC, type"""
    )
