"""Decodes Kafka records, whichever of the accepted encodings they use."""

from collections.abc import Sequence
from typing import Protocol

from tygel.events.validate import Batch
from tygel.intake import cloudevents
from tygel.intake.framing import split_json, split_lines
from tygel.intake.reread import validate_or_reread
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
    return validate_or_reread([record.value or b"" for record in records], lambda index: _events_in(records[index]))


def _events_in(record: Record) -> list[bytes]:
    value = record.value or b""
    first = value.strip().partition(b"\n")[0].strip()
    texts = split_lines(value) if first.endswith(b"}") and not first.startswith(b"[") else split_json(value)
    headers = ((name, (text or b"").decode(errors="replace")) for name, text in record.headers or ())
    binary = cloudevents.attributes_in(headers, "ce_")
    return [cloudevents.unwrapped(text, binary) or text for text in texts]
