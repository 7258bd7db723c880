"""Turns validated events into one Arrow table, with a column for each known field that was sent."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tygel.events.schema import FieldKind, fields_of
from tygel.events.types import DEFAULTS

TIMESTAMP = pa.timestamp("us", "UTC")
# ClickHouse's date functions wrap around in 2106, and "9999-12-31" is a common way to say "never".
LATEST_TIME = datetime(2100, 1, 1, tzinfo=UTC)

_ARROW_TYPES: dict[FieldKind, Any] = {
    "text": pa.string(),
    "time": pa.string(),
    "number": pa.float64(),
    "flag": pa.bool_(),
    "list": pa.list_(pa.string()),
}


def table_of(event_type: str, events: Sequence[dict[str, Any]], sent: set[str]) -> pa.Table:
    """`sent` holds every key that these events use."""
    defaults = DEFAULTS.get(event_type, {})
    kinds = {name: spec.kind for name, spec in fields_of(event_type).items() if name in sent or name in defaults}
    rows = pa.array(events, pa.struct([(name, _ARROW_TYPES[kind]) for name, kind in kinds.items()]))
    columns = dict(zip(kinds, rows.flatten(), strict=True))
    for name, kind in kinds.items():
        if kind == "time":
            columns[name] = _times(columns[name])
        if name in defaults:
            columns[name] = pc.coalesce(columns[name], pa.scalar(defaults[name], _ARROW_TYPES[kind]))
    return pa.table(columns)


def combined(tables: Iterable[pa.Table]) -> pa.Table:
    """One table with the rows of all, whichever columns each has."""
    filled = [table for table in tables if table.num_rows]
    return pa.concat_tables(filled, promote_options="default") if filled else pa.table({})


def _times(texts: pa.Array) -> pa.Array:
    try:
        times = texts.cast(TIMESTAMP)
    except pa.ArrowInvalid:
        # RFC 3339 allows three things that Arrow does not: lower case, leap seconds and any number of decimals.
        texts = pc.replace_substring_regex(pc.ascii_upper(texts), r"(\.\d{6})\d+", r"\1")
        times = pc.replace_substring_regex(texts, r"(:\d\d):60", r"\1:59").cast(TIMESTAMP)
    micros = pc.max_element_wise(times.cast(pa.int64()), 0, skip_nulls=False)
    return pc.min_element_wise(micros, int(LATEST_TIME.timestamp()) * 10**6, skip_nulls=False).cast(TIMESTAMP)
