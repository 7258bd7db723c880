-- One row for each agent and environment that has sent a heartbeat. Read it with FINAL.
-- `beating` holds the last heartbeat of each instance that has not said `stopping`, and `stopped` of those that have.
-- `counted` runs by the heartbeats' `runs_total`, of which `received` reached Tygel.
CREATE TABLE IF NOT EXISTS presence
(
    agent String,
    environment String,
    written_at DateTime64(6, 'UTC') DEFAULT now64(6, 'UTC'),
    first_sign DateTime64(6, 'UTC'),
    last_sign DateTime64(6, 'UTC'),
    last_arrived DateTime64(6, 'UTC'),
    silent Bool,
    beating Map(String, Float64),
    stopped Map(String, Float64),
    counted UInt64,
    received UInt64
)
ENGINE = ReplacingMergeTree(written_at)
ORDER BY (agent, environment)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1, old_parts_lifetime = 30;
