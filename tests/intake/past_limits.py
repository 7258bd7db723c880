"""Gives the readers inputs past each stated limit, under a cap on memory and CPU time. Prints what each said."""

import gzip
import json
import resource
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from fastapi import FastAPI, Request
from fastapi.testclient import TestClient

from tests.otlp.spans import JSON, agent, export
from tygel.errors import TygelError
from tygel.events.validate import validate
from tygel.intake.files import read_pieces
from tygel.intake.framing import MAX_BODY_BYTES, split_json, split_lines
from tygel.intake.otlp.export import read_export
from tygel.intake.records import batch_of
from tygel.policy.model import Policy
from tygel.web.uploads import decoded

MORE_MEMORY, CPU_SECONDS_EACH = 768 * 2**20, 10
MEGABYTE, MOST = 2**20, MAX_BODY_BYTES
HEADER = b"type,time,agent\n"


def causes(batch):
    return batch.rejected[0].reason if batch.rejected else "accepted"


def over_http(body, split=split_json, **headers):
    app = FastAPI()

    @app.post("/")
    async def take(request: Request):
        return {"detail": causes(await decoded(request, lambda whole: validate(split(whole))))}

    return TestClient(app).post("/", content=body, headers=headers).json()["detail"]


def as_otlp(body, as_json=False):
    return causes(read_export(body, "traces", as_json, Policy()))


def on_kafka(value):
    return causes(batch_of([SimpleNamespace(topic="t", value=value, headers=())], Policy()))


def in_file(content):
    file = Path(sys.argv[1]) / "events"
    file.write_bytes(content)
    return causes(next(read_pieces(file)).validated())


def bomb(start, byte, megabytes):
    return gzip.compress(start) + gzip.compress(byte * MEGABYTE) * megabytes


def field(number, content):
    """One length-delimited field of protobuf."""
    size, length = len(content), bytearray()
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def many_agents(resource_attributes):
    whole = json.loads(export([agent(1)], JSON, resource_attributes))
    whole["resourceSpans"][0]["scopeSpans"][0]["spans"] *= 30_000
    return json.dumps(whole).encode()


def repeating_parquet():
    column = pa.DictionaryArray.from_arrays(pa.repeat(0, 30_000), ["x" * MEGABYTE])
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"type": column, "time": column, "agent": column}), sink, store_schema=False, **_ONE_PAGE)
    return sink.getvalue().to_pybytes()


_ONE_PAGE = {"dictionary_pagesize_limit": 4 * MEGABYTE, "write_statistics": False, "compression": "zstd"}
CASES = {
    "body": lambda: over_http(b" " * (MOST + 1)),
    "body with no length": lambda: over_http(iter([b" " * MEGABYTE] * 17)),
    "decompressed body": lambda: over_http(bomb(b"", b"0", 4000), **{"content-encoding": "gzip"}),
    "events in an array": lambda: over_http(b"[" + b"0," * (MOST // 2 - 2) + b"0]"),
    "events in lines": lambda: over_http(b"0\n" * (MOST // 2), split_lines),
    "event": lambda: over_http(b'{"a":"' + b"x" * (MOST - 8) + b'"}'),
    "nesting": lambda: over_http(b'{"a":' + b"[" * 30_000 + b"]" * 30_000 + b"}"),
    "record": lambda: on_kafka(b" " * (MOST + 1)),
    "events in a record": lambda: on_kafka(b"{}\n" * (MOST // 3)),
    "resources": lambda: as_otlp(field(1, b"") * (MOST // 2)),
    "spans": lambda: as_otlp(field(1, field(2, field(2, b"") * (MOST // 2 - 9)))),
    "span": lambda: as_otlp(field(1, field(2, field(2, field(5, b"x" * 5 * MEGABYTE))))),
    "OTLP objects": lambda: as_otlp(b'{"resourceSpans":[' + b"{}," * (MOST // 3 - 9) + b"{}]}", as_json=True),
    "OTLP nesting": lambda: as_otlp(b"[" * 500_000, as_json=True),
    "repeated resource": lambda: as_otlp(many_agents({"service.version": "x" * 60_000}), as_json=True),
    "row": lambda: in_file(bomb(HEADER, b"x", 4000)),
    "quoted row": lambda: in_file(bomb(HEADER + b'"', b"x" * 63 + b"\n", 1)),
    "columns": lambda: in_file(HEADER.strip() + b"," * MEGABYTE + b"\n" + b"x\n" * 50_000),
    "repeated cell": lambda: in_file(repeating_parquet()),
}

if __name__ == "__main__":
    cap = psutil.Process().memory_info().data + MORE_MEMORY
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    for name, case in CASES.items():
        # Unhandled, this signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_EACH)
        try:
            said = case()
        except TygelError as refusal:
            said = str(refusal)
        print(f"{name}\t{said}", flush=True)
