"""Each intake route and file format, on a small and a large input of simulated events.

A file's figure is the CPU time from opening it to validated columns, in this process; `replay` and `send` add their
own work. A Kafka record's is the same from the fetched records; `benchmarks.throughput` has a real broker. A route's
small figure is the median wall time until a request with one run is durable, and its large one the CPU time of
`tygel serve` under the default rules until every run is counted. `benchmarks.otlp` has large exports of spans.
"""

import argparse
import csv
import gzip
import io
import json
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.fleet import fleet_lines
from benchmarks.intake import cost_of, serving
from benchmarks.measure import median_seconds, print_table
from benchmarks.spans import SPANS_PER_EXPORT, SPANS_PER_RUN, as_json, exports
from tests.otlp.spans import JSON, PROTOBUF, pairs
from tygel.events.validate import Batch
from tygel.intake.files import read_pieces
from tygel.intake.records import batch_of
from tygel.policy.model import Policy

SMALL, PER_REQUEST = 100, 2_000
_seeds = count()


def simulated(events: int) -> list[dict]:
    return [json.loads(line) for line in fleet_lines(events, per_second=1000, seed=next(_seeds))]


def lines(events: list[dict]) -> bytes:
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def array(events: list[dict], **layout: int) -> bytes:
    return json.dumps(events, **layout).encode()


def enveloped(events: list[dict]) -> list[dict]:
    return [
        {"specversion": "1.0", "source": "/fleet", "id": str(n), "type": data.pop("type"), "data": data}
        for n, data in enumerate(map(dict, events))
    ]


def log_records(events: list[dict]) -> bytes:
    records = [{"attributes": pairs({f"tygel.{name}": held for name, held in event.items()})} for event in events]
    return json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).encode()


def columns_of(events: list[dict]) -> list[str]:
    return list(dict.fromkeys(name for event in events for name in event))


def table(events: list[dict], delimiter: str = ",") -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), columns_of(events), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(events)
    return text.getvalue().encode()


def spreadsheet(events: list[dict], time_format: str) -> bytes:
    def respelled(event: dict) -> dict:
        cost = str(event.get("cost_usd", "")).replace(".", ",")
        return {**event, "cost_usd": cost, "time": datetime.fromisoformat(event["time"]).strftime(time_format)}

    return table([respelled(event) for event in events], ";")


def parquet(events: list[dict]) -> bytes:
    columns = {name: pa.array([event.get(name) for event in events]) for name in columns_of(events)}
    columns["time"] = columns["time"].cast(pa.timestamp("us", "UTC"))
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


FILES: dict[str, Callable[[list[dict]], bytes]] = {
    "JSON Lines": lines,
    "JSON Lines, gzipped": lambda events: gzip.compress(lines(events), 1),
    "JSON Lines, keys in capitals": lambda events: lines([{k.upper(): v for k, v in e.items()} for e in events]),
    "JSON array": array,
    "JSON array, indented": partial(array, indent=2),
    "CloudEvents": lambda events: lines(enveloped(events)),
    "CSV": table,
    "CSV, semicolons and decimal commas": partial(spreadsheet, time_format="%Y-%m-%d %H:%M:%S.%f%z"),
    "CSV, times in words": partial(spreadsheet, time_format="%d %b %Y %H:%M:%S.%f %z"),
    "Parquet": parquet,
}
RECORDS: dict[str, Callable[[int], list[bytes]]] = {
    "An event": lambda size: lines(simulated(size)).splitlines(),
    "A CloudEvent": lambda size: lines(enveloped(simulated(size))).splitlines(),
    "4 spans in protobuf": lambda size: [e.SerializeToString() for e in exports(size // SPANS_PER_RUN, SPANS_PER_RUN)],
    f"{SPANS_PER_EXPORT} spans in protobuf": lambda size: [
        e.SerializeToString() for e in exports(size // SPANS_PER_RUN)
    ],
}
ROUTES = {
    "JSON Lines": ("/v1/events", "application/x-ndjson", lines),
    "JSON array": ("/v1/events", JSON, array),
    "CloudEvents": ("/v1/events", "application/cloudevents-batch+json", lambda events: array(enveloped(events))),
    "OTLP JSON": ("/v1/logs", JSON, log_records),
}


def cpu_seconds_of(read: Callable[[], Iterator[Batch]]) -> float:
    """The least of two rounds, so that imports are left out."""

    def once() -> float:
        began = time.process_time()
        if rejected := [rejection for batch in read() for rejection in batch.rejected]:
            raise SystemExit(rejected[0].reason)
        return time.process_time() - began

    return min(once(), once())


def row(name: str, small_seconds: float, large_seconds: float, large: int) -> list[str]:
    return [name, f"{small_seconds * 1000:.1f}", f"{large / large_seconds:,.0f}"]


def file_rows(large: int, file: Path) -> Iterator[list[str]]:
    def read(content: bytes) -> float:
        file.write_bytes(content)
        return cpu_seconds_of(lambda: (piece.validated() for piece in read_pieces(file)))

    inputs = simulated(SMALL), simulated(large)
    for name, write in FILES.items():
        yield row(name, *(read(write(events)) for events in inputs), large)


def record_rows(large: int) -> Iterator[list[str]]:
    def read(values: list[bytes]) -> float:
        records, policy = [SimpleNamespace(topic="events", value=value, headers=()) for value in values], Policy()
        return cpu_seconds_of(lambda: iter([batch_of(records, policy)]))

    for name, make in RECORDS.items():
        yield row(name, read(make(SMALL)), read(make(large)), large)


def route_rows(large: int) -> Iterator[list[str]]:
    with serving() as server:

        def answered_in(path: str, media: str, body: bytes) -> float:
            def post() -> None:
                server.http.post(path, content=body, headers={"content-type": media}).raise_for_status()

            # Its run is counted first, so that it does not upset the count that follows.
            cost_of(server, path, {"content-type": media}, [body], runs=1)
            return median_seconds(post, times=21)

        for name, (path, media, write) in ROUTES.items():
            small, events = answered_in(path, media, write(simulated(1))), simulated(large)
            bodies = [write(events[start : start + PER_REQUEST]) for start in range(0, large, PER_REQUEST)]
            runs = sum(event["type"] == "agent_run" for event in events)
            cost = cost_of(server, path, {"content-type": media}, bodies, runs)
            yield row(f"`{path}`, {name}", small, cost, large)
        for name, media, write in (("protobuf", PROTOBUF, lambda e: e.SerializeToString()), ("JSON", JSON, as_json)):
            yield [
                f"`/v1/traces`, {name}",
                f"{answered_in('/v1/traces', media, write(next(exports(1)))) * 1000:.1f}",
                "",
            ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="in a large file; the other inputs have half")
    parser.add_argument("--only", choices=["files", "records", "routes"])
    asked = parser.parse_args()
    with TemporaryDirectory() as folder:
        tables = {
            "files": (
                "File",
                f"{SMALL} events, CPU-ms",
                partial(file_rows, file=Path(folder) / "events"),
                asked.events,
            ),
            "records": ("In each Kafka record", f"{SMALL} events or spans, CPU-ms", record_rows, asked.events // 2),
            "routes": ("Route", "One run, ms", route_rows, asked.events // 2),
        }
        for part, (subject, small_header, rows, size) in tables.items():
            if asked.only in (None, part):
                print_table([subject, small_header, f"{size:,} of them, per CPU-s"], rows(size))
