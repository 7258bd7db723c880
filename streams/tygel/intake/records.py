"""Decodes Kafka records, whichever of the accepted encodings they use."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from tygel.events.columns import combined
from tygel.events.validate import Batch, Rejection
from tygel.intake import cloudevents
from tygel.intake.framing import MAX_BODY_BYTES, TooManyEvents, split_json, split_lines
from tygel.intake.otlp.export import read_export
from tygel.intake.otlp.from_json import kind_of
from tygel.intake.otlp.signal import BrokenExport
from tygel.intake.reread import validate_or_reread
from tygel.policy.model import Policy

# One event that is laid out over many lines has no such line, so this shows lines whose first is broken.
_OBJECT_LINE = re.compile(rb'^\{ ?".*\}\r?$', re.MULTILINE)


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


def batch_of(records: Sequence[Record], policy: Policy) -> Batch:
    """Never raises on bad input. A rejection's `index` is that of its record."""
    exports: dict[int, Batch] = {}
    refused: list[Rejection] = []

    def reread(index: int) -> list[bytes]:
        if export := _export_in(records[index].value or b"", policy):
            exports[index] = export
            return []
        events, causes = _events_in(records[index])
        refused.extend(Rejection(index, cause) for cause in causes)
        return events

    batch = validate_or_reread([record.value or b"" for record in records], reread)
    if not (exports or refused):
        return batch
    refused += [
        Rejection(index, f"span or record {rejection.index}: {rejection.reason}")
        for index, export in exports.items()
        for rejection in export.rejected
    ]
    return Batch(
        combined([batch.events, *(export.events for export in exports.values())]),
        sorted(batch.rejected + refused, key=lambda rejection: rejection.index),
        sum((export.unknown_fields for export in exports.values()), batch.unknown_fields),
    )


def _export_in(value: bytes, policy: Policy) -> Batch | None:
    """OTLP, as the Collector's Kafka exporter writes it."""
    if len(value) > MAX_BODY_BYTES:
        raise TooManyEvents(f"the record is larger than the limit of {MAX_BODY_BYTES:,} bytes")
    if kind := kind_of(value):
        return read_export(value, kind, True, policy)
    # An export in protobuf begins with the byte of a line feed. So may JSON, but it never holds the tag of a scope.
    if value.startswith(b"\n") and b"\x12" in value:
        with suppress(BrokenExport):
            return read_export(value, None, False, policy)
    return None


def _events_in(record: Record) -> tuple[list[bytes], list[str]]:
    """With the cause for each CloudEvent that holds none."""
    value = record.value or b""
    first, _, more = value.strip().partition(b"\n")
    is_lines = more and not first.startswith(b"[") and (first.rstrip().endswith(b"}") or _OBJECT_LINE.search(more))
    texts = split_lines(value) if is_lines else split_json(value)
    headers = [(name, (text or b"").decode(errors="replace")) for name, text in record.headers or ()]
    binary = cloudevents.attributes_in(headers, "ce_") if headers else None
    events, causes = [], []
    for text in texts:
        try:
            events.append(cloudevents.unwrapped(text, binary) or text)
        except cloudevents.BadCloudEvent as cause:
            causes.append(str(cause))
    return events, causes
