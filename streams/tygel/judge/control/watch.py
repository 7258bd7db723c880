"""Judges the `control` rules."""

from datetime import datetime, timedelta
from typing import ClassVar

from pydantic import BaseModel

from tygel.clock import EPOCH
from tygel.judge.control.breaches import failed_checks, rubber_stamping
from tygel.judge.control.catalog import is_control_event
from tygel.judge.control.chains import link_chains
from tygel.judge.control.facts import write_facts
from tygel.judge.control.history import History
from tygel.judge.control.standing import add_standing
from tygel.judge.watch import Finding, Look, Watch
from tygel.policy.control import RUBBER_STAMPING, ControlRule
from tygel.policy.model import Policy
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.sql import literal

EVENTS_PER_BATCH = 500_000
# A batch costs much the same however small, so under steady traffic events share one.
PACE = timedelta(seconds=5)
# While intake is behind, nothing leaves its grace. Past this many waiting spans, the newest takes in further ones.
MAX_WAITING = 100
_AGAINST_CAPS = ("unapproved_write", "acted_while_revoked")


class Waiting(BaseModel, frozen=True):
    """Events in their grace."""

    ranges: tuple[tuple[int, int, int], ...]
    arrived_by: datetime


class ControlWatch(Watch):
    name = "control"

    def __init__(self, database: Database, policy: Policy) -> None:
        super().__init__(database, policy)
        self._history = History(database)
        self._is_control = is_control_event(policy)
        self._judged_at = EPOCH

    @property
    def rules(self) -> list[ControlRule]:
        return self.policy.rules_of(ControlRule)

    def look(self, look: Look) -> list[Finding]:
        waiting = [*map(Waiting.model_validate, look.memo.get("waiting", ())), *self._arrivals(look)]
        if len(waiting) > MAX_WAITING:
            waiting[-2:] = [_joined(waiting[-2:])]
        moment, due = look.moment, len(waiting)
        if moment.live:
            heard = moment.heard_through - self.policy.control.grace
            due = next((index for index, span in enumerate(waiting) if span.arrived_by > heard), due)
            due = 0 if self._judged_at <= moment.now < self._judged_at + PACE else due
        findings = self._judge(_joined(waiting[:due]), look) if due else []
        if waiting:
            look.memo["waiting"] = [span.model_dump(mode="json") for span in waiting[due:]]
        return findings

    def _arrivals(self, look: Look) -> list[Waiting]:
        """Until a fleet has sent a control event, this is the only query. After that, any run may be in a chain."""
        if not look.new.size:
            return []
        relevant = (
            f"type IN ('agent_run', 'refusal') OR {self._is_control}" if "waiting" in look.memo else self._is_control
        )
        latest = self.database.value(f"SELECT maxOrNull(arrived) FROM events WHERE {look.new.sql} AND ({relevant})")
        return [Waiting(ranges=look.new.ranges, arrived_by=latest)] if latest else []

    def _judge(self, due: Waiting, look: Look) -> list[Finding]:
        began = None
        for piece in Span(due.ranges).pieces(EVENTS_PER_BATCH):
            now = self.database.now()
            for batch in link_chains(self.database, piece, self._is_control, now):
                write_facts(self.database, self.policy, batch, due.arrived_by)
                began = began or now
        self._judged_at = look.moment.now
        if not began:
            return []
        settings = self.policy.control
        self._history.catch_up(look.book)
        judged = f"judged_at >= {literal(began)}" if look.moment.live else "true"
        look.memo["reporting"], judged = add_standing(
            self.database, self._history, settings.obey_within, judged, look.memo.get("reporting", {})
        )
        stamping = [rule for rule in self.rules if rule.check == RUBBER_STAMPING]
        later = (RUBBER_STAMPING, *(() if look.moment.live else _AGAINST_CAPS))
        checks = [rule for rule in self.rules if rule.check not in later]
        return [
            *failed_checks(self.database, checks, judged, settings.grace),
            *rubber_stamping(self.database, stamping, judged, settings),
        ]


class _Replayed(Watch):
    """A replay is one look, so a check against caps has to wait until the other rules have put theirs on the ledger."""

    after_triggers = True
    check: ClassVar[str]

    @property
    def rules(self) -> list[ControlRule]:
        return [rule for rule in self.policy.rules_of(ControlRule) if rule.check == self.check]

    def look(self, look: Look) -> list[Finding]:
        if look.moment.live or not self.database.value("SELECT count() FROM control_events"):
            return []
        settings = self.policy.control
        if look.book.caps_on({}):
            history = History(self.database)
            history.catch_up(look.book)
            add_standing(self.database, history, settings.obey_within, "true", {})
        return list(failed_checks(self.database, self.rules, "true", settings.grace))


class ReplayedUnapproved(_Replayed):
    name, check = "control-unapproved", "unapproved_write"


class ReplayedObedience(_Replayed):
    name, check = "control-obedience", "acted_while_revoked"


def _joined(spans: list[Waiting]) -> Waiting:
    """What lies between them has no control events, so taking it in does no harm."""
    ranges: dict[int, tuple[int, int, int]] = {}
    for writer, after, through in (each for span in spans for each in span.ranges):
        ranges[writer] = (writer, ranges[writer][1] if writer in ranges else after, through)
    return Waiting(ranges=tuple(ranges.values()), arrived_by=max(span.arrived_by for span in spans))
