"""The product's limit and drift detectors on one stream, without the store, so that millions of runs are cheap.

A test checks that these alarm in the same buckets as a replay does.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.detection.peers import Detector, Stream
from tygel.detect import drift, shiryaev_roberts
from tygel.detect.baseline import baseline_of
from tygel.detect.timeline import Memory, Timeline
from tygel.judge.rates.reference import Limit

# Seconds between runs. A bucket has to end before it can alarm, and that wait is part of the delay.
LIMIT_PACE, DRIFT_PACE = 2, 10


def alarms(alarms_per_year: float, stream: Stream, drift_bucket: int = drift.BUCKET_SECONDS) -> Iterator[int]:
    """The drift rule has `factor: 1`, since the peers too look for any rise."""
    pace, width = (LIMIT_PACE, Limit.bucket_seconds) if stream.limit else (DRIFT_PACE, drift_bucket)
    bucket = np.arange(len(stream.bad)) * pace // width
    n, k = np.bincount(bucket).astype(float), np.bincount(bucket, stream.bad)
    line, ones = Timeline(np.zeros(len(n), dtype=np.int64), np.arange(len(n)) * width), np.ones(len(n))
    if stream.limit:
        tallies = shiryaev_roberts.Tallies(n, k, ones * stream.limit, ones, ones)
    else:
        baseline = baseline_of([line] * 3, n, k, alarms_per_year, Memory())
        tallies = drift.tallies_of(line, drift.Judged.of(n, k, baseline, factor=1, pooled=False, kept=True))
    odds = shiryaev_roberts.ANY_CHANGE
    unit, stake = shiryaev_roberts.stakes_of(line, alarms_per_year, width, Memory())
    growth, through, start = shiryaev_roberts.growth_of(tallies, unit, odds), np.cumsum(n), 0
    while start < len(n):
        first = line.first[: len(n) - start]
        wealth = shiryaev_roberts.wealth_after(growth[start:], stake[start:], first, np.zeros((1, len(odds))))
        if not len(crossed := np.flatnonzero(shiryaev_roberts.mean_of(wealth, odds) >= 1)):
            return
        start += int(crossed[0]) + 1
        yield int(through[start - 1]) - 1


TYGEL = Detector("Tygel", alarms, 300_000, 0.3)
# For traffic that has no bursts to outlast.
QUICK_TYGEL = Detector("Tygel with `bucket: 1m`", partial(alarms, drift_bucket=60), 300_000, 0.3)
