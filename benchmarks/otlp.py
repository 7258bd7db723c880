"""OTLP spans per CPU-second. The spans are simulated: four to a run, from 200 agents, in exports of 512.

"Reading" is from a request's bytes to the rows that are stored, in this process. "The whole server" is the CPU time
of `tygel serve` under the default rules, from the first request until every run is counted: HTTP, reading, durable
inserts, assembly, ClickHouse and judging. A span that is like an earlier one but for its ids, times, tokens and
conversation is read faster, so one row gives every span an attribute of its own.
"""

import argparse
import gzip
import time
from itertools import count

from benchmarks.intake import cost_of, serving
from benchmarks.measure import peak_megabytes, print_table
from benchmarks.spans import SPANS_PER_RUN, as_json, exports
from tygel.intake.otlp.export import read_export
from tygel.policy.model import Policy

PROTOBUF, JSON = "application/x-protobuf", "application/json"
_numbers = count()


def as_protobuf(export) -> bytes:
    return export.SerializeToString()


def all_unlike(export) -> bytes:
    for span in export.resource_spans[0].scope_spans[0].spans:
        span.attributes.add(key="tygel.initiator").value.string_value = f"user-{next(_numbers)}"
    return as_protobuf(export)


def measure(name: str, encode, spans: int, zipped: bool = False) -> list[str]:
    runs, policy = spans // SPANS_PER_RUN, Policy()
    bodies = [encode(export) for export in exports(runs)]
    began = time.process_time()
    for body in bodies:
        if read_export(body, "traces", encode is as_json, policy).rejected:
            raise SystemExit("a span was rejected")
    reading = time.process_time() - began
    size = sum(map(len, bodies)) / spans
    headers = {"content-type": JSON if encode is as_json else PROTOBUF}
    if zipped:
        bodies, headers["content-encoding"] = [gzip.compress(body, 1) for body in bodies], "gzip"
    with serving() as server:
        cost = cost_of(server, "/v1/traces", headers, bodies, runs)
        figures = (spans, size, spans / reading, spans / cost.cpu_seconds, peak_megabytes(server.process.pid))
    return [name, *(f"{figure:,.0f}" for figure in figures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=200_000)
    most = parser.parse_args().spans
    cases = [
        ("protobuf", as_protobuf, most),
        ("protobuf, gzipped", as_protobuf, most // 2, True),
        ("protobuf, no two spans alike", all_unlike, most // 2),
        ("JSON", as_json, most // 4),
    ]
    headers = ["Encoding", "Spans", "Bytes a span", "Reading, spans/CPU-s", "The whole server, spans/CPU-s", "Peak MB"]
    print_table(headers, (measure(*case) for case in cases))
