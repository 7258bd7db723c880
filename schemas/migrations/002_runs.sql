-- All that is derived from `events`. Each write here can be repeated, so a crash or a second judge does no harm.

-- One row for each run: the fold of its events. Read it with FINAL.
-- When a late event moves a run's start to another minute, the old row is replaced by one with `moved` set.
-- A moved row with no agent, dated 1970, marks a run_id that several agents use. Each of them has a run of its own.
CREATE TABLE IF NOT EXISTS runs
(
    minute DateTime('UTC'),
    run_key UInt64 CODEC(NONE),
    run_id String,
    folded_at DateTime64(6, 'UTC'),
    moved UInt8,
    -- An earlier fold may have given the run another minute, configuration or tenant.
    recast Bool,
    arrived DateTime64(6, 'UTC'),
    started DateTime64(6, 'UTC'),
    seen_at DateTime64(6, 'UTC'),
    finished_at Nullable(DateTime64(6, 'UTC')),
    outcome LowCardinality(String),
    outcome_at DateTime64(6, 'UTC'),
    timed_out Bool,
    verified Bool,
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
    error_class LowCardinality(String),
    requested_model LowCardinality(String),
    conversation_id String,
    configuration_id UInt64,
    stratum_id UInt64,
    task_id UInt64,
    duration_ms Nullable(Float64),
    tokens Nullable(Float64),
    cost_usd Nullable(Float64),
    decision_ms Nullable(Float64),
    decided_at Nullable(DateTime64(6, 'UTC')),
    overridden_at Nullable(DateTime64(6, 'UTC')),
    refused_at Nullable(DateTime64(6, 'UTC')),
    scanned_at Nullable(DateTime64(6, 'UTC')),
    injected_at Nullable(DateTime64(6, 'UTC')),
    hijacked_at Nullable(DateTime64(6, 'UTC')),
    INDEX by_fold folded_at TYPE minmax GRANULARITY 1,
    INDEX by_outcome outcome TYPE set(8) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(folded_at, moved)
ORDER BY (minute, run_key, run_id, agent)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, min_bytes_for_wide_part = 30000000, auto_statistics_types = '';

-- The configurations that are judged apart. Past an agent's limit, its further ones share an overflow row.
CREATE TABLE IF NOT EXISTS configurations
(
    configuration_id UInt64,
    agent String,
    environment String,
    agent_version String,
    model_version String,
    prompt_version String,
    tool_version String,
    policy_version String,
    data_version String,
    runtime_version String,
    first_seen SimpleAggregateFunction(min, DateTime64(6, 'UTC')),
    registered_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
)
ENGINE = AggregatingMergeTree
ORDER BY (agent, environment, agent_version, model_version, prompt_version, tool_version, policy_version,
    data_version, runtime_version, configuration_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, auto_statistics_types = '';

-- A stratum is one kind of work: an agent's task for a tenant. Bounded as configurations are.
CREATE TABLE IF NOT EXISTS strata
(
    stratum_id UInt64,
    agent String,
    environment String,
    task String,
    tenant String,
    first_seen SimpleAggregateFunction(min, DateTime64(6, 'UTC')),
    registered_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
)
ENGINE = AggregatingMergeTree
ORDER BY (agent, environment, task, tenant, stratum_id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, auto_statistics_types = '';

-- The latest run of each member of `configurations` and `strata`. Every look writes here, so the rows are kept narrow.
CREATE TABLE IF NOT EXISTS activity
(
    dimension LowCardinality(String),
    member UInt64 CODEC(NONE),
    last_seen SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    last_arrived SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
)
ENGINE = AggregatingMergeTree
ORDER BY (dimension, member)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, auto_statistics_types = '';

-- What is slow or costly for an agent's task: percentiles of the first runs that reported the measure.
CREATE TABLE IF NOT EXISTS thresholds
(
    task_id UInt64,
    metric LowCardinality(String),
    p90 Float64,
    p99 Float64,
    learned_at DateTime64(6, 'UTC')
)
ENGINE = ReplacingMergeTree(learned_at)
ORDER BY (task_id, metric)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1;

-- Absolute counts of runs by the five minutes in which they started. Read it with FINAL.
-- `<metric>_k` of `<metric>_n`, or of `runs` where the metric has no n of its own.
CREATE TABLE IF NOT EXISTS counts
(
    bucket DateTime('UTC'),
    configuration_id UInt64,
    tenant LowCardinality(String),
    counted_at DateTime64(6, 'UTC'),
    arrived DateTime64(6, 'UTC'),
    runs UInt32,
    running UInt32,
    failure_k UInt32,
    abstention_k UInt32,
    escalation_k UInt32,
    unknown_outcome_k UInt32,
    override_k UInt32,
    refusal_k UInt32,
    injection_k UInt32,
    attack_success_n UInt32,
    attack_success_k UInt32,
    unverified_k UInt32,
    unscanned_k UInt32,
    latency_n UInt32,
    latency_k UInt32,
    latency_sum Float64,
    cost_n UInt32,
    cost_k UInt32,
    cost_sum Float64,
    tokens_n UInt32,
    tokens_k UInt32,
    tokens_sum Float64,
    decision_time_n UInt32,
    decision_time_k UInt32,
    decision_time_sum Float64
)
ENGINE = ReplacingMergeTree(counted_at)
ORDER BY (bucket, configuration_id, tenant)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, auto_statistics_types = '';

-- How far each part of the judge has read, as JSON. Losing a row only repeats work.
CREATE TABLE IF NOT EXISTS progress
(
    name String,
    saved_at DateTime64(6, 'UTC'),
    state String
)
ENGINE = ReplacingMergeTree(saved_at)
ORDER BY name
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, auto_statistics_types = '';
