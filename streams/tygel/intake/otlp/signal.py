"""A span or log record, whichever encoding it came in."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, Literal

from tygel.errors import TygelError
from tygel.intake.framing import MAX_BODY_EVENTS, TooManyEvents

OWN_PREFIX = "tygel."
STATUS_ERROR = 2

Kind = Literal["traces", "logs"]
Attributes = dict[str, Any]


class BrokenExport(TygelError):
    """A body that is no OTLP export at all."""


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
    events: list["Signal"] = field(default_factory=list)


Decoded = Signal | str
"""A text is the reason why this one could not be decoded."""


def is_wanted(key: str, allowed: Container[str]) -> bool:
    return key in allowed or key.startswith(OWN_PREFIX)


class Tally:
    """Stops an export of very many tiny parts before they are decoded."""

    def __init__(self) -> None:
        self._parts = 0

    def count(self, parts: int) -> None:
        self._parts += parts
        if self._parts > MAX_BODY_EVENTS:
            raise TooManyEvents(f"there are more spans, records and span events than the limit of {MAX_BODY_EVENTS:,}")
