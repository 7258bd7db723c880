"""OTLP spans per CPU-second. The spans are simulated: four to a run, from 200 agents, in exports of 512.

Ten senders post them over loopback. "Intake" is a worker that is not the judge: Tygel's routes under uvicorn, reading,
and durable inserts into embedded ClickHouse, whose CPU time counts too. It runs in this process, and the senders' time
is taken off. "Intake and judge" is `tygel serve` under the default rules, from the first request until every run is
assembled and counted. A span that is like an earlier one but for its ids, times, tokens and conversation is read
faster, so one row gives every span an attribute of its own.
"""

import argparse
import gzip
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import uvicorn

from benchmarks.intake import cost_of, post_all, serving
from benchmarks.measure import peak_megabytes, print_table
from benchmarks.spans import SPANS_PER_RUN, as_json, exports
from tests.otlp.spans import JSON, PROTOBUF
from tests.support.api import Api
from tests.support.ports import free_port
from tests.support.server import eventually
from tygel.serve.run import tune_interpreter
from tygel.store.database import Database
from tygel.store.writer import SharedWriter, Writer

_numbers = count()


def as_protobuf(export) -> bytes:
    return export.SerializeToString()


def gzipped(export) -> bytes:
    return gzip.compress(as_protobuf(export), 1)


def all_unlike(export) -> bytes:
    for span in export.resource_spans[0].scope_spans[0].spans:
        span.attributes.add(key="tygel.initiator").value.string_value = f"user-{next(_numbers)}"
    return as_protobuf(export)


@contextmanager
def intake_alone() -> Iterator[tuple[httpx.Client, Database]]:
    with TemporaryDirectory() as folder, closing(Database.embedded(Path(folder))) as database:
        api, port = Api(database), free_port()
        api.writer = SharedWriter(Writer(database))
        web = uvicorn.Server(uvicorn.Config(api.app, port=port, log_level="warning"))
        threads = [threading.Thread(target=work) for work in (api.writer.run, web.run)]
        for thread in threads:
            thread.start()
        try:
            eventually(lambda: web.started)
            tune_interpreter()
            yield httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60), database
        finally:
            web.should_exit = True
            api.writer.close()
            for thread in threads:
                thread.join()


def measure(http: httpx.Client, database: Database, name: str, encode, runs: int) -> list[str]:
    def stored() -> int:
        return database.value("SELECT sum(JSONLength(spans)) FROM events")

    bodies, spans, before = [encode(export) for export in exports(runs)], runs * SPANS_PER_RUN, stored()
    headers = {"content-type": JSON if encode is as_json else PROTOBUF}
    headers |= {"content-encoding": "gzip"} if encode is gzipped else {}
    began = time.process_time()
    sending = post_all(http, "/v1/traces", headers, bodies)
    intake = time.process_time() - began - sending
    if stored() != before + spans:
        raise SystemExit("not every span was stored")
    with serving() as server:
        whole = cost_of(server, "/v1/traces", headers, bodies, runs)
        megabytes = peak_megabytes(server.process.pid)
    figures = (spans, sum(map(len, bodies)) / spans, spans / intake, spans / whole, megabytes)
    return [name, *(f"{figure:,.0f}" for figure in figures)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50_000)
    most = parser.parse_args().runs
    cases = [
        ("protobuf", as_protobuf, most),
        ("protobuf, gzipped", gzipped, most // 2),
        ("protobuf, no two spans alike", all_unlike, most // 2),
        ("JSON", as_json, most // 4),
    ]
    columns = ["Encoding", "Spans", "Bytes a span", "Intake, spans/CPU-s", "Intake and judge, spans/CPU-s", "Peak MB"]
    with intake_alone() as intake:
        print_table(columns, (measure(*intake, *case) for case in cases))
