"""How long a bucket must wait before it can be believed.

Failures often finish first, so the newest buckets look worse than they are until the slow runs are in.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from tygel.detect.timeline import Flags, Floats, Ints
from tygel.judge.lag import CAUGHT_UP
from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.series import Grouping
from tygel.judge.watch import Moment
from tygel.policy.rule import BY_AGENT
from tygel.store.metrics import Metric
from tygel.store.registry import CONFIGURATIONS, STRATA
from tygel.store.sql import any_of, literal, within

QUANTILE = 0.99
STEPS_PER_DOUBLING = 4
LEAST_WAIT = 1
LOOK_BACK = 8 * 86_400
# Work with fewer runs than this is taken to be as slow as its agent's other work.
KNOWN_RUNS = 50
_SLICE = 300


def waits_for(
    reader: CellReader, metric: Metric, grouping: Grouping, asked: Sequence[tuple[int, int, int]], moment: Moment
) -> Iterator[tuple[float, float]]:
    """For each (series, start and end of its evidence): the seconds to wait, and the sender's present time.

    The wait is as long as slow runs have taken to be known, for the work that has bad runs in the evidence.
    """
    owners = reader.grouping(tuple(key for key in BY_AGENT if key in grouping.keys))
    scopes = [{key: grouping.scopes[series][key] for key in owners.keys} for series, _, _ in asked]
    settled, now = metric.settled_at, moment.heard_through.timestamp()
    delay = f"greatest(1, dateDiff('millisecond', started, {settled}) / 1000)"
    landed_bad = "true" if metric.measure else f"{metric.k} AND {metric.known_at} <= {settled}"
    # Runs are told apart only at the times that matter below, or a whole fleet's would give millions of rows.
    times = (at for *_, end in asked for at in (end - LOOK_BACK, end, max(now, end) // 1 + LOOK_BACK + 1))
    edges = sorted({0, *(max(0, math.ceil(at / _SLICE) * _SLICE) for at in times)})
    cells = reader.query(
        f"""SELECT any({CONFIGURATIONS.bounded_id}) AS configuration, {STRATA.bounded_id} AS stratum,
            roundDown(toInt64(toUnixTimestamp({settled})), CAST({literal(edges)}, 'Array(Int64)')) AS bucket,
            ceil(log2({delay}) * {STEPS_PER_DOUBLING}) AS step, count() AS runs,
            maxIf(toFloat64(started), ifNull({landed_bad}, false)) AS last_bad,
            max(toFloat64(seen_at)) AS last_seen, max(toFloat64(arrived)) AS last_arrived
        FROM runs WHERE minute >= {max(0, min(end for _, _, end in asked) - LOOK_BACK)} AND NOT moved AND NOT timed_out
            AND {any_of(dict.fromkeys(map(within, scopes)))} AND arrived >= {literal(reader.runs.arrived_since)}
        GROUP BY ALL"""
    )
    step, runs, last_bad = cells.numbers("step").astype(np.int64), cells.numbers("runs"), cells.numbers("last_bad")
    last_seen, last_arrived = cells.numbers("last_seen"), cells.numbers("last_arrived")
    for scope, (_, start, end) in zip(scopes, asked, strict=True):
        own = cells.rows_of(reader.strata_within(scope))
        past = own[(cells.bucket[own] < end) & (cells.bucket[own] >= end - LOOK_BACK)]
        # Nothing had finished by the end of the series' very first buckets.
        past = past if len(past) else own
        slowest = _slowest(cells.stratum[past], step[past], runs[past], last_bad[past] >= start) if len(past) else 0
        present = now
        # A sender has got no further than its latest run, plus the time since that arrived: less far than the
        # clock if it is catching up, and further if its own clock is ahead.
        if moment.live and len(heard := own[cells.bucket[own] <= max(now, end) + LOOK_BACK]):
            present = last_seen[heard].max() + max(0, now - last_arrived[heard].max())
            # While intake is behind, every bucket lies ahead of what has been heard, and is only half read.
            is_ahead = end - _SLICE > moment.now.timestamp() and moment.now - moment.heard_through <= CAUGHT_UP
            present = present if is_ahead else min(present, now)
        yield max(LEAST_WAIT, float(np.ceil(2 ** (slowest / STEPS_PER_DOUBLING)))), present


def _slowest(stratum: Ints, step: Ints, runs: Floats, in_evidence: Flags) -> int:
    strata, of_row = np.unique(stratum, return_inverse=True)
    steps = int(step.max()) + 1
    histograms = np.bincount(of_row * steps + step, runs, len(strata) * steps).reshape(-1, steps)
    relevant = histograms[np.unique(of_row[in_evidence])]
    if not len(relevant) or relevant.sum(axis=1).min() < KNOWN_RUNS:
        relevant = np.vstack([relevant[relevant.sum(axis=1) >= KNOWN_RUNS], histograms.sum(axis=0)])
    return int((np.cumsum(relevant, axis=1) < QUANTILE * relevant.sum(axis=1, keepdims=True)).sum(axis=1).max())
