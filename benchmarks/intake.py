"""Posts bodies to a real `tygel serve`, and times it."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.measure import cpu_seconds
from tests.support.server import Server, eventually

PATIENCE_SECONDS = 600
# As many as the OpenTelemetry Collector's exporter has by default.
SENDERS = 10


@contextmanager
def serving() -> Iterator[Server]:
    """Embedded, under the default rules."""
    with TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            yield server.start()
        finally:
            server.kill()


def post_all(http: httpx.Client, path: str, headers: dict, bodies: Sequence[bytes]) -> float:
    """Returns the senders' own CPU time."""

    def post(body: bytes) -> float:
        began = time.thread_time()
        http.post(path, content=body, headers=headers).raise_for_status()
        return time.thread_time() - began

    with ThreadPoolExecutor(SENDERS) as pool:
        return sum(pool.map(post, bodies))


def cost_of(server: Server, path: str, headers: dict, bodies: Sequence[bytes], runs: int) -> float:
    """The server's CPU time, ClickHouse included, until it has counted the bodies' new `runs`."""

    def counted() -> int:
        return sum(configuration["runs"] for configuration in server.listed("configurations"))

    expected, spent = counted() + runs, cpu_seconds(server.process.pid)
    post_all(server.http, path, headers, bodies)
    eventually(lambda: counted() == expected, PATIENCE_SECONDS, every=2)
    return cpu_seconds(server.process.pid) - spent
