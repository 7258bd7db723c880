"""Cuts a span or log record down to notes."""

import hashlib
from collections import Counter
from functools import lru_cache

from pydantic_core import to_json

from tygel.clock import wall_clock
from tygel.errors import TygelError
from tygel.events.schema import fields_of
from tygel.events.spans import Fields, Note, Role
from tygel.events.types import EVENT_TYPES
from tygel.intake.otlp import conventions
from tygel.intake.otlp.signal import OWN_PREFIX, Attributes, Signal
from tygel.intake.otlp.stated import METADATA, Names, Stated, with_metadata
from tygel.policy.otel import Otel

WHOSE = ("agent", "environment", "tenant")
# A span inside a run may set the run's fields, but not which run it is.
_IDENTITY = frozenset({"type", "id", "time", "trace_id", "run_id", "agent", "parent_run_id"})


class BadSignal(TygelError):
    """A span or log record that is rejected alone."""


class Noter:
    """Reads one export."""

    def __init__(self, otel: Otel) -> None:
        self._otel = otel
        self._names, self.allowed = _vocabulary(otel.model_dump_json(include={"attributes"}))
        self.unknown: Counter[str] = Counter()
        self._resource: Attributes | None = None
        self._of_resource: Fields = {}

    def notes_of(self, signal: Signal) -> list[Note]:
        """Every span has one, since it may link others. Raises `BadSignal`."""
        if signal.resource is not self._resource:
            self._resource = signal.resource
            self._of_resource = _of_run(self._names.stated_in(signal.resource, self.unknown).get(None, {}))
        if signal.id is None:
            return self._of_instant(signal, signal.end or int(wall_clock().timestamp() * 1e9))
        if len(signal.trace) != 32 or len(signal.id) != 16 or not (signal.trace.strip("0") and signal.id.strip("0")):
            raise BadSignal("needs a trace id of 16 bytes and a span id of 8, not all zero")
        if not signal.end:
            raise BadSignal("has no end time")
        signal.start = min(signal.start or signal.end, signal.end)
        notes = [self._note(signal, signal.id, conventions.role_of(signal))]
        for event in signal.events:
            event.attributes = {**_agent_of(signal), **event.attributes}
            notes += self._of_instant(event, event.end or signal.end)
        return notes

    def _of_instant(self, signal: Signal, time: int) -> list[Note]:
        signal.start = signal.end = time
        name = signal.name or str(signal.attributes.get(conventions.EVENT_NAME))
        if name.startswith(OWN_PREFIX) and name.removeprefix(OWN_PREFIX) in EVENT_TYPES:
            signal.attributes.setdefault(f"{OWN_PREFIX}type", name.removeprefix(OWN_PREFIX))
        note = self._note(signal, "", None)
        if not note.keys() & {"said", "implied", "stated"}:
            return []
        # Named by its content, so that a repeat is known as one.
        note["id"] = hashlib.blake2b(to_json(note), digest_size=8).hexdigest()
        return [note]

    def _note(self, signal: Signal, name: str, role: Role | None) -> Note:
        parent = signal.parent[:16] if signal.parent.strip("0") else ""
        note: Note = {"id": name, "parent": parent, "start": signal.start // 1000, "end": signal.end // 1000}
        if not (signal.attributes or role or signal.failed):
            return note
        attributes = with_metadata(signal.attributes) if role in ("agent", "wrapper") else signal.attributes
        stated = self._names.stated_in(attributes, self.unknown)
        fields = stated.pop(None, {})
        kind = fields.pop("type", None) or _evident_type(fields)
        if kind and not (isinstance(kind, str) and kind in EVENT_TYPES):
            raise BadSignal(f"type: should be one of {', '.join(EVENT_TYPES)}")
        if kind == "agent_run" and signal.id:
            role = "agent"
        fields |= stated.pop("agent_run", {})
        if verdict := conventions.verdict_in(attributes, self._otel):
            fields = {"outcome": verdict, "verified": True, **fields}
        if not signal.id and "run_id" in fields and "outcome" in fields and not (signal.parent or kind):
            kind = "agent_run"

        implied = conventions.implied_by(signal, role, self._otel)
        is_run = role in ("agent", "wrapper")
        if kind and (kind != "agent_run" or (not is_run and "run_id" in fields)):
            stated.setdefault(kind, {})
        events = _events(stated, fields, implied)
        if is_run:
            said = {**self._of_resource, **_of_run(fields)}
        elif kind and "run_id" in fields:
            said = {}
        else:
            stopped = {"outcome": "abstained"} if conventions.was_stopped(signal) else {}
            said = {name: value for name, value in _of_run({**stopped, **fields}).items() if name not in _IDENTITY}
        seen = conventions.seen_in(signal, role) if is_run or role == "model" else {}
        if events and not is_run:
            whose = {key: self._of_resource[key] for key in WHOSE if key in self._of_resource}
            seen |= conventions.seen_in(signal, None) | whose
        for event in events:
            if event["type"] == "agent_run":
                event |= {**conventions.seen_in(signal, "agent"), **self._of_resource, **event}
        parts = {
            "role": role,
            "failed": signal.failed,
            "seen": seen,
            "said": said,
            "implied": implied,
            "stated": events,
        }
        note.update({key: part for key, part in parts.items() if part})  # type: ignore[typeddict-item]
        return note


@lru_cache(2)
def _vocabulary(settings: str) -> tuple[Names, frozenset[str]]:
    names = Names(Otel.model_validate_json(settings))
    return names, conventions.ALLOWED | names.targets.keys() | {METADATA}


def _agent_of(span: Signal) -> Attributes:
    """A span's event is of the span's agent."""
    return {name: span.attributes[name] for name in conventions.SOURCES["agent"] if name in span.attributes}


def _of_run(fields: Fields) -> Fields:
    return _known("agent_run", fields)


def _known(kind: str, fields: Fields) -> Fields:
    known = fields_of(kind)
    return {name: value for name, value in fields.items() if name in known and name != "type"}


def _evident_type(fields: Fields) -> str | None:
    """No other type has any of these results."""
    return "injection" if fields.get("result") in fields_of("injection")["result"].choices else None


def _events(stated: Stated, fields: Fields, implied: list[Fields]) -> list[Fields]:
    """The events that the sender set. An implied one that it added to is moved here from `implied`."""
    events: list[Fields] = []
    # `result` and `kind` mean different things to different types, so with one type named they are its alone.
    claimed = {name for kind, own in stated.items() if kind and not own for name in ("result", "kind")}
    for event in implied[:]:
        kind = event["type"]
        added = {name: value for name, value in _known(kind, fields).items() if name not in claimed}
        if kind in stated or added.keys() - fields_of("agent_run").keys() or "run_id" in added:
            implied.remove(event)
            own = {**_known(kind, fields), **stated.pop(kind)} if kind in stated else added
            events.append({**event, **own})
    for kind, own in stated.items():
        shared = {name: value for name, value in fields.items() if not (own and name in claimed)}
        events.append({**_known(str(kind), shared), **own, "type": kind})
    return events
