"""A span or log record, whichever encoding it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from tygel.errors import TygelError
from tygel.intake.framing import MAX_BODY_EVENTS, TooManyEvents

OWN_PREFIX = "tygel."
STATUS_ERROR = 2
ENTRY_KINDS = (2, 5, "SPAN_KIND_SERVER", "SPAN_KIND_CONSUMER")

Kind = Literal["traces", "logs"]
T = TypeVar("T")
# A value of a kind that no field takes is read as `{}`.
Attributes = dict[str, Any]


class BrokenExport(TygelError):
    """A body that is no OTLP export at all."""


class BadSignal(TygelError):
    """A span or log record that is rejected alone."""


@dataclass(slots=True)
class Signal:
    """Ids are hex and times Unix nanoseconds. A span event or log record has no id; its parent is its span."""

    trace: str
    id: str | None
    parent: str
    name: str
    start: int
    end: int
    attributes: Attributes
    resource: Attributes
    failed: bool = False
    # Only looked at, never kept: frameworks put prompts and arguments in it.
    status_message: str = ""
    events: Sequence["Signal"] = ()
    # A server's or consumer's span, whose parent is in another process.
    is_entry: bool = False


Decoded = Signal | str
"""A text is the reason why this one could not be decoded."""


def trace_id(text: str) -> str:
    """Empty unless it is valid."""
    return text if len(text) == 32 and text.strip("0") else ""


class Tally:
    """Stops an export of very many tiny parts before they are decoded."""

    def __init__(self) -> None:
        self._parts = 0

    def counted(self, parts: Sequence[T]) -> Sequence[T]:
        self._parts += len(parts)
        if self._parts > MAX_BODY_EVENTS:
            raise TooManyEvents(f"there are more spans, records and span events than the limit of {MAX_BODY_EVENTS:,}")
        return parts
