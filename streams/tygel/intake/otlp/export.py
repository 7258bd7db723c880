"""Turns one OTLP export into rows for the `events` table."""

from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from tygel.clock import wall_clock
from tygel.events.columns import TIMESTAMP
from tygel.events.spans import SPAN_ROW, URGENT_ROW, Note, row_key
from tygel.events.validate import Batch, Rejection, Screen
from tygel.intake.otlp import from_json, from_protobuf
from tygel.intake.otlp.notes import Noter, Texts
from tygel.intake.otlp.signal import BadSignal, Kind
from tygel.policy.model import Policy

NOTES_PER_ROW = 50
_ROW = pa.struct({"type": pa.string(), "time": TIMESTAMP, **dict.fromkeys(("run_id", "kind", "spans"), pa.string())})


@dataclass(frozen=True)
class Sender:
    """One whose token is narrowed."""

    screen: Screen
    # The same for all who are narrowed the same way.
    narrowing: str


def read_export(body: bytes, kind: Kind | None, as_json: bool, policy: Policy, sender: Sender | None = None) -> Batch:
    """A rejection's index counts spans or records from 0. Raises `BrokenExport` or `TooManyEvents`."""
    noter = Noter(policy)
    if kind and as_json:
        signals = from_json.signals_in(body, kind, noter.allowed)
    else:
        signals = from_protobuf.signals_in(body, kind, noter.allowed)
    rejected: list[Rejection] = []
    traces: defaultdict[str, list[Note]] = defaultdict(list)
    for index, signal in enumerate(signals):
        try:
            if isinstance(signal, str):
                raise BadSignal(signal)
            notes, fault = noter.notes_of(signal)
            if sender:
                notes = [_screened(note, signal.trace, sender.screen) for note in notes]
        except BadSignal as cause:
            rejected.append(Rejection(index, str(cause)))
            continue
        if fault:
            rejected.append(Rejection(index, fault))
        if notes:
            traces[row_key(signal.trace, notes[0], sender.narrowing if sender else "")] += notes
    return Batch(_rows(traces), rejected, noter.unknown)


def _screened(note: Note, trace: str, screen: Screen) -> Note:
    """In the result, whatever could become an event by itself names an agent and a tenant of the sender's."""
    note, said = note.copy(), dict(note.get("said", {}))
    known = {**note.get("seen", {}), **said}
    screened = [dict(event) for event in note.get("stated", ())]
    if screened:
        note["stated"] = screened[:]
    if note.get("role") == "agent":
        note["said"] = said
        screened.append(said)
    elif note.get("role") == "wrapper":
        # It names no agent, so it cannot be screened, and may not become a run.
        del note["role"]
        note.pop("said", None)
    elif said.pop("tenant", None):
        note["said"] = said
    for fields in screened:
        whose = {key: value for key in ("agent", "tenant") if (value := fields.get(key) or known.get(key))}
        run_id = fields.get("run_id") or (f"{trace}-{note['id']}" if fields is said else None)
        subject = {**whose, "type": SPAN_ROW, "run_id": run_id}
        if reason := screen(subject):
            raise BadSignal(reason)
        fields.update({key: subject[key] for key in ("agent", "tenant") if key in subject})
    return note


def _rows(traces: dict[str, list[Note]]) -> pa.Table:
    rows = [
        (key, notes[start : start + NOTES_PER_ROW])
        for key, notes in traces.items()
        for start in range(0, len(notes), NOTES_PER_ROW)
    ]
    texts, now = Texts(), int(wall_clock().timestamp() * 1e6)
    cells = [(SPAN_ROW, now, key, URGENT_ROW if _is_urgent(notes) else "", texts.of(notes)) for key, notes in rows]
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(pa.array(cells, _ROW))])


def _is_urgent(notes: list[Note]) -> bool:
    """Every run may have a clean scan and actions, so those cannot be."""
    stated = [event for note in notes if "stated" in note for event in note["stated"]]
    return any(event["type"] != "action" and event.get("result") != "no_match" for event in stated)
