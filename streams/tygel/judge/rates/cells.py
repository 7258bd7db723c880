"""Reads counts from ClickHouse: one cell for each configuration, stratum and bucket of start time."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa

from tygel.autonomy.scope import Scope, overlap
from tygel.detect.timeline import Flags, Floats, Ints, Timeline
from tygel.judge.rates.runs import Question, Runs
from tygel.judge.rates.series import Grouping
from tygel.store.database import Database


class Cells:
    """Rows of a query made with `Runs.select`. Rules that group alike share the sorting."""

    def __init__(self, table: pa.Table, configuration: Ints, stratum: Ints, columns: dict[str, str]) -> None:
        """`columns` names the column that counts each condition."""
        self.table, self.configuration, self.stratum, self.columns = table, configuration, stratum, columns
        self.bucket: Ints = table["bucket"].to_numpy()
        self._timelines: dict[Grouping | None, Timeline] = {}

    def __len__(self) -> int:
        return len(self.bucket)

    def where(self, kept: Flags) -> "Cells":
        if kept.all():
            return self
        return Cells(self.table.filter(kept), self.configuration[kept], self.stratum[kept], self.columns)

    def between(self, start: int, end: int) -> "Cells":
        return self.where((self.bucket >= start) & (self.bucket < end))

    def numbers(self, column: str) -> Floats:
        return np.asarray(self.table[column].to_numpy(), dtype=np.float64)

    def texts(self, column: str, rows: Ints) -> list[str]:
        texts: list[str] = self.table[column].take(rows).to_pylist()
        return texts

    def counts(self, question: Question) -> tuple[Floats, Floats]:
        """Weighted n and k."""
        return self.numbers(self.columns[question.counted]), self.numbers(self.columns[_both(question)])

    def rows_of(self, strata: Ints) -> Ints:
        order, sorted_strata = self._by_stratum
        starts, stops = np.searchsorted(sorted_strata, (strata, strata + 1))
        sizes = stops - starts
        rows: Ints = order[np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
        return rows

    @cached_property
    def _by_stratum(self) -> tuple[Ints, Ints]:
        order = np.argsort(self.stratum, kind="stable")
        return order, self.stratum[order]

    def timeline(self, grouping: Grouping | None) -> Timeline:
        """By the grouping's series, or with None by stratum."""
        if grouping not in self._timelines:
            series = grouping.series_of(self.configuration, self.stratum) if grouping else self.stratum
            self._timelines[grouping] = Timeline.of_rows(series, self.bucket)
        return self._timelines[grouping]


class CellReader:
    def __init__(self, database: Database, runs: Runs) -> None:
        self.database = database
        self.runs = runs
        self.configurations = runs.tally.configurations.members
        self.strata = runs.tally.strata.members
        self._groupings: dict[tuple[str, ...], Grouping] = {}

    def grouping(self, keys: tuple[str, ...]) -> Grouping:
        keys = tuple(dict.fromkeys(keys))
        if keys not in self._groupings:
            self._groupings[keys] = Grouping(keys, self.configurations, self.strata)
        return self._groupings[keys]

    def strata_within(self, scope: Scope) -> Ints:
        keys = self.strata.keys
        near = self.strata.by_agent.get(scope["agent"], []) if "agent" in scope else range(len(keys))
        return np.array([stratum for stratum in near if overlap(scope, keys[stratum])], dtype=np.int64)

    def read(
        self, questions: Collection[Question], bucket_seconds: int, start: int, end: int, among: str = "true"
    ) -> Cells:
        asked = [*questions, *(question.outage for question in questions if question.outage)]
        conditions = dict.fromkeys(sql for question in asked for sql in (question.counted, _both(question)))
        columns = {sql: f"count_{number}" for number, sql in enumerate(conditions)}
        sums = ", ".join(f"sumIf(weight, {sql}) AS {name}" for sql, name in columns.items())
        rows = self.runs.select(sums, bucket_seconds, start, end, among)
        return self.query(f"{rows} GROUP BY configuration, stratum, bucket", columns)

    def query(self, sql: str, columns: dict[str, str] | None = None) -> Cells:
        table = self.database.table(sql)
        configuration = self.configurations.numbers(table["configuration"])
        stratum = self.strata.numbers(table["stratum"])
        return Cells(table, configuration, stratum, columns or {}).where((configuration >= 0) & (stratum >= 0))


def _both(question: Question) -> str:
    return f"{question.counted} AND {question.bad}"
