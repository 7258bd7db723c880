"""Evidence from before a trigger was closed cannot fire again."""

from tygel.autonomy.book import Book
from tygel.autonomy.scope import overlap
from tygel.autonomy.trigger import Trigger
from tygel.detect.timeline import Floats, Memory
from tygel.judge.rates.series import Grouping
from tygel.policy.rates import RateRule


class Floors:
    """For each of a rule's series, the time before which its runs are no longer evidence."""

    def __init__(self, rule: RateRule, grouping: Grouping) -> None:
        self._rule = rule
        self._grouping = grouping
        self._memory = Memory()
        self._closures_seen = 0
        self._series_seen = 0

    def of(self, book: Book) -> Floats:
        size, closed = len(self._grouping.scopes), book.closed[:]
        floors = self._memory.array("floor", size)
        for trigger in closed[self._closures_seen if size == self._series_seen else 0 :]:
            for series in self._series_settled_by(trigger):
                floors[series] = max(floors[series], (trigger.closed_at or trigger.time).timestamp())
        self._closures_seen, self._series_seen = len(closed), size
        return floors

    def _series_settled_by(self, trigger: Trigger) -> list[int]:
        """A restoration also settles the same runs for other rules on that metric, or they would revoke at once."""
        if trigger.status == "restored" and trigger.metric == self._rule.metric:
            alike = self._grouping.by_agent.get(trigger.scope.get("agent"), [])
            return [series for series in alike if overlap(self._grouping.scopes[series], trigger.scope)]
        own = self._grouping.find(trigger.scope) if trigger.rule == self._rule.name else None
        return [] if own is None else [own]
