"""ClickHouse parsing the JSON itself, from memory, with no Kafka and no validation."""

import os
from pathlib import Path

from benchmarks.throughput.peer_store import client

lines = Path(os.environ["FILE"]).read_bytes().splitlines(keepends=True)
blocks = [b"".join(lines[start : start + 50_000]) for start in range(0, len(lines), 50_000)]
print("began", flush=True)
for block in blocks:
    client.raw_insert(
        "events", insert_block=block, fmt="JSONEachRow", settings={"date_time_input_format": "best_effort"}
    )
print("done", flush=True)
input()
