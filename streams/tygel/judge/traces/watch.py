"""Stores the events that traces add up to. Storing one twice does no harm, so a crash or a second judge cannot."""

import logging
from collections.abc import Iterable
from itertools import islice

from pydantic_core import to_json

from tygel.clock import EPOCH
from tygel.events.spans import URGENT_ROW, Fields
from tygel.events.validate import validate
from tygel.judge.health import HEALTH
from tygel.judge.traces.assembly import Assembled, Run, assemble
from tygel.judge.traces.models import LastServed, waits
from tygel.judge.traces.stored import Trace, read_traces
from tygel.judge.watch import Finding, Look, Watch
from tygel.policy.model import Policy
from tygel.policy.rule import Rule
from tygel.store.database import Database
from tygel.store.sql import literal, one_of
from tygel.store.writer import Writer

log = logging.getLogger(__name__)

# Names this work in the alert that is raised if it fails.
ASSEMBLY = Rule(name="trace-assembly", kind=HEALTH)
ROWS_PER_QUERY = 20_000
MAX_HELD = 50_000
MAX_FOLLOWED = 1_000
MAX_REMEMBERED = 200_000


class _Assembler(Watch):
    stores_events = True

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._now = EPOCH
        self._writer = Writer(database, lambda: self._now)
        # A trace is assembled whole each time that it grows, and most of the result is then already stored.
        self._already_stored: set[int] = set()

    @property
    def rules(self) -> list[Rule]:
        return [ASSEMBLY]

    def _assemble(self, look: Look, new: str, also: Iterable[str] = ()) -> dict[str, tuple[Trace, Assembled]]:
        traces = read_traces(self.database, new, list(also), look.moment.now - self.policy.label_window)
        return {key: (trace, assemble(key.split(":")[1], trace.notes)) for key, trace in traces.items()}

    def _store(self, events: list[Fields], look: Look) -> None:
        texts = [text for text in map(to_json, events) if hash(text) not in self._already_stored]
        if not texts:
            return
        batch = validate(texts)
        if batch.rejected:
            log.warning("%d events from spans were rejected: %s", len(batch.rejected), batch.rejected[0].reason)
        self._now = look.moment.now
        self._writer.write(batch.events)
        self.stored = True
        if len(self._already_stored) > MAX_REMEMBERED:
            self._already_stored.clear()
        self._already_stored.update(map(hash, texts))


class UrgentTraces(_Assembler):
    """Takes only traces that may hold a blocker, so that it never waits behind the others."""

    name = "urgent-traces"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        # Traces with such an event whose run is still to come, oldest first.
        self._followed: dict[str, None] = {}

    def look(self, look: Look) -> list[Finding]:
        self.stored = False
        if not (look.moment.live and look.new.size):
            return []
        new = f"({look.new.sql} AND (kind = {literal(URGENT_ROW)} OR {one_of('run_id', self._followed)}))"
        events: list[Fields] = []
        for key, (_, assembled) in self._assemble(look, new).items():
            events += assembled.events + [run.event for run in assembled.runs if "model_version" in run.event]
            self._followed.pop(key, None)
            if assembled.has_orphans:
                self._followed[key] = None
        self._followed = dict.fromkeys(list(self._followed)[-MAX_FOLLOWED:])
        self._store(events, look)
        return []


class AllTraces(_Assembler):
    """Its memo holds the traces with a run that waits for its model, and until when, in Unix seconds."""

    name = "traces"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._last_served = LastServed(database)

    def look(self, look: Look) -> list[Finding]:
        self.stored = False
        if not look.moment.live:
            return []
        held: dict[str, float] = dict(look.memo.get("held", {}))
        for piece in look.new.pieces(ROWS_PER_QUERY):
            self._settle(self._assemble(look, piece.sql), held, look)
        due = (key for key, until in list(held.items()) if until <= look.moment.heard_through.timestamp())
        while keys := list(islice(due, ROWS_PER_QUERY)):
            for key in keys:
                del held[key]
            self._settle(self._assemble(look, "false", keys), held, look)
        if held or look.memo:
            look.memo["held"] = held
        return []

    def _settle(self, traces: dict[str, tuple[Trace, Assembled]], held: dict[str, float], look: Look) -> None:
        """Stores all but the runs that should wait."""
        runs = [(key, trace, run) for key, (trace, assembled) in traces.items() for run in assembled.runs]
        for _, _, run in runs:
            if "model_version" in run.event:
                self._last_served.remember(run.event)
        lacking = {run.event["agent"] for _, _, run in runs if run.lacks_calls}
        wait = waits(self.database, look.book, lacking, self.policy.otel.wait)
        events = [event for _, assembled in traces.values() for event in assembled.events]
        for key in traces:
            held.pop(key, None)
        for key, trace, run in runs:
            if run.lacks_calls and len(held) < MAX_HELD:
                # While Tygel was not listening, nothing could have come.
                since = max(trace.arrived[run.span], look.moment.listening_since.timestamp())
                until = since + wait[run.event["agent"]].total_seconds()
                if until > look.moment.heard_through.timestamp():
                    held[key] = min(until, held.get(key, until))
                    continue
            events.append(self._with_model(run, look))
        self._store(events, look)

    def _with_model(self, run: Run, look: Look) -> Fields:
        if run.unanswered and "model_version" not in run.event:
            return {**run.event, "model_version": self._last_served.model_for(run.event, look.moment.now)}
        return run.event
