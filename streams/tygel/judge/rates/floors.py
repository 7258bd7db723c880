"""Evidence from before a trigger was closed cannot fire again."""

from datetime import datetime, timedelta

from tygel.autonomy.book import Book
from tygel.autonomy.scope import overlap
from tygel.autonomy.trigger import Trigger
from tygel.detect.timeline import Floats, Memory
from tygel.judge.rates.cells import CellReader
from tygel.policy.rates import RateRule
from tygel.store.sql import literal, within

# A run dated this far past a trigger's evidence is a stray, and says nothing of its sender's clock.
STRAY = timedelta(days=1)
# In seconds. A longer bucket may hold many runs that began before a restoration and were reported after it.
SHORT_BUCKET = 5


class Floors:
    """For each of a rule's series, the time before which its runs are no longer evidence."""

    def __init__(self, rule: RateRule, reader: CellReader, width: int) -> None:
        self._rule, self._width = rule, width
        self._database = reader.database
        self._grouping = reader.grouping(rule.keys)
        self._memory = Memory()
        self._closures_seen = 0
        self._series_seen = 0
        self._times: dict[str, float] = {}

    def of(self, book: Book) -> Floats:
        size, closed = len(self._grouping.scopes), book.closed[:]
        floors = self._memory.array("floor", size)
        for trigger in closed[self._closures_seen if size == self._series_seen else 0 :]:
            for series in self._series_settled_by(trigger):
                if trigger.id not in self._times:
                    self._times[trigger.id] = self._settled_through(trigger)
                floors[series] = max(floors[series], self._times[trigger.id])
        self._closures_seen, self._series_seen = len(closed), size
        return floors

    def _series_settled_by(self, trigger: Trigger) -> list[int]:
        """A restoration also settles the same runs for other rules on that metric, or they would revoke at once."""
        if trigger.status == "restored" and trigger.metric == self._rule.metric:
            alike = self._grouping.by_agent.get(trigger.scope.get("agent"), [])
            return [series for series in alike if overlap(self._grouping.scopes[series], trigger.scope)]
        own = self._grouping.find(trigger.scope) if trigger.rule == self._rule.name else None
        return [] if own is None else [own]

    def _settled_through(self, trigger: Trigger) -> float:
        """Runs that had arrived by then are settled too, though a sender's clock dated them later."""
        closed = trigger.closed_at or trigger.time
        until = datetime.fromisoformat(trigger.evidence["until"]) if "until" in trigger.evidence else trigger.time
        if until <= trigger.time:
            return self._bucket_start_if_clean(trigger, closed)
        latest = until + (closed - trigger.time) + STRAY
        last_run = self._database.value(
            f"""SELECT max(toFloat64(started)) FROM runs WHERE {within(trigger.scope)} AND arrived <= {literal(closed)}
            AND minute BETWEEN {int(closed.timestamp()) - 60} AND {int(latest.timestamp())}"""
        )
        return float(max(closed.timestamp(), last_run + 1))

    def _bucket_start_if_clean(self, trigger: Trigger, closed: datetime) -> float:
        """A second breach may follow a restoration at once, so their bucket counts unless it holds earlier runs."""
        if trigger.status != "restored" or self._width > SHORT_BUCKET:
            return closed.timestamp()
        start = int(closed.timestamp()) // self._width * self._width
        earlier = self._database.value(
            f"""SELECT count() FROM runs WHERE {within(trigger.scope)} AND minute = {start - start % 60}
            AND toUnixTimestamp(started) >= {start} AND arrived <= {literal(closed)}"""
        )
        return closed.timestamp() if earlier else start
