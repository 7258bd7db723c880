"""How long a bucket must wait before it can be believed.

Failures often finish first, so the newest buckets look worse than they are until the slow runs are in.
"""

from collections.abc import Sequence

import numpy as np

from tygel.judge.rates.cells import CellReader
from tygel.judge.rates.series import Grouping
from tygel.judge.watch import Moment
from tygel.store.metrics import Metric
from tygel.store.registry import CONFIGURATIONS, STRATA
from tygel.store.sql import any_of, literal, within

QUANTILE = 0.99
STEPS_PER_DOUBLING = 4
LEAST_WAIT = 1
LOOK_BACK = 8 * 86_400
_SLICE = 300


def waits_for(
    reader: CellReader, metric: Metric, grouping: Grouping, alarms: Sequence[tuple[int, int, set[int]]], moment: Moment
) -> list[tuple[float, float]]:
    """For each (series, bucket's end, strata in its evidence): the seconds to wait, and the sender's present time.

    The wait is as long as slow runs have taken to be known, for the agent or for any of those strata.
    A sender that is catching up has got no further than its latest run, plus the time since that arrived.
    """
    owners = [
        {k: v for k, v in grouping.scopes[series].items() if k in ("agent", "environment")} for series, _, _ in alarms
    ]
    distinct = [dict(owner) for owner in {tuple(owner.items()) for owner in owners}]
    now = moment.heard_through.timestamp()
    delay = f"greatest(1, dateDiff('millisecond', started, {metric.settled_at}) / 1000)"
    cells = reader.query(
        f"""SELECT {CONFIGURATIONS.bounded_id} AS configuration, {STRATA.bounded_id} AS stratum,
            intDiv(toInt64(toUnixTimestamp({metric.settled_at})), {_SLICE}) * {_SLICE} AS bucket,
            ceil(log2({delay}) * {STEPS_PER_DOUBLING}) AS step, count() AS runs,
            max(toFloat64(seen_at)) AS last_seen, max(toFloat64(arrived)) AS last_arrived
        FROM runs WHERE minute >= {max(0, min(end for _, end, _ in alarms) - LOOK_BACK)} AND NOT moved AND NOT timed_out
            AND {any_of(map(within, distinct))} AND arrived >= {literal(reader.runs.arrived_since)}
        GROUP BY ALL"""
    )
    step, runs = cells.numbers("step").astype(np.int64), cells.numbers("runs")
    last_seen, last_arrived = cells.numbers("last_seen"), cells.numbers("last_arrived")
    owner_grouping = reader.grouping(tuple(owners[0]))
    owner_of_row = owner_grouping.series_of(cells.configuration, cells.stratum)

    answers = []
    for owner, (_, end, strata) in zip(owners, alarms, strict=True):
        own = np.flatnonzero(owner_of_row == owner_grouping.find(owner))
        past = own[(cells.bucket[own] < end) & (cells.bucket[own] >= end - LOOK_BACK)]
        # Nothing had finished by the end of the series' very first buckets.
        past = past if len(past) else own
        groups = [past, *(past[cells.stratum[past] == stratum] for stratum in strata)]
        shares = (np.cumsum(np.bincount(step[rows], runs[rows])) / runs[rows].sum() for rows in groups if len(rows))
        slowest = max((int(np.searchsorted(share, QUANTILE)) for share in shares), default=0)
        present = now
        if moment.live and len(own):
            present = min(now, last_seen[own].max() + max(0, now - last_arrived[own].max()))
        answers.append((max(LEAST_WAIT, float(np.ceil(2 ** (slowest / STEPS_PER_DOUBLING)))), present))
    return answers
