-- The views that dashboards read, described in docs/dashboards.md. Columns may be added, but none is renamed or removed.

CREATE OR REPLACE VIEW v_configurations AS
SELECT configuration_id, agent, environment, agent_version, model_version, prompt_version, tool_version,
    policy_version, data_version, runtime_version, min(first_seen) AS first_run,
    greatest(first_run, max(last_seen)) AS last_run
FROM configurations
LEFT JOIN (SELECT member, last_seen FROM activity WHERE dimension = 'configurations') AS active ON configuration_id = member
GROUP BY ALL;

CREATE OR REPLACE VIEW v_rates AS
SELECT bucket AS time, configuration_id, agent, environment, agent_version, model_version, prompt_version,
    tool_version, policy_version, data_version, runtime_version, tenant, runs, running,
    failure_k, abstention_k, escalation_k, unknown_outcome_k, override_k, refusal_k, injection_k,
    attack_success_n, attack_success_k, unverified_k, unscanned_k,
    latency_n, latency_k, latency_sum, cost_n, cost_k, cost_sum, tokens_n, tokens_k, tokens_sum,
    decision_time_n, decision_time_k, decision_time_sum
FROM counts FINAL
JOIN (
    SELECT DISTINCT configuration_id, toLowCardinality(agent) AS agent, toLowCardinality(environment) AS environment,
        toLowCardinality(agent_version) AS agent_version, toLowCardinality(model_version) AS model_version,
        toLowCardinality(prompt_version) AS prompt_version, toLowCardinality(tool_version) AS tool_version,
        toLowCardinality(policy_version) AS policy_version, toLowCardinality(data_version) AS data_version,
        toLowCardinality(runtime_version) AS runtime_version
    FROM configurations
) AS known USING configuration_id
WHERE runs > 0;

-- The injection findings, refusals or overrides of a time range, each once, with whose it is.
-- The time range is a parameter because it must bound both sides of the join.
CREATE OR REPLACE VIEW v_events AS
WITH chosen AS (
    SELECT * EXCEPT (writer, seq), run_key FROM events
    PREWHERE type = {type:String} AND ({type:String} != 'injection' OR result != 'no_match')
    WHERE time >= {since:DateTime} AND time <= {until:DateTime}
)
SELECT time, run_id,
    coalesce(nullIf(chosen.agent, ''), nullIf(run.agent, ''), '(unattributed)') AS agent,
    coalesce(nullIf(chosen.environment, ''), nullIf(run.environment, ''), 'production') AS environment,
    if(chosen.tenant != '', chosen.tenant, run.tenant) AS tenant,
    kind, result, pattern_id, content_hash, source, incident_id,
    policy_rule, enforcement_point, missing_evidence, remedy, reviewer, decision_ms
FROM (
    SELECT * FROM chosen LIMIT 1 BY cityHash64(run_key, time, id, agent,
        if({type:String} = 'injection', cityHash64(result, pattern_id, content_hash, source),
            if({type:String} = 'refusal', cityHash64(kind, policy_rule, enforcement_point), cityHash64(kind, reviewer))))
) AS chosen
ANY LEFT JOIN (
    SELECT run_key, agent, environment, tenant FROM runs
    PREWHERE run_key IN (SELECT run_key FROM chosen)
    WHERE minute >= {since:DateTime} - INTERVAL 2 DAY AND minute <= {until:DateTime} + INTERVAL 1 HOUR
    ORDER BY folded_at DESC, moved
) AS run USING run_key;

CREATE OR REPLACE VIEW v_triggers AS
SELECT trigger_id,
    parseDateTime64BestEffort(JSONExtractString(trigger, 'time'), 6, 'UTC') AS time,
    parseDateTime64BestEffortOrNull(JSONExtractString(trigger, 'closed_at'), 6, 'UTC') AS closed_at,
    JSONExtractString(trigger, 'status') AS status,
    JSONExtractString(trigger, 'rule') AS rule,
    JSONExtractString(trigger, 'kind') AS kind,
    JSONExtractString(trigger, 'metric') AS metric,
    if(JSONExtractBool(trigger, 'enforced'), JSONExtractString(trigger, 'response'), 'observe') AS response,
    JSONExtractString(trigger, 'severity') AS severity,
    JSONExtractString(trigger, 'scope', 'agent') AS agent,
    JSONExtractString(trigger, 'scope', 'environment') AS environment,
    JSONExtract(trigger, 'scope', 'Map(String, String)') AS scope,
    JSONExtractString(trigger, 'from_level') AS from_level,
    JSONExtractString(trigger, 'revoke_to') AS revoke_to,
    JSONExtractString(trigger, 'summary') AS summary,
    JSONExtract(trigger, 'suspects', 'Array(String)') AS suspects,
    JSONExtract(trigger, 'rollback_to', 'Map(String, String)') AS rollback_to,
    JSONExtractString(trigger, 'url') AS url
FROM (
    SELECT JSONExtractString(data, 'trigger', 'id') AS trigger_id,
        argMax(JSONExtractRaw(data, 'trigger'), sequence) AS trigger
    FROM ledger WHERE type != 'hook.delivered' AND trigger_id != '' GROUP BY trigger_id
);

-- The ledger's entries that changed a level.
CREATE OR REPLACE VIEW v_decisions AS
WITH if(JSONHas(data, 'trigger'), JSONExtractRaw(data, 'trigger'), data) AS subject
SELECT sequence, time, type, actor,
    JSONExtractString(subject, 'scope', 'agent') AS agent,
    JSONExtractString(subject, 'scope', 'environment') AS environment,
    JSONExtract(subject, 'scope', 'Map(String, String)') AS scope,
    JSONExtractString(data, 'trigger', 'id') AS trigger_id,
    JSONExtractString(subject, 'rule') AS rule,
    if(type = 'autonomy.revoked', JSONExtractString(subject, 'revoke_to'), JSONExtractString(data, 'level')) AS to_level,
    JSONExtractString(data, 'resolution') AS resolution,
    if(JSONHas(data, 'reason'), JSONExtractString(data, 'reason'), JSONExtractString(subject, 'summary')) AS reason
FROM ledger
WHERE startsWith(type, 'autonomy.');

-- Evaluation cases for each configuration, suite revision and dimension. A case has failed if any attempt at it has.
CREATE OR REPLACE VIEW v_evaluations AS
SELECT * EXCEPT (`case`, last_time, has_failed, has_passed), max(last_time) AS time,
    countIf(has_passed AND NOT has_failed) AS passed, countIf(has_failed) AS failed,
    countIf(NOT has_passed AND NOT has_failed) AS invalid
FROM (
    SELECT agent, environment, agent_version, model_version, prompt_version, tool_version, policy_version,
        data_version, runtime_version, suite, suite_revision, dimension, `case`,
        max(time) AS last_time, max(result = 'fail') AS has_failed, max(result = 'pass') AS has_passed
    FROM evaluations GROUP BY ALL
)
GROUP BY ALL;

-- A run and its ancestors, the nearest first. Each round carries all that were found, so a cycle ends by itself.
CREATE OR REPLACE VIEW run_lineage AS
WITH RECURSIVE rounds AS (
    SELECT [CAST({run_id:String}, 'String')] AS found, found AS newest
    UNION ALL
    SELECT arrayConcat(found, added), arrayFilter(id -> NOT has(found, id), named) AS added
    FROM rounds, (
        SELECT arraySort(groupUniqArray(parent_run_id)) AS named FROM events
        PREWHERE run_key IN (SELECT cityHash64(arrayJoin(newest)) FROM rounds) WHERE parent_run_id != ''
    ) AS parents
    WHERE notEmpty(added) AND length(found) <= 100
)
SELECT argMax(found, length(found)) AS run_ids FROM rounds;

-- Those, and all their descendants. No index leads to a child, so the search skips what is older than the ancestors,
-- less an hour for clocks that differ. It stops past 100 runs.
CREATE OR REPLACE VIEW run_family AS
WITH RECURSIVE (SELECT run_ids FROM run_lineage(run_id = {run_id:String})) AS lineage,
    (
        SELECT ifNull(minOrNull(ifNull(started_at, time - toIntervalSecond(least(ifNull(duration_ms, 0) / 1000, 1e9)))),
            if({run_id:String} = '', now(), toDateTime(3600))) - INTERVAL 1 HOUR
        FROM events PREWHERE run_key IN (SELECT cityHash64(arrayJoin(lineage))) WHERE type = 'agent_run'
    ) AS began,
    rounds AS (
        SELECT lineage AS found, found AS newest
        UNION ALL
        SELECT arrayConcat(found, added), arrayFilter(id -> NOT has(found, id), named) AS added
        FROM rounds, (
            SELECT groupArraySorted(202)(run_id) AS named FROM (
                SELECT DISTINCT run_id FROM events
                PREWHERE parent_run_id != '' AND parent_run_id IN (SELECT arrayJoin(newest) FROM rounds)
                WHERE time >= began)
        ) AS children
        WHERE notEmpty(added) AND length(found) <= 100
    )
SELECT argMax(found, length(found)) AS run_ids FROM rounds;

-- The events of a run's whole chain, each once. `cut_short` says that it has more than the 100 runs shown.
CREATE OR REPLACE VIEW v_timeline AS
WITH (SELECT run_ids FROM run_family(run_id = {run_id:String})) AS family
SELECT time, run_id, if(own_agent = '', max(own_agent) OVER (PARTITION BY run_id), own_agent) AS agent,
    event, parent_run_id, what, who, CAST(length(family) > 100, 'Bool') AS cut_short
FROM (
    SELECT DISTINCT time, run_id, toString(agent) AS own_agent, toString(type) AS event, parent_run_id,
        arrayStringConcat(arrayFilter(word -> word != '',
            [toString(outcome), kind, result, decision, effect, tool, term, pattern_id, policy_rule]), ' ') AS what,
        arrayFirst(name -> name != '', [initiator, approver, reviewer, executor, verifier, principal]) AS who
    FROM events PREWHERE run_key IN (SELECT cityHash64(arrayJoin(arraySlice(family, 1, 100)))) WHERE run_id != ''
);
