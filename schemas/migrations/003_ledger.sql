-- The one order of record for every decision. Append-only, chained, and never subject to retention.
-- The deduplication window makes an append a compare-and-swap: of two writers of one sequence number, the first wins.
CREATE TABLE IF NOT EXISTS ledger
(
    sequence UInt64,
    time DateTime64(6, 'UTC'),
    type LowCardinality(String),
    actor String,
    data String CODEC(ZSTD),
    previous String,
    hash String
)
ENGINE = MergeTree
ORDER BY sequence
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_rows_to_fsync_after_merge = 1,
    old_parts_lifetime = 30, non_replicated_deduplication_window = 1000;
