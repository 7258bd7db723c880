"""Finds, for each agent, the tightest round limits that its traffic has stayed within."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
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
# A limit rule alarms at a log likelihood ratio of about 15. Only some lengths of spell are tried, hence the margin.
MOST_EVIDENCE = 8
# The numbers of bad runs for which the shortest spell is found. Fewer than the first cannot set off an alarm.
_SPELLS = sorted({round(4 * 1.2**power) for power in range(70)})


def limits_for(database: Database, book: Book) -> dict[tuple[str, float], list[str]]:
    """The agents for each metric and limit. An agent with too few runs gets none."""
    found = defaultdict(list)
    for metric in LIMITED:
        for row in database.rows(_spells(metric, book)):
            bad, runs = map(np.array, row["spells"].values())
            fitting = (rate for rate in RATES if rate >= HEADROOM * row["usual"])
            if rate := next((rate for rate in fitting if _calm(runs, bad, rate)), None):
                found[metric, rate].append(row["agent"])
    return found


def _spells(metric: str, book: Book) -> str:
    """Each agent's usual rate, and for some numbers of bad runs, the fewest runs in a row that held so many."""
    revoked = any_of(
        within({key: value for key, value in trigger.scope.items() if key in CONFIGURATION_KEYS})
        for trigger in list(book.standing.values())
        if trigger.caps and trigger.metric == metric
    )
    counted = f"NOT {one_of('error_class', LEFT_OUT)}" if metric == "failure" else "true"
    # A run is one number, which sorts by its start, then at random, and is odd if the run was bad.
    run = f"toUInt64(toUnixTimestamp64Micro(started)) * 4096 + run_key % 2048 * 2 + ({METRICS[metric].k})"
    return f"""
        SELECT agent, sum(bad) / sum(runs) AS usual,
            CAST(minMap(ks, fewest), 'Tuple(k Array(UInt64), n Array(Int64))') AS spells
        FROM (
            SELECT any(agent) AS agent, count() AS runs, arraySort(groupArray(toUInt64({run}))) AS in_order,
                arrayFilter((place, run) -> run % 2, arrayEnumerate(in_order), in_order) AS bad_at,
                length(bad_at) AS bad, arrayFilter(k -> k <= bad, {literal(_SPELLS)}) AS ks,
                arrayMap(k -> 1 + arrayMin(arrayMap((first, last) -> last - first,
                    arraySlice(bad_at, 1, bad - k + 1), arraySlice(bad_at, k))), ks) AS fewest
            FROM (SELECT * FROM runs FINAL WHERE {counted} AND NOT {revoked}) GROUP BY configuration_id
        ) GROUP BY agent HAVING sum(runs) >= {MIN_BASELINE_RUNS}"""


def _calm(n: NDArray[np.int64], k: NDArray[np.int64], rate: float) -> bool:
    evidence = rel_entr(k, rate * n) + rel_entr(n - k, (1 - rate) * n)
    return bool(np.all((k <= rate * n) | (evidence <= MOST_EVIDENCE)))
