"""Finds, for each agent, the tightest round limits that its traffic has stayed within."""

from collections import defaultdict

from scipy.special import rel_entr

from tygel.autonomy.book import Book
from tygel.detect.baseline import MIN_BASELINE_RUNS
from tygel.events.types import CONFIGURATION_KEYS
from tygel.store.database import Database
from tygel.store.metrics import METRICS
from tygel.store.sql import any_of, literal, one_of, within

LIMITED = ("failure", "override", "refusal")
# A provider's outage says nothing about the agent.
LEFT_OUT = ("provider_unavailable", "rate_limited")
RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)
HEADROOM = 2
# A limit rule alarms at a log likelihood ratio of about 15. A spell can fall across two windows, hence the margin.
MOST_EVIDENCE = 6
# Fewer bad runs than this cannot set off an alarm.
LEAST_BAD = 4
_WINDOW_SECONDS = [20 * 4**power for power in range(9)]


def limits_for(database: Database, book: Book) -> dict[tuple[str, float], list[str]]:
    """The agents for each metric and limit. An agent with too few runs gets none."""
    found = defaultdict(list)
    for metric in LIMITED:
        for row in database.rows(_spells(metric, book)):
            fitting = (rate for rate in RATES if rate >= HEADROOM * row["usual"])
            rate = next((rate for rate in fitting if all(_calm(n, k, rate) for n, k in row["spells"])), None)
            if rate:
                found[metric, rate].append(row["agent"])
    return found


def _spells(metric: str, book: Book) -> str:
    """Each agent's usual rate, and for each number of bad runs that a window has held, the fewest runs in all."""
    revoked = any_of(
        within({key: value for key, value in trigger.scope.items() if key in CONFIGURATION_KEYS})
        for trigger in list(book.standing.values())
        if trigger.caps and trigger.metric == metric
    )
    counted = f"NOT {one_of('error_class', LEFT_OUT)}" if metric == "failure" else "true"
    return f"""
        SELECT agent, sum(all_bad) / sum(all_runs) AS usual, groupArrayIf([fewest, k], k >= {LEAST_BAD}) AS spells
        FROM (
            SELECT agent, k, min(n) AS fewest,
                sumIf(n, width = {_WINDOW_SECONDS[0]}) AS all_runs, sumIf(k, width = {_WINDOW_SECONDS[0]}) AS all_bad
            FROM (
                SELECT agent, width, sum(runs) AS n, sum(bad) AS k FROM (
                    SELECT agent, configuration_id, intDiv(toUnixTimestamp(started), {_WINDOW_SECONDS[0]}) AS cell,
                        count() AS runs, countIf({METRICS[metric].k}) AS bad
                    FROM runs FINAL WHERE {counted} AND NOT {revoked} GROUP BY ALL
                ) ARRAY JOIN {literal(_WINDOW_SECONDS)} AS width
                GROUP BY agent, configuration_id, width, intDiv(cell * {_WINDOW_SECONDS[0]}, width)
            ) GROUP BY agent, k
        ) GROUP BY agent HAVING sum(all_runs) >= {MIN_BASELINE_RUNS}"""


def _calm(n: int, k: int, rate: float) -> bool:
    return k <= rate * n or bool(rel_entr(k, rate * n) + rel_entr(n - k, (1 - rate) * n) <= MOST_EVIDENCE)
