"""What is kept of an OpenTelemetry span until its trace is assembled. It is the same for every convention."""

from datetime import timedelta
from typing import Any, Literal, Required

from typing_extensions import TypedDict

from tygel.clock import EPOCH

# The `type` of the rows in `events` that hold notes, and the `kind` of those that may hold a blocker.
SPAN_ROW = "span"
URGENT_ROW = "urgent"

WHOSE = ("agent", "environment", "tenant")
OF_A_MODEL = ("model_version", "requested_model", "prompt_version")

Fields = dict[str, Any]
# A `wrapper` is an agent's span with no name, which frameworks also put around a whole trace.
Role = Literal["agent", "wrapper", "model", "tool"]


class Note(TypedDict, total=False):
    """One span, span event or log record. Times are Unix microseconds."""

    id: Required[str]
    parent: Required[str]
    start: Required[int]
    end: Required[int]
    role: Role
    failed: bool
    # The first span of a request that another process made.
    is_entry: bool
    # Fields of a run, as the conventions imply them.
    seen: Fields
    # Fields of a run, as the sender set them. These win.
    said: Fields
    # Its `success` rests on an evaluation that the policy does not name, and that may not be about the task.
    any_pass: bool
    # Events of the run that this belongs to. They wait for that run.
    implied: list[Fields]
    # Events that the sender set. They wait for nothing.
    stated: list[Fields]


def row_key(trace: str, note: Note, narrowing: str) -> str:
    """The `run_id` of a trace's rows. Spans join only those of senders whose tokens are narrowed the same way.

    A record outside any trace joins nothing.
    """
    return f"trace:{trace}:{narrowing if trace else note['id']}"


def trace_of(key: str) -> str:
    return key.split(":")[1]


def time_text(microseconds: int) -> str:
    return (EPOCH + timedelta(microseconds=microseconds)).isoformat()
