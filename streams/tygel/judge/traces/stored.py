"""Reads traces' notes back from the `events` table."""

from collections import defaultdict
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
_SELECT = f"""SELECT toUnixTimestamp64Micro(arrived) / 1e6 AS at, writer, seq, run_id, spans
    FROM events WHERE type = {literal(SPAN_ROW)}"""


@dataclass(slots=True)
class Trace:
    notes: dict[str, Note] = field(default_factory=dict)
    # When each note first arrived, in Unix seconds.
    arrived: dict[str, float] = field(default_factory=dict)


def read_traces(database: Database, new: str, also: Collection[str], since: datetime) -> dict[str, Trace]:
    """By the `run_id` of their rows: the traces that have a row for which `new` holds, and those named in `also`.

    Of two notes with one id the first counts, so a span that is sent again cannot change whose its run is.
    """
    rows = [] if new == "false" else _rows(database, f"{_SELECT} AND ({new})")
    if keys := {*(row[3] for row in rows), *also}:
        rows += _rows(
            database,
            f"""{_SELECT} AND {of_runs(keys)} AND arrived >= {literal(since)} AND NOT ({new})
            ORDER BY arrived DESC LIMIT {MAX_EARLIER_ROWS} BY run_id {run_lookup_settings(keys)}""",
        )
    traces: defaultdict[str, Trace] = defaultdict(Trace)
    for at, _, _, key, spans in sorted(rows):
        trace = traces[key]
        for note in from_json(spans):
            if note["id"] not in trace.notes:
                trace.notes[note["id"]], trace.arrived[note["id"]] = note, at
    return traces


def _rows(database: Database, query: str) -> list[tuple[float, int, int, str, str]]:
    return list(zip(*database.table(query).to_pydict().values(), strict=True))
