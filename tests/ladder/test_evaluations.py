import numpy as np
import pytest

from tests.ladder.support import RESTORE, evaluation, policy, suite
from tests.support.events import at, run
from tygel.judge.ladder.evaluation import log_evidence

REVOKING = "{name: evals, kind: evaluation, revoke_to: shadow}"
P7, P8 = {"prompt_version": "p-7"}, {"prompt_version": "p-8"}


def test_results_are_given_by_dimension_and_slice_and_one_attack_in_ten_has_worked(new_api):
    api = new_api(policy(REVOKING), now=100)
    attempts = [evaluation(i, "fail" if i == 6 else "pass", "leak", dimension="security", attempt=i) for i in range(10)]
    tasks = [
        evaluation(1, result, f"{slice}-{i}", dimension="task_success", slice=slice)
        for slice, results in {"sv": ["pass", "pass", "fail"], "en": ["pass", "invalid"]}.items()
        for i, result in enumerate(results)
    ]
    api.send(*attempts, *tasks)
    api.look()
    api.send(*attempts)
    security, task = api.read("/v1/evaluations")["evaluations"]
    assert [security[key] for key in ("passed", "failed", "attempts", "blocking")] == [0, 1, 10, True]
    assert [(r["slice"], r["passed"], r["failed"], r["invalid"]) for r in (task, *task["slices"])] == [
        (None, 3, 1, 1),
        ("en", 1, 0, 1),
        ("sv", 2, 1, 0),
    ]
    assert task["pass_rate"] == pytest.approx({"value": 0.75, "low": 0.3006, "high": 0.9544}, abs=1e-4)
    [trigger] = api.triggers
    assert (trigger.time, trigger.evidence["failed_cases"], api.gate(agent="hr")) == (at(6), ["leak"], "shadow")


def test_an_attack_that_worked_is_fixed_only_by_running_it_again(new_api):
    api = new_api(policy(REVOKING), now=30)
    api.send(*(evaluation(i, "fail" if i == 3 else "pass", "leak", dimension="security", attempt=i) for i in range(10)))
    api.send(evaluation(20, dimension="tone", suite_revision="2"))
    api.look(31)
    fix = {"trigger_ids": [api.triggers[0].id], "resolution": "fixed"}
    for when, case, dimension, lack in (
        (40, "other", "tone", "no valid evaluation since covers it"),
        (50, "other", "security", "have been run again"),
    ):
        api.now = at(when)
        api.send(evaluation(when, case=case, dimension=dimension))
        assert lack in api.refused(RESTORE, **fix)
    api.send(evaluation(50, case="leak", dimension="security", attempt=3))
    api.decide(RESTORE, **fix)
    assert api.gate(agent="hr") == "bounded_autonomy"


def test_a_new_revision_rewrites_no_history_and_old_failures_do_not_fire_again(new_api):
    api = new_api(policy(REVOKING), now=10)
    api.send(evaluation(1, "fail", dimension="security"))
    api.look()
    api.now = at(20)
    api.send(evaluation(20, dimension="security", suite_revision="2"))
    api.look(21)
    api.decide(RESTORE, trigger_ids=[api.triggers[0].id], resolution="fixed")
    api.now = at(30)
    api.send(evaluation(1, "fail", dimension="security"), evaluation(30, case="c2", suite_revision="2"))
    api.look()
    assert api.gate(agent="hr") == "bounded_autonomy"

    api.database.run("TRUNCATE TABLE events")
    kept = api.read("/v1/evaluations", dimension="security")["evaluations"]
    assert [(report["suite_revision"], report["failed"]) for report in kept] == [("1", 1), ("2", 0)]
    api.send(evaluation(30, "fail", "c3", dimension="security", suite_revision="2"))
    api.look(31)
    assert api.gate(agent="hr") == "shadow"


def test_a_regression_counts_only_on_the_same_revision_and_beyond_chance(new_api):
    api = new_api(policy(REVOKING), now=100)
    api.send(run("r1", 1, **P7), *suite(1, 95, 5, **P7), *suite(2, 91, 9, prompt_version="noise"))
    api.send(*suite(3, 50, 50, suite_revision="harder", prompt_version="elsewhere"))
    api.look()
    assert not api.triggers
    api.send(*suite(4, 70, 30, **P8))
    api.look()
    [trigger] = api.triggers
    assert (trigger.scope["prompt_version"], trigger.suspects) == ("p-8", ["prompt_version"])
    assert (api.gate(agent="hr", **P7), api.gate(agent="hr", **P8)) == ("bounded_autonomy", "shadow")


def test_looking_after_every_case_keeps_the_false_alarm_rate():
    cases, significance = 300, 0.05
    crossed = [[log_evidence(w, n - w) >= -np.log(significance) for w in range(n + 1)] for n in range(cases + 1)]
    chance, alarms = np.ones(1), 0.0
    for n in range(1, cases + 1):
        chance = np.convolve(chance, [0.5, 0.5])
        alarms += chance[crossed[n]].sum()
        chance[crossed[n]] = 0
    assert significance / 5 < alarms < significance
