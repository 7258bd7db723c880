"""False alarms at a budget loose enough to count them. Each test then breaks what it depends on, to show its teeth."""

import numpy as np
import pytest

from benchmarks.detection import kernel
from benchmarks.detection.peers import Stream
from tests.support.engine import only
from tests.support.events import at, run
from tygel.detect import baseline, shiryaev_roberts
from tygel.detect.timeline import Timeline

HOUR = 3600
LIMIT = "{name: failing, kind: limit, metric: failure, max_rate: 0.2, revoke_to: shadow}"
DRIFT = "{name: worse, kind: drift, metric: failure, factor: 1}"


def fleet(rates, pace):
    """`rates` has a row for each agent and a column for each of its runs."""
    bad = np.random.default_rng(3).random(rates.shape) < rates
    return [
        run(f"{agent}-{number}", number * pace, "failure" if failed else "success", f"agent-{agent}")
        for (agent, number), failed in np.ndenumerate(bad)
    ]


def allowing(alarms, hours, rule):
    return f"false_alarms_per_year: {alarms * 8760 / hours}\n{only(rule)}"


def test_agents_that_sit_at_their_limit_stay_within_the_budget(triggers_of, monkeypatch):
    events, policy = fleet(np.full((50, 720), 0.2), pace=5), allowing(10, 1, LIMIT)
    # The budget is a bound, but one that is never approached would mean needless delay.
    assert 1 <= len(triggers_of(events, policy)) <= 10
    monkeypatch.setattr(Timeline, "census", lambda line, _: np.ones(len(line.time)))
    assert len(triggers_of(events, policy)) > 10


def test_rates_that_vary_by_the_hour_stay_within_the_budget(triggers_of, monkeypatch):
    hourly = np.random.default_rng(4).uniform(0.02, 0.6, (30, 30))
    events, policy = fleet(np.repeat(hourly, 60, axis=1), pace=60), allowing(6, 18, DRIFT)

    def false_alarms():
        return sum(trigger.time > at(12 * HOUR) for trigger in triggers_of(events, policy))

    assert false_alarms() <= 6
    monkeypatch.setattr(baseline, "dispersion_of", lambda strata, pools, n, k, memory: np.ones(len(n)))
    assert false_alarms() > 6


def test_moments_in_which_everything_fails_stay_within_the_budget(triggers_of, monkeypatch):
    rates = np.full((20, 900), 0.05)
    rates[:, 450:465] = 1
    events, policy = fleet(rates, pace=1 / 3), allowing(0.1, 1 / 12, LIMIT)
    assert not triggers_of(events, policy)
    monkeypatch.setattr(shiryaev_roberts, "CLIP_SHARE", 100)
    assert len(triggers_of(events, policy)) > 10


@pytest.mark.parametrize(
    ("rule", "limit", "pace"),
    [(LIMIT, 0.2, kernel.LIMIT_PACE), (DRIFT, None, kernel.DRIFT_PACE)],
    ids=["limit", "drift"],
)
def test_the_benchmark_measures_what_a_replay_does(triggers_of, rule, limit, pace):
    events = fleet(np.repeat([[0.15, 0.35]], 1500, axis=1), pace)
    first = triggers_of(events, only(rule))[0]
    last_run = next(iter(kernel.alarms(1, Stream(np.array([e["outcome"] == "failure" for e in events]), 1500, limit))))
    assert first.evidence["since"] < first.evidence["until"]
    assert at(last_run * pace) < first.time <= at((last_run + 1) * pace + 1)
