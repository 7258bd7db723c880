"""A run every ten seconds and half a day of history, under the default rules."""

import pytest

from benchmarks.detection.traffic import HISTORY, HOUR, KINDS, simulate, steady
from tests.support.events import at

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
