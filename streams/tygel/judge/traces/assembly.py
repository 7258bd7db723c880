"""Turns a trace's notes into events. The result depends only on which notes there are, not on their order."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

from tygel.events.schema import fields_of
from tygel.events.spans import OF_A_MODEL, WHOSE, Fields, Note, time_text

_in_order = itemgetter("end", "id")


@dataclass
class Run:
    span: str
    event: Fields
    # Whether a span that would name the model may still come.
    lacks_calls: bool
    # It failed or was stopped before any answer could name the model.
    unanswered: bool


@dataclass
class Assembled:
    runs: list[Run] = field(default_factory=list)
    events: list[Fields] = field(default_factory=list)
    # Events whose `run_id` is a guess, since their run is still to come. Each has the id of its note.
    guessed: list[tuple[str, Fields]] = field(default_factory=list)
    # Whether some event's run is still to come.
    has_orphans: bool = False


@dataclass(frozen=True, slots=True)
class _Place:
    """Where a walk up from a span ends: at an agent's span, at one that has not arrived, or with '' at the root."""

    top: str
    in_tool: bool = False


def assemble(trace: str, notes: Mapping[str, Note]) -> Assembled:
    """`notes` are by their id. `trace` is empty for a record that is in none."""
    ordered = sorted(notes.values(), key=_in_order)
    agents, places = _agents_and_places(notes, ordered)
    beside = _beside_a_run(notes, ordered, agents, places)

    members: defaultdict[str, list[Note]] = defaultdict(list)
    for note in ordered:
        top = note["id"] if note["id"] in agents else places[note["id"]].top
        members[beside.get(note["id"], top)].append(note)

    run_ids = {span: notes[span].get("said", {}).get("run_id") or f"{trace}-{span}" for span in agents}
    assembled = Assembled()
    for top, inside in members.items():
        whose: Fields = {}
        if top in agents:
            run = _run(notes[top], inside, places, {"run_id": run_ids[top], "trace_id": trace})
            if parent := run_ids.get(places[top].top):
                run.event.setdefault("parent_run_id", parent)
            assembled.runs.append(run)
            whose = {key: run.event[key] for key in ("run_id", *WHOSE) if key in run.event}
        for note in inside:
            if whose and ("stated" in note or "implied" in note):
                assembled.events += _events_of(note, trace, whose, run_is_known=True)
            elif "stated" in note:
                assembled.has_orphans = bool(trace)
                guess = _guessed_run(note, trace, top)
                for event in _events_of(note, trace, guess, run_is_known=False):
                    if trace and event["run_id"] == guess["run_id"] and "run_id" in fields_of(event["type"]):
                        assembled.guessed.append((note["id"], event))
                    else:
                        assembled.events.append(event)
    return assembled


def _agents_and_places(notes: Mapping[str, Note], ordered: list[Note]) -> tuple[set[str], dict[str, _Place]]:
    """A wrapper is a run only if it called a model itself."""
    agents = {note["id"] for note in ordered if note.get("role") in ("agent", "wrapper")}
    places = _places(notes, ordered, agents)
    callers = {places[note["id"]].top for note in ordered if note.get("role") == "model"}
    if idle := {span for span in agents - callers if notes[span]["role"] == "wrapper"}:
        return agents - idle, _places(notes, ordered, agents - idle)
    return agents, places


def _beside_a_run(
    notes: Mapping[str, Note], ordered: list[Note], agents: set[str], places: Mapping[str, _Place]
) -> dict[str, str]:
    """What lies beside the one run of a trace or request, such as a scan of its input, is taken to be about it."""
    entries = {note["id"] for note in ordered if "is_entry" in note} - agents
    beside: dict[str, str] = {}
    for starts, up in [({""}, places), *([(entries, _places(notes, ordered, agents | entries))] if entries else [])]:
        runs = Counter(up[span].top for span in agents)
        only = {top: span for span in agents if (top := up[span].top) in starts and runs[top] == 1}
        for span in (note["id"] for note in ordered if only and "role" not in note):
            if run := only.get(span if span in starts else up[span].top):
                beside[span] = run
    return beside


def _places(notes: Mapping[str, Note], ordered: list[Note], agents: set[str]) -> dict[str, _Place]:
    places: dict[str, _Place] = {}
    for note in ordered:
        # Up to a span whose place is plain, and then down again. A loop of parents ends as if at the root.
        path: dict[str, Note] = {}
        while note["id"] not in places and note["id"] not in path:
            path[note["id"]] = note
            if note["parent"] in agents or note["parent"] not in notes:
                places[note["id"]] = _Place(note["parent"])
            else:
                note = notes[note["parent"]]
        for span, below in reversed(path.items()):
            if span not in places:
                above = places.get(below["parent"], _Place(""))
                places[span] = _Place(above.top, True) if notes[below["parent"]].get("role") == "tool" else above
    return places


def _run(span: Note, inside: list[Note], places: Mapping[str, _Place], ids: Fields) -> Run:
    calls = [note for note in inside if note.get("role") == "model"]
    # A model that a tool calls is not the one that drives the agent.
    own_calls = [call for call in calls if not places[call["id"]].in_tool]
    failed = span.get("failed", False)
    event: Fields = {
        **ids,
        "type": "agent_run",
        # A microsecond for each note: the newer report wins in the fold, and so a fuller assembly does.
        "time": time_text(span["end"] + len(inside) - 1),
        "started_at": time_text(span["start"]),
        "duration_ms": (span["end"] - span["start"]) / 1000,
        "outcome": "failure" if failed else "success",
        **_amounts(calls),
        **span.get("seen", {}),
    }
    for call in sorted(own_calls, key=lambda call: not call.get("failed")):
        event.update({key: value for key, value in call.get("seen", {}).items() if key in OF_A_MODEL})
    call_failed = bool(failed and own_calls and own_calls[-1].get("failed"))
    if call_failed and (error := own_calls[-1].get("seen", {}).get("error_class")):
        event["error_class"] = error
    reports = [_said(note, failed) for note in inside if note is not span and "said" in note] + [_said(span, failed)]
    for said in reports:
        event.update(said)
    if verified := [said["outcome"] for said in reports if said.get("verified") and "outcome" in said]:
        event.update(outcome="failure" if "failure" in verified else verified[-1], verified=True)
    answered = any(not call.get("failed") for call in own_calls)
    lacks_calls = not ("model_version" in event or answered or call_failed)
    return Run(span["id"], event, lacks_calls, not answered and event["outcome"] in ("failure", "abstained"))


def _said(note: Note, run_failed: bool) -> Fields:
    """A passed toxicity check does not make a crashed run a success."""
    said = note.get("said", {})
    if run_failed and note.get("any_pass"):
        return {key: value for key, value in said.items() if key not in ("outcome", "verified")}
    return said


def _amounts(calls: list[Note]) -> Fields:
    """Two instrumentations may each record a call, one inside the other."""
    totals: Fields = {}
    for key in ("tokens", "cost_usd"):
        reporting = {call["id"]: call for call in calls if key in call.get("seen", ())}
        if amounts := [call["seen"][key] for call in reporting.values() if call["parent"] not in reporting]:
            totals[key] = sum(amounts)
    return totals


def _guessed_run(note: Note, trace: str, missing: str) -> Fields:
    """The span that has not ended yet is most often the agent's. If it is not, the event goes out again."""
    seen = note.get("seen", {})
    run_id = f"{trace}-{missing or note['id']}" if trace else None
    return {"run_id": run_id, **{key: seen[key] for key in WHOSE if key in seen}}


def _events_of(note: Note, trace: str, whose: Fields, run_is_known: bool) -> Iterator[Fields]:
    events = (*note.get("stated", ()), *(note.get("implied", ()) if run_is_known else ()))
    for event in events:
        # An approval must come before its action began, not before it ended. A span of its own lasts until the answer.
        from_start = ("action", "mandate", "approval") if "role" in note else ("action", "mandate")
        time = note["start"] if event["type"] in from_start else note["end"]
        # An event about another run is not this agent's merely because this agent reported it.
        about = whose if not run_is_known or event.get("run_id", whose["run_id"]) == whose["run_id"] else {}
        yield {"id": f"{trace}-{note['id']}", "trace_id": trace, "time": time_text(time), **about, **event}
