"""Decodes Kafka records, whichever of the accepted encodings they use."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from tygel.events.validate import Batch, Rejection, validate
from tygel.intake.framing import split_lines
from tygel.policy.model import Policy


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


def batch_of(records: Sequence[Record], policy: Policy) -> Batch:
    """Never raises on bad input. A rejection's `index` is that of its record."""
    texts: list[bytes] = []
    origins: list[int] = []
    for index, record in enumerate(records):
        lines = split_lines(record.value or b"") or [b""]
        texts += lines
        origins += [index] * len(lines)
    batch = validate(texts)
    return replace(batch, rejected=[Rejection(origins[r.index], r.reason) for r in batch.rejected])
