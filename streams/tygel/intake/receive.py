"""The last step of every live source: make a validated batch durable, and count it."""

import asyncio
import logging

from tygel import telemetry
from tygel.events.validate import Batch
from tygel.store.writer import SharedWriter

log = logging.getLogger(__name__)

MAX_FIELD_NAMES = 50
_named_fields: set[str] = set()


async def receive(batch: Batch, writer: SharedWriter, source: str) -> None:
    """Returns once the batch is on disk. Raises `StoreError` or `WriterFull` if that is not certain."""
    await asyncio.wrap_future(writer.submit(batch.events))
    telemetry.EVENTS_ACCEPTED.labels(source).inc(batch.accepted)
    telemetry.EVENTS_REJECTED.labels(source).inc(len(batch.rejected))
    for name, times in batch.unknown_fields.items():
        if name not in _named_fields and len(_named_fields) < MAX_FIELD_NAMES:
            _named_fields.add(name)
            log.warning("events carry the field %s, which Tygel does not know and does not store", name)
        telemetry.UNKNOWN_FIELDS.labels(name if name in _named_fields else "(other)").inc(times)
