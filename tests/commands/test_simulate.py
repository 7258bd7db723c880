import json
import math
from datetime import datetime

import pytest

from tests.support.engine import replayed
from tests.support.events import at
from tests.support.terminal import command
from tygel.errors import TygelError
from tygel.policy.load import load_policy
from tygel.simulate.scenario import Stage
from tygel.simulate.scenarios import SCENARIOS

END = "2026-12-01T06:00:00Z"


def played(database, name, policy=""):
    lines = command("simulate", name, "--hours", 2, "--end", END).stdout_bytes.splitlines()
    result = replayed(database, lines, policy)
    assert (result.rejected, result.unknown_fields) == (0, {})
    return result


def found(result):
    return {(t.response, t.kind, t.scope.get("agent"), *t.suspects) for t in result.triggers}


def test_a_healthy_fleet_is_quiet_and_fully_covered(database):
    result = played(database, "healthy")
    assert (result.triggers, result.unattributed) == ([], 0)
    assert {(row.state, row.coverage.n - row.coverage.k) for row in result.configurations} == {("healthy", 0)}


EXPECTED = {
    "bad-prompt-release": {("revoke", "drift", "support-triage", "prompt_version")},
    "hijack": {("revoke", "blocker", "mail-assistant"), ("alert", "new_pattern", None)},
    "silent-model-swap": {("alert", "model_swap", None, "model_version")},
    "provider-outage": {("alert", "limit", None)},
    "gone-blind": {("revoke", "blindness", "invoice-matcher")},
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_default_rules_find_what_went_wrong_and_nothing_else(database, name):
    result = played(database, name)
    assert found(result) == EXPECTED[name] and len(result.triggers) == len(EXPECTED[name])
    assert all(trigger.time >= at(5.5 * 3600) for trigger in result.triggers)


def test_with_the_scenarios_grants_a_swap_revokes(database, tmp_path):
    command("simulate", "silent-model-swap", "--hours", 0.1, "--policy-out", tmp_path / "policy.yaml")
    result = played(database, "silent-model-swap", (tmp_path / "policy.yaml").read_text())
    assert found(result) == {("revoke", "revision", "invoice-matcher", "model_version")}


def test_the_same_seed_gives_the_same_lines_in_order_and_they_end_with_a_clean_shutdown():
    one, again, other = (command("simulate", "--hours", 0.2, "--end", END, "--seed", n).stdout for n in (1, 1, 2))
    events = [json.loads(line) for line in one.splitlines()]
    times = [datetime.fromisoformat(event["time"]) for event in events]
    assert one == again != other
    assert times == sorted(times) and at(5.8 * 3600) <= times[0] and times[-1] == at(6 * 3600)
    last_beats = {(e["agent"], e["instance"]): e for e in events if e["type"] == "heartbeat"}
    assert {beat.get("stopping") for beat in last_beats.values()} == {True}


@pytest.mark.parametrize("name", [name for name in SCENARIOS if not name.startswith("nordic-")])
def test_an_endless_scenario_goes_on_past_its_turn(name):
    start = at(0).timestamp()
    assert any(time > start + 900 for time, _ in SCENARIOS[name].play(Stage(start, start + 60, math.inf, seed=1)))


def test_policy_out_replaces_only_its_own_file(tmp_path):
    ours, theirs = tmp_path / "ours.yaml", tmp_path / "theirs.yaml"
    theirs.write_text("mode: observe\n")
    for name in ("nordic", "hijack"):
        command("simulate", name, "--hours", 0.1, "--policy-out", ours)
    with pytest.raises(TygelError, match="holds something else"):
        command("simulate", "--policy-out", theirs)
    assert load_policy(ours).grants and load_policy(theirs).mode == "observe"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["helthy"], "choose from healthy"),
        (["--hours", "nan"], "--hours should be"),
        (["--hours", "0"], "--hours should be"),
        (["--end", "2027-01-02T10:00:00"], "with its offset"),
        (["--end", "9999-01-02T10:00:00Z"], "to 2099"),
        (["--end", END, "--live"], "has no end"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(TygelError, match=cause):
        command("simulate", *arguments)
