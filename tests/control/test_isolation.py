"""A token for one tenant or one agent learns nothing of another from the control chain's routes and pages."""

import pytest

from tests.support.api import Api
from tests.support.chains import approval, mandate, write
from tests.support.events import event, run, stamp
from tygel.store.database import Database

POLICY = """
tokens:
  - {name: nordic, secret_env: NORDIC_TOKEN, roles: read, tenants: nordic}
  - {name: hr, secret_env: HR_TOKEN, roles: read, agents: hr}
  - {name: sender, secret_env: SENDER_TOKEN, roles: ingest}
"""
TOKENS = {name: f"the-{name}-token-0123456789" for name in ("nordic", "hr", "sender")}
PERIOD = {"since": stamp(0), "until": stamp(1000)}
REPORTS = ("/v1/controls", "/v1/revocations", "/v1/oversight")
FOREVER = 10**9


def secrets(run_id, **whose):
    """Everything here has `secret` or `baltic` in a name."""
    return [
        mandate(run_id, 1, tools=["secret-tool"], tenants=["baltic"], term="secret-term", **whose),
        approval(run_id, 2, "secret-intent", "secret-approver", decision_ms=1, **whose),
        approval(run_id, 3, "secret-ask", "secret-approver", FOREVER, decision="pending", **whose),
        write(run_id, 300, "secret-intent", "secret-tool", executor="secret-executor", **whose),
        event("incident", 4, run_id=run_id, kind="harm", incident_id="secret-incident", **whose),
    ]


@pytest.fixture(scope="module")
def api(engine_folder):
    database = Database.embedded(engine_folder, "control_isolation")
    with pytest.MonkeyPatch.context() as patch:
        for name, token in TOKENS.items():
            patch.setenv(f"{name.upper()}_TOKEN", token)
        api = Api(database, POLICY)
        api.send(
            run("root", 9, agent="secret-agent", tenant="baltic", initiator="secret-person"),
            run("own", 9, tenant="nordic", parent_run_id="root"),
            mandate("own", 0, tenants=["nordic", "baltic"], term="task"),
            write("own", 5, result="denied", target_tenant="baltic"),
            event("refusal", 5, run_id="own", kind="tenant", remedy="ask baltic", missing_evidence=["BALTIC's yes"]),
            event("incident", 6, run_id="own", kind="security"),
            # Another agent's child run, and its run under the same id.
            run("secret-child", 9, agent="secret-agent", tenant="baltic", parent_run_id="own"),
            *secrets("secret-child"),
            run("shared", 9, tenant="nordic"),
            run("shared", 9, agent="secret-agent", tenant="baltic"),
            *secrets("shared", agent="secret-agent"),
            *secrets("unattributed"),
        )
        api.look(100)
        # The same agent, under the same cap, for the other tenant.
        api.send(run("theirs", 400, tenant="baltic"), mandate("theirs", 200, tenants=["baltic"]), write("theirs", 300))
        api.look(500)
        yield api
    database.run(f"DROP DATABASE {database.name} SYNC")
    database.close()


def everything(api, token):
    answers = [api.get(path, token, **PERIOD) for path in REPORTS]
    answers += [api.get("/control", token), api.get("/control", token, agent="hr")]
    for run_id in ("own", "shared"):
        answers += [api.get(f"/v1/runs/{run_id}", token), api.get("/run", token, id=run_id)]
    assert [answer.status_code for answer in answers] == [200] * len(answers)
    return [answer.text.lower() for answer in answers]


def test_the_owner_sees_what_the_others_must_not(api):
    seen = everything(api, api.owner_token)
    assert all("secret" in text or "theirs" in text for text in seen)


def test_a_tenant_sees_no_name_of_another(api):
    for text in everything(api, TOKENS["nordic"]):
        assert not [word for word in ("secret", "baltic", "theirs") if word in text]


def test_an_agents_token_sees_no_other_agent(api):
    assert not [text for text in everything(api, TOKENS["hr"]) if "secret" in text]


@pytest.mark.parametrize("reader", ["nordic", "hr"])
def test_a_hidden_run_looks_like_one_that_does_not_exist(api, reader):
    ids = ("root", "secret-child", "secret-incident", "unattributed", "nothing")
    answers = [api.get(f"/v1/runs/{id}", TOKENS[reader]) for id in ids]
    assert {(answer.status_code, answer.text) for answer in answers} == {(404, answers[-1].text)}
    assert {api.get("/run", TOKENS[reader], id=id).status_code for id in ids} == {404}


def test_figures_count_only_ones_own_and_a_filter_cannot_widen_them(api):
    def hijacked(token):
        return [
            c["status"] for c in api.read("/v1/revocations", token, **PERIOD)["revocations"] if "secur" in c["rule"]
        ]

    assert (hijacked(api.owner_token), hijacked(TOKENS["nordic"])) == (["disobeyed"], ["not_measured"])
    report = api.read("/v1/oversight", TOKENS["nordic"], **PERIOD)
    assert (report["approvals"], report["recovery"]["incidents"]) == ("not_measured", 1)
    for wider in ({"tenant": "baltic"}, {"agent": "secret-agent"}):
        assert api.read("/v1/controls", TOKENS["nordic"], **PERIOD, **wider) == {"controls": []}
        assert api.read("/v1/oversight", TOKENS["nordic"], **PERIOD, **wider)["pending_total"] == 0


def test_reading_takes_the_role(api):
    for path in (*REPORTS, "/v1/runs/own", "/control", "/run?id=own"):
        assert api.http.get(path).status_code == 401
        assert api.get(path, TOKENS["sender"]).status_code == 403
