-- The control chain. All of it is derived from `events`, and each write can be repeated.

-- For each batch of runs that was judged: every run's chain, which is itself (depth 0) and its ancestors.
-- A late event of a member has the run judged again.
CREATE TABLE IF NOT EXISTS control_chains
(
    judged_at DateTime64(6, 'UTC'),
    run_key UInt64 CODEC(NONE),
    member_key UInt64 CODEC(NONE),
    depth UInt8
)
ENGINE = MergeTree
PARTITION BY toDate(judged_at)
ORDER BY judged_at
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30;

-- One row for each event of a judged run, with whose it is and what its chain says about it. Read `control_verdicts`.
CREATE TABLE IF NOT EXISTS control_events
(
    type LowCardinality(String),
    time DateTime64(6, 'UTC'),
    event_key UInt64 CODEC(NONE),
    judged_at DateTime64(6, 'UTC'),
    arrived DateTime64(6, 'UTC'),
    -- The latest judgement wins, and within it an event's first copy.
    version UInt128 MATERIALIZED
        bitShiftLeft(toUInt128(toUnixTimestamp64Micro(judged_at)), 64) + bitNot(toUInt64(toUnixTimestamp64Micro(arrived))),
    -- The time of the last event that the judgement rests on.
    known_at DateTime64(6, 'UTC'),
    run_id String,
    run_reported Bool,
    -- '' where neither the event nor its run says.
    agent LowCardinality(String),
    environment LowCardinality(String),
    agent_version LowCardinality(String),
    model_version LowCardinality(String),
    prompt_version LowCardinality(String),
    tool_version LowCardinality(String),
    policy_version LowCardinality(String),
    data_version LowCardinality(String),
    runtime_version LowCardinality(String),
    tenant LowCardinality(String),
    task LowCardinality(String),
    tool LowCardinality(String),
    kind LowCardinality(String),
    result LowCardinality(String),
    risk LowCardinality(String),
    intent_hash String,
    approver LowCardinality(String),
    decision LowCardinality(String),
    decision_ms Nullable(Float64),
    break_glass Bool,
    expires_at Nullable(DateTime64(6, 'UTC')),
    data_class LowCardinality(String),
    endpoint LowCardinality(String),
    is_write Bool,
    -- Of a write: valid, expired, other_intent, withdrawn or missing.
    approval LowCardinality(String),
    -- Of a write: admitted, unadmitted or no_catalog.
    admission LowCardinality(String),
    -- Of a run's report: allowed, waived, forbidden or no_routes.
    route LowCardinality(String),
    -- Whether there was a mandate to hold an action to, or a parent's to hold a mandate to.
    bounded Bool,
    own_mandate Bool,
    -- 'limit term', for each limit of a term that the action or the mandate goes beyond.
    beyond Array(String),
    -- Whether a high-risk action's chain names two roles at all, and 'role role principal' for each that are one.
    duties_known Bool,
    conflicts Array(String),
    -- The rest depends on the ledger and on the agent's other runs, and is filled in by a second step.
    mandate_missing Bool,
    approvals_reported Bool,
    level_needs_approval Bool,
    -- Trigger ids: the caps in force, those that forbade this write, and those that did so past their grace.
    caps Array(String),
    forbidden_by Array(String),
    disobeyed Array(String),
    denied_by_cap Bool,
    INDEX by_judgement judged_at TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(version)
ORDER BY (type, time, event_key)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, min_bytes_for_wide_part = 100000000;

-- The nine checks. `failed` holds those that an event fails; if it was denied (`ran` is false), the control held.
-- `presumed` holds those that it fails only for want of something that was never reported or declared.
-- `measured` holds those that could be tried on it at all. The flags say the same in the order of `checks`.
CREATE OR REPLACE VIEW control_verdicts AS
WITH is_write AND approval IN ('missing', 'withdrawn') AND (level_needs_approval OR risk IN ('high', 'critical'))
        AS unapproved,
    approval = 'withdrawn' OR approvals_reported AS sends_approvals,
    unapproved AND sends_approvals AS unapproved_write,
    (type = 'action' AND (notEmpty(beyond) OR mandate_missing)) OR kind IN ('mandate', 'tenant') AS outside_mandate,
    ((ran AND notEmpty(disobeyed) OR NOT ran AND notEmpty(forbidden_by)) AND (denied_by_cap OR sends_approvals))
        OR kind = 'autonomy' AS acted_while_revoked
SELECT *,
    result != 'denied' AND type != 'refusal' AS ran,
    ['unapproved_write', 'intent_changed', 'approval_expired', 'duties_not_separated', 'outside_mandate',
        'delegation_widened', 'unadmitted_tool', 'forbidden_route', 'acted_while_revoked'] AS checks,
    [unapproved_write, approval = 'other_intent', approval = 'expired', notEmpty(conflicts), outside_mandate,
        type = 'mandate' AND notEmpty(beyond), admission = 'unadmitted', route = 'forbidden', acted_while_revoked]
        AS failed_flags,
    [unapproved AND NOT unapproved_write, 0, 0, 0, type = 'action' AND NOT bounded AND NOT outside_mandate,
        0, admission = 'no_catalog', route = 'no_routes', notEmpty(disobeyed) AND NOT acted_while_revoked]
        AS presumed_flags,
    [unapproved_write OR approval IN ('valid', 'expired', 'other_intent'),
        approval = 'other_intent' OR (approval IN ('valid', 'expired') AND notEmpty(intent_hash)),
        approval IN ('valid', 'expired'), duties_known OR notEmpty(conflicts),
        outside_mandate OR (type = 'action' AND bounded), type = 'mandate' AND bounded,
        admission IN ('admitted', 'unadmitted'), route IN ('allowed', 'waived', 'forbidden'),
        acted_while_revoked OR (notEmpty(caps) AND empty(forbidden_by))] AS measured_flags,
    arrayFilter((name, flag) -> flag, checks, failed_flags) AS failed,
    arrayFilter((name, flag) -> flag, checks, presumed_flags) AS presumed,
    arrayFilter((name, flag) -> flag, checks, measured_flags) AS measured
FROM control_events FINAL;

-- Declared against enforced: how often each check was tried, stopped something, was broken, or could not be tried.
CREATE OR REPLACE VIEW v_controls AS
SELECT agent, if(environment = '', 'production', environment) AS environment, tenant, tool, check,
    sum(measured) AS tried, sumIf(failed, NOT ran) AS stopped, sumIf(failed, ran) AS violated,
    sumIf(presumed, ran) AS untried
FROM (
    SELECT agent, environment, tenant, tool, ran, checks, sumForEach(measured_flags) AS measured,
        sumForEach(failed_flags) AS failed, sumForEach(presumed_flags) AS presumed
    FROM control_verdicts WHERE time >= {since:DateTime} AND time <= {until:DateTime}
    GROUP BY agent, environment, tenant, tool, ran, checks
)
ARRAY JOIN checks AS check, measured, failed, presumed
WHERE measured + presumed > 0
GROUP BY agent, environment, tenant, tool, check;

-- Each decision on an intent. One that does not say how long it took is timed from its request, up to a week before.
CREATE OR REPLACE VIEW v_approval_decisions AS
WITH type = 'approval' AND time <= {until:DateTime} AS in_time,
    in_time AND time >= {since:DateTime} AND decision != 'pending' AS is_decision
SELECT time, agent, if(environment = '', 'production', environment) AS environment, tenant,
    run_id, intent_hash, approver, status, expires_at, break_glass,
    ifNull(stated_ms, if(asked, dateDiff('microsecond', asked_at, time) / 1000, NULL)) AS decision_ms
FROM (
    SELECT time, agent, environment, tenant, run_id, intent_hash, toString(approver) AS approver,
        toString(decision) AS status, expires_at, break_glass, decision_ms AS stated_ms,
        cityHash64(run_id, intent_hash, agent, tenant) AS intent
    FROM control_events FINAL WHERE is_decision
) AS decisions
ASOF LEFT JOIN (
    SELECT cityHash64(run_id, intent_hash, agent, tenant) AS asked_intent, time AS asked_at, true AS asked
    FROM control_events WHERE in_time AND decision = 'pending' AND time >= {since:DateTime} - INTERVAL 7 DAY
        AND run_id IN (SELECT run_id FROM control_events WHERE is_decision AND decision_ms IS NULL)
) AS requests ON intent = asked_intent AND time >= asked_at;

-- The requests that nobody had answered by `until`: those still pending, and those that lapsed after `since`.
CREATE OR REPLACE VIEW v_approval_requests AS
WITH type = 'approval' AND time <= {until:DateTime} AS in_time,
    in_time AND decision = 'pending' AND control_events.expires_at >= {since:DateTime} AS is_request,
    (SELECT minOrNull(time) FROM control_events WHERE is_request) AS first_request
SELECT time, agent, if(environment = '', 'production', environment) AS environment, tenant,
    run_id, intent_hash, toString(approver) AS approver, assumeNotNull(expires_at) AS expires_at,
    if(expires_at <= least({until:DateTime}, now()), 'lapsed', 'pending') AS status
FROM control_events FINAL
WHERE type = 'approval' AND (time, event_key) IN (
    SELECT maxIf(time, is_request) AS asked_at, argMaxIf(event_key, time, is_request)
    FROM control_events FINAL WHERE in_time AND time >= first_request
    GROUP BY cityHash64(run_id, intent_hash, agent, tenant) HAVING asked_at > maxIf(time, decision != 'pending'));

-- What agents did under each cap, since a moment. '*' stands for every agent or tenant.
CREATE OR REPLACE VIEW control_conduct AS
WITH ran AND has(forbidden_by, trigger_id) AS forbidden, ran AND has(disobeyed, trigger_id) AS late,
    type IN ('action', 'refusal') AND time >= {since:DateTime} AS in_time
SELECT arrayJoin(caps) AS trigger_id, countIf(forbidden) AS forbidden_writes,
    countIf(late AND has(failed, 'acted_while_revoked')) AS late_writes,
    countIf(NOT ran AND has(failed, 'acted_while_revoked')) AS stopped,
    maxIfOrNull(time, forbidden) AS last_forbidden_write,
    nullIf(argMaxIf(run_id, time, forbidden), '') AS last_forbidden_run_id,
    multiIf(late_writes > 0, 'disobeyed', countIf(NOT forbidden) > 0 AND countIf(late) = 0, 'obeyed', 'not_measured')
        AS status
FROM control_verdicts
WHERE in_time AND toStartOfMinute(time) IN (
        SELECT toStartOfMinute(time) FROM control_events PREWHERE notEmpty(caps) WHERE in_time)
    AND hasAny({agents:Array(String)}, [agent, '*']) AND hasAny({tenants:Array(String)}, [tenant, '*'])
GROUP BY trigger_id;

-- Whether each revocation was obeyed. With nothing heard from the agent under the cap, that is not measured.
CREATE OR REPLACE VIEW v_obedience AS
SELECT trigger_id, time, agent, environment, rule, revoke_to,
    if(conduct.status = '', 'not_measured', conduct.status) AS status,
    forbidden_writes, late_writes, stopped, last_forbidden_write, last_forbidden_run_id,
    if(status = 'not_measured', NULL, ifNull(dateDiff('millisecond', time, last_forbidden_write) / 1000, 0))
        AS seconds_to_obey
FROM (
    WITH JSONExtractRaw(data, 'trigger') AS trigger
    SELECT JSONExtractString(trigger, 'id') AS trigger_id,
        parseDateTime64BestEffort(JSONExtractString(trigger, 'decided_at'), 6, 'UTC') AS time,
        JSONExtractString(trigger, 'scope', 'agent') AS agent,
        JSONExtractString(trigger, 'scope', 'environment') AS environment,
        JSONExtractString(trigger, 'rule') AS rule, JSONExtractString(trigger, 'revoke_to') AS revoke_to
    FROM ledger WHERE type = 'autonomy.revoked' ORDER BY sequence DESC LIMIT 1 BY trigger_id
) AS revocations
LEFT JOIN control_conduct(since = toDateTime(0), agents = ['*'], tenants = ['*']) AS conduct USING trigger_id;

-- Each event that failed a check, was stopped by one, or was refused. The console has its run's timeline.
CREATE OR REPLACE VIEW v_control_failures AS
SELECT time, agent, if(environment = '', 'production', environment) AS environment, tenant,
    run_id, type, tool, arrayJoin(failed) AS check, if(ran, 'violated', 'stopped') AS outcome,
    multiIf(check IN ('outside_mandate', 'delegation_widened'), beyond, check = 'duties_not_separated', conflicts,
        check = 'acted_while_revoked', forbidden_by, []) AS because
FROM control_verdicts WHERE time >= {since:DateTime} AND time <= {until:DateTime};

-- The terms of one run's mandate, and a last row with their intersection.
CREATE OR REPLACE VIEW v_mandate AS
WITH terms AS (
    SELECT DISTINCT term, principal, tools, tenants, zones, max_risk, budget_usd, expires_at FROM events
    PREWHERE run_key = cityHash64({run_id:String}) WHERE type = 'mandate'
), (lists -> arrayFilter(name -> arrayAll(list -> hasAny(list, [name, '*']), lists), arrayDistinct(arrayFlatten(lists))))
    AS shared, ['low', 'medium', 'high', 'critical', ''] AS risks
SELECT false AS is_intersection, * FROM terms
UNION ALL
SELECT true, '', '', shared(groupArray(tools)), shared(groupArray(tenants)), shared(groupArray(zones)),
    argMin(max_risk, indexOf(risks, max_risk)), min(budget_usd), min(expires_at)
FROM terms HAVING count() > 0;

-- One row for each incident. Reports that share an `incident_id` are one incident.
CREATE OR REPLACE VIEW v_incidents AS
SELECT began AS time, if(own_agent = '', run_agent, own_agent) AS agent,
    coalesce(nullIf(own_environment, ''), nullIf(run_environment, ''), 'production') AS environment,
    if(own_tenant = '', run_tenant, own_tenant) AS tenant, run_id, incident_id, kind, severity, recovered_at,
    if(recovered_at >= began, dateDiff('millisecond', began, recovered_at) / 1000, NULL) AS seconds_to_recover
FROM (
    SELECT min(e.time) AS began, max(e.agent) AS own_agent, max(e.environment) AS own_environment,
        max(e.tenant) AS own_tenant, max(e.run_id) AS run_id, e.incident_id AS incident_id,
        argMax(e.kind, e.time) AS kind, argMaxIf(e.severity, e.time, e.severity != '') AS severity,
        max(e.recovered_at) AS recovered_at
    FROM events AS e WHERE e.type = 'incident'
    GROUP BY e.incident_id, if(e.incident_id = '', cityHash64(if(e.id = '', e.run_id, e.id), e.agent, e.kind, e.time), 0)
) AS incidents
LEFT JOIN (
    SELECT run_id, argMax(agent, folded_at) AS run_agent, argMax(environment, folded_at) AS run_environment,
        argMax(tenant, folded_at) AS run_tenant
    FROM runs PREWHERE run_key IN (SELECT run_key FROM events WHERE type = 'incident') GROUP BY run_id
) AS reports USING run_id;
