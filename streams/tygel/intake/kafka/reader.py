"""Takes a batch of bounded size from a consumer, and steps over what its library cannot decode."""

import asyncio
import time
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

BATCH_BYTES = 8 * 1024 * 1024
FEWEST_RECORDS, MOST_RECORDS = 16, 20_000
WAIT_MS = 500
# After a record that cannot be decoded, records are taken one by one for this long.
WARY_SECONDS = 10.0


@dataclass(frozen=True)
class Undecodable:
    """Stands in for a record. Brokers accept any bytes as a header's name, and aiokafka then fails the whole batch."""

    topic: str
    partition: int
    offset: int
    value = None
    headers = ()
    reason = "this record, or one before it in its producer's batch, has a header whose name is not UTF-8"


Fetched: TypeAlias = ConsumerRecord | Undecodable


class Reader:
    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer
        self._room = FEWEST_RECORDS
        self._wary_until = 0.0

    async def take(self) -> list[Fetched]:
        """Waits a moment at most. Raises `KafkaError`."""
        records = await (self._one_by_one() if time.monotonic() < self._wary_until else self._all_at_once())
        if records:
            # Records can be large, and compressed a thousand times over, so their size sets how many are taken.
            sample = records[:: len(records) // 64 + 1]
            size = 1 + sum(len(record.value or b"") for record in sample) // len(sample)
            self._room = max(FEWEST_RECORDS, min(MOST_RECORDS, 16 * self._room, BATCH_BYTES // size))
        return records

    async def positions(self) -> dict[TopicPartition, int]:
        """Just past all that has been taken. These also pass the markers of transactions, which no record does."""
        held = self._consumer.assignment
        return {partition: await self._consumer.position(partition) for partition in held() if partition in held()}

    async def _all_at_once(self) -> list[Fetched]:
        before = await self.positions()
        try:
            fetched = await self._consumer.getmany(timeout_ms=WAIT_MS, max_records=self._room)
        except UnicodeDecodeError:
            # What had been decoded is gone with the error, though the positions have moved past it.
            self._wary_until = time.monotonic() + WARY_SECONDS
            for partition in self._consumer.assignment():
                if partition in before:
                    self._consumer.seek(partition, before[partition])
                else:
                    await self._consumer.seek_to_committed(partition)
            return []
        return list(chain.from_iterable(fetched.values()))

    async def _one_by_one(self) -> list[Fetched]:
        await asyncio.sleep(0.02)
        records: list[Fetched] = []
        for partition in await self.positions():
            try:
                while len(records) < self._room and (one := await self._consumer.getmany(partition, max_records=1)):
                    records += one[partition]
            except UnicodeDecodeError:
                self._wary_until = time.monotonic() + WARY_SECONDS
                offset = await self._consumer.position(partition)
                self._consumer.seek(partition, offset + 1)
                records.append(Undecodable(partition.topic, partition.partition, offset))
        return records
