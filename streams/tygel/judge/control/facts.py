"""Writes down, in ClickHouse, what the chain of each run in a batch says about the run's events.

The facts are a function of the set of events in the chain, so neither order nor repeats matter.
"""

from datetime import datetime
from typing import get_args

from tygel.events.fields import Risk
from tygel.events.types import CONFIGURATION_KEYS
from tygel.judge.control import catalog, duties
from tygel.judge.control.chains import Batch
from tygel.judge.control.wording import ANOTHER_TENANT
from tygel.policy.model import Policy
from tygel.store.database import Database
from tygel.store.fold import WITH_PRECEDENCE, reported
from tygel.store.sql import literal, one_of

RISKS: tuple[Risk, ...] = get_args(Risk)
SUBJECT_KEYS = (*CONFIGURATION_KEYS, "tenant", "task")
# Tells an event from others, and not from its own copies.
EVENT_KEY = (
    "cityHash64(run_key, type, time, id, agent, tool, effect, result, intent_hash, target_tenant, zone, risk, "
    "executor, verifier, receipt_id, approver, decision, term, tools, tenants, zones, max_risk, kind, data_class, "
    "endpoint)"
)
IS_JUDGED = (
    "(type IN ('mandate', 'approval', 'action') OR (type = 'refusal' AND kind IN ('autonomy', 'mandate', 'tenant')) "
    "OR data_class != '' OR endpoint != '')"
)
_INHERITED = (*SUBJECT_KEYS, "data_class", "endpoint")
_COPIED = (
    *("type", "time", "arrived", "run_id", "tool", "kind", "result", "risk"),
    *("intent_hash", "approver", "decision", "decision_ms", "expires_at"),
)
_TERM = (
    "Tuple(depth UInt8, time DateTime64(6, 'UTC'), name String, tools Array(String), tenants Array(String), "
    "zones Array(String), risk UInt8, expires DateTime64(6, 'UTC'), budget Float64)"
)
_ANSWER = (
    "Tuple(depth UInt8, time DateTime64(6, 'UTC'), decision String, expires DateTime64(6, 'UTC'), approver String)"
)


def write_facts(database: Database, policy: Policy, batch: Batch, arrived_by: datetime) -> None:
    """Events that arrived after `arrived_by` are still in their grace: they count as evidence, but are not judged."""
    columns = {
        **{name: name for name in _COPIED},
        # An event that names no agent counts for each that uses its run_id.
        "event_key": f"if(own_agent = '' AND {one_of('run_key', batch.latecomers)}, cityHash64(key, run_agent), key)",
        **{name: f"if(own_{name} = '', run_{name}, own_{name})" for name in _INHERITED},
        "judged_at": literal(batch.judged_at),
        "known_at": """greatest(time, if(own_agent = '', seen_at, time), arrayMax(arrayMap(c -> c.2, clashes)),
            if(empty(beyond), time, arrayMax(arrayMap(t -> t.time, bounds))))""",
        "run_reported": "run_agent != ''",
        "break_glass": "ifNull(own_break_glass, false)",
        "is_write": catalog.is_write(policy),
        "approval": """multiIf(NOT is_write, '', arrayExists(a -> time <= a.expires, standing), 'valid',
            notEmpty(standing), 'expired', arrayExists(a -> a.depth = 0, approved), 'withdrawn',
            ifNull(first_approved <= time, false), 'other_intent', 'missing')""",
        "approvals_reported": "approval = 'missing' AND (first_approved IS NOT NULL OR refused_above)",
        "admission": f"if(is_write, {catalog.admission(policy)}, '')",
        "route": f"if(type = 'agent_run' AND data_class != '' AND endpoint != '', {catalog.route(policy)}, '')",
        "bounded": "notEmpty(bounds)",
        "beyond": f"arraySort(arrayDistinct(if(type = 'action', {_action_beyond()}, {_mandate_beyond()})))",
        "duties_known": "notEmpty(own_duties) AND arrayUniq(arrayMap(d -> d.1, duties)) > 1",
        "conflicts": "arraySort(arrayDistinct(arrayMap(c -> c.1, clashes)))",
        "own_mandate": f"notEmpty(bounds) AND nearest = 0 AND first_issued <= time + {literal(policy.control.grace)}",
    }
    database.run(
        f"""
        INSERT INTO control_events ({", ".join(columns)})
        WITH {_APPROVALS}, {duties.CLASHES}, {_BOUNDS}
        SELECT {", ".join(name if sql == name else f"{sql} AS {name}" for name, sql in columns.items())}
        FROM (
            SELECT run_key, {EVENT_KEY} AS key, {", ".join(_COPIED)}, effect, target_tenant, zone,
                {duties.principal("executor")} AS executed_by, {duties.principal("verifier")} AS verified_by,
                break_glass AS own_break_glass,
                {", ".join(f"toString({name}) AS own_{name}" for name in _INHERITED)}
            FROM {batch.own_events} AND {IS_JUDGED} AND arrived <= {literal(arrived_by)}
        ) AS judged
        LEFT JOIN (
            {WITH_PRECEDENCE}
            SELECT run_key AS reported_run, min(time) AS seen_at,
                {", ".join(f"toString({reported(name)}) AS run_{name}" for name in _INHERITED)}
            FROM {batch.own_events} AND is_report GROUP BY run_key
        ) AS reports ON run_key = reported_run
        LEFT JOIN ({_chain_facts(batch)}) AS chain ON run_key = chain_run
        LEFT JOIN ({duties.weighty(database, batch)}) AS weighed_chain ON run_key = weighed_run
        LEFT JOIN ({_answers(batch)}) AS asked ON run_key = asked_run AND intent_hash = asked_intent
        SETTINGS {batch.settings}, optimize_on_insert = 0"""
    )


def _chain_facts(batch: Batch) -> str:
    """The chain's mandates, and when each principal first held each role in it."""
    term = (
        f"(depth, time, term, tools, tenants, zones, if(max_risk = '', {len(RISKS)}, {_rank('max_risk')}), "
        "ifNull(expires_at, time), ifNull(budget_usd, inf))"
    )
    return f"""
        SELECT judged_run AS chain_run, CAST(groupArrayIf({term}, type = 'mandate'), {literal(f"Array({_TERM})")})
                AS terms,
            minIfOrNull(time, depth = 0 AND decision = 'approved') AS first_approved,
            minIfOrNull(time, depth > 0 AND decision = 'approved') AS first_approved_above,
            minIfOrNull(time, depth = 0 AND {duties.WROTE}) AS first_write,
            {duties.first_held()} AS roles
        FROM {batch.events(f"type = 'mandate' OR {duties.HOLDS_A_ROLE}")}
        GROUP BY judged_run"""


def _answers(batch: Batch) -> str:
    """Decisions by intent. They are all listed under '' too, for the actions that do not say which intent they ran."""
    answer = f"(depth, time, decision, ifNull(expires_at, time), {duties.principal('approver')})"
    return f"""
        SELECT judged_run AS asked_run, arrayJoin([intent_hash, '']) AS asked_intent,
            CAST(groupArray({answer}), {literal(f"Array({_ANSWER})")}) AS answers
        FROM {batch.events("decision IN ('approved', 'denied')")}
        GROUP BY asked_run, asked_intent"""


# A denial withdraws the approvals of its intent that came before it. An agent that leaves approvals to its ancestors
# cannot be measured while theirs bear the write out, but can when they have refused it, lapsed or approved another.
_APPROVALS = """
    arrayFilter(a -> type = 'action' AND a.decision = 'approved' AND a.time <= time, answers) AS approved,
    arrayMax(arrayMap(a -> a.time, arrayFilter(a -> a.decision = 'denied' AND a.depth = 0 AND a.time <= time, answers)))
        AS denied_at,
    arrayFilter(a -> a.depth = 0 AND a.time > denied_at, approved) AS standing,
    arrayFilter(a -> a.depth > 0 AND a.time <= time, answers) AS answered_above,
    arrayMax(arrayMap(a -> a.time, arrayFilter(a -> a.decision = 'denied', answered_above))) AS denied_above,
    if(empty(answered_above), risk IN ('high', 'critical') AND ifNull(first_approved_above <= time, false),
        intent_hash != '' AND NOT arrayExists(a -> a.decision = 'approved' AND a.time > denied_above
            AND time <= a.expires, answered_above)) AS refused_above"""

# An action is held to its run's terms, or with none, to those of the nearest ancestor that has any. A run's mandate is
# whole with its last term, and with the last before it first wrote. Those are held to the nearest ancestor's terms.
# Of these, the ones issued before count. If all are dated later, the clocks differ, and all count.
_BOUNDS = """
    arrayFilter(t -> type = 'mandate' AND t.depth = 0 AND t.time <= time, terms) AS own_terms,
    arrayFilter(at -> at > time, arrayMap(t -> t.time, arrayFilter(t -> t.depth = 0, terms))) AS later_terms,
    ifNull(time <= first_write AND first_write < arrayMin(later_terms), false) AS was_acted_on,
    type = 'mandate' AND (empty(later_terms) OR was_acted_on) AS is_last_term,
    arrayFilter(t -> type = 'action' OR (is_last_term AND t.depth > 0), terms) AS above,
    arrayMin(arrayMap(t -> t.depth, above)) AS nearest,
    arrayMin(arrayMap(t -> t.time, arrayFilter(t -> t.depth = nearest, above))) AS first_issued,
    arrayFilter(t -> t.depth = nearest AND (t.time <= time OR first_issued > time), above) AS bounds"""


def _action_beyond() -> str:
    tenant = "if(target_tenant = '', tenant, target_tenant)"
    return _beyond(
        tool=f"NOT {_allows('t.tools', 'tool')}",
        tenant=f"{tenant} != '' AND NOT {_allows('t.tenants', tenant)}",
        zone=f"zone != '' AND NOT {_allows('t.zones', 'zone')}",
        risk=f"{_rank('risk')} > t.risk",
        time="time > t.expires",
    )


def _mandate_beyond() -> str:
    def lists_more(names: str) -> str:
        listed = f"arrayFlatten(arrayMap(o -> o.{names}, own_terms))"
        shared = f"arrayFilter(name -> arrayAll(o -> {_allows(f'o.{names}', 'name')}, own_terms), {listed})"
        return f"NOT has(t.{names}, '*') AND NOT hasAll(t.{names}, {shared})"

    def is_higher(limit: str) -> str:
        return f"arrayMin(arrayMap(o -> o.{limit}, own_terms)) > t.{limit}"

    return _beyond(
        tool=lists_more("tools"),
        tenant=lists_more("tenants"),
        zone=lists_more("zones"),
        risk=is_higher("risk"),
        time=is_higher("expires"),
        budget=is_higher("budget"),
    )


def _beyond(**limits: str) -> str:
    """Each condition says whether the term `t` is exceeded."""
    exceeded = f"arrayFilter((limit, exceeded) -> exceeded, {literal(limits)}, [{', '.join(limits.values())}])"
    # Any sender can name any run as a parent.
    name = f"if(t.depth = 0 OR tenant = '' OR {_allows('t.tenants', 'tenant')}, t.name, {literal(ANOTHER_TENANT)})"
    return f"arrayFlatten(arrayMap(t -> arrayMap(limit -> concat(limit, ' ', {name}), {exceeded}), bounds))"


def _allows(names: str, name: str) -> str:
    return f"(has({names}, {name}) OR has({names}, '*'))"


def _rank(risk: str) -> str:
    return f"indexOf({literal(RISKS)}, {risk})"
