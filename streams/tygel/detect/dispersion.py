"""How much more a pool's rate varies from hour to hour than independent runs would make it."""

import numpy as np

from tygel.detect.timeline import Floats, Memory, Timeline

HOUR = 3600
MIN_HOURS = 6
# A change that sets in during an hour makes two large steps.
OUTLIERS = 2


def dispersion_of(strata: Timeline, pools: Timeline, n: Floats, k: Floats, memory: Memory) -> Floats:
    """For each row, a factor of at least 1 from the hours before it. Times are in seconds.

    It compares each hour with the one before (von Neumann's estimate) and cuts the largest steps down to the next,
    so a regression that sets in does not pass for noise and hide itself.
    """
    runs, bad = strata.sum_rows(n), strata.sum_rows(k)
    all_runs = strata.sum_before(runs, memory, "spread runs") + runs
    rate = ((strata.sum_before(bad, memory, "spread bad") + bad) / np.maximum(all_runs, 1e-9))[strata.point_of_row]

    hour = (pools.time // HOUR).astype(np.float64)
    opens = hour != pools.previous(hour, memory, "hour", fill=-1)
    hours = pools.only(opens)

    def over_last_hour(values: Floats, name: str) -> Floats:
        so_far = pools.sum_before(pools.sum_rows(values), memory, f"{name} so far")[opens]
        difference: Floats = so_far - hours.previous(so_far, memory, f"{name} an hour ago")
        return difference

    size = over_last_hour(n, "size")
    divisor = np.maximum(size, 1e-6)
    excess = over_last_hour(k - n * rate, "excess") / divisor
    variance = over_last_hour(n * rate * (1 - rate), "variance") / divisor**2

    earlier_size = hours.previous(size, memory, "earlier size")
    weight = size * earlier_size / np.maximum(size + earlier_size, 1e-6)
    step = weight * (excess - hours.previous(excess, memory, "earlier excess")) ** 2
    expected = weight * (variance + hours.previous(variance, memory, "earlier variance"))

    def in_all(values: Floats, name: str) -> Floats:
        return hours.sum_before(values, memory, name) + values

    largest, rest = [], step
    for rank in range(OUTLIERS + 1):
        largest.append(-hours.least_so_far(-rest, memory, f"largest {rank}", fill=0))
        rest = np.minimum(rest, hours.previous(largest[-1], memory, f"largest {rank} before"))
    cut = sum(outlier - largest[-1] for outlier in largest[:-1])
    ratio = (in_all(step, "steps") - cut) / np.maximum(in_all(expected, "expected steps"), 1e-6)
    known = in_all((size > 0).astype(np.float64), "hours") >= MIN_HOURS
    dispersion = pools.latest(opens, np.where(known, np.maximum(ratio, 1), 1), memory, "dispersion", fill=1)
    return dispersion[pools.point_of_row]
