"""Every metric can drift, and a trigger says what it saw."""

import random
from datetime import datetime

import pytest

from tests.support.engine import only
from tests.support.events import at, event, run, traffic
from tygel.store.metrics import METRICS

HOUR = 3600
FIELDS = {"latency": "duration_ms", "cost": "cost_usd", "tokens": "tokens"}
OUTCOMES = {"failure": "failure", "abstention": "abstained", "escalation": "escalated", "unknown_outcome": "unknown"}


def one_run(metric, agent, when, bad, size):
    id, size = f"{agent}-{when}", size * (10 if bad else 1)
    fields = {"verified": not bad} if metric == "unverified" else {FIELDS[metric]: size} if metric in FIELDS else {}
    labels = {
        "override": [("override", {})] * bad,
        "refusal": [("refusal", {"kind": "policy"})] * bad,
        "injection": [("injection", {"result": "blocked" if bad else "no_match"})],
        "attack_success": [("injection", {"result": "succeeded" if bad else "blocked"})],
        "unscanned": [("injection", {"result": "no_match"})] * (not bad),
        "decision_time": [("override", {"decision_ms": size})],
    }.get(metric, [])
    outcome = OUTCOMES.get(metric, "success") if bad else "success"
    return [run(id, when, outcome, agent, **fields), *(event(type, when, run_id=id, **more) for type, more in labels)]


@pytest.fixture(scope="module")
def triggers(triggers_of):
    chance, events = random.Random(1), []
    for metric in METRICS:
        for agent, later in ((metric, 0.6), (f"{metric}-twin", 0.03)):
            for when in range(0, 4 * HOUR, 20):
                bad = chance.random() < (later if when >= 3 * HOUR else 0.03)
                events += one_run(metric, agent, when, bad, chance.randrange(100, 300))
    rules = (f"{{name: {m}, kind: drift, metric: {m}, match: {{agent: [{m}, {m}-twin]}}}}" for m in METRICS)
    slow = "{name: slow, kind: limit, metric: latency, threshold: 900, max_rate: 0.1}"
    return triggers_of(events, only(*rules, slow))


@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_drifts_and_its_twin_does_not(triggers, metric):
    [trigger] = [t for t in triggers if t.rule == metric]
    assert (trigger.scope["agent"], trigger.metric) == (metric, metric)
    assert at(3 * HOUR) < trigger.time < at(4 * HOUR)
    assert trigger.evidence["interval"][0] < 0.65 < trigger.evidence["interval"][1] + 0.05


def test_a_measure_can_have_a_threshold_of_its_own(triggers):
    assert [t.scope["agent"] for t in triggers if t.rule == "slow"] == ["latency"]


def test_evidence_names_the_onset_the_slice_the_errors_and_some_runs(triggers_of):
    broken = traffic(3 * HOUR, 4 * HOUR, 20, 0.5, task="refund", error_class="schema_violation")
    events = traffic(0, 3 * HOUR, 20, 0.03, task="refund") + traffic(0, 4 * HOUR, 20, 0.03, seed=1, task="reply")
    [trigger] = triggers_of(events + broken, only("{name: worse, kind: drift, metric: failure}"))
    evidence = trigger.evidence
    since, until = (datetime.fromisoformat(evidence[key]) for key in ("since", "until"))
    counted = [e for e in events + broken if since <= datetime.fromisoformat(e["time"]) < until]
    failed = {e["run_id"] for e in counted if e["outcome"] == "failure"}
    assert abs((since - at(3 * HOUR)).total_seconds()) <= 300
    assert (evidence["n"], evidence["k"]) == (len(counted), len(failed))
    assert len(evidence["run_ids"]) == 5 and set(evidence["run_ids"]) <= failed
    assert (evidence["slices"][0]["key"], evidence["slices"][0]["value"]) == ("task", "refund")
    assert list(evidence["error_classes"]) == ["schema_violation"]
    assert evidence["reference"] < evidence["healthy"] < evidence["interval"][0] < evidence["rate"]


def test_a_baseline_with_no_failures_is_quiet_until_there_are_some(triggers_of):
    def release(agent, runs, every_nth):
        new = traffic(runs, 2 * runs, 1, 0, agent=agent, prompt_version="p-2")
        new[::every_nth] = [e | {"outcome": "failure"} if every_nth > 1 else e for e in new[::every_nth]]
        return traffic(0, runs, 1, 0, agent=agent, prompt_version="p-1") + new

    few = [run("one", 0, "failure", "few"), run("two", 1, agent="few"), run("three", 2, agent="few")]
    rules = ("{name: worse, kind: drift, metric: failure}", "{name: high, kind: limit, metric: failure, max_rate: 0.2}")
    [trigger] = triggers_of(release("small", 50, 1) + release("large", 2000, 10) + few, only(*rules))
    assert (trigger.scope["agent"], trigger.evidence["reference"]) == ("large", 0)
