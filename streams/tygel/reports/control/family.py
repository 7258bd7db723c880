"""Loads a run and its relatives, as far as the viewer may see them. An event is visible if its agent and tenant are."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta

from tygel.events.types import CONFIGURATION_KEYS
from tygel.judge.control import catalog
from tygel.judge.control.facts import EVENT_KEY, IS_JUDGED
from tygel.judge.control.wording import DETAILS
from tygel.policy.model import Policy
from tygel.reports.control.viewer import Veil, Viewer
from tygel.store.attribution import of_runs
from tygel.store.database import Database, Row
from tygel.store.fold import WITH_PRECEDENCE, reported
from tygel.store.sql import literal, one_of

MOST_RUNS = 100
MOST_EVENTS = 2_000
# A child's clock may be behind its parent's.
_SKEW = timedelta(hours=1)

_REPORTED = (*CONFIGURATION_KEYS[1:], "tenant", "task", "outcome", "initiator", "data_class", "endpoint")
# What senders write freely, and what holds tenants' names.
_VEILED = (
    *("tenants", "target_tenant", "term", "principal", "policy_rule", "enforcement_point"),
    *("missing_evidence", "remedy", "consequence", "source", "read_back", "receipt_id", "error_class"),
)
FIELDS = (
    *_VEILED,
    *("id", "trace_id", "outcome", "started_at", "duration_ms", "verified", "parent_run_id", "initiator"),
    *("data_class", "endpoint", "kind", "result", "reviewer", "decision_ms", "pattern_id", "content_hash"),
    *("scan_basis", "incident_id", "severity", "recovered_at", "expires_at", "max_risk", "budget_usd"),
    *("intent_hash", "approver", "decision", "break_glass", "tool", "effect", "risk", "executor", "verifier"),
    *("tools", "zones", "zone"),
)
_SENT = f"DISTINCT type, time, run_id, agent, tenant, {', '.join(FIELDS)}, {EVENT_KEY} AS event_key"
_VERDICT = (*DETAILS, "failed", "presumed", "measured", "ran", "caps", "is_write", "route")


@dataclass(frozen=True)
class Family:
    run_id: str
    # In the order of time, each once, with `agent` and `tenant` filled in. `verdict` is None unless it was judged.
    # Further reports of the chain's incidents are among them, though they name no run.
    events: list[Row]
    # By run_id: what each agent that uses the id has reported.
    reports: dict[str, list[Row]]
    parents: dict[str, list[str]]
    # Whether runs or events were left out for being too many.
    cut_short: bool
    # The tenants that these events name. Veiling any others would tell the viewer that they exist.
    tenants: frozenset[str]
    veil: Veil

    def ancestors(self, run_id: str) -> list[str]:
        """The nearest first. A cycle ends where it meets itself."""
        line = [run_id]
        for member in line:
            line += [parent for parent in self.parents.get(member, ()) if parent not in line]
        return line[1:]

    @property
    def run_ids(self) -> list[str]:
        """Those that have events, by their first."""
        return list(dict.fromkeys(event["run_id"] for event in self.events if event["run_id"]))

    def of(self, run_id: str, agent: str = "") -> list[Row]:
        """With an agent, the events of another that uses the same id are left out."""
        return [e for e in self.events if e["run_id"] == run_id and (not agent or e["agent"] in ("", agent))]


def family_of(database: Database, policy: Policy, viewer: Viewer, run_id: str) -> Family | None:
    """None if the viewer may see no event of the run, whether or not there is one."""
    relatives = _Relatives(database, viewer, run_id)
    events = relatives.visible(_events(database, policy, relatives.find()))
    if not any(event["run_id"] == run_id for event in events):
        return None
    cut_short = relatives.cut_short or any(event["total"] > MOST_EVENTS for event in events)
    events += relatives.visible(_runless_reports(database, {event["incident_id"] for event in events} - {""}))
    tenants = frozenset(name for e in events for name in (e["tenant"], e["target_tenant"], *e["tenants"]))
    veil = Veil(tenants, tenants if viewer.tenants is None else viewer.tenants)
    verdicts = _verdicts(database, [event for event in events if event["is_judged"]])
    for event in events:
        event.update({name: veil.over(event[name]) for name in _VEILED}, verdict=verdicts.get(event["event_key"]))
        if event["verdict"]:
            event["verdict"]["beyond"] = veil.over(event["verdict"]["beyond"])
    reports = {id: [r for r in found if _covers(viewer, r)] for id, found in relatives.reports.items()}
    return Family(run_id, sorted(events, key=_in_time), reports, dict(relatives.parents), cut_short, tenants, veil)


def run_of_incident(database: Database, viewer: Viewer, incident_id: str) -> str | None:
    """The first run whose incident report or injection finding has this id."""
    named = database.rows(
        f"""SELECT run_id, agent, tenant FROM events
        PREWHERE incident_id = {literal(incident_id)} WHERE run_id != ''
        GROUP BY ALL ORDER BY min(time), run_id LIMIT {MOST_RUNS}"""
    )
    return next((row["run_id"] for row in _Relatives(database, viewer, "").visible(named)), None)


class _Relatives:
    def __init__(self, database: Database, viewer: Viewer, run_id: str) -> None:
        self.reports: dict[str, list[Row]] = {}
        self.parents: dict[str, list[str]] = defaultdict(list)
        self.cut_short = False
        self._database, self._viewer = database, viewer
        self._found = [run_id]

    def find(self) -> list[str]:
        """The run, its ancestors, its descendants, and then the ancestors' other descendants."""
        run = generation = self._found[:1]
        while generation:
            generation = self._add(parent for _, parent in self._links(of_runs(generation)))
        for generation in (run, self._found[1:]):
            while generation and not self.cut_short:
                generation = self._add(child for child, _ in self._links(self._children_of(generation)))
        return self._found

    def visible(self, events: list[Row]) -> list[Row]:
        """Fills in whose they are. One that several agents' runs could own is shown only to a viewer of them all."""
        self._look_up({event["run_id"] for event in events})
        shown = []
        for event in events:
            reports = self.reports[event["run_id"]]
            owners = [report for report in reports if report["agent"] == event["agent"]] or reports or [event]
            whose = [{key: event[key] or owner[key] for key in ("agent", "tenant")} for owner in owners]
            if all(_covers(self._viewer, each) for each in whose):
                shown.append({**event, **whose[0]} if len(whose) == 1 else event)
        return shown

    def _add(self, run_ids: Iterator[str]) -> list[str]:
        new = [run_id for run_id in dict.fromkeys(run_ids) if run_id not in self._found]
        room = MOST_RUNS - len(self._found)
        self.cut_short |= len(new) > room
        self._found += new[:room]
        return new[:room]

    def _children_of(self, run_ids: list[str]) -> str:
        """No index leads from a parent to its children, so the search skips what is older than the parents."""
        self._look_up(run_ids)
        starts = [min((r["began"] for r in self.reports[run_id]), default=None) for run_id in run_ids]
        since = f" AND time >= {literal(min(filter(None, starts)) - _SKEW)}" if all(starts) else ""
        return one_of("parent_run_id", run_ids) + since

    def _links(self, where: str) -> Iterator[tuple[str, str]]:
        rows = self._database.rows(
            f"""SELECT run_id, parent_run_id, agent, tenant FROM events PREWHERE {where} WHERE parent_run_id != ''
            GROUP BY ALL ORDER BY min(time), run_id, parent_run_id LIMIT {4 * MOST_RUNS}"""
        )
        for row in self.visible(rows):
            if row["parent_run_id"] not in self.parents[row["run_id"]]:
                self.parents[row["run_id"]].append(row["parent_run_id"])
            yield row["run_id"], row["parent_run_id"]

    def _look_up(self, run_ids: Collection[str]) -> None:
        if not (unknown := {run_id for run_id in run_ids if run_id not in self.reports}):
            return
        self.reports.update((run_id, []) for run_id in unknown)
        for row in self._database.rows(
            f"""{WITH_PRECEDENCE}
            SELECT run_id, agent, min(ifNull(started_at, fromUnixTimestamp64Micro(greatest(0,
                    toUnixTimestamp64Micro(time) - toInt64(ifNull(duration_ms, 0) * 1000)), 'UTC'))) AS began,
                {", ".join(f"{reported(name)} AS sent_{name}" for name in _REPORTED)}
            FROM events PREWHERE {of_runs(unknown)} WHERE is_report GROUP BY run_id, agent ORDER BY began, agent"""
        ):
            self.reports[row["run_id"]].append({name.removeprefix("sent_"): value for name, value in row.items()})


def _covers(viewer: Viewer, row: Row) -> bool:
    return viewer.covers({key: row[key] for key in ("agent", "tenant") if row[key]})


def _events(database: Database, policy: Policy, run_ids: list[str]) -> list[Row]:
    """Where there are too many, actions that failed no check are the first to go, and those of distant runs first."""

    def first(telling: str) -> list[Row]:
        return database.rows(
            f"""SELECT *, {IS_JUDGED} AS is_judged, count() OVER () AS total,
                type = 'agent_run' AND data_class != '' AND {catalog.route_allowed(policy)} AS route_allowed
            FROM (SELECT {_SENT} FROM events PREWHERE {of_runs(run_ids)})
            ORDER BY type = 'action' AND NOT {telling}, indexOf({literal(run_ids)}, run_id), effect = 'read', time
            LIMIT {MOST_EVENTS}"""
        )

    events = first("false")
    if not events or events[0]["total"] <= MOST_EVENTS:
        return events
    return first(
        f"""event_key IN (SELECT event_key FROM control_verdicts WHERE type = 'action' AND notEmpty(failed)
            AND time IN (SELECT time FROM events PREWHERE {of_runs(run_ids)}) AND {one_of("run_id", run_ids)})"""
    )


def _runless_reports(database: Database, incident_ids: set[str]) -> list[Row]:
    if not incident_ids:
        return []
    return database.rows(
        f"""SELECT {_SENT}, false AS is_judged, false AS route_allowed FROM events PREWHERE type = 'incident'
        WHERE run_id = '' AND {one_of("incident_id", incident_ids)} ORDER BY time LIMIT {MOST_RUNS}"""
    )


def _verdicts(database: Database, events: list[Row]) -> dict[int, Row]:
    if not events:
        return {}
    rows = database.rows(
        f"""SELECT event_key, {", ".join(_VERDICT)} FROM control_verdicts
        WHERE {one_of("type", {event["type"] for event in events})}
            AND time BETWEEN {literal(min(e["time"] for e in events))} AND {literal(max(e["time"] for e in events))}
            AND {one_of("event_key", (event["event_key"] for event in events))}"""
    )
    return {row["event_key"]: row for row in rows}


def _in_time(event: Row) -> tuple[object, ...]:
    """At one instant, causes come before their effects."""
    order = ("mandate", "injection", "approval", "action", "refusal", "override", "agent_run", "incident")
    return event["time"], order.index(event["type"]), event["decision"] != "pending", event["event_key"]
