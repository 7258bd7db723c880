"""How long the gate takes to answer, with 10,000 configurations and 1,000 caps.

python -m benchmarks.gate [--configurations N] [--caps N] [--requests N]

A real `tygel serve` on loopback is sent one simulated run of each configuration. A blocker then caps single
configurations, so each cap also holds its agent's redeploys. The caps are spread over 200 agents, or over the ten
that the default bounds need for so many configurations. One client asks over a kept-alive connection, one question
after another, and times each from send to last byte. The busy rows add a sender of 1,000 runs a second, which the
default rules judge. The last column is the server's CPU time for each answer, which other load on the machine
changes least. `/healthz` does no work, so its rows show how much of the tail is the machine's.
"""

import argparse
import http.client
import json
import random
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from benchmarks.measure import cpu_seconds, print_table
from tests.support.events import hijack, run
from tests.support.server import Server, eventually
from tygel.clock import wall_clock
from tygel.events.types import CONFIGURATION_KEYS, VERSION_KEYS

POLICY = f"""
default_level: bounded_autonomy
rules: [{{name: hijacked, by: [{", ".join(CONFIGURATION_KEYS)}]}}]
"""
BATCH, BATCH_SECONDS = 100, 0.1
Query = dict[str, str]
# A path and a body.
Request = tuple[str, bytes | None]


def fleet_of(configurations: int, agents: int) -> list[Query]:
    same = {"environment": "production", **dict.fromkeys(VERSION_KEYS, "1")}
    return [
        {**same, "agent": f"agent-{i % agents}", "model_version": f"m-{i // agents % 5}", "prompt_version": f"p-{i}"}
        for i in range(configurations)
    ]


def fill(server: Server, fleet: list[Query], caps: int) -> None:
    """The newest configurations are the capped ones, so the others stay free."""
    server.send(*(run(f"r{i}", wall_clock(), **configuration) for i, configuration in enumerate(fleet)))
    server.send(*(hijack(f"r{i}", wall_clock()) for i in range(len(fleet) - caps, len(fleet))))
    eventually(lambda: all(server.gate(**capped)["level"] == "shadow" for capped in fleet[-caps:]), timeout=300)
    eventually(lambda: server.http.get("/v1/configurations", params=fleet[-1]).json()["configurations"], every=1)
    time.sleep(3)
    assert server.gate(**fleet[0])["level"] == "bounded_autonomy"


@contextmanager
def sending(server: Server, fleet: list[Query]) -> Iterator[None]:
    stop, chance = threading.Event(), random.Random(0)

    def send() -> None:
        due = time.monotonic()
        while not stop.wait(max(0, (due := due + BATCH_SECONDS) - time.monotonic())):
            server.send(*(run(f"b{chance.random()}", wall_clock(), **chance.choice(fleet)) for _ in range(BATCH)))

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def asking(query: Query) -> Request:
    return f"/v1/autonomy?{urlencode(query)}", None


def evaluating(query: Query) -> Request:
    context = {"targetingKey": query["agent"], **query}
    return "/ofrep/v1/evaluate/flags/autonomy", json.dumps({"context": context}).encode()


def milliseconds(server: Server, requests: list[Request]) -> list[str]:
    """The median, the 99th percentile, the worst, and the server's CPU time for each."""
    taken, cpu_before = [], cpu_seconds(server.process.pid)
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as client:
        for path, body in requests:
            began = time.perf_counter()
            client.request("POST" if body else "GET", path, body)
            answer = client.getresponse()
            answer.read()
            taken.append(time.perf_counter() - began)
            assert answer.status == 200
    cpu = (cpu_seconds(server.process.pid) - cpu_before) / len(requests)
    return [f"{1000 * seconds:.2f}" for seconds in (*np.percentile(taken, [50, 99, 100]), cpu)]


def rows(configurations: int, caps: int, requests: int) -> Iterator[list[object]]:
    for agents in (200, 10):
        fleet = fleet_of(configurations, agents)
        whole = random.Random(0).choices(fleet, k=requests)
        partial = [{key: query[key] for key in ("agent", "model_version")} for query in whole]
        with tempfile.TemporaryDirectory() as folder:
            server = Server(Path(folder), POLICY)
            try:
                fill(server.start(), fleet, caps)
                yield [agents, "none: /healthz", *milliseconds(server, [("/healthz", None)] * requests)]
                yield [agents, "whole configuration", *milliseconds(server, [*map(asking, whole)])]
                yield [agents, "agent and model only", *milliseconds(server, [*map(asking, partial)])]
                yield [agents, "OFREP", *milliseconds(server, [*map(evaluating, whole)])]
                with sending(server, fleet):
                    yield [agents, "whole configuration, busy", *milliseconds(server, [*map(asking, whole)])]
            finally:
                server.kill(signal.SIGTERM)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configurations", type=int, default=10_000)
    parser.add_argument("--caps", type=int, default=1_000)
    parser.add_argument("--requests", type=int, default=10_000)
    headers = ["Agents", "Question", "p50 (ms)", "p99 (ms)", "Worst (ms)", "Server CPU (ms)"]
    print_table(headers, rows(**vars(parser.parse_args())))
