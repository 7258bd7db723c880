import pytest

from tests.ladder.routes import OPEN, address, routes_of
from tests.ladder.support import HIJACKED, PROMOTE, RESTORE, REVOKE, TRUSTED, policy, token, tokens
from tests.otlp.spans import agent, post
from tests.support.api import bearer
from tests.support.events import event, hijack, run
from tygel.policy.access import ROLES
from tygel.policy.load import parse_policy
from tygel.web import decisions

# Every other GET needs `read`. Any other kind of route has to be listed here.
ROLES_OF = {
    ("POST", "/v1/events"): {"ingest"},
    ("POST", "/v1/traces"): {"ingest"},
    ("POST", "/v1/logs"): {"ingest"},
    ("GET", "/v1/autonomy"): {"gate"},
    ("POST", "/ofrep/v1/evaluate/flags"): {"gate"},
    ("POST", "/ofrep/v1/evaluate/flags/{key}"): {"gate"},
    ("POST", REVOKE): {"revoke"},
    ("POST", RESTORE): {"restore"},
    ("POST", "/v1/break-glass"): {"restore"},
    ("POST", "/v1/reviews/{id}/settlement"): {"restore"},
    ("POST", PROMOTE): {"promote"},
    ("GET", "/openapi.json"): set(ROLES),
}
ONE_FOR_EACH_ROLE = tokens(*(token(role, role) for role in ROLES))
DECISION = {"scope": {"agent": "hr"}, "revoke_to": "shadow", "reason": "a test"}


def admitted(api, headers):
    """The routes that do not turn this caller away."""
    found = set()
    for (method, path), parameters in routes_of(api.app).items():
        if path not in OPEN:
            url, query = address(path, parameters, {"key": "autonomy"})
            answer = api.http.request(method, url, params=query, headers=headers, json={} if method != "GET" else None)
            assert answer.status_code < 500, (method, path, answer.text)
            if answer.status_code not in (401, 403):
                found.add((method, path))
    return found


def routes_for(api, *roles):
    guarded = [route for route in routes_of(api.app) if route[1] not in OPEN]
    assert {route for route in guarded if route[0] != "GET"} <= ROLES_OF.keys()
    return {route for route in guarded if ROLES_OF.get(route, {"read"}) & {*roles}}


def test_every_route_against_every_role(new_api):
    api = new_api(policy(rest=ONE_FOR_EACH_ROLE))
    assert ROLES_OF.keys() <= routes_of(api.app).keys()
    for role in ROLES:
        assert admitted(api, bearer(role)) == routes_for(api, role), role
    for headers in ({}, bearer("wrong"), bearer(""), {"authorization": "Basic read"}, {"x-forwarded-user": "owner"}):
        assert admitted(api, headers) == set(), headers
    assert [api.http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 200]


def test_loopback_is_open_for_all_but_decisions_and_no_other_address_is(new_api):
    api = new_api(policy(rest=tokens(token("ada", ["read", "revoke"]))))
    assert admitted(api, {}) == routes_for(api, "ingest", "gate", "read")
    assert admitted(api, {"x-forwarded-for": "192.0.2.1"}) == admitted(api, bearer("wrong")) == set()
    api.on_loopback = False
    assert admitted(api, {}) == set()


@pytest.mark.parametrize("role", ["ingest", "gate"])
def test_a_token_for_machines_closes_loopback_even_if_its_secret_is_missing(new_api, role):
    api = new_api(policy(rest=tokens(token("unset", role))))
    assert api.http.get("/v1/triggers").status_code == api.get("/v1/triggers", token="").status_code == 401


def test_a_token_ends_with_the_policy_that_named_it(new_api):
    api = new_api(policy(rest=tokens(token("ada", "revoke"))))
    assert api.post(REVOKE, "ada", **DECISION).json()["evidence"]["actor"] == "ada"
    api.restart(policy())
    assert api.post(REVOKE, "ada", **DECISION).status_code == 401


def test_until_the_ledger_knows_a_new_token_it_can_only_revoke(new_api, monkeypatch):
    monkeypatch.setattr(decisions, "RECORDING_SECONDS", 0)
    api = new_api(policy())
    api.policy = parse_policy(policy(rest=tokens(token("ada", ROLES))))
    restoration = {"trigger_ids": [api.decide(REVOKE, token="ada", **DECISION)["id"]], "resolution": "accepted"}
    assert api.post(RESTORE, "ada", **restoration).status_code == 503
    api.restart()
    api.decide(RESTORE, token="ada", **restoration)


def test_a_narrowed_token_decides_only_inside_its_scope(new_api):
    api = new_api(policy(rest=TRUSTED + tokens(token("narrow", ROLES, agents=["hr"], tenants=["nordic"]))))
    own = {"agent": "hr", "tenant": "nordic"}
    for scope in ({"agent": "hr"}, {"tenant": "nordic"}, {**own, "agent": "pay"}, {**own, "tenant": "bank"}):
        id = api.decide(REVOKE, scope=scope, revoke_to="shadow")["id"]
        assert api.post(REVOKE, "narrow", scope=scope, revoke_to="offline").status_code == 403
        assert api.post(RESTORE, "narrow", trigger_ids=[id], resolution="accepted").status_code == 404
        for path in (PROMOTE, "/v1/break-glass") if "agent" in scope else ():
            assert api.post(path, "narrow", scope={**scope, "tool": "t"}, level="recommend_only").status_code == 403
        api.decide(RESTORE, trigger_ids=[id], resolution="accepted")
        assert api.post(f"/v1/reviews/{id}/settlement", "narrow").status_code == 404
    assert api.post(REVOKE, "narrow", scope={}, fleet_wide=True, revoke_to="offline").status_code == 403
    assert {entry.actor for entry in api.ledger.book.announcements} == {"owner"}

    api.decide(REVOKE, token="narrow", scope=own, revoke_to="offline")
    assert api.read("/v1/autonomy", "narrow", agent="hr")["level"] == "offline", "its one tenant goes without saying"
    assert api.get("/v1/autonomy", "narrow", agent="hr", tenant="bank").status_code == 403
    assert api.gate(agent="hr", tenant="bank") == "bounded_autonomy"


def test_a_narrowed_sender_reports_only_for_its_own(new_api):
    api = new_api(policy(rest=tokens(token("narrow", "ingest", agents=["hr"], tenants=["nordic", "baltic"]))), now=9)
    events = [
        run("mine", 1, tenant="nordic"),
        run("r2", 1, agent="pay", tenant="nordic"),
        run("r3", 1, tenant="bank"),
        run("r4", 1),
        {**run("mine", 2), "type": "override", "agent": None},
    ]
    answer = api.http.post("/v1/events", json=events, headers=bearer("narrow")).json()
    assert [(r["index"], r["reason"].split(":")[0]) for r in answer["rejected"]] == [
        (1, "agent"),
        (2, "tenant"),
        (3, "tenant"),
    ]
    assert api.database.rows("SELECT DISTINCT agent, tenant FROM events") == [{"agent": "hr", "tenant": "nordic"}]


def test_a_sender_for_several_agents_may_leave_the_agent_to_its_own_runs(new_api):
    api = new_api(policy(HIJACKED, rest=tokens(token("narrow", "ingest", agents=["hr", "it"]))), now=9)
    api.send(run("earlier", 1), run("theirs", 1, agent="pay"))
    events = [*(hijack(id, 2) for id in ("earlier", "later", "theirs", "nobody's")), run("later", 3, agent="it")]
    theirs, nobodys = api.http.post("/v1/events", json=events, headers=bearer("narrow")).json()["rejected"]
    assert (theirs["index"], nobodys["index"], theirs["reason"]) == (2, 3, nobodys["reason"])
    api.look()
    assert {trigger.scope["agent"] for trigger in api.triggers} == {"hr", "it"}


@pytest.mark.parametrize("theirs_first", [True, False])
def test_a_narrowed_sender_cannot_reach_another_agent_through_its_run_id(new_api, theirs_first):
    rest = "default_level: bounded_autonomy\n" + tokens(token("narrow", "ingest", agents=["hr"]))
    api = new_api(policy(HIJACKED, rest=rest), now=100)
    steps = [
        lambda: api.send(run("theirs", 1, agent="pay", prompt_version="p-1")),
        lambda: api.http.post(
            "/v1/events",
            json=[hijack("theirs", 2), run("theirs", 3, "failure", verified=True, prompt_version="p-2")],
            headers=bearer("narrow"),
        ).raise_for_status(),
    ]
    for step in steps if theirs_first else reversed(steps):
        step()
        api.look()
    assert api.gate(agent="pay") == "bounded_autonomy"
    [pay] = api.read("/v1/configurations", agent="pay")["configurations"]
    assert (pay["prompt_version"], pay["runs"]) == ("p-1", 1)
    assert (pay["metrics"]["failure"]["k"], pay["metrics"]["injection"]["k"]) == (0, 0)


def test_a_tenant_cannot_take_over_the_run_of_another_by_its_id(new_api):
    api = new_api(policy(HIJACKED, rest=tokens(token("narrow", ["ingest", "read"], tenants=["bank"]))), now=100)
    api.send(run("theirs", 1, "failure", tenant="nordic"), run("mine", 1, tenant="bank"))
    api.send(event("refusal", 1, run_id="mine", tenant="nordic"))
    events = [run("theirs", 2, verified=True), hijack("theirs", 2), run("mine", 2), run("new", 2)]
    answer = api.http.post("/v1/events", json=events, headers=bearer("narrow")).json()
    assert [(r["index"], r["reason"].split(":")[0]) for r in answer["rejected"]] == [(0, "run_id"), (1, "run_id")]
    spans = post(api.http, agent(1, attributes={"tygel.run_id": "theirs"}), agent(2), headers=bearer("narrow"))
    assert spans.json()["partialSuccess"]["rejectedSpans"] == "1"
    api.look()
    assert api.get("/v1/runs/theirs", "narrow").status_code == 404
    [nordic] = api.read("/v1/configurations", tenant="nordic")["configurations"]
    assert (nordic["metrics"]["failure"]["k"], api.triggers) == (1, [])
