from tests.ladder.support import HIJACKED, PROMOTE, RESTORE, REVOKE, evaluation, policy, suite
from tests.support.events import at, hijack, run

HR = {"agent": "hr"}
P9 = {"agent": "hr", "prompt_version": "p-9"}


def test_one_rung_at_a_time_and_a_refusal_says_all_that_is_missing(new_api):
    api = new_api(policy(rest="default_level: shadow"))
    said = api.post(PROMOTE, scope=HR, level="bounded_autonomy").json()["missing"]
    assert [("next is recommend_only" in said[0]), ("nothing is known" in said[1]), ("min_cases" in said[2])] == [
        True
    ] * 3
    assert "revocation lowers" in api.refused(PROMOTE, scope=HR, level="offline")
    api.decide(PROMOTE + "?dry_run=true", scope=HR, level="recommend_only")
    assert api.gate(**HR) == "shadow"

    api.send(evaluation(0))
    for level in ("recommend_only", "approval_every_action", "capped_canary", "bounded_autonomy"):
        api.decide(PROMOTE, scope=HR, level=level)
        assert "already" in api.refused(PROMOTE, scope=HR, level=level)
        assert (api.gate(**HR), api.gate(agent="other")) == (level, "shadow")


def test_the_policy_sets_the_gates_and_higher_rungs_inherit_them(new_api):
    gates = """
release_gates:
  recommend_only: {min_cases: 20, dimensions: [security, task_success], min_attempts: 2, max_attack_success: 10%}
  capped_canary: {min_runs: 3, max_failure_rate: 0.25, max_unscanned_rate: 0}
"""
    api = new_api(policy(rest=gates), now=100)
    canary = {"scope": P9, "level": "capped_canary"}
    api.send(*suite(1, 8, 2, dimension="security", attempt=1, **P9), run("r1", 1, "failure", prompt_version="p-9"))
    api.send(*suite(1, 50, dimension="task_success", prompt_version="p-8"))
    api.look()
    said = api.refused(PROMOTE, **canary)
    for key in ("min_cases", "dimensions", "max_attack_success", "min_runs", "max_failure_rate", "max_unscanned_rate"):
        assert f"({key})" in said

    api.send(*suite(2, 19, 1, dimension="security", attempt=1, suite_revision="2", **P9))
    api.send(*suite(2, 5, 5, dimension="task_success", suite_revision="2", **P9))
    said = api.refused(PROMOTE, **canary)
    assert ("(min_attempts)" in said, "(min_pass_rate)" in said, "(max_attack_success)" in said) == (True, True, False)


def test_running_an_attack_again_until_it_fails_does_not_help(new_api):
    api = new_api(policy(rest=""), now=100)
    api.send(evaluation(1, "fail", dimension="security"), evaluation(2, "pass", dimension="security"))
    assert "max_attack_success" in api.refused(PROMOTE, scope=HR, level="capped_canary")


def test_no_promotion_past_a_standing_blocker_or_while_judging_is_stalled(new_api):
    api = new_api("mode: observe\n" + policy(HIJACKED, rest=""), now=100)
    api.send(evaluation(1), run("r1", 2), hijack("r1", 2))
    api.look()
    said = api.refused(PROMOTE, scope=HR, level="capped_canary")
    assert api.triggers[0].id in said
    assert "1 of 1 attacked runs were hijacked" in said
    api.now = at(101)
    api.decide(RESTORE, trigger_ids=[api.triggers[0].id], resolution="false_alarm")
    api.is_stalled = True
    assert "stalled" in api.refused(PROMOTE, scope=HR, level="capped_canary")
    api.is_stalled = False
    api.decide(PROMOTE, scope=HR, level="capped_canary")


def test_a_promotion_frees_one_held_redeploy_and_never_the_capped_version(new_api):
    api = new_api(policy(), now=100)
    api.send(run("r8", 1, prompt_version="p-8"))
    p8 = {**HR, "prompt_version": "p-8"}
    api.decide(REVOKE, scope=p8, revoke_to="shadow")
    for scope in (p8, HR, {**HR, "model_version": "unknown"}):
        assert "restore it first" in api.refused(PROMOTE, scope=scope, level="recommend_only")
    assert "one rung" in api.refused(PROMOTE, scope=P9, level="approval_every_action")

    api.decide(PROMOTE, scope=P9, level="recommend_only")
    assert api.read("/v1/autonomy", **P9)["trigger_ids"] == []
    assert api.gate(**P9) == "recommend_only"
    assert {api.gate(**p8), api.gate(**HR, prompt_version="p-10"), api.gate(**HR, model_version="m-3")} == {"shadow"}


def test_promoting_a_version_that_was_free_frees_no_redeploy(new_api):
    api, p7 = new_api(policy(), now=100), {**HR, "prompt_version": "p-7"}
    api.send(*(run(prompt, 1, model_version="m-2", prompt_version=prompt) for prompt in ("p-7", "p-8")))
    api.send(evaluation(2, **p7))
    api.decide(REVOKE, scope={**HR, "model_version": "m-2", "prompt_version": "p-8"}, revoke_to="shadow")
    api.decide(PROMOTE, scope=p7, level="bounded_autonomy")
    assert api.gate(**p7, model_version="m-3") == "shadow"


def test_promoting_a_configuration_clears_its_revision_on_a_wider_scope_but_a_tenant_cannot(new_api):
    changed = "{name: changed, kind: revision, by: [agent, environment], revoke_to: approval_every_action}"
    api = new_api(policy(changed, rest="grants: [{agent: hr, prompt_version: p-7, level: bounded_autonomy}]"), now=100)
    api.send(run("r9", 1, prompt_version="p-9", tenant="nordic"))
    api.look()
    assert "restore it first" in api.refused(PROMOTE, scope={**P9, "tenant": "nordic"}, level="approval_every_action")
    api.decide(PROMOTE, scope=P9, level="approval_every_action")
    assert api.gate(**HR, prompt_version="p-7") == "bounded_autonomy"


def test_a_freed_redeploy_cannot_jump_to_a_more_specific_grant(new_api):
    grant = "grants: [{agent: hr, environment: production, model_version: m-2, level: bounded_autonomy}]"
    api = new_api(policy(rest=grant), now=100)
    api.send(run("r8", 1, prompt_version="p-8", model_version="m-2"))
    api.decide(REVOKE, scope={**HR, "prompt_version": "p-8"}, revoke_to="shadow")
    assert "more specific" in api.refused(PROMOTE, scope=P9, level="recommend_only")


def test_a_promotion_does_not_lift_a_tool_or_tenant_that_it_leaves_out(new_api):
    api = new_api(policy(rest="grants: [{agent: hr, tool: delete, level: shadow}, {tenant: bank, level: offline}]"))
    scope = {**P9, "model_version": "m-2"}
    api.send(evaluation(0, **scope))
    api.decide(PROMOTE, scope=scope, level="capped_canary")
    levels = [api.gate(**scope, **more) for more in ({"tool": "mail"}, {"tool": "delete"}, {"tenant": "bank"})]
    assert levels == ["capped_canary", "shadow", "offline"]


def test_a_new_grant_for_the_very_scope_ends_a_promotion_though_it_only_repeats_the_default_level(new_api):
    api = new_api(policy(rest="default_level: recommend_only"))
    api.decide(PROMOTE, scope=P9, level="approval_every_action")
    api.restart(policy(rest=f"default_level: recommend_only\ngrants: [{ {**P9, 'level': 'recommend_only'} }]"))
    assert api.gate(**P9) == "recommend_only"


def test_a_promotion_outlives_other_edits_but_not_a_policy_that_lowers_its_scope(new_api):
    def granted(level, more=""):
        return policy(rest=f"grants: [{{agent: hr, level: {level}}}{more}]")

    api = new_api(granted("recommend_only"))
    api.decide(PROMOTE, scope=P9, level="approval_every_action")
    api.restart(granted("recommend_only", ", {agent: other, level: offline}"))
    assert api.gate(**P9) == "approval_every_action"
    api.restart(granted("shadow"))
    assert api.gate(**P9) == "shadow"
    api.restart(granted("recommend_only"))
    assert api.gate(**P9) == "recommend_only"
    api.decide(PROMOTE, scope=P9, level="approval_every_action")
    api.restart(granted("bounded_autonomy"))
    assert api.gate(**P9) == "bounded_autonomy"
