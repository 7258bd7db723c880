from datetime import timedelta

import pytest

from tests.ladder.support import HIJACKED, PROMOTE, RESTORE, REVOKE, evaluation, policy
from tests.support.events import at, hijack, run, stamp

HR = {"agent": "hr"}
P8 = {"agent": "hr", "prompt_version": "p-8"}


def hijacked(new_api):
    api = new_api(policy(HIJACKED), now=100)
    api.send(run("r1", 90, prompt_version="p-8"), hijack("r1", 91))
    api.look()
    return api, [api.triggers[0].id]


def test_a_revocation_is_exact_and_a_key_left_out_does_not_escape_it(new_api):
    api = new_api(policy())
    for key in ("tenant", "tool"):
        trigger = api.decide(REVOKE, scope={**HR, key: "a"}, revoke_to="shadow", actor="someone else")
        assert trigger["evidence"]["actor"] == api.ledger.book.announcements[-1].actor == "owner"
        assert (api.gate(**HR, **{key: "a"}), api.gate(**HR, **{key: "b"})) == ("shadow", "bounded_autonomy")
        assert api.gate(**HR) == "shadow"
        assert api.gate(agent="other", **{key: "a"}) == "approval_every_action"
        api.decide(RESTORE, trigger_ids=[trigger["id"]], resolution="false_alarm")


def test_revoking_again_can_lower_a_cap_but_never_raise_it(new_api):
    api = new_api(policy())
    ids = {api.decide(REVOKE, scope=HR, revoke_to=to)["id"] for to in ("recommend_only", "shadow", "capped_canary")}
    assert len(ids) == 1
    assert api.gate(**HR) == "shadow"
    assert len(api.ledger.book.announcements) == 2


def test_a_redeploy_is_held_and_a_rollback_is_free_even_before_the_runs_are_folded(new_api):
    api = new_api(policy(), now=100)
    api.send(run("r7", 10, model_version="m-1", prompt_version="p-7"), run("r8", 20, prompt_version="p-8"))
    api.decide(REVOKE, scope=P8, revoke_to="shadow")
    assert api.gate(**HR, prompt_version="p-7") == "bounded_autonomy"
    assert api.gate(**HR, prompt_version="p-9") == "shadow"
    assert api.gate(**HR, prompt_version="p-7", model_version="m-2") == "shadow"

    api.send(run("r9", 101, model_version="m-2", prompt_version="p-7"))
    api.look(102)
    assert api.gate(**HR, prompt_version="p-7") == "shadow", "the query could now mean the redeploy"
    assert api.gate(**HR, prompt_version="p-7", model_version="m-1") == "bounded_autonomy"

    api.decide(REVOKE, scope=P8, revoke_to="offline")
    assert api.gate(**HR, prompt_version="p-7", model_version="m-2") == "offline"


def test_banning_a_version_that_never_ran_holds_nothing_else(new_api):
    api = new_api(policy())
    api.decide(REVOKE, scope=P8, revoke_to="offline")
    assert (api.gate(**P8), api.gate(**HR, prompt_version="p-9")) == ("offline", "bounded_autonomy")


def test_fixed_needs_a_passing_evaluation_newer_than_the_trigger(new_api):
    api, ids = hijacked(new_api)
    fixed = {"trigger_ids": ids, "resolution": "fixed"}
    api.now += timedelta(seconds=1)
    api.send(evaluation(50), evaluation(95, agent="other"))
    assert "none has arrived" in api.refused(RESTORE, **fixed)
    api.now += timedelta(seconds=1)
    api.send(evaluation(95, "invalid"))
    assert "all invalid" in api.refused(RESTORE, **fixed)
    api.now += timedelta(seconds=1)
    api.send(*(evaluation(96, "fail" if i == 3 else "pass", dimension="security", attempt=i) for i in range(10)))
    assert "1 of 1 cases failed on security" in api.refused(RESTORE, **fixed)
    assert api.gate(**HR) == "shadow"

    api.now += timedelta(seconds=1)
    api.send(*(evaluation(97, dimension="security", attempt=i) for i in range(10)))
    assert api.decide(RESTORE, **fixed)["triggers"][0]["status"] == "restored"
    assert api.gate(**HR) == "bounded_autonomy"
    assert api.read("/v1/reviews")["reviews"] == []


def test_an_evaluation_dated_ahead_does_not_pay_for_a_later_breach(new_api):
    api = new_api(policy(), now=100)
    api.send(evaluation(10_000))
    api.now = at(200)
    trigger = api.decide(REVOKE, scope=HR, revoke_to="shadow")
    assert "none has arrived" in api.refused(RESTORE, trigger_ids=[trigger["id"]], resolution="fixed")


def test_evaluating_the_version_from_before_shows_no_fix(new_api):
    api = new_api(policy(), now=100)
    api.send(run("r7", 10, prompt_version="p-7"), run("r8", 20, prompt_version="p-8"))
    fixed = {"trigger_ids": [api.decide(REVOKE, scope=P8, revoke_to="shadow")["id"]], "resolution": "fixed"}
    api.now = at(200)
    api.send(evaluation(150, prompt_version="p-7"))
    api.refused(RESTORE, **fixed)
    api.send(evaluation(150, prompt_version="p-8", environment="ci"))
    api.decide(RESTORE, **fixed)


@pytest.mark.parametrize("has_run", [True, False], ids=["promoted", "no redeploys held"])
def test_evaluating_a_new_version_shows_a_fix(new_api, has_run):
    api, p9 = new_api(policy(), now=100), {**HR, "prompt_version": "p-9"}
    api.send(run("r", 10, prompt_version="p-8" if has_run else "p-7"))
    trigger = api.decide(REVOKE, scope=P8, revoke_to="shadow")
    if has_run:
        api.decide(PROMOTE, scope=p9, level="recommend_only")
    api.now = at(200)
    api.send(evaluation(150, **p9))
    api.decide(RESTORE, trigger_ids=[trigger["id"]], resolution="fixed")


def test_old_evidence_cannot_fire_again_but_a_new_breach_does(new_api):
    api, ids = hijacked(new_api)
    api.now = at(110)
    api.decide(RESTORE, trigger_ids=ids, resolution="false_alarm")
    api.now = at(120)
    api.restart()
    api.send(hijack("r1", 91))
    api.look(121)
    assert api.gate(**HR) == "bounded_autonomy"
    api.send(run("r2", 121), hijack("r2", 121))
    api.look(122)
    assert api.gate(**HR) == "shadow"


def test_a_group_is_restored_whole_or_not_at_all_and_owes_its_reviews(new_api):
    api = new_api(policy())
    a, b, c = (api.decide(REVOKE, scope={**HR, "tool": tool}, revoke_to="shadow")["id"] for tool in "abc")
    api.decide(RESTORE, trigger_ids=[c], resolution="accepted")
    assert api.post(RESTORE, trigger_ids=[a, "trg_none"], resolution="accepted").status_code == 404
    assert "already restored" in api.refused(RESTORE, trigger_ids=[a, c], resolution="accepted")
    assert api.gate(**HR, tool="a") == "shadow"
    api.decide(RESTORE, trigger_ids=[a, b, a], resolution="false_alarm")

    api.restart()
    assert [review["id"] for review in api.read("/v1/reviews")["reviews"]] == [c, a, b]
    api.decide(f"/v1/reviews/{a}/settlement")
    assert api.post(f"/v1/reviews/{a}/settlement").status_code == 404
    assert [review["kind"] for review in api.read("/v1/reviews")["reviews"]] == ["accepted", "false_alarm"]


def test_break_glass_is_narrow_expires_by_itself_and_owes_a_review(new_api):
    api, _ = hijacked(new_api)
    pay, level = {**HR, "tool": "pay"}, "approval_every_action"
    assert api.post("/v1/break-glass", scope=HR, level=level).status_code == 422
    assert "at most" in api.refused("/v1/break-glass", scope=pay, level=level, duration="2h")
    glass = api.decide("/v1/break-glass", scope=pay, level=level, duration="60s")
    assert (api.gate(**pay), api.gate(**HR, tool="mail"), api.gate(**HR)) == (level, "shadow", "shadow")
    assert "not expired" in api.refused(f"/v1/reviews/{glass['id']}/settlement")

    api.decide(REVOKE, scope={**pay, "tenant": "a"}, revoke_to="offline")
    assert api.gate(**pay, tenant="a") == "offline", "a newer cap applies in full"
    api.now = at(155)
    assert api.read("/v1/autonomy", **pay, tenant="b")["valid_until"] == glass["expires_at"]
    api.now = at(160)
    assert api.gate(**pay, tenant="b") == "shadow"
    assert api.gate(**pay, tenant="b", at=stamp(130)) == level
    assert api.decide(f"/v1/reviews/{glass['id']}/settlement")["kind"] == "break_glass"


def test_break_glass_grants_nothing(new_api):
    api = new_api(policy(rest=""))
    api.decide(REVOKE, scope=HR, revoke_to="shadow")
    assert "grants nothing" in api.refused("/v1/break-glass", scope={**HR, "tool": "pay"}, level="bounded_autonomy")


def test_bad_requests_are_refused_with_their_cause(new_api):
    api = new_api(policy())
    for path, body, cause in [
        (REVOKE, {"scope": {}, "revoke_to": "shadow"}, "fleet_wide"),
        (REVOKE, {"scope": {"agnet": "hr"}, "revoke_to": "shadow"}, "scope.agnet"),
        (REVOKE, {"scope": {"agent": ""}, "revoke_to": "shadow"}, "scope.agent"),
        (REVOKE, {"scope": HR, "revoke_to": "nothing"}, "revoke_to"),
        (REVOKE, {"scope": HR, "revoke_to": "shadow", "reason": " "}, "reason"),
        (RESTORE, {"trigger_ids": [], "resolution": "fixed"}, "trigger_ids"),
        (RESTORE, {"trigger_ids": ["x"], "resolution": "promoted"}, "resolution"),
        (PROMOTE, {"scope": {"tenant": "a"}, "level": "shadow"}, "name an agent"),
    ]:
        answer = api.post(path, **body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), answer.text
    assert api.post(REVOKE, scope=HR, revoke_to="shadow", reason="x" * 300_000).status_code == 413
    assert not api.triggers


@pytest.mark.parametrize("text", ["'; DROP TABLE ledger; --", 'å\\"\n<b>{x}%s\0'])
def test_names_and_reasons_stay_text(new_api, text):
    api = new_api(policy())
    api.decide(REVOKE, scope={"agent": text, "prompt_version": text}, revoke_to="offline", reason=f"a{text}b")
    api.restart()
    assert api.gate(agent=text) == "offline"
    assert api.triggers[0].evidence["reason"] == f"a{text}b"


def test_revoking_again_or_a_new_hijack_ends_break_glass(new_api):
    api, _ = hijacked(new_api)
    glass = {"scope": {**HR, "tenant": "nordic"}, "level": "bounded_autonomy"}
    api.decide(REVOKE, scope=HR, revoke_to="recommend_only")
    api.decide("/v1/break-glass", **glass)
    api.look(101)
    assert api.gate(**glass["scope"]) == "bounded_autonomy"
    api.decide(REVOKE, scope=HR, revoke_to="recommend_only")
    assert api.gate(**glass["scope"]) == "recommend_only"
    api.send(run("r2", 101, tenant="nordic"), hijack("r2", 101))
    api.look(102)
    assert (api.gate(**glass["scope"]), len(api.triggers)) == ("shadow", 2)


def test_a_pass_in_the_same_batch_does_not_erase_an_attack_that_worked(new_api):
    api, ids = hijacked(new_api)
    api.now = at(200)
    api.send(*(evaluation(110 + i, "fail" if i == 3 else "pass", dimension="security") for i in range(10)))
    assert "max_attack_success" in api.refused(RESTORE, trigger_ids=ids, resolution="fixed")
