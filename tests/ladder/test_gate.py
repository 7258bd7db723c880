from datetime import datetime, timedelta

from tests.ladder.support import PROMOTE, RESTORE, REVOKE, TRUSTED, evaluation, policy, token, tokens
from tests.support.api import bearer
from tests.support.events import at, hijack, run, stamp
from tygel.autonomy.levels import LEVELS

GATE, FLAG = "/v1/autonomy", "/ofrep/v1/evaluate/flags/autonomy"
HR = {"agent": "hr"}
ONE_CONFIGURATION = (
    "{name: hijacked, kind: blocker, when: {type: injection}, revoke_to: shadow, by: [agent, environment, "
    "agent_version, model_version, prompt_version, tool_version, policy_version, data_version, runtime_version]}"
)


def test_the_most_specific_grant_counts_and_a_key_left_out_earns_none(new_api):
    grants = """grants:
      - {agent: hr, level: recommend_only}
      - {agent: hr, model_version: m-2, level: bounded_autonomy}
      - {agent: hr, tenant: bank, level: shadow}
      - {agent: hr, model_version: m-2, tenant: bank, tool: read, level: capped_canary}"""
    api = new_api(policy(rest=grants))
    for query, level in [
        ({"agent": "other"}, "approval_every_action"),
        (HR, "recommend_only"),
        ({**HR, "model_version": ""}, "recommend_only"),
        ({**HR, "model_version": "m-2"}, "bounded_autonomy"),
        ({**HR, "model_version": "m-2", "tenant": "bank"}, "shadow"),
        ({**HR, "model_version": "m-2", "tenant": "bank", "tool": "read"}, "capped_canary"),
    ]:
        assert api.gate(**query) == level, query


def test_each_level_says_what_may_be_written(new_api):
    api = new_api(policy(rest=f"grants: [{', '.join(f'{{agent: {level}, level: {level}}}' for level in LEVELS)}]"))
    answers = [api.read(GATE, agent=level) for level in LEVELS]
    assert [answer["writes"] for answer in answers] == [*["deny"] * 4, "require_approval", "allow", "allow"]
    assert answers[0].keys() == {"level", "writes", "trigger_ids", "sequence", "valid_until"}
    assert datetime.fromisoformat(answers[0]["valid_until"]) == api.now + timedelta(seconds=10)


def test_a_rule_s_cap_holds_redeploys_and_partial_queries_but_not_a_rollback(new_api):
    api = new_api(policy(ONE_CONFIGURATION), now=100)
    api.send(run("old", 1, model_version="m-1", prompt_version="p-7"), run("test", 1, environment="staging"))
    api.send(run("bad", 2, model_version="m-2", prompt_version="p-7"), hijack("bad", 3))
    api.look()
    api.send(run("new", 101, model_version="m-3", prompt_version="p-9"))
    for _ in ("before the restart", "after it"):
        api.look(102)
        for query, capped in [
            ({}, True),
            ({"prompt_version": "p-7"}, True),
            ({"model_version": "m-2", "tenant": "any", "tool": "any"}, True),
            ({"model_version": "m-3", "prompt_version": "p-9"}, True),
            ({"prompt_version": "never-seen"}, True),
            ({"model_version": "m-1", "prompt_version": "p-9"}, True),
            ({"model_version": "m-1"}, False),
            ({"model_version": "m-1", "prompt_version": "p-7", "tool_version": "unknown"}, False),
            ({"model_version": "m-2", "environment": "staging"}, False),
        ]:
            answer = api.read(GATE, **HR, **query)
            expected = ("shadow", [api.triggers[0].id]) if capped else ("bounded_autonomy", [])
            assert (answer["level"], answer["trigger_ids"]) == expected, query
        api.restart()


def test_a_promoted_redeploy_does_not_cover_for_a_held_one(new_api):
    api = new_api(policy(), now=100)
    model = {**HR, "model_version": "m-1"}
    api.send(run("old", 1, prompt_version="old", **model), run("bad", 2, model_version="m-2"))
    id = api.decide(REVOKE, scope={**HR, "model_version": "m-2"}, revoke_to="shadow")["id"]
    api.send(run("held", 101, prompt_version="held", **model), run("freed", 102, prompt_version="freed", **model))
    api.send(run("worse", 102, model_version="m-3"))
    api.look(103)
    api.decide(PROMOTE, scope={**model, "prompt_version": "freed"}, level="recommend_only")
    api.decide(REVOKE, scope={**HR, "model_version": "m-3"}, revoke_to="offline")
    assert api.read(GATE, **model)["trigger_ids"] == [id]


def test_an_alias_stands_for_the_model_that_last_served_it(new_api):
    api = new_api(policy(rest="grants: [{agent: hr, model_version: m-1, level: bounded_autonomy}]"), now=100)
    asked = {**HR, "requested_model": "latest"}
    assert api.gate(**asked) == "approval_every_action"
    api.send(run("r1", 10, model_version="m-1", requested_model="latest"))
    api.look()
    assert api.gate(**asked) == "bounded_autonomy"
    api.send(run("r2", 20, model_version="m-2", requested_model="latest"))
    api.look(101)
    api.send(run("late", 15, model_version="m-1", requested_model="latest"))
    api.look(102)
    assert api.gate(**asked) == "approval_every_action"

    api.decide(REVOKE, scope={**HR, "model_version": "m-2"}, revoke_to="offline")
    assert api.gate(**asked) == api.gate(**HR, requested_model="never-served") == "offline"
    assert api.gate(**asked, model_version="m-1") == "bounded_autonomy"


def test_a_stalled_judge_lowers_the_answer_only_while_it_lasts(new_api):
    api = new_api(policy())
    api.decide(REVOKE, scope={"agent": "pay"}, revoke_to="shadow")
    api.is_stalled = True
    assert (api.gate(**HR), api.gate(agent="pay")) == ("approval_every_action", "shadow")
    api.is_stalled = False
    assert (api.gate(**HR), len(api.triggers)) == ("bounded_autonomy", 1)


def test_the_gate_answers_for_a_past_moment(new_api):
    api = new_api(policy(rest="default_level: recommend_only"), now=10)
    api.send(evaluation(0))
    api.now = at(20)
    api.decide(PROMOTE, scope=HR, level="approval_every_action")
    api.now = at(30)
    id = api.decide(REVOKE, scope=HR, revoke_to="offline")["id"]
    api.now = at(40)
    api.decide("/v1/break-glass", scope={**HR, "tool": "pay"}, level="shadow", duration="5s")
    api.now = at(50)
    api.decide(RESTORE, trigger_ids=[id], resolution="accepted")
    api.now = at(60)
    api.restart(policy(rest=TRUSTED + tokens(token("read", "read"))))
    past = [api.read(GATE, **HR, tool="pay", at=stamp(second)) for second in (9, 19, 20, 30, 44, 45, 59, 60)]
    assert [answer["level"] for answer in past] == [
        *("offline", "recommend_only", "approval_every_action", "offline"),
        *("shadow", "offline", "approval_every_action", "bounded_autonomy"),
    ]
    assert (past[3]["trigger_ids"], datetime.fromisoformat(past[3]["valid_until"])) == ([id], at(30))
    assert api.http.get(f"{GATE}?agent=hr&at=2026-12-01T01:00:30+01:00").json()["level"] == "offline"
    for moment in (stamp(61), "2026", "2026-12-01T00:00:30", "0001-01-01T00:00:00+23:00", ""):
        assert api.get(GATE, **HR, at=moment).status_code == 422, moment

    api.on_loopback = False
    assert [api.get(GATE, "read", **HR, **more).status_code for more in ({"at": stamp(30)}, {})] == [200, 403]


def test_a_question_that_could_be_misread_is_refused(new_api):
    api = new_api(policy())
    for query, cause in [
        ("", "agent: is required"),
        ("agent=hr&model=m-1", "did you mean `model_version`"),
        ("agent=hr&agent=pay", "twice"),
        ("agent=hr&tool=" + "x" * 257, "at most 256"),
    ]:
        answer = api.http.get(f"{GATE}?{query}")
        assert (answer.status_code, cause in answer.json()["detail"]) == (422, True), query


def test_ofrep_gives_the_gate_s_answer_and_the_protocol_s_errors(new_api):
    api = new_api(policy())
    id = api.decide(REVOKE, scope={**HR, "tenant": "7"}, revoke_to="shadow")["id"]

    def ask(path=FLAG, **context):
        return api.http.post(path, json={"context": context}).json()

    flag = ask(targetingKey="hr", tenant=7, email="ada@example.test", plan={"tier": 1})
    assert (flag["key"], flag["value"], flag["metadata"]["trigger_ids"]) == ("autonomy", "shadow", id)
    assert ask(FLAG.removesuffix("/autonomy"), targetingKey="hr", tenant="8")["flags"][0]["value"] == "bounded_autonomy"
    assert ask()["errorCode"] == "TARGETING_KEY_MISSING"
    assert ask(FLAG + "2", targetingKey="hr")["errorCode"] == "FLAG_NOT_FOUND"
    assert api.http.post(FLAG, content="{").json()["errorCode"] == "PARSE_ERROR"
    for context in ({"modelVersion": "m"}, {"tenant": ["7"]}, {"agent": "pay"}):
        assert ask(targetingKey="hr", **context)["errorCode"] == "INVALID_CONTEXT", context
    assert api.http.post(FLAG, json={}, headers=bearer("wrong")).status_code == 401
