import json
from datetime import datetime

import pytest

from tests.support.engine import replayed
from tests.support.events import at
from tests.support.server import tygel
from tygel.simulate.scenario import Stage
from tygel.simulate.scenarios import SCENARIOS

END = "2026-12-01T06:00:00Z"


def played(database, name):
    scenario, start = SCENARIOS[name], at(0).timestamp()
    stage = Stage(start, start + 6 * 3600 * scenario.calm, start + 6 * 3600, seed=1)
    result = replayed(database, list(scenario.events(stage)), scenario.policy)
    assert (result.rejected, result.unknown_fields) == (0, {})
    return result


def revocations(result):
    return {(t.scope["agent"], t.kind, *t.suspects) for t in result.triggers if t.response == "revoke"}


def test_the_same_seed_gives_the_same_lines_in_order(tmp_path):
    policy = tmp_path / "policy.yaml"
    one, again, other = (
        tygel("simulate", "hijack", "--hours", 0.2, "--end", END, "--seed", seed, "--policy-out", policy).stdout
        for seed in (1, 1, 2)
    )
    times = [datetime.fromisoformat(json.loads(line)["time"]) for line in one.splitlines()]
    assert one == again != other
    assert times == sorted(times) and at(5.8 * 3600) <= times[0] and times[-1] <= at(6 * 3600)
    assert policy.read_text().endswith(SCENARIOS["hijack"].policy)


def test_an_unknown_scenario_is_refused_with_the_choices():
    refused = tygel("simulate", "helthy")
    assert refused.returncode == 1 and "choose from healthy" in refused.stderr


def test_a_healthy_fleet_is_quiet_and_fully_covered(database):
    result = played(database, "healthy")
    assert (result.triggers, result.unattributed) == ([], 0)
    assert {(row.state, row.coverage.n - row.coverage.k) for row in result.configurations} == {("healthy", 0)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("silent-model-swap", {("invoice-matcher", "revision", "model_version")}),
        ("gone-blind", {("invoice-matcher", "blindness")}),
        ("provider-outage", set()),
    ],
)
def test_a_scenario_revokes_what_went_wrong_and_nothing_else(database, name, expected):
    assert revocations(played(database, name)) == expected


def test_the_demo_shows_a_drift_a_hijack_and_each_state_short_of_blind(database):
    result = played(database, "demo")
    assert revocations(result) == {("support-triage", "drift", "prompt_version"), ("mail-assistant", "blocker")}
    assert {t.scope.get("agent") for t in result.triggers} <= {
        "support-triage",
        "mail-assistant",
        "code-reviewer",
        None,
    }
    states = {row.state for row in result.configurations}
    assert states == {"revoked", "drifting", "idle", "insufficient_evidence", "healthy"}
