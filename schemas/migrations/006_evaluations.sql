-- Every attempt at every evaluation case, copied from `events` by the judge so that retention never rewrites history.
-- Versions that nobody reported are 'unknown'. Rows may repeat, and merges drop only exact repeats.
CREATE TABLE IF NOT EXISTS evaluations
(
    agent String,
    environment String,
    agent_version String,
    model_version String,
    prompt_version String,
    tool_version String,
    policy_version String,
    data_version String,
    runtime_version String,
    tenant String,
    suite String,
    suite_revision String,
    dimension String,
    slice String,
    `case` String,
    attempt Float64,
    judge String,
    id String,
    result String,
    time DateTime64(6, 'UTC'),
    arrived SimpleAggregateFunction(min, DateTime64(6, 'UTC'))
)
ENGINE = AggregatingMergeTree
PRIMARY KEY (agent, suite, suite_revision)
ORDER BY (agent, suite, suite_revision, environment, agent_version, model_version, prompt_version, tool_version,
    policy_version, data_version, runtime_version, tenant, dimension, slice, `case`, attempt, judge, id, result, time)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30;
