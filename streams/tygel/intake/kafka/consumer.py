"""Consumes events in batches: validate, store with retry, and only then commit.

A Faust agent cannot do this job. It takes one record at a time, and its batches acknowledge what was not stored.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.errors import KafkaError

from tygel.clock import rfc3339, wall_clock
from tygel.events.validate import Batch
from tygel.intake.kafka.reader import BATCH_BYTES, MOST_RECORDS, Fetched, Reader, Undecodable
from tygel.intake.kafka.settings import KafkaSettings
from tygel.intake.receive import receive
from tygel.intake.records import batch_of
from tygel.policy.model import Policy
from tygel.store.database import StoreError
from tygel.store.writer import SharedWriter, WriterFull

log = logging.getLogger(__name__)

# A worker that is silent for this long loses its partitions, and its office if it is the judge.
SESSION_SECONDS = 8
# An insert costs the same however small, so the broker gathers records for this long unless it has a backlog.
LINGER_MS = 50
# While this many batches wait for ClickHouse, nothing more is fetched.
MAX_UNSTORED_BATCHES = 2
RETRY_SECONDS = 1.0
PATIENCE_SECONDS = 5.0

Publish = Callable[[str, Sequence[bytes]], Awaitable[None]]
"""Takes a topic and values, and returns once Kafka has them."""


class BatchConsumer(ConsumerRebalanceListener):  # type: ignore[misc]
    """One membership of the group. After an error make a new one, which starts from what was committed."""

    def __init__(
        self,
        settings: KafkaSettings,
        options: Mapping[str, Any],
        writer: SharedWriter,
        policy: Callable[[], Policy],
        publish: Publish,
    ) -> None:
        self.joined = False
        self._settings, self._writer, self._policy, self._publish = settings, writer, policy, publish
        self._leaving = False
        self._committed: dict[TopicPartition, int] = {}
        # Each batch being stored, and the offsets that it completes.
        self._unstored: asyncio.Queue[tuple[Awaitable[None] | None, dict[TopicPartition, int]]] = asyncio.Queue(
            MAX_UNSTORED_BATCHES
        )
        self._consumer = AIOKafkaConsumer(
            **options,
            group_id=settings.group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_min_bytes=BATCH_BYTES // 4,
            fetch_max_wait_ms=LINGER_MS,
            fetch_max_bytes=BATCH_BYTES,
            max_partition_fetch_bytes=BATCH_BYTES,
            session_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=10_000,
        )

    async def run(self) -> None:
        """Returns after `leave`. Raises a group of `KafkaError` when Kafka fails it."""
        self._consumer.subscribe(self._settings.topics, listener=self)
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._consumer.start()
                committing = tasks.create_task(self._commit_when_stored())
                await self._fetch(tasks)
                await self._unstored.join()
                committing.cancel()
        finally:
            with suppress(TimeoutError, KafkaError):
                await asyncio.wait_for(self._consumer.stop(), PATIENCE_SECONDS)

    def leave(self) -> None:
        self._leaving = True

    async def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        """What is not committed in time is read again by the next owner, which changes no count."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._unstored.join(), SESSION_SECONDS / 4)

    async def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        self.joined = True
        self._committed.clear()
        log.info("consuming %d partitions of %s", len(assigned), ", ".join(self._settings.topics))

    async def _fetch(self, tasks: asyncio.TaskGroup) -> None:
        reader = Reader(self._consumer)
        while not self._leaving:
            stored = None
            if records := await reader.take():
                batch = batch_of(records, self._policy())
                stored = tasks.create_task(self._store(batch, _notes(batch, records)))
                del records, batch
            await self._unstored.put((stored, await reader.positions()))
            # Lets the insert and the next fetch begin, so that they overlap with validating.
            await asyncio.sleep(0)

    async def _store(self, batch: Batch, notes: list[bytes]) -> None:
        while True:
            try:
                await receive(batch, self._writer, "kafka")
                break
            except (StoreError, WriterFull):
                await asyncio.sleep(RETRY_SECONDS)
        if notes:
            # Good events must not wait behind a topic that Tygel cannot write to.
            try:
                await asyncio.wait_for(self._publish(self._settings.rejected_topic, notes), PATIENCE_SECONDS)
            except (TimeoutError, KafkaError) as error:
                log.warning("%d notes of rejected events were not published: %r", len(notes), error)

    async def _commit_when_stored(self) -> None:
        while True:
            stored, positions = await self._unstored.get()
            if stored:
                await stored
            held = self._consumer.assignment()
            if moved := {
                p: offset for p, offset in positions.items() if p in held and self._committed.get(p) != offset
            }:
                # The next commit makes up for one that fails, as one does in a rebalance.
                with suppress(TimeoutError, KafkaError):
                    await asyncio.wait_for(self._consumer.commit(moved), PATIENCE_SECONDS)
                    self._committed |= moved
            self._unstored.task_done()


def _notes(batch: Batch, records: Sequence[Fetched]) -> list[bytes]:
    """Where each rejected event is and why, and nothing of its text."""
    notes = []
    for rejection in batch.rejected[:MOST_RECORDS]:
        record = records[rejection.index]
        place = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
        reason = record.reason if isinstance(record, Undecodable) else rejection.reason
        notes.append(json.dumps({"time": rfc3339(wall_clock()), **place, "reason": reason}).encode())
    return notes
