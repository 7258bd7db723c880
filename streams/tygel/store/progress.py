"""Saves how far each reader of the store has come."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from tygel.clock import EPOCH
from tygel.events.columns import TIMESTAMP
from tygel.store.cursor import Cursor, Span, read_head
from tygel.store.database import Database
from tygel.store.sql import literal


class Progress(BaseModel, frozen=True):
    cursor: Cursor = {}
    folded_at: datetime = EPOCH
    memo: dict[str, Any] = {}


def load_progress(database: Database) -> dict[str, Progress]:
    rows = database.rows("SELECT name, state FROM progress FINAL")
    return {row["name"]: Progress.model_validate_json(row["state"]) for row in rows}


def unread_by(database: Database, name: str) -> Span:
    """At least the events that this reader has not come to, since it saves its place only now and then."""
    state = database.value(f"SELECT anyOrNull(state) FROM progress FINAL WHERE name = {literal(name)}")
    return read_head(database).since(Progress.model_validate_json(state or "{}").cursor)


def save_progress(database: Database, progress: Mapping[str, Progress], as_of: datetime) -> None:
    """`as_of` is when the look began, so a judge that was paused cannot overwrite its successor's progress."""
    states = [state.model_dump_json() for state in progress.values()]
    saved_at = pa.repeat(pa.scalar(as_of, TIMESTAMP), len(states))
    database.insert("progress", pa.table({"name": list(progress), "saved_at": saved_at, "state": states}))
