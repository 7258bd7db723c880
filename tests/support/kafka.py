"""A real Apache Kafka node on loopback."""

import asyncio
import itertools
import json
import secrets
import subprocess
import sys
from contextlib import closing, suppress

from aiokafka import AIOKafkaProducer
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tests.support.daemon import Daemon
from tests.support.events import texts
from tests.support.parts import lacking, program
from tests.support.ports import free_port
from tests.support.server import ROOT, eventually
from tygel.intake.kafka.topics import KafkaUnreachable, administering, create_missing

SCRIPT = [sys.executable, str(ROOT / "scripts" / "kafka.py")]


def once_reachable(call):
    """Tygel's admin client gives up after a few seconds, and its callers try again."""

    def answer():
        with suppress(KafkaUnreachable):
            return [call()]

    return eventually(answer, every=0.5)[0]


class Kafka(Daemon):
    """Takes some seconds to start, so share one and give each test its own `Topics`."""

    def __init__(self, folder, arguments=()):
        program("java")
        installing = subprocess.run([*SCRIPT, "--install"], capture_output=True, text=True, check=False)
        if installing.returncode:
            lacking(f"Kafka's jars ({installing.stderr.strip()[-200:]})")
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.options = {"bootstrap_servers": [self.address], "security_protocol": "PLAINTEXT"}
        ports = [f"--port={self.port}", f"--controller-port={free_port()}"]
        super().__init__([*SCRIPT, *ports, f"--data={folder.resolve()}", *arguments], folder / "kafka.log")

    def answers(self):
        try:
            with administering(self.options) as admin:
                return admin.describe_cluster()["brokers"]
        except KafkaUnreachable:
            return False

    def administer(self, ask):
        """`ask` is given an admin client."""

        def asked():
            with administering(self.options) as admin:
                return ask(admin)

        return once_reachable(asked)


class Topics:
    """A group and topics that nothing else uses. `env` points a worker at them."""

    def __init__(self, kafka, names=("events",), partitions=6):
        self.kafka = kafka
        self.group = f"test-{secrets.token_hex(4)}"
        self.names = [f"{self.group}.{name}" for name in names]
        self.rejected, self.decisions = f"{self.group}.rejected", f"{self.group}.decisions"
        self.partitions = partitions
        self.env = {
            "TYGEL_KAFKA": kafka.address,
            "TYGEL_KAFKA_GROUP": self.group,
            "TYGEL_KAFKA_TOPICS": ",".join(self.names),
            "TYGEL_KAFKA_PARTITIONS": str(partitions),
            "TYGEL_KAFKA_REJECTED_TOPIC": self.rejected,
            "TYGEL_KAFKA_DECISIONS_TOPIC": self.decisions,
        }

    def create(self):
        once_reachable(lambda: create_missing(dict.fromkeys(self.names, self.partitions), self.kafka.options))
        return self

    def producer(self, **options):
        return KafkaProducer(**{**self.kafka.options, "acks": "all", "linger_ms": 5, "batch_size": 500_000, **options})

    def send(self, *events, topic=0, **options):
        """One record each, over all partitions. None is a null record."""

        async def produce():
            settings = {**self.kafka.options, "enable_idempotence": True, "max_batch_size": 500_000, **options}
            async with AIOKafkaProducer(**settings, request_timeout_ms=120_000) as producer:
                sent = [
                    await producer.send(self.names[topic], event and texts([event])[0], b"", partition)
                    for event, partition in zip(events, itertools.cycle(range(self.partitions)))
                ]
                await asyncio.gather(*sent)

        asyncio.run(produce())

    def read(self, topic):
        """All of a one-partition topic, as JSON."""
        partition = TopicPartition(topic, 0)
        with closing(KafkaConsumer(**self.kafka.options, fetch_max_wait_ms=50)) as consumer:
            consumer.assign([partition])
            consumer.seek(partition, 0)
            end, values = consumer.end_offsets([partition])[partition], []
            while len(values) < end:
                values += [json.loads(record.value) for record in consumer.poll(1000).get(partition, [])]
            return values

    def notes(self):
        """Of rejected events. A record that is read again after a rebalance is noted again, and listed here once."""
        notes = self.read(self.rejected)
        return list({(n["topic"], n["partition"], n["offset"], n["reason"]): n for n in notes}.values())

    def uncommitted(self):
        partitions = [TopicPartition(name, number) for name in self.names for number in range(self.partitions)]
        ends, commits = self.kafka.administer(
            lambda admin: (
                admin.list_partition_offsets(dict.fromkeys(partitions, -1)),
                admin.list_group_offsets({self.group: partitions})[self.group],
            )
        )
        return sum(ends[p].offset - max(0, commits[p].offset if p in commits else 0) for p in partitions)
