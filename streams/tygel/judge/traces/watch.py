"""Stores the events that traces add up to. Storing one twice does no harm, so a crash or a second judge cannot."""

import logging
from collections.abc import Collection
from itertools import islice

from pydantic_core import to_json

from tygel.clock import EPOCH
from tygel.events.spans import SPAN_ROW, URGENT_ROW, Fields, trace_of
from tygel.events.validate import validate
from tygel.judge.health import HEALTH
from tygel.judge.traces.assembly import Assembled, Run, assemble
from tygel.judge.traces.patience import Patience, seconds_before_guessing
from tygel.judge.traces.served import LastServed
from tygel.judge.traces.stored import read_traces
from tygel.judge.watch import Finding, Look, Watch
from tygel.policy.model import Policy
from tygel.policy.rule import Rule
from tygel.store.database import Database
from tygel.store.sql import literal, one_of
from tygel.store.writer import Writer

log = logging.getLogger(__name__)

# Names this work in the alert that is raised if it fails.
ASSEMBLY = Rule(name="trace-assembly", kind=HEALTH)
ROWS_PER_QUERY = 10_000
MAX_HELD = 50_000
MAX_FOLLOWED = 1_000
MAX_REMEMBERED = 200_000

Held = dict[str, float]
"""For traces of which something waits: until when, in Unix seconds."""


class _Assembler(Watch):
    stores_events = True

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._now = EPOCH
        self._writer = Writer(database, lambda: self._now)
        self._last_served = LastServed(database)
        # A trace is assembled whole each time that it grows, and most of the result is then already stored.
        self._already_stored: set[int] = set()

    @property
    def rules(self) -> list[Rule]:
        return [ASSEMBLY]

    def _settle(self, look: Look, new: str, due: Collection[str], held: Held) -> dict[str, Assembled]:
        """Stores all that need not wait, of the traces that have a `new` row or are `due`."""
        traces = read_traces(self.database, new, due, look.moment.now - self.policy.label_window)
        assemblies = {key: assemble(trace_of(key), trace.notes) for key, trace in traces.items()}
        runs = [(key, run) for key, assembled in assemblies.items() for run in assembled.runs]
        patience = Patience(self.database, look, {run.event["agent"] for _, run in runs}, self.policy.otel.wait)
        for key in (*due, *traces):
            held.pop(key, None)

        def waits(key: str, note: str, seconds: float) -> bool:
            # Long waits must leave room for runs, which would otherwise be judged half assembled.
            room = MAX_HELD if seconds <= self.policy.otel.wait.total_seconds() else MAX_HELD // 5
            if not seconds or (len(held) >= room and key not in held):
                return False
            # While Tygel was not listening, nothing could have come.
            until = max(traces[key].arrived[note], look.moment.listening_since.timestamp()) + seconds
            if until <= look.moment.heard_through.timestamp():
                return False
            held[key] = min(until, held.get(key, until))
            return True

        ready = [run for key, run in runs if not waits(key, run.span, patience.seconds_for(run))]
        events = self._with_models(ready, look)
        for key, assembled in assemblies.items():
            events += assembled.events
            for note, event in assembled.guessed:
                if not waits(key, note, seconds_before_guessing(event, self.policy)):
                    events.append(event)
        self._store(events, look)
        return assemblies

    def _with_models(self, runs: list[Run], look: Look) -> list[Fields]:
        for run in runs:
            if "model_version" in run.event:
                self._last_served.remember(run.event)
        for run in runs:
            if run.unanswered and "model_version" not in run.event:
                run.event["model_version"] = self._last_served.model_for(run.event, look.moment.now)
        return [run.event for run in runs]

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
    """Takes only traces that may hold a blocker, so that it never waits behind the others.

    What it leaves waiting, or forgets in a restart, `AllTraces` stores.
    """

    name = "urgent-traces"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        # Traces with such an event whose run is still to come, oldest first.
        self._followed: list[str] = []

    def look(self, look: Look) -> list[Finding]:
        self.stored = False
        if not (look.moment.live and look.new.may_hold(SPAN_ROW)):
            return []
        new = f"(({look.new.sql}) AND (kind = {literal(URGENT_ROW)} OR {one_of('run_id', self._followed)}))"
        assemblies = self._settle(look, new, (), {})
        followed = [key for key in self._followed if key not in assemblies]
        self._followed = (followed + [key for key in assemblies if assemblies[key].has_orphans])[-MAX_FOLLOWED:]
        return []


class AllTraces(_Assembler):
    """Its memo is what it holds."""

    name = "traces"

    def look(self, look: Look) -> list[Finding]:
        self.stored = False
        if not look.moment.live:
            return []
        held: Held = dict(look.memo.get("held", {}))
        for piece in look.new.pieces(ROWS_PER_QUERY) if look.new.may_hold(SPAN_ROW) else ():
            self._settle(look, piece.sql, (), held)
        due = iter([key for key, until in held.items() if until <= look.moment.heard_through.timestamp()])
        while keys := list(islice(due, ROWS_PER_QUERY)):
            self._settle(look, "false", keys, held)
        if held or look.memo:
            look.memo["held"] = held
        return []
