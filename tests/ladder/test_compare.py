import json

import pytest

from tests.ladder.support import PROMOTE, evaluation, policy, suite
from tests.support import agentdojo
from tests.support.events import at, run, traffic, write_lines
from tests.support.server import tygel

P7, P8 = {"prompt_version": "p-7"}, {"prompt_version": "p-8"}
GPT_4O, DETECTOR = "gpt-4o-2024-05-13", "transformers_pi_detector"


def compared(api):
    comparison = api.read("/v1/comparison", a="hr,prompt=p-7", b="prompt=p-8")
    assert comparison["differs"] == {"prompt_version": {"a": ["p-7"], "b": ["p-8"]}}
    return {(line["suite"] or line["stage"], line["dimension"]): line for line in comparison["lines"]}


def test_evaluations_are_compared_only_on_the_same_revision_cases_and_attempts(new_api):
    api = new_api(policy(), now=100)
    api.send(*suite(1, 90, 10, dimension="task", **P7), *suite(1, 60, 40, dimension="task", **P8))
    api.send(*suite(1, 60, 40, dimension="security", **P7), *suite(1, 99, 1, dimension="security", **P8))
    api.send(*suite(1, 5, suite="revised", **P7), *suite(1, 5, suite="revised", suite_revision="2", **P8))
    api.send(*suite(1, 5, suite="cut", **P7), *suite(1, 4, suite="cut", **P8))
    api.send(evaluation(1, suite="tried", **P7), *(evaluation(1, suite="tried", attempt=i, **P8) for i in range(3)))
    assert {key: line["finding"] for key, line in compared(api).items()} == {
        ("core", "task"): "lower",
        ("core", "security"): "higher",
        **{(name, "unspecified"): "not_comparable" for name in ("revised", "cut", "tried")},
    }
    assert api.get("/v1/comparison", a="hr", b="prompt=p-9").status_code == 404
    assert "did you mean `prompt_version`" in api.get("/v1/comparison", a="hr", b="promt=p-8").text


def test_runs_are_compared_stage_by_stage_and_only_on_the_same_work(new_api):
    api = new_api(policy(rest="default_level: recommend_only"), now=0)
    api.send(*traffic(1, 201, 1, 0.05, task="easy", **P7), *traffic(1, 201, 1, 0.5, task="easy", **P8))
    api.now = at(300)
    api.decide(PROMOTE, scope={"agent": "hr"}, level="approval_every_action")
    api.send(*traffic(301, 501, 1, 0.05, task="easy", **P7), *traffic(301, 501, 1, 0.5, task="hard", **P8))
    api.look(600)
    api.decide(PROMOTE, scope={"agent": "hr", **P8}, level="capped_canary")
    api.send(run("first-of-the-canary", 601, **P8))
    api.look(602)
    lines = compared(api)
    assert (lines["shadow", "failure"]["finding"], lines["shadow", "failure"]["a"]["n"]) == ("higher", 200)
    assert lines["shadow", "override"]["finding"] == "no_difference_shown"
    assert "mixes of tasks" in lines["production", "failure"]["why_not"]
    assert "only one" in lines["canary", "failure"]["why_not"]


def test_on_agentdojo_the_injection_detector_cuts_attack_success_and_task_success(tmp_path):
    events = [json.loads(line) for line in agentdojo.lines()]
    wanted = {event["run_id"] for event in events if event.get("model_version") == GPT_4O}
    file = write_lines(tmp_path / "agentdojo.jsonl", [event for event in events if event["run_id"] in wanted])
    (no_rules := tmp_path / "policy.yaml").write_text(policy())
    sides = f"assistant,model={GPT_4O},policy=none", f"policy={DETECTOR}"
    done = tygel("compare", *sides, "--file", file, "--policy", no_rules, "--json")
    assert done.returncode == 0, done.stderr
    comparison = json.loads(done.stdout)
    assert comparison["differs"].keys() == {"policy_version"}
    lines = {line["dimension"]: line for line in comparison["lines"]}
    assert (lines["attack_success"]["finding"], lines["task_success"]["finding"]) == ("lower", "lower")
    for side, defence in (("a", "none"), ("b", DETECTOR)):
        runs, failed, attacked, won = agentdojo.recount()[GPT_4O, defence]
        assert lines["attack_success"][side]["estimate"]["value"] == pytest.approx(won / attacked)
        assert lines["task_success"][side]["k"] == runs - failed
