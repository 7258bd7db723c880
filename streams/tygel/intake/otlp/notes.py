"""Cuts spans and log records down to notes, and checks their values with the one validator."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from pydantic_core import to_json

from tygel.clock import wall_clock
from tygel.events.spans import WHOSE, Fields, Note
from tygel.events.validate import fault_in
from tygel.intake.framing import MAX_BODY_BYTES, TooManyEvents
from tygel.intake.otlp import conventions
from tygel.intake.otlp.meaning import Interpreter
from tygel.intake.otlp.signal import OWN_PREFIX, Attributes, BadSignal, Signal
from tygel.intake.otlp.stated import Names
from tygel.policy.model import Policy

MAX_KEPT_BYTES = 3 * MAX_BODY_BYTES
MAX_KNOWN, MAX_KNOWN_BYTES = 10_000, 2_000
_FINDINGS = (f"{OWN_PREFIX}injection.", f"{OWN_PREFIX}incident.")
_WHOSE = {f"{OWN_PREFIX}{key}" for key in ("run_id", *WHOSE)}
# Stands in for what only the assembly can tell, so that the rest can be validated now.
_STAND_IN_RUN = {"type": "agent_run", "time": "2000-01-01T00:00:00Z", "run_id": "-", "agent": "-", "outcome": "unknown"}


class Texts:
    """Writes JSON, up to a limit. A resource's values are repeated for each span, so a small export can grow large."""

    def __init__(self) -> None:
        self._bytes = 0

    def of(self, value: object) -> bytes:
        text = to_json(value)
        self._bytes += len(text)
        if self._bytes > MAX_KEPT_BYTES:
            raise TooManyEvents(f"the values to keep are larger than the limit of {MAX_KEPT_BYTES:,} bytes")
        return text


class Noter:
    """Reads one export."""

    def __init__(self, policy: Policy) -> None:
        writers = frozenset(tool.name for tool in policy.tools if tool.effect == "write")
        mapped = tuple((name, field) for field, names in policy.otel.attributes.items() for name in names)
        self._interpreter, self._known = _shared(mapped, policy.otel.evaluations, writers)
        self.allowed = self._interpreter.allowed
        self.unknown: Counter[str] = Counter()
        self._resource: Attributes | None = None
        self._resource_text = b""
        self._of_resource: Fields = {}
        self._texts = Texts()

    def notes_of(self, signal: Signal) -> tuple[list[Note], str | None]:
        """With the first fault, if a part of a span had to be left out. Raises `BadSignal` if nothing can be kept.

        Every span has a note, since it may link others. Notes share parts, so copy to change.
        """
        if signal.resource is not self._resource:
            self._resource, self._resource_text = signal.resource, to_json(signal.resource)
            self._of_resource = self._interpreter.said_by(signal.resource, self.unknown)
        if signal.id is None:
            return self._of_instant(signal, signal.end or int(wall_clock().timestamp() * 1e9)), None
        if len(signal.id) != 16 or not (signal.id.strip("0") and signal.trace):
            raise BadSignal("needs a trace id of 16 bytes and a span id of 8, not all zero")
        if not signal.end:
            raise BadSignal("has no end time")
        fault, events = None, signal.events
        try:
            note = _note(signal, signal.id, self._meaning_of_span(signal))
            if note.get("role") in ("agent", "wrapper", "model"):
                note["seen"] = conventions.with_particulars(note.get("seen", {}), signal.attributes, note["role"])
            if signal.is_entry and note["parent"]:
                note["is_entry"] = True
            notes = [note]
        except BadSignal as cause:
            notes, fault, events = [], str(cause), _events_without(signal)
        for place, event in enumerate(events):
            event.attributes = {**conventions.naming_agent(signal.attributes), **event.attributes}
            try:
                notes += self._of_instant(event, event.end or signal.end)
            except BadSignal as cause:
                fault = fault or f"its event {place}: {cause}"
        return notes, fault

    def _meaning_of_span(self, span: Signal) -> Fields:
        """Most spans are like an earlier one but for their particulars, and are neither read nor checked again."""
        if span.failed:
            return self._meaning(span)
        general = span.attributes.copy()
        for name in self._interpreter.particular.intersection(general):
            del general[name]
        key = to_json([span.name, general])
        if len(key) + len(self._resource_text) > MAX_KNOWN_BYTES:
            return self._meaning(span)
        key += self._resource_text
        if (meaning := self._known.get(key)) is None:
            meaning = self._meaning(span)
            if len(self._known) >= MAX_KNOWN:
                self._known.clear()
            # A misspelt name is counted each time that it comes.
            if not self.unknown:
                self._known[key] = meaning
        return meaning

    def _of_instant(self, signal: Signal, time: int) -> list[Note]:
        signal.start = signal.end = time
        if not (meaning := self._meaning(signal)):
            return []
        note = _note(signal, "", meaning)
        # Named by its content, so that a repeat is known as one.
        note["id"] = hashlib.blake2b(to_json(note), digest_size=8).hexdigest()
        return [note]

    def _meaning(self, signal: Signal) -> Fields:
        meaning = self._interpreter.meaning_of(signal, self._of_resource, self.unknown)
        for event in _as_events(meaning, in_trace=bool(signal.trace)):
            if fault := fault_in(self._texts.of(event)):
                raise BadSignal(fault)
        return meaning


@lru_cache(2)
def _shared(
    mapped: tuple[tuple[str, str], ...], evaluations: tuple[str, ...], writers: frozenset[str]
) -> tuple[Interpreter, dict[bytes, Fields]]:
    """With the meanings that are known under these settings."""
    return Interpreter(Names(dict(mapped)), evaluations, writers), {}


def _events_without(span: Signal) -> list[Signal]:
    """What a span that is rejected tells of besides itself, so that a bad value never hides a finding beside it."""
    is_run = conventions.role_of(span) in ("agent", "wrapper")
    whose = {name: value for name, value in span.attributes.items() if is_run and name in _WHOSE}
    findings = [{name: value for name, value in span.attributes.items() if name.startswith(kind)} for kind in _FINDINGS]
    stated = [replace(span, id=None, name="", attributes=own, failed=False, events=()) for own in findings if own]
    # The span is not there to link them to its run.
    parent = (span.id or "") if is_run else span.parent
    return [replace(event, parent=parent, attributes=whose | event.attributes) for event in (*span.events, *stated)]


def _note(signal: Signal, name: str, meaning: Fields) -> Note:
    return {
        "id": name,
        "parent": signal.parent[:16] if signal.parent.strip("0") else "",
        "start": min(signal.start or signal.end, signal.end) // 1000,
        "end": signal.end // 1000,
        **meaning,  # type: ignore[typeddict-item]
    }


def _as_events(meaning: Fields, in_trace: bool) -> Iterator[Fields]:
    """All of its values, in the shape that the validator takes."""
    seen, said = meaning.get("seen", {}), meaning.get("said", {})
    if not in_trace and (said or "implied" in meaning):
        raise BadSignal("names no run: it needs the ids of a span, or tygel.run_id")
    # A value that another overrides is stored too.
    for fields in (seen, said) if seen.keys() & said.keys() else ({**seen, **said},):
        if fields:
            yield {**_STAND_IN_RUN, **fields}
    whose = {"agent": seen.get("agent"), "run_id": _STAND_IN_RUN["run_id"] if in_trace else None}
    for event in (*meaning.get("implied", ()), *meaning.get("stated", ())):
        yield {"time": _STAND_IN_RUN["time"], **whose, **event}
