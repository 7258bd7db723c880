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
_UNPACKED = ", ".join(f"arrayMap(run -> bitAnd(bitShiftRight(run, {2 * n}), 3), in_order)" for n in range(len(LIMITED)))


def limits_for(database: Database, book: Book) -> dict[tuple[str, float], list[str]]:
    """The agents for each metric and limit. An agent with too few runs gets none."""
    found = defaultdict(list)
    for row in database.rows(_spells(book)):
        bad, runs = map(np.array, row["spells"].values())
        fitting = (rate for rate in RATES if rate >= HEADROOM * row["usual"])
        if rate := next((rate for rate in fitting if _calm(runs, bad, rate)), None):
            found[row["metric"], rate].append(row["agent"])
    return found


def _spells(book: Book) -> str:
    """By agent and metric: the usual rate, and for some numbers of bad runs, the fewest in a row that held so many.

    To read and sort the runs only once, each is one number. It sorts by the run's start and then at random, and ends in
    two bits for each metric: 0 if the run does not count, 1 if it is good, and 2 if it is bad.
    """
    marks = " + ".join(
        f"{4**number} * {_counts(metric, book)} * (1 + ({METRICS[metric].k}))" for number, metric in enumerate(LIMITED)
    )
    run = (
        f"toUInt64(toUnixTimestamp64Milli(started)) * {2**20} + bitAnd(run_key, {2**20 - 4 ** len(LIMITED)}) + {marks}"
    )
    return f"""
        SELECT agent, metric, sum(bad) / sum(runs) AS usual,
            CAST(minMap(ks, fewest), 'Tuple(k Array(UInt64), n Array(Int64))') AS spells
        FROM (
            SELECT owner AS agent, metric, arrayFilter(mark -> mark != 0, marks) AS counted, length(counted) AS runs,
                arrayFilter((place, mark) -> mark = 2, arrayEnumerate(counted), counted) AS bad_at,
                length(bad_at) AS bad, arrayFilter(k -> k <= bad, {literal(_SPELLS)}) AS ks,
                arrayMap(k -> 1 + arrayMin(arrayMap((first, last) -> last - first,
                    arraySlice(bad_at, 1, bad - k + 1), arraySlice(bad_at, k))), ks) AS fewest
            FROM (
                SELECT any(agent) AS owner,
                    arrayMap(run -> toUInt8(run % 256), arraySort(groupArray(toUInt64({run})))) AS in_order
                FROM runs FINAL GROUP BY configuration_id)
            ARRAY JOIN {literal(LIMITED)} AS metric, [{_UNPACKED}] AS marks
        ) GROUP BY agent, metric HAVING sum(runs) >= {MIN_BASELINE_RUNS}"""


def _counts(metric: str, book: Book) -> str:
    """Whether a run says anything of what is usual."""
    revoked = any_of(
        within({key: value for key, value in trigger.scope.items() if key in CONFIGURATION_KEYS})
        for trigger in list(book.standing.values())
        if trigger.caps and trigger.metric == metric
    )
    outage = one_of("error_class", LEFT_OUT) if metric == "failure" else "false"
    return f"(NOT {any_of([revoked, outage])})"


def _calm(n: NDArray[np.int64], k: NDArray[np.int64], rate: float) -> bool:
    evidence = rel_entr(k, rate * n) + rel_entr(n - k, (1 - rate) * n)
    return bool(np.all((k <= rate * n) | (evidence <= MOST_EVIDENCE)))
