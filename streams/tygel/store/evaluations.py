"""Evaluation results. A case has failed if any attempt at it has, and is invalid if no attempt gave a result."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from tygel.autonomy.scope import Scope, describe
from tygel.clock import EPOCH
from tygel.events.types import CONFIGURATION_KEYS, UNREPORTED, VERSION_KEYS
from tygel.store.cursor import Span
from tygel.store.database import Database
from tygel.store.progress import unread_by
from tygel.store.sql import literal, within

# The watch that copies them.
KEEPER = "evaluation"
MOST_NAMED = 20
_DEFAULTS = {**UNREPORTED, "dimension": "unspecified"}

_RESULT = (*CONFIGURATION_KEYS, "suite", "suite_revision", "dimension")
_COLUMNS = (*_RESULT, "tenant", "slice", "case", "attempt", "judge", "id", "result", "time", "arrived")


class Result(BaseModel, frozen=True):
    """One configuration on one dimension of one revision of a suite."""

    configuration: dict[str, str]
    suite: str
    suite_revision: str
    dimension: str
    # None for all slices together.
    slice: str | None = None
    passed: int
    failed: int
    invalid: int
    attempts: int
    failed_attempts: int
    invalid_attempts: int
    # Of the valid attempts at any one case.
    fewest_attempts: int
    failed_cases: list[str]
    invalid_cases: list[str]
    # Equal for two results that are on the same valid cases.
    population: str
    first_time: datetime
    last_time: datetime
    # When the first case failed, and when Tygel last heard of a failure that it had not heard of before.
    failed_at: datetime | None
    failure_arrived: datetime | None

    def __hash__(self) -> int:
        return hash((*self.configuration.values(), self.suite, self.suite_revision, self.dimension, self.attempts))

    @property
    def cases(self) -> int:
        return self.passed + self.failed

    @property
    def name(self) -> str:
        return f"{self.dimension} in {self.suite}@{self.suite_revision} for {describe(self.configuration)}"

    @property
    def sql(self) -> str:
        keys = {"suite": self.suite, "suite_revision": self.suite_revision, "dimension": self.dimension}
        return within({**self.configuration, **keys})


class Evaluations:
    """With `unkept`, it also reads those that the judge has not copied from `events` yet."""

    def __init__(self, database: Database, unkept: bool = True) -> None:
        self._database = database
        kept = f"SELECT {_listed(_COLUMNS)} FROM evaluations"
        self._source = f"({kept} UNION ALL {_from_events(unread_by(database, KEEPER).sql)})" if unkept else f"({kept})"

    def keep(self, new: Span) -> set[str]:
        """Copies these events' evaluations to their own table. Returns the agents that had any."""
        found = self._database.rows(f"SELECT DISTINCT agent FROM events WHERE {new.sql} AND type = 'evaluation'")
        if found:
            self._database.run(f"INSERT INTO evaluations ({_listed(_COLUMNS)}) {_from_events(new.sql)}")
        return {row["agent"] for row in found}

    def results(self, where: str, *, by_slice: bool = False, rerun_until: datetime = EPOCH) -> list[Result]:
        """Oldest first. A failure that arrived by `rerun_until` gives way to a later pass of the same attempt.

        `where` may use the table's columns, with `heard` for when an attempt first arrived.
        """
        keys = _listed((*_RESULT, "slice") if by_slice else _RESULT)
        rows = self._database.rows(
            f"""SELECT {keys}, countIf(verdict = 'pass') AS passed, countIf(verdict = 'fail') AS failed,
                countIf(verdict = 'invalid') AS invalid, sum(passes + fails + voids) AS attempts,
                sum(fails) AS failed_attempts, sum(voids) AS invalid_attempts,
                minIf(passes + fails, verdict != 'invalid') AS fewest_attempts,
                groupArraySortedIf({MOST_NAMED})(`case`, verdict = 'fail') AS failed_cases,
                groupArraySortedIf({MOST_NAMED})(`case`, verdict = 'invalid') AS invalid_cases,
                lower(hex(groupBitXorIf(cityHash64(`case`), verdict != 'invalid'))) AS population,
                min(first) AS first_time, max(last) AS last_time,
                min(first_fail) AS failed_at, max(fail_heard) AS failure_arrived
            FROM ({self._cases(keys, where, rerun_until)}) GROUP BY {keys} ORDER BY first_time, {keys}"""
        )
        return [Result(configuration={key: row[key] for key in CONFIGURATION_KEYS}, **row) for row in rows]

    def disagreements(self, one: Result, other: Result, where: str = "true") -> tuple[int, int]:
        """Of the cases valid in both: how many only the first failed, and how many only the second.

        `where` narrows the first one's attempts.
        """
        first, second = (self._cases("suite", sql, EPOCH) for sql in (f"{one.sql} AND {where}", other.sql))
        [row] = self._database.rows(
            f"""SELECT countIf(a.verdict = 'fail' AND b.verdict = 'pass') AS only_first,
                countIf(a.verdict = 'pass' AND b.verdict = 'fail') AS only_second
            FROM ({first}) AS a JOIN ({second}) AS b USING `case`"""
        )
        return row["only_first"], row["only_second"]

    def _cases(self, keys: str, where: str, rerun_until: datetime) -> str:
        distinct = _listed(name for name in _COLUMNS if name != "arrived")
        return f"""
            SELECT {keys}, `case`, multiIf(max(stands), 'fail', sum(passed) > 0, 'pass', 'invalid') AS verdict,
                sum(passed) AS passes, sum(failed) AS fails, sum(void) AS voids,
                min(since) AS first, max(until) AS last,
                minIf(failed_since, stands) AS first_fail, maxIf(failure_heard, stands) AS fail_heard
            FROM (
                SELECT {keys}, `case`, countIf(result = 'pass') AS passed, countIf(result = 'fail') AS failed,
                    countIf(result = 'invalid') AS void, min(time) AS since, max(time) AS until,
                    minIfOrNull(time, result = 'fail') AS failed_since,
                    maxIfOrNull(heard, result = 'fail') AS failure_heard,
                    failed > 0 AND (ifNull(failure_heard > {literal(rerun_until)}, false)
                        OR maxIf(heard, result = 'fail') >= maxIf(heard, result = 'pass')
                        OR maxIf((time, heard), result = 'fail') >= maxIf((time, heard), result = 'pass')) AS stands
                FROM (
                    SELECT {distinct}, min(arrived) AS heard FROM {self._source} GROUP BY {distinct}
                    HAVING {where}
                ) GROUP BY {keys}, `case`, attempt, slice, judge
            ) GROUP BY {keys}, `case`"""


def current(results: Iterable[Result]) -> list[Result]:
    """Of results that come oldest first, those on each suite's newest revision.

    A failure on an older one stands until its dimension has been run again.
    """
    results = list(results)
    revisions = dict.fromkeys((result.suite, result.suite_revision) for result in results)
    newest = dict(list(revisions))
    last_run = {(result.suite, result.dimension): result.suite_revision for result in results}
    return [
        result
        for result in results
        if result.suite_revision == newest[result.suite]
        or (result.failed and result.suite_revision == last_run[result.suite, result.dimension])
    ]


def about(scope: Scope) -> str:
    """The evaluations of a scope. They are often run in another environment, and for no tenant in particular."""
    exact = within({key: value for key, value in scope.items() if key in ("agent", *VERSION_KEYS)})
    return f"{exact} AND tenant IN ('', {literal(scope['tenant'])})" if "tenant" in scope else exact


def _from_events(where: str) -> str:
    filled = {name: f"if(events.{name} = '', {literal(value)}, events.{name})" for name, value in _DEFAULTS.items()}
    filled["attempt"] = "ifNull(events.attempt, -1)"
    columns = ", ".join(f"{filled.get(name, f'`{name}`')} AS `{name}`" for name in _COLUMNS)
    return f"SELECT {columns} FROM events WHERE {where} AND type = 'evaluation'"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
