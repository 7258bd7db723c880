"""Reads traces' notes back from the `events` table."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from pydantic_core import from_json

from tygel.events.spans import SPAN_ROW, Note
from tygel.store.attribution import of_runs, run_lookup_settings
from tygel.store.database import Database
from tygel.store.sql import literal

# Some programs keep one trace open for days. Of such a trace, only this many earlier rows are read again.
MAX_EARLIER_ROWS = 500
_SELECT = f"SELECT run_id, toUnixTimestamp64Micro(arrived) AS at, spans FROM events WHERE type = {literal(SPAN_ROW)}"


@dataclass
class Trace:
    notes: dict[str, Note] = field(default_factory=dict)
    # When each note first arrived, in Unix seconds.
    arrived: dict[str, float] = field(default_factory=dict)


def read_traces(database: Database, new: str, also: Collection[str], since: datetime) -> dict[str, Trace]:
    """By the `run_id` of their rows: the traces that have a row for which `new` holds, and those named in `also`."""
    traces: dict[str, Trace] = {}
    if new != "false":
        _add(database, f"{_SELECT} AND {new}", traces)
    if keys := {*traces, *also}:
        _add(
            database,
            f"""{_SELECT} AND {of_runs(keys)} AND arrived >= {literal(since)} AND NOT {new}
            ORDER BY arrived DESC LIMIT {MAX_EARLIER_ROWS} BY run_id {run_lookup_settings(keys)}""",
            traces,
        )
    return traces


def _add(database: Database, query: str, traces: dict[str, Trace]) -> None:
    for key, at, spans in zip(*database.table(query).to_pydict().values(), strict=True):
        trace = traces.setdefault(key, Trace())
        for note in from_json(spans):
            if at / 1e6 < trace.arrived.get(note["id"], at):
                trace.notes[note["id"]], trace.arrived[note["id"]] = note, at / 1e6
