"""What rules work out from one stretch of cells. Those that ask the same question share the work."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from tygel.detect.baseline import Baseline, baseline_of
from tygel.detect.bursts import outages
from tygel.detect.timeline import Flags, Floats, Ints, Memory, Timeline
from tygel.events.types import CONFIGURATION_KEYS
from tygel.judge.rates.caps import RAISED_BY_REVIEW, Spell, under_cap
from tygel.judge.rates.cells import CellReader, Cells
from tygel.judge.rates.runs import Question
from tygel.policy.rule import BY_AGENT

T = TypeVar("T")
# A provider's outage shows among all agents, or among those that one model serves.
OUTAGE_GROUPS = (("environment",), ("environment", "model_version"))


class Sheet:
    """A result continues from its own part of `memory`, so whatever is asked of one sheet must be asked of all."""

    def __init__(
        self, cells: Cells, width: int, reader: CellReader, spells: frozenset[Spell], budget: float, memory: Memory
    ) -> None:
        self.cells, self.width, self.reader, self.spells = cells, width, reader, spells
        self._budget, self._memory = budget, memory
        self._results: dict[Hashable, Any] = {}

    def once(self, key: Hashable, work: Callable[[Memory], T]) -> T:
        if key not in self._results:
            self._results[key] = work(self._memory.part(key))
        result: T = self._results[key]
        return result

    def timeline(self, *keys: str) -> Timeline:
        return self.cells.timeline(self.reader.grouping(keys))

    def counts(self, question: Question) -> tuple[Floats, Floats]:
        def count(_: Memory) -> tuple[Floats, Floats]:
            n, k = self.cells.counts(question)
            free = self.free(self.cells, question)
            return n * free, k * free

        return self.once(("counts", question), count)

    def free(self, cells: Cells, question: Question) -> Flags:
        """The rows that no cap has a hand in."""
        return ~under_cap(cells, self.width, self.spells if question.metric in RAISED_BY_REVIEW else (), self.reader)

    def baseline(self, question: Question) -> Baseline:
        return self._baseline(question)[0]

    def baseline_at(self, question: Question, strata: Ints, bucket: int) -> Floats:
        """For each of these strata: its bound, usual rate and pool's runs, as of its last bucket by then."""
        baseline, before = self._baseline(question)
        rows = self.cells.rows_of(strata)
        rows = rows[self.cells.bucket[rows] <= bucket]
        rows = rows[np.argsort(self.cells.bucket[rows], kind="stable")]
        known = before[strata]
        known[np.searchsorted(strata, self.cells.stratum[rows])] = _summary(baseline, rows)
        return known

    def outages(self, question: Question) -> Flags:
        def find(memory: Memory) -> Flags:
            (n, k), baseline = self.counts(question), self.baseline(question)
            known = baseline.bound < 1
            groups = [(self.timeline(*keys), self.timeline(*keys, *BY_AGENT)) for keys in OUTAGE_GROUPS]
            excess = (k - n * baseline.usual) * known
            return outages(self.timeline(*CONFIGURATION_KEYS), groups, n * known, excess, memory)

        return self.once(("outages", question), find)

    def births(self) -> Floats:
        """For each configuration, its first bucket."""

        def note(memory: Memory) -> Floats:
            births = memory.array("birth", len(self.reader.configurations.ids), np.inf)
            np.minimum.at(births, self.cells.configuration, self.cells.bucket.astype(np.float64))
            return births

        return self.once("births", note)

    def _baseline(self, question: Question) -> tuple[Baseline, Floats]:
        def learn(memory: Memory) -> tuple[Baseline, Floats]:
            strata = self.cells.timeline(None)
            levels = [self.timeline(*BY_AGENT), self.timeline(*BY_AGENT, "task"), strata]
            baseline = baseline_of(levels, *self.counts(question), self._budget, memory)
            latest = memory.array("latest", len(self.reader.strata.ids), fill=1, width=3)
            before = latest.copy()
            latest[strata.present] = _summary(baseline, strata.row_of_point[strata.ends])
            return baseline, before

        return self.once(("baseline", question), learn)


def _summary(baseline: Baseline, rows: Ints) -> Floats:
    return np.column_stack((baseline.bound[rows], baseline.usual[rows], baseline.pool_runs[rows]))
