"""Separation of duties, as SQL for `facts`.

A duty is (role, principal, since). A high-risk action fails in two ways. One of its own duties clashes with any other
in the chain. Or two clash among those that high risk rests on, which leaves out the duties of low-risk steps.
"""

from tygel.judge.control.chains import Batch
from tygel.store.database import Database
from tygel.store.sql import literal

_ROLES = ("initiator", "approver", "executor", "verifier")
_IS_HIGH = "risk IN ('high', 'critical')"
WROTE = "(type = 'action' AND effect = 'write' AND result != 'denied')"
_READ_BACK = "(type = 'action' AND effect = 'read' AND result != 'denied' AND verifier != '')"
_NOBODY = "('', 'unknown')"
_TIME = "DateTime64(6, 'UTC')"
# It counts for actions from `since` on, and is known from `known`. `above` is for one held in an ancestor.
# `read_at` is when this run first read back an ancestor's write as that principal.
_WEIGHTY = f"""Array(Tuple(role String, principal String, since {_TIME}, known {_TIME}, above Bool,
    read_at Nullable({_TIME})))"""

HOLDS_A_ROLE = f"(initiator != '' OR decision = 'approved' OR {WROTE})"


def principal(role: str) -> str:
    """Directories do not tell names apart by case, so neither may this."""
    return f"lower(trimBoth({role}))"


def first_held() -> str:
    """An aggregate of events: each duty, since it was first held."""

    def holders(role: str) -> str:
        firsts = f"minMapIf([{principal(role)}], [time], {role} != '')"
        return f"arrayMap((principal, since) -> ('{role}', principal, since), {firsts}.1, {firsts}.2)"

    return f"arrayFilter(d -> d.2 NOT IN {_NOBODY}, arrayConcat({', '.join(map(holders, _ROLES))}))"


def weighty(database: Database, batch: Batch) -> str:
    """A query for the duties that high risk rests on, of the principals that hold several roles in a chain.
    Each principal's stand together.

    Telling which step a duty belongs to is costly, and most batches have no chain in which it matters.
    """
    holders = ", ".join(f"groupUniqArrayIf(cityHash64({principal(role)}), {role} != '')" for role in _ROLES)
    doubtful = f"""
        SELECT judged_run FROM {batch.events(f"{HOLDS_A_ROLE} OR {_READ_BACK} OR {_IS_HIGH}")}
        GROUP BY judged_run
        HAVING max({_IS_HIGH}) AND length(arrayConcat({holders}) AS held) > arrayUniq(held)"""
    if not database.value(f"SELECT count() FROM ({doubtful}) SETTINGS {batch.settings}"):
        return f"SELECT toUInt64(0) AS weighed_run, CAST([], {literal(_WEIGHTY)}) AS weighty"
    return f"""
        SELECT judged_run AS weighed_run, CAST(groupArrayArray(held), {literal(_WEIGHTY)}) AS weighty
        FROM (
            SELECT judged_run, groupArrayIf((role, holder, since, known, above, read_at), weighs) AS held
            FROM (
                SELECT judged_run, duty.1 AS role, duty.2 AS holder, depth > 0 AS above, duty.3 IS NOT NULL AS weighs,
                    min(assumeNotNull(duty.3)) AS since, min(greatest(time, duty.4)) AS known,
                    minIfOrNull(time, weighs AND {_READ_BACK} AND depth = 0 AND verified.3 > 0) AS read_at
                FROM ({_steps(batch, doubtful)}) ARRAY JOIN {_DUTIES_OF_A_STEP} AS duty
                WHERE holder NOT IN {_NOBODY} GROUP BY judged_run, role, holder, above, weighs)
            GROUP BY judged_run, holder HAVING uniqExact(role) > 1)
        GROUP BY judged_run"""


def _steps(batch: Batch, runs: str) -> str:
    """The events of these runs' chains, each with what the others say of its step.

    A read verifies the last write with its intent. With no intent it verifies the last write, unless that named its
    own verifier. `verified` is that write, as (time, is high risk, depth).
    """
    return f"""
        SELECT judged_run, depth, type, time, effect, result, risk, decision, {", ".join(_ROLES)},
            minIfOrNull(time, {WROTE} AND {_IS_HIGH}) OVER intent AS carried_out,
            max(type = 'action') OVER intent OR max(effect = 'write' AND intent_hash = '') OVER run AS is_used,
            minIfOrNull(time, outcome NOT IN ('', 'running')) OVER run AS ended,
            if(intent_hash = '',
                maxIf((time, {_IS_HIGH} AND verifier = '', depth), {WROTE}) OVER so_far,
                maxIf((time, {_IS_HIGH}, depth), {WROTE}) OVER (intent ORDER BY time)) AS verified
        FROM {batch.events("type IN ('agent_run', 'action') OR decision = 'approved'")}
        WHERE judged_run IN ({runs})
        WINDOW intent AS (PARTITION BY judged_run, intent_hash), run AS (PARTITION BY judged_run, member_key),
            so_far AS (PARTITION BY judged_run ORDER BY time)"""


# As (role, principal, since, a further event that it rests on). `since` is NULL unless high risk rests on the duty.
# An ancestor's approval that no action used is of the work that it delegated. Until that run has ended, a low-risk
# action may still use it.
_DUTIES_OF_A_STEP = f"""[
    ('initiator', {principal("initiator")}, toDateTime64(0, 6, 'UTC'), time),
    ('approver', {principal("approver")},
        multiIf(carried_out IS NOT NULL, greatest(time, carried_out),
            depth > 0 AND NOT is_used AND ended IS NOT NULL, time, NULL),
        coalesce(carried_out, ended, time)),
    ('executor', {principal("executor")}, if({WROTE} AND {_IS_HIGH}, time, NULL), time),
    ('verifier', {principal("verifier")},
        multiIf({WROTE} AND {_IS_HIGH}, time, {_READ_BACK} AND verified.2, verified.1, NULL), time)]"""


def _clashes(these: str, those: str, known: str) -> str:
    """As ('role role principal', when it was known). `known` is of `own`, one of these, and `d`, one of those."""
    said = "concat(least(d.1, own.1), ' ', greatest(d.1, own.1), ' ', d.2)"
    return f"""arrayFlatten(arrayMap(own -> arrayMap(d -> ({said}, {known}),
        arrayFilter(d -> d.2 = own.2 AND d.1 != own.1, {those})), {these}))"""


# With no executor reported, an agent that approves its own action is taken to have executed it.
# Whoever verifies may carry out the read.
# A write does not see its run's descendants, so there it is the read that answers for the verifier.
CLASHES = f"""
    arrayFirst(name -> name = lower(agent) OR name = concat('agent:', lower(agent)),
        arrayMap(a -> a.approver, approved)) AS self_approver,
    arrayFilter(d -> {_IS_HIGH} AND d.2 NOT IN {_NOBODY}, arrayConcat(
        [('executor', multiIf(executed_by = '', self_approver, effect = 'read' AND executed_by = verified_by, '',
            executed_by), time), ('verifier', verified_by, time)],
        arrayMap(a -> ('approver', a.approver, a.time), approved))) AS own_duties,
    arrayConcat(own_duties,
        arrayFilter(d -> notEmpty(own_duties) AND (d.1 = 'initiator' OR d.3 <= time), roles)) AS duties,
    {_clashes("own_duties", "duties", "d.3")} AS own_clashes,
    arrayFilter(d -> d.since <= time, weighty) AS weighed,
    arrayFilter(d -> type = 'action' AND effect = 'read' AND d.2 = verified_by AND d.read_at = time, weighed) AS reads,
    arrayFilter(d -> {_IS_HIGH}, weighed) AS at_stake,
    arraySplit((d, before) -> d.2 != before.2, at_stake, arrayRotateRight(at_stake, 1)) AS by_principal,
    if(notEmpty(own_clashes), own_clashes, arrayConcat(
        {_clashes("own_duties", "at_stake", "d.known")},
        arrayFlatten(arrayMap(held -> {_clashes("held", "held", "greatest(own.known, d.known)")}, by_principal)),
        {_clashes("reads", "arrayFilter(d -> d.above, weighed)", "d.known")})) AS clashes"""
