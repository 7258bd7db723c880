"""Measures how far the whole consumer group has come, by asking Kafka, so that a dead worker's lag counts too."""

import itertools
import logging
import threading
from collections import Counter, deque
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec

from tygel import telemetry
from tygel.clock import EPOCH, wall_clock
from tygel.intake.kafka.group import trespass
from tygel.intake.kafka.settings import KafkaSettings
from tygel.intake.kafka.topics import KafkaRefused, KafkaUnreachable, administering

log = logging.getLogger(__name__)

EVERY_SECONDS = 1.0
MAX_MARKS = 600
ROUNDS_PER_ROLL_CALL = 10

Offsets = Mapping[TopicPartition, int]


class Backlog:
    """An offset is committed only once its events are stored, so committed offsets say what has been heard."""

    def __init__(self) -> None:
        # All that had reached Kafka by then is stored.
        self.heard_through = EPOCH
        self.problem: str | None = "Kafka has not answered yet"
        self.trespass: str | None = None
        self._marks: deque[tuple[datetime, Offsets]] = deque()

    def note(self, asked_at: datetime, ends: Offsets, stored: Offsets) -> None:
        """`ends` are where the partitions ended, no earlier than `asked_at`."""
        if len(self._marks) >= MAX_MARKS:
            self._marks = deque(list(self._marks)[::2])
        self._marks.append((asked_at, ends))
        # A partition that was deleted or cut short can never reach an old mark.
        while self._marks and all(stored[p] >= min(end, ends[p]) for p, end in self._marks[0][1].items() if p in ends):
            self.heard_through = self._marks.popleft()[0]

    def follow(self, settings: KafkaSettings, options: Mapping[str, Any], stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with administering(options) as admin:
                    for number in itertools.count(1):
                        self._measure(admin, settings)
                        self.problem = None
                        if self.trespass or not number % ROUNDS_PER_ROLL_CALL:
                            self._call_the_roll(admin, settings.group, options["client_id"])
                        if stop.wait(EVERY_SECONDS):
                            return
            except (KafkaUnreachable, KafkaRefused) as error:
                if not self.problem:
                    log.warning("%s", error)
                self.problem = str(error)
                stop.wait(EVERY_SECONDS)

    def _call_the_roll(self, admin: KafkaAdminClient, group: str, client_id: str) -> None:
        if (found := trespass(admin, group, client_id)) and not self.trespass:
            log.error("%s", found)
        self.trespass = found

    def _measure(self, admin: KafkaAdminClient, settings: KafkaSettings) -> None:
        asked_at = wall_clock()
        partitions = []
        for topic in admin.describe_topics(settings.topics):
            if not topic["partitions"]:
                raise KafkaUnreachable(f"Kafka has no topic {topic['name']}")
            partitions += [TopicPartition(topic["name"], part["partition_index"]) for part in topic["partitions"]]
        ends = _offsets(admin, partitions, OffsetSpec.LATEST)
        commits = admin.list_group_offsets({settings.group: partitions})[settings.group]
        stored = {partition: commit.offset for partition, commit in commits.items() if commit.offset >= 0}
        stored |= _offsets(admin, [p for p in partitions if p not in stored], OffsetSpec.EARLIEST)
        self.note(asked_at, ends, stored)
        lag: Counter[str] = Counter()
        for partition, end in ends.items():
            lag[partition.topic] += max(0, end - stored[partition])
        for name, records in lag.items():
            telemetry.KAFKA_LAG.labels(name).set(records)


def _offsets(admin: KafkaAdminClient, partitions: list[TopicPartition], which: int) -> dict[TopicPartition, int]:
    found = admin.list_partition_offsets(dict.fromkeys(partitions, which)) if partitions else {}
    return {partition: place.offset for partition, place in found.items()}
