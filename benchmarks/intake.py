"""Posts bodies to a real `tygel serve`, and times it."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import cpu_seconds
from tests.support.server import Server, eventually

PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Cost:
    # Until the last answer, when all is durable.
    seconds: float
    # The server's, ClickHouse included, until every run is counted.
    cpu_seconds: float


@contextmanager
def serving() -> Iterator[Server]:
    """Embedded, under the default rules."""
    with TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            yield server.start()
        finally:
            server.kill()


def cost_of(server: Server, path: str, headers: dict, bodies: Sequence[bytes], runs: int, senders: int = 4) -> Cost:
    """`runs` is the number of new runs in the bodies."""

    def counted() -> int:
        return sum(configuration["runs"] for configuration in server.listed("configurations"))

    def post(body: bytes) -> None:
        server.http.post(path, content=body, headers=headers).raise_for_status()

    expected, spent, began = counted() + runs, cpu_seconds(server.process.pid), time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(post, bodies))
    seconds = time.perf_counter() - began
    eventually(lambda: counted() == expected, PATIENCE_SECONDS, every=2)
    return Cost(seconds, cpu_seconds(server.process.pid) - spent)
