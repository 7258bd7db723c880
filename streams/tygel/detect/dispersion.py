"""How much more a pool's rate varies than independent runs would make it."""

import numpy as np

from tygel.detect.timeline import Floats, Memory, Timeline

# Runs that fail together show within minutes, and a rate that wanders only over hours.
SHORT, LONG = 300, 3600
LEAST_PERIODS = {SHORT: 24, LONG: 6}
# A few hours say little, so their estimate is lowered by about one standard error: this over the root of their number.
NOISE = 1.7
# A change that sets in during a period makes two large steps.
OUTLIERS = 2


def dispersion_of(strata: Timeline, pools: Timeline, n: Floats, k: Floats, memory: Memory) -> Floats:
    """For each row, a factor of at least 1 from the periods before it. Times are in seconds."""
    runs, bad = strata.sum_rows(n), strata.sum_rows(k)
    all_runs = strata.sum_before(runs, memory, "runs") + runs
    rate = ((strata.sum_before(bad, memory, "bad") + bad) / np.maximum(all_runs, 1e-9))[strata.point_of_row]
    # The variance is taken from the bad runs themselves, since it rises with the rate.
    counts = {"size": n, "excess": k - n * rate, "variance": k * (1 - rate)}
    so_far = {name: pools.sum_before(pools.sum_rows(values), memory, name) for name, values in counts.items()}
    short, _ = _between_periods(pools, so_far, SHORT, memory.part(SHORT))
    long, hours = _between_periods(pools, so_far, LONG, memory.part(LONG))
    dispersion: Floats = np.maximum(short, long - NOISE / np.sqrt(np.maximum(hours, 1)))
    return dispersion[pools.point_of_row]


def _between_periods(pools: Timeline, so_far: dict[str, Floats], seconds: int, memory: Memory) -> tuple[Floats, Floats]:
    """At each point: the factor, and on how many periods it rests.

    It compares each period with the one before (von Neumann's estimate) and cuts the largest steps down to the next,
    so a regression that sets in does not pass for noise and hide itself.
    """
    period = (pools.time // seconds).astype(np.float64)
    opens = period != pools.previous(period, memory, "period", fill=-1)
    periods = pools.only(opens)
    last = {name: sums[opens] - periods.previous(sums[opens], memory, name) for name, sums in so_far.items()}
    size, divisor = last["size"], np.maximum(last["size"], 1e-6)
    excess, variance = last["excess"] / divisor, last["variance"] / divisor**2

    earlier_size = periods.previous(size, memory, "earlier size")
    weight = size * earlier_size / np.maximum(size + earlier_size, 1e-6)
    step = weight * (excess - periods.previous(excess, memory, "earlier excess")) ** 2
    expected = weight * (variance + periods.previous(variance, memory, "earlier variance"))

    def in_all(values: Floats, name: str) -> Floats:
        return periods.sum_before(values, memory, name) + values

    largest, rest = [], step
    for rank in range(OUTLIERS + 1):
        largest.append(-periods.least_so_far(-rest, memory, f"largest {rank}", fill=0))
        rest = np.minimum(rest, periods.previous(largest[-1], memory, f"largest {rank} before"))
    cut = sum(outlier - largest[-1] for outlier in largest[:-1])
    ratio = (in_all(step, "steps") - cut) / np.maximum(in_all(expected, "expected steps"), 1e-3)
    count = in_all((size > 0).astype(np.float64), "periods")
    factor = np.where(count >= LEAST_PERIODS[seconds], np.maximum(ratio, 1), 1)
    return pools.latest(opens, factor, memory, "factor", fill=1), pools.latest(opens, count, memory, "count", fill=0)
