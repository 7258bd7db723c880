"""What a span or log record says: the parts of its note that are neither ids nor times."""

from collections import Counter

from tygel.events.schema import fields_of
from tygel.events.spans import WHOSE, Fields
from tygel.events.types import EVENT_TYPES
from tygel.intake.otlp import conventions
from tygel.intake.otlp.signal import OWN_PREFIX, Attributes, BadSignal, Signal
from tygel.intake.otlp.stated import METADATA, Names, Stated, with_metadata

# A span inside a run may set the run's fields, but not which run it is or whose.
_IDENTITY = frozenset({"type", "id", "time", "trace_id", "run_id", "agent", "parent_run_id"})


class Interpreter:
    def __init__(self, names: Names, evaluations: tuple[str, ...], writing_tools: frozenset[str]) -> None:
        self._names, self._evaluations, self._writing_tools = names, evaluations, writing_tools
        self.allowed = conventions.ALLOWED.union(self._names.targets, [METADATA])
        # The attributes on which no meaning depends.
        self.particular = conventions.PARTICULAR.difference(self._names.targets)

    def said_by(self, resource: Attributes, unknown: Counter[str]) -> Fields:
        """The fields that a resource sets for all of its runs."""
        return _of_run(self._names.stated_in(resource, unknown).get(None, {}))

    def meaning_of(self, signal: Signal, of_resource: Fields, unknown: Counter[str]) -> Fields:
        """Its values are not yet validated. Raises `BadSignal`."""
        role = conventions.role_of(signal) if signal.id else None
        kind, fields, stated = self._stated_in(signal, role in ("agent", "wrapper"), unknown)
        if kind == "agent_run" and signal.id:
            role = "agent"
        is_run = role in ("agent", "wrapper")
        verdict = conventions.verdict_in(signal.attributes, self._evaluations)
        any_pass = verdict == "success" and not self._evaluations and "outcome" not in fields
        if verdict:
            fields = {"outcome": verdict, "verified": True, **fields}
        if not (signal.id or signal.parent or kind) and fields.keys() >= {"run_id", "outcome"}:
            kind = "agent_run"
        if kind and (kind != "agent_run" or (not is_run and "run_id" in fields)):
            stated.setdefault(kind, {})
        implied = conventions.implied_by(signal, role, self._writing_tools)
        events = _events(stated, fields, implied)

        seen = conventions.seen_in(signal, role) if is_run or role == "model" else {}
        if is_run:
            said = of_resource | _of_run(fields)
        else:
            said = {} if kind and "run_id" in fields else _said_inside(signal, fields)
            if events:
                seen |= conventions.seen_in(signal, None) | {
                    key: of_resource[key] for key in of_resource.keys() & WHOSE
                }
        for event in events:
            if event["type"] == "agent_run":
                # A grader's own versions and environment are not those of the run that it grades.
                own = conventions.reported_by(signal) | of_resource
                event |= {key: own[key] for key in own.keys() - event.keys() if key == "agent" or not verdict}
        parts = {
            "role": role,
            "failed": signal.failed,
            "any_pass": any_pass,
            "seen": seen,
            "said": said,
            "implied": implied,
            "stated": events,
        }
        return {key: part for key, part in parts.items() if part}

    def _stated_in(self, signal: Signal, is_run: bool, unknown: Counter[str]) -> tuple[str | None, Fields, Stated]:
        """The type of event that this is, the fields with no type in their name, and those with."""
        stated = self._names.stated_in(with_metadata(signal.attributes) if is_run else signal.attributes, unknown)
        fields = stated.pop(None, {})
        kind = fields.pop("type", None) or _named_type(signal) or _evident_type(fields)
        if kind and not (isinstance(kind, str) and kind in EVENT_TYPES):
            raise BadSignal(f"type: should be one of {', '.join(EVENT_TYPES)}")
        return kind, fields | stated.pop("agent_run", {}), stated


def _named_type(signal: Signal) -> str | None:
    """A span event or log record may be named `tygel.<type>`."""
    name = "" if signal.id else signal.name or str(signal.attributes.get(conventions.EVENT_NAME))
    kind = name.removeprefix(OWN_PREFIX)
    return kind if kind != name and kind in EVENT_TYPES else None


def _said_inside(signal: Signal, fields: Fields) -> Fields:
    stopped = {"outcome": "abstained"} if conventions.was_stopped(signal) else {}
    return {name: value for name, value in _of_run(stopped | fields).items() if name not in _IDENTITY}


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
