from tests.console.world import NOW, walk
from tests.ladder.support import PROMOTE, REVOKE, evaluation
from tests.support.events import event, hijack, run

YEAR = 365 * 86_400


def test_triggers_with_no_agent_no_runs_or_odd_times_have_pages(empty_site):
    site = empty_site
    site.send(evaluation(0, agent="canary"), hijack("never-arrives", NOW - 5, pattern_id="new"))
    site.decide(PROMOTE, scope={"agent": "canary"}, level="capped_canary", canary={"max_failures": 0})
    site.send(run("failed", NOW, "failure", "canary"), run("ahead", NOW + YEAR, agent="..", prompt_version="p&q=#"))
    site.send(
        run("long-ago", -50 * YEAR, agent="old"), event("incident", -50 * YEAR, run_id="long-ago", kind="security")
    )
    site.look()
    site.look(NOW + 600)
    site.decide(REVOKE, scope={"agent": "never-ran"}, revoke_to="offline")
    site.decide(REVOKE, scope={"tool": "mail"}, revoke_to="shadow")
    site.decide(REVOKE, scope={}, fleet_wide=True, revoke_to="recommend_only")
    site.decide("/v1/break-glass", scope={"agent": "old", "tenant": "north"}, level="approval_every_action")

    pages = walk(site)
    assert {trigger.kind for trigger in site.triggers} >= {"manual", "canary", "blocker", "health"}
    assert pages.keys() >= {f"/triggers/{trigger.id}" for trigger in site.triggers}
    assert {address: answer.status_code for address, answer in pages.items() if answer.status_code != 200} == {}
    assert "by break-glass until" in pages["/decisions"].text
