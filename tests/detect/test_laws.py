"""What the pure statistics promise, whatever the counts."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tygel.detect import shiryaev_roberts
from tygel.detect.baseline import baseline_of
from tygel.detect.intervals import confidence_sequence
from tygel.detect.timeline import Memory, Timeline

BUCKETS = 120


def rows(seed):
    """Two agents, each with two tasks for two tenants, and gaps."""
    chance = np.random.default_rng(seed)
    stratum, bucket = np.nonzero(chance.random((8, BUCKETS)) < 0.7)
    n = chance.integers(1, 20, len(stratum))
    return stratum, bucket * 300, n.astype(float), chance.binomial(n, chance.random(8)[stratum] / 3).astype(float)


def bounds(stratum, time, n, k, memory):
    return baseline_of([Timeline.of_rows(stratum // size, time) for size in (4, 2, 1)], n, k, 1, memory).bound


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(5, BUCKETS - 5))
def test_a_baseline_does_not_depend_on_where_the_input_is_cut(seed, cut):
    columns, memory = rows(seed), Memory()
    whole, early = bounds(*columns, Memory()), columns[1] < cut * 300
    for part in (early, ~early):
        np.testing.assert_allclose(bounds(*(column[part] for column in columns), memory), whole[part], rtol=1e-5)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(0, BUCKETS - 1))
def test_a_bound_does_not_rest_on_its_own_bucket_or_a_later_one(seed, cut):
    stratum, time, n, k = rows(seed)
    spoilt = bounds(stratum, time, n, np.where(time >= cut * 300, n, k), Memory())
    np.testing.assert_allclose(spoilt[time <= cut * 300], bounds(stratum, time, n, k, Memory())[time <= cut * 300])


def test_a_slow_regression_cannot_raise_its_own_limit():
    rates = np.concatenate([np.full(144, 0.03), np.linspace(0.03, 0.12, 2000)])
    k, n = np.random.default_rng(1).binomial(30, rates).astype(float), np.full(len(rates), 30.0)
    assert bounds(np.zeros(len(n), dtype=np.int64), np.arange(len(n)) * 300, n, k, Memory())[-1] < 0.05


def test_wealth_follows_its_recursion_and_stays_finite():
    chance = np.random.default_rng(2)
    growth, stake, first = chance.lognormal(0, 1, (700, 3)), chance.random(700), np.arange(700) % 300 == 0
    wealth, expected = np.zeros(3), []
    for at in range(700):
        expected.append(wealth := (np.where(first[at], 1, wealth) + stake[at]) * growth[at])
    np.testing.assert_allclose(shiryaev_roberts.wealth_after(growth, stake, first, np.ones((3, 3))), expected)
    assert np.isfinite(shiryaev_roberts.wealth_after(growth * 1e6, stake, first, np.ones((3, 3)))).all()


def test_an_interval_holds_the_rate_at_every_look_at_once():
    looks = np.array([5, 10, 20, 40, 80, 160, 320, 640, 1280])
    paths = np.cumsum(np.random.default_rng(3).random((200, looks[-1])) < 0.1, axis=1)[:, looks - 1]
    intervals = np.array(
        [[confidence_sequence(k, n, 0.05) for k, n in zip(path, looks, strict=True)] for path in paths]
    )
    assert ((intervals[..., 0] > 0.1) | (intervals[..., 1] < 0.1)).any(axis=1).mean() <= 0.05
    assert np.ptp(intervals[:, -1], axis=1).max() < 0.08
