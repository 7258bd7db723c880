"""Turns one OTLP export into rows for the `events` table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pydantic_core import to_json

from tygel.clock import wall_clock
from tygel.events.columns import TIMESTAMP
from tygel.events.spans import SPAN_ROW, URGENT_ROW, Fields, Note
from tygel.events.validate import Batch, Rejection, Screen, validate
from tygel.intake.otlp import from_json, from_protobuf
from tygel.intake.otlp.notes import BadSignal, Noter
from tygel.intake.otlp.signal import Kind
from tygel.policy.otel import Otel

NOTES_PER_ROW = 50
# Stands in for what only the assembly can tell, so that the rest can be validated now.
_STAND_INS = {"time": "2000-01-01T00:00:00Z", "run_id": "-", "agent": "-"}
_STAND_IN_RUN = {**_STAND_INS, "type": "agent_run", "outcome": "unknown"}


@dataclass(frozen=True)
class Sender:
    """One whose token is narrowed. Its spans join only those of senders who are narrowed the same way."""

    screen: Screen
    narrowing: str


def read_export(body: bytes, kind: Kind | None, as_json: bool, otel: Otel, sender: Sender | None = None) -> Batch:
    """A rejection's index counts spans or records from 0. Raises `BrokenExport` or `TooManyEvents`."""
    noter = Noter(otel)
    if kind and as_json:
        signals = from_json.signals_in(body, kind, noter.allowed)
    else:
        signals = from_protobuf.signals_in(body, kind, noter.allowed)
    reasons: dict[int, str] = {}
    kept: list[tuple[int, str, list[Note]]] = []
    trials: list[bytes] = []
    origins: list[int] = []
    for index, signal in enumerate(signals):
        try:
            if isinstance(signal, str):
                raise BadSignal(signal)
            notes = noter.notes_of(signal)
            trace = signal.trace if len(signal.trace) == 32 and signal.trace.strip("0") else ""
            for note in notes:
                if sender:
                    _screen(note, sender.screen)
                for event in _as_events(note, in_trace=bool(trace)):
                    trials.append(to_json(event))
                    origins.append(index)
        except BadSignal as cause:
            reasons[index] = str(cause)
        else:
            kept.append((index, trace, notes))
    for rejection in validate(trials).rejected:
        reasons.setdefault(origins[rejection.index], rejection.reason)
    traces: defaultdict[str, list[Note]] = defaultdict(list)
    for index, trace, notes in kept:
        if notes and index not in reasons:
            traces[f"trace:{trace or notes[0]['id']}:{sender.narrowing if sender else ''}"] += notes
    return Batch(_rows(traces), [Rejection(index, reasons[index]) for index in sorted(reasons)], noter.unknown)


def _as_events(note: Note, in_trace: bool) -> Iterator[Fields]:
    """All of the note's values, in the shape that the one validator takes."""
    seen, said = note.get("seen", {}), note.get("said", {})
    if not in_trace and (said or "implied" in note):
        raise BadSignal("names no run: it needs the ids of a span, or tygel.run_id")
    # A value that another overrides is stored too.
    for fields in (seen, said) if seen.keys() & said.keys() else ({**seen, **said},):
        if fields:
            yield {**_STAND_IN_RUN, **fields}
    for event in (*note.get("implied", ()), *note.get("stated", ())):
        whose = {"agent": seen.get("agent"), "time": _STAND_INS["time"]}
        yield {**(_STAND_INS if in_trace else whose), **event}


def _screen(note: Note, screen: Screen) -> None:
    """Afterwards, whatever could become an event by itself names an agent and a tenant of the sender's."""
    said = note.get("said", {})
    known = {**note.get("seen", {}), **said}
    screened = list(note.get("stated", ()))
    if note.get("role") == "agent":
        screened.append(note.setdefault("said", said))
    else:
        # Such a span cannot be screened alone, so it may neither become a run nor say whose its run is.
        said.pop("tenant", None)
        if note.get("role") == "wrapper":
            del note["role"]
            note.pop("said", None)
    for fields in screened:
        whose = {key: str(value) for key in ("agent", "tenant") if (value := fields.get(key) or known.get(key))}
        subject = {**whose, "type": SPAN_ROW}
        if reason := screen(subject):
            raise BadSignal(reason)
        fields.update({key: subject[key] for key in ("agent", "tenant") if key in subject})


def _rows(traces: dict[str, list[Note]]) -> pa.Table:
    rows = [
        (trace, notes[start : start + NOTES_PER_ROW])
        for trace, notes in traces.items()
        for start in range(0, len(notes), NOTES_PER_ROW)
    ]
    return pa.table(
        {
            "type": pa.repeat(SPAN_ROW, len(rows)),
            "time": pa.repeat(pa.scalar(wall_clock(), TIMESTAMP), len(rows)),
            "run_id": pa.array([trace for trace, _ in rows], pa.string()),
            "kind": pa.array([URGENT_ROW if _is_urgent(notes) else "" for _, notes in rows], pa.string()),
            "spans": pa.array([to_json(notes) for _, notes in rows], pa.string()),
        }
    )


def _is_urgent(notes: list[Note]) -> bool:
    """Every run may have a clean scan and actions, so those cannot be."""
    return any(
        event["type"] != "action" and event.get("result") != "no_match"
        for note in notes
        for event in note.get("stated", ())
    )
