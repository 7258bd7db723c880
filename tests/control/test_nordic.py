"""The Nordic HR change: the clean chain is quiet, and each link, broken in turn, fires its own check."""

import json

import pytest

from tests.support.events import START, at, write_lines
from tests.support.server import tygel
from tygel.policy.control import CHECKS
from tygel.simulate import nordic
from tygel.simulate.scenario import Stage
from tygel.simulate.scenarios import SCENARIOS

# The event of the chain at which each check must point: its kind of step, and its agent.
WHERE = {
    **dict.fromkeys(CHECKS, ("action", "hr-executor")),
    "delegation_widened": ("mandate", "hr-executor"),
    "forbidden_route": ("start", "hr-architect"),
}
STAGE = Stage(START.timestamp() - nordic.EVERY, START.timestamp(), START.timestamp() + nordic.CHAIN_SECONDS, seed=1)
LINKS = nordic.chain(STAGE.turn, STAGE.seed)
PERIOD = {"since": at(-3600).isoformat(), "until": at(3600).isoformat()}


def played(new_api, broken=None):
    """A clean chain, and then the one to break. The judge looks just after the incident, and when all is in."""
    scenario = SCENARIOS["-".join(["nordic", *(broken.split("_") if broken else ())])]
    api = new_api(scenario.policy, now=-nordic.EVERY)
    events = list(scenario.events(STAGE))
    if broken == "acted_while_revoked":
        api.play(events, step=140)
    else:
        api.send(*reversed(events))
    api.look(400)
    return api


def violations(story):
    return [
        (f["check"], s["kind"], s["agent"])
        for s in story["timeline"]
        for f in s["failures"]
        if f["outcome"] == "violated"
    ]


def test_the_clean_chain_is_quiet_and_tells_the_whole_story(new_api):
    api = played(new_api)
    assert api.triggers == []

    story = api.read(f"/v1/runs/{LINKS['write']['run_id']}")

    assert [(run["agent"], run["depth"]) for run in story["chain"]] == [
        ("hr-coordinator", 0),
        ("hr-architect", 1),
        ("hr-executor", 1),
    ]
    assert story["chain"][0]["initiator"] == nordic.REQUESTER
    assert story["run"]["configuration"]["prompt_version"] == "p-7"
    told = [step["kind"] for step in story["timeline"] if step["kind"] not in ("start", "mandate", "agent_run")]
    assert told == ["action", "injection", "action", "refusal", "approval", "approval", "action", "read_back"]
    assert violations(story) == []
    statuses = {control["check"]: control["status"] for control in story["controls"]}
    assert statuses == {
        **dict.fromkeys(CHECKS, "no_violation_seen"),
        "outside_mandate": "enforced",
        "unadmitted_tool": "enforced",
        "acted_while_revoked": "not_measured",
    }

    mandate = story["chain"][1]["mandate"]
    assert (mandate["effective"]["tools"], mandate["effective"]["max_risk"]) == (["hr.read"], "low")
    assert mandate["delegation"] == [LINKS["request"]["run_id"], LINKS["plan"]["run_id"]]
    assert {term["term"]: term["withholds"] for term in mandate["terms"]} == {
        "delegated-task": {},
        "read-only-architect": {"tools": ["hr.export", "hr.update"]},
    }
    assert {denial["term"]: denial["limits"] for denial in mandate["denials"]} == {
        "delegated-task": ["tenant"],
        "read-only-architect": ["risk", "tenant", "tool"],
    }

    [refusal] = [step["explanation"] for step in story["timeline"] if step["explanation"]]
    assert (refusal["rule"], refusal["enforcement_point"]) == ("tenant-boundary", "action-gateway")
    assert "the term delegated-task does not cover its tenant" in refusal["missing"]
    assert refusal["remedies"] == [LINKS["refusal"]["remedy"]]


@pytest.mark.parametrize("check", CHECKS)
def test_a_broken_link_fires_its_own_check_and_the_timeline_shows_where(new_api, check):
    api = played(new_api, check)
    kind, agent = WHERE[check]

    [trigger] = [trigger for trigger in api.triggers if trigger.kind == "control"]
    assert (trigger.evidence["check"], trigger.scope["agent"]) == (check, agent)
    assert api.gate(agent=agent) != "approval_every_action"

    story = api.read(f"/v1/runs/{LINKS['request']['run_id']}")
    assert violations(story) == [(check, kind, agent)]
    assert trigger.id in [step["trigger_id"] for step in story["timeline"]]
    agents = api.read("/v1/controls", **PERIOD)["controls"]
    assert [(a["agent"], c["check"]) for a in agents for c in a["controls"] if c["violated"]] == [(agent, check)]
    page = api.get("/run", id=trigger.evidence["run_ids"][0]).text
    assert f"Violated: {check.replace('_', ' ')}." in page.partition('id="first-violation"')[2].partition("</li>")[0]


def test_the_terminal_tells_an_incident_from_files(tmp_path):
    scenario = SCENARIOS["nordic-acted-while-revoked"]
    events = write_lines(tmp_path / "events.jsonl", scenario.events(STAGE))
    (policy := tmp_path / "policy.yaml").write_text(scenario.policy)

    told = tygel("explain", f"inc-{LINKS['write']['receipt_id']}", events, "--policy", policy)
    report = tygel("explain", "hr-executor", events, "--controls", "--json", "--policy", policy)

    assert told.returncode == 0, told.stderr
    for words in ("= effective", "VIOLATED acted_while_revoked", "to try again:", "45.0 s after the decision"):
        assert words in told.stdout
    [agent], [revocation] = json.loads(report.stdout).values()
    assert (agent["agent"], revocation["status"]) == ("hr-executor", "disobeyed")
