"""A run every ten seconds and half a day of history, under the default rules."""

import random

import pytest

from benchmarks.detection.traffic import HISTORY, HOUR, KINDS, simulate, steady
from tests.support.events import at, run

ONSET, END = HISTORY + HOUR // 3, HISTORY + 3 * HOUR
# Each is a kind of traffic, and how late its bad runs are labelled.
CASES = {kind.__name__: (kind, 0) for kind in KINDS} | {"late_overrides": (steady, HOUR // 2)}

# Runs that fail together are worth a third as much as evidence, and a tenant with little history is worth none.
SLOWER = ("conversations_fail_together", "many_tenants")


@pytest.fixture(scope="module")
def triggers(triggers_of):
    events = []
    for name, (kind, late_by) in CASES.items():
        traffic = simulate(kind, seed=7, base=0.03, turn=HISTORY, end=END)
        events += traffic.lines(f"{name}-healthy", late_by=late_by)
        events += traffic.lines(f"{name}-worse", ONSET, multiple=5, late_by=late_by)
    return triggers_of(events)


@pytest.mark.parametrize("name", CASES)
def test_a_fivefold_regression_is_revoked_in_time(triggers, name):
    [revoked] = [t for t in triggers if t.caps and t.scope["agent"] == f"{name}-worse"]
    assert at(ONSET) < revoked.time <= at(END if name in SLOWER else ONSET + 90 * 60)
    assert revoked.suspects == []


@pytest.mark.parametrize("name", CASES)
def test_its_healthy_twin_raises_nothing_but_a_change_of_mix(triggers, name):
    assert {t.rule for t in triggers if t.scope.get("agent") == f"{name}-healthy"} <= {"mix-changed"}


def test_a_change_of_mix_has_an_alert_of_its_own(triggers):
    changes = {t.scope["agent"]: t for t in triggers if t.rule == "mix-changed"}
    assert changes["task_mix_reverses-healthy"].evidence["key"] == "task"
    assert changes["task_mix_reverses-healthy"].time <= at(HISTORY + HOUR)
    assert changes["tenant_takes_over-healthy"].evidence["key"] == "tenant"
    assert not {"steady-healthy", "steady-worse", "retry_storm-healthy"} & changes.keys()


def test_a_daily_rhythm_is_no_change_of_mix_after_its_first_day(triggers_of):
    chance, events, now = random.Random(1), [], 0
    while now < 4 * 24 * HOUR:
        by_day = 8 < now / HOUR % 24 < 18
        now += chance.expovariate(1 / (30 if by_day else 90))
        events.append(
            run(f"r{len(events)}", now, task="hard" if chance.random() < (0.1 if by_day else 0.9) else "easy")
        )
    times = [trigger.time for trigger in triggers_of(events)]
    assert times and max(times) < at(24 * HOUR)
