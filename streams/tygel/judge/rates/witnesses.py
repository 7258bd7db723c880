"""How every configuration did while a case's evidence gathered, each against its own agent's day before."""

from functools import cache

from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.runs import Question
from tygel.judge.suspects import Share
from tygel.store.metrics import METRICS

DAY = 86_400
# An agent's own past counts beside the case's usual rate as if that were this many runs.
PRIOR_RUNS = 20


class Witnesses:
    """For one round of alarms, which often ask about the same times."""

    def __init__(self, reader: CellReader, question: Question) -> None:
        self._reader, self._question = reader, question
        self._counts = cache(self._count)

    def of(self, since: int, until: int, time: float, usual: float) -> list[Share]:
        known = self._reader.configurations
        past: dict[tuple[str, str], tuple[float, float]] = {}
        for number, (n, k) in self._counts(max(0, since - DAY), since, time).items():
            owner = (known.keys[number]["agent"], known.keys[number]["environment"])
            runs, bad = past.get(owner, (0, 0))
            past[owner] = (runs + n, bad + k)
        shares = []
        for number, (n, k) in self._counts(since, until, time).items():
            keys = known.keys[number]
            runs, bad = past.get((keys["agent"], keys["environment"]), (0, 0))
            shares.append(
                Share(keys, known.first_seen(number), n, k, n * (bad + PRIOR_RUNS * usual) / (runs + PRIOR_RUNS))
            )
        return shares

    def record(self, since: int, time: float, usual: float, configuration: dict[str, str]) -> Share:
        """Of the day before `since`."""
        known = self._reader.configurations
        number = known.number_of(configuration)
        n, k = self._counts(max(0, since - DAY), since, time).get(number, (0, 0))
        return Share(configuration, known.first_seen(number), n, k, n * usual)

    def _count(self, start: int, end: int, time: float) -> dict[int, tuple[float, float]]:
        question = self._question
        bad = f"{question.bad} AND toFloat64(ifNull({METRICS[question.metric].known_at}, seen_at)) <= {time}"
        where = f"{question.counted} AND toFloat64(started) < {end} AND toFloat64(seen_at) <= {time}"
        runs = self._reader.runs.select(f"weight AS weighed, {bad} AS bad", 1, start, end, where)
        table = self._reader.database.table(
            f"SELECT configuration, sum(weighed) AS n, sumIf(weighed, bad) AS k FROM ({runs}) GROUP BY configuration"
        )
        numbers = self._reader.configurations.numbers(table["configuration"]).tolist()
        rows = zip(numbers, table["n"].to_pylist(), table["k"].to_pylist(), strict=True)
        return {number: (n, k) for number, n, k in rows if number >= 0}
