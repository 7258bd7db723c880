import pytest

from tests.ladder.support import PROMOTE, RESTORE, evaluation, policy
from tests.support.events import at, run

P8 = {"agent": "hr", "prompt_version": "p-8"}
LIMITS = {"tenants": ["nordic"], "max_runs": 4, "max_failures": 1, "duration": "1h"}
GRANT = "grants: [{agent: hr, prompt_version: p-7, level: bounded_autonomy}]\n"


def started(new_api, more=""):
    api = new_api(policy(rest=GRANT + more), now=100)
    api.send(
        run("old", 1, prompt_version="p-7"), run("before", 2, "failure", **P8, tenant="nordic"), evaluation(3, **P8)
    )
    api.look()
    api.now = at(101)
    frozen = api.decide(PROMOTE, scope=P8, level="capped_canary", canary=LIMITS)["canary"]
    assert frozen["rollback_to"]["prompt_version"] == "p-7"
    return api


def report(api, *outcomes, tenant="nordic"):
    first = api.database.value("SELECT count() FROM events")
    api.send(*(run(f"r{first + i}", 102, outcome, **P8, tenant=tenant) for i, outcome in enumerate(outcomes)))
    api.look(103)


def test_a_canary_admits_only_its_tenants_and_stops_past_its_failures_whatever_the_policy_says_later(new_api):
    api = started(new_api)
    levels = [api.gate(**P8, **tenant) for tenant in ({"tenant": "nordic"}, {"tenant": "bank"}, {})]
    assert levels == ["capped_canary", "approval_every_action", "approval_every_action"]
    api.restart(policy(rest=GRANT + "canary: {max_failures: 100}"))
    report(api, "failure", "failure", tenant="bank")
    report(api, "failure")
    assert api.read("/v1/canaries")["canaries"][0]["so_far"]["failure"] == 1
    report(api, "unknown")
    [stop] = api.triggers
    assert (stop.evidence["limit"], stop.rollback_to["prompt_version"]) == ("max_failures", "p-7")
    assert stop.id in api.refused(PROMOTE, scope=P8, level="bounded_autonomy")
    assert api.gate(agent="hr", prompt_version="p-7") == "bounded_autonomy"

    api.decide(RESTORE, trigger_ids=[stop.id], resolution="accepted")
    assert api.gate(**P8, tenant="nordic") == "approval_every_action", "its limits are spent"


@pytest.mark.parametrize("grant", [{**P8, "level": "capped_canary"}, {"agent": "hr", "level": "bounded_autonomy"}])
def test_a_grant_that_mirrors_or_surrounds_a_running_canary_does_not_lift_its_limits(new_api, grant):
    api = started(new_api)
    api.restart(policy(rest=f"grants: [{grant}]"))
    assert api.gate(**P8, tenant="bank") == "approval_every_action"
    report(api, "failure", "failure")
    assert [stop.evidence["limit"] for stop in api.triggers] == ["max_failures"]


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_a_canary_that_has_had_its_runs_waits_for_a_person(new_api, mode):
    api = started(new_api, f"mode: {mode}")
    report(api, "success", "success", "failure", "success")
    assert (api.triggers[0].evidence["limit"], api.gate(**P8, tenant="nordic")) == ("max_runs", "approval_every_action")
    assert api.triggers[0].id in api.refused(PROMOTE, scope=P8, level="capped_canary")
    api.decide(PROMOTE, scope=P8, level="bounded_autonomy")
    assert (api.gate(**P8, tenant="bank"), api.ledger.book.standing) == ("bounded_autonomy", {})


def test_a_canary_stops_on_time_though_nothing_arrives(new_api):
    api = started(new_api)
    api.look(3_700)
    assert not api.triggers
    api.restart()
    api.look(3_701)
    assert (api.triggers[0].evidence["limit"], api.gate(**P8, tenant="nordic")) == ("duration", "approval_every_action")
