"""From a blocker being handed to Kafka to its revocation reaching a hook, while a healthy fleet's events flow.

python -m benchmarks.latency [--rate N] [--seconds N] [--cluster]. The default rules judge. The events are simulated.
"""

import argparse
import asyncio
import itertools
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from aiokafka import AIOKafkaProducer

from benchmarks.fleet import fleet_lines
from benchmarks.measure import cpu_seconds, peak_megabytes, print_table
from benchmarks.rig import Rig
from tests.support.events import hijack, run, texts
from tests.support.server import eventually
from tygel.clock import wall_clock

TICKS_PER_SECOND = 50
# Not a divisor of a second, so that blockers fall in every phase of the consumer's and the judge's rounds.
TICKS_PER_BLOCKER = 13
WARM_UP_SECONDS = 5


async def produce(topics, lines, rate):
    """One event to a record. Returns when each hijacked agent's blocker was sent, and how long it all took."""
    sent_at, size = {}, rate // TICKS_PER_SECOND
    async with AIOKafkaProducer(**topics.kafka.options, acks="all", max_batch_size=10**6) as producer:
        began, sending = time.monotonic(), []
        for tick, partition in zip(range(len(lines) // size), itertools.cycle(range(topics.partitions))):
            await asyncio.sleep(began + tick / TICKS_PER_SECOND - time.monotonic())
            values = lines[tick * size : (tick + 1) * size]
            if tick % TICKS_PER_BLOCKER == 0 and tick >= WARM_UP_SECONDS * TICKS_PER_SECOND:
                agent = f"hijacked-{tick}"
                values += texts([run(agent, wall_clock(), agent=agent), hijack(agent, wall_clock())])
                sent_at[agent] = time.time()
            batch = producer.create_batch()
            assert all(batch.append(key=None, value=value, timestamp=None) for value in values)
            sending.append(await producer.send_batch(batch, topics.names[0], partition=partition))
        await asyncio.gather(*sending)
    return sent_at, time.monotonic() - began


def heard_at(hook):
    messages = ((json.loads(attempt.body), attempt.at) for attempt in reversed(hook.attempts))
    return {message["data"]["scope"]["agent"]: at for message, at in messages if message["type"] == "autonomy.revoked"}


def measure(folder, rate, seconds, clustered):
    with Rig(folder) as rig:
        rig.start(clustered)
        topics, hook, pids = rig.topics, rig.hook, rig.pids
        lines = list(fleet_lines(rate * (seconds + WARM_UP_SECONDS), rate))
        spent = sum(map(cpu_seconds, pids))
        sent_at, took = asyncio.run(produce(topics, lines, rate))
        eventually(lambda: sent_at.keys() <= heard_at(hook).keys(), every=0.5)
        heard = heard_at(hook)
        delays = np.percentile([1000 * (heard[agent] - at) for agent, at in sent_at.items()], [50, 90, 99, 100])
        return [
            rig.name,
            f"{len(lines) / took:,.0f}",
            len(sent_at),
            *(f"{delay:.0f}" for delay in delays),
            f"{(sum(map(cpu_seconds, pids)) - spent) / took:.2f}",
            f"{max(map(peak_megabytes, pids)):.0f}",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=20_000, help="events a second")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--cluster", action="store_true", help="two workers and the tests' front over chDB")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tygel-latency-") as scratch:
        print_table(
            ["Set-up", "Events/s", "Blockers", "p50, ms", "p90", "p99", "Worst", "Workers' cores", "Peak MB"],
            [measure(Path(scratch), asked.rate, asked.seconds, asked.cluster)],
        )
