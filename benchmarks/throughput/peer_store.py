"""What the peers share: a pydantic model and a clickhouse-connect row insert, as those libraries' docs show them.

A peer prints "began" at its first event and "done" when the last is stored, and is measured between the two.
"""

import os
from typing import Literal

import clickhouse_connect
from pydantic import AwareDatetime, BaseModel, Field

BROKER, TOPIC, GROUP, FOLDER = (os.environ[name] for name in ("BROKER", "TOPIC", "GROUP", "FOLDER"))
EXPECTED = int(os.environ["EXPECTED"])


class Event(BaseModel):
    type: Literal["agent_run", "override", "refusal", "injection"]
    time: AwareDatetime
    run_id: str = Field(max_length=256)
    trace_id: str = Field("", max_length=256)
    agent: str = Field("", max_length=256)
    tenant: str = Field("", max_length=256)
    agent_version: str = Field("", max_length=256)
    model_version: str = Field("", max_length=256)
    prompt_version: str = Field("", max_length=256)
    tool_version: str = Field("", max_length=256)
    policy_version: str = Field("", max_length=256)
    task: str = Field("", max_length=256)
    outcome: str = Field("", max_length=256)
    kind: str = Field("", max_length=256)
    result: str = Field("", max_length=256)
    duration_ms: float = Field(0, ge=0)
    tokens: int = Field(0, ge=0)
    cost_usd: float = Field(0, ge=0)


COLUMNS = list(Event.model_fields)
_TYPES = {"time": "DateTime64(3, 'UTC')", "duration_ms": "Float64", "tokens": "UInt32", "cost_usd": "Float64"}
_TYPES |= {"run_id": "String", "trace_id": "String"}

client = clickhouse_connect.get_client(interface="chdb", path=FOLDER, settings={"async_insert": 0})
client.command(
    f"CREATE TABLE events ({', '.join(name + ' ' + _TYPES.get(name, 'LowCardinality(String)') for name in COLUMNS)}) "
    "ENGINE = MergeTree ORDER BY (agent, time) SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
)
_stored = 0
_began = False


def _say(word: str) -> None:
    """Faust turns `sys.stdout` into a log."""
    os.write(1, f"{word}\n".encode())


def parse(text: bytes) -> Event:
    global _began
    if not _began:
        _began = True
        _say("began")
    return Event.model_validate_json(text)


def store(events: list[Event]) -> None:
    global _stored
    client.insert("events", [list(vars(event).values()) for event in events], column_names=COLUMNS)
    _stored += len(events)
    if _stored >= EXPECTED:
        _say("done")
