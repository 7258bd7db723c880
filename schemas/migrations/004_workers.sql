-- What each worker of a cluster last said of itself. Losing it costs nothing, so it is not synced to disk.
CREATE TABLE IF NOT EXISTS workers
(
    worker String,
    -- By ClickHouse's clock, so that the workers' clocks need not agree.
    said_at DateTime64(6, 'UTC') DEFAULT now64(6, 'UTC'),
    -- Whether it is the judge, or has been elected and is about to be.
    elected Bool,
    -- Seconds since it last judged; inf if it never has.
    unjudged_for Float64
)
ENGINE = ReplacingMergeTree(said_at)
ORDER BY worker
TTL toDateTime(said_at) + INTERVAL 1 DAY
SETTINGS old_parts_lifetime = 10;
