"""`GET /metrics`: its figures, its bounds and who may read it."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import Api
from tests.support.events import event, hijack, run
from tests.support.server import PATIENCE_SECONDS, eventually
from tygel import telemetry
from tygel.autonomy.levels import RUNG
from tygel.store.database import StoreUnreachable
from tygel.web import gauges, metrics

ODD_NAME = 'a"} 1\ntygel_forged{b="\\'


@pytest.fixture
def api(database, monkeypatch):
    api = Api(database, now=3600)
    monkeypatch.setattr(metrics, "wall_clock", lambda: api.now)
    monkeypatch.setattr(metrics, "LONGEST_REST", 0)
    monkeypatch.setattr(metrics, "PATIENCE", PATIENCE_SECONDS)
    telemetry.IS_JUDGE.set(1)
    yield api
    telemetry.IS_JUDGE.set(0)


def scrape(api):
    """By name without the prefix, and then by the labels' values, in the order of the labels' names."""
    found = {}
    for family in text_string_to_metric_families(api.get("/metrics").raise_for_status().text):
        for name, labels, value, *_ in family.samples:
            found.setdefault(name.removeprefix("tygel_"), {})[tuple(v for _, v in sorted(labels.items()))] = value
    return found


def test_the_fleets_figures_count_runs_once_and_names_stay_text(api):
    events = [run(f"r-{n}", 3000 + n, "failure" if n < 3 else "success", ODD_NAME) for n in range(10)]
    events += [hijack("r-9", 3010), event("incident", 3000, kind="outage", agent=ODD_NAME), run("old", -9000)]
    api.send(*events, *events)
    api.look()
    found, agent = scrape(api), (ODD_NAME, "production")
    assert found["recent_runs"] == {agent: 10}
    assert (found["recent_rate_k"][*agent, "failure"], found["recent_rate_n"][*agent, "failure"]) == (3, 10)
    assert found["agent_level"][agent] == RUNG["shadow"]
    assert found["agent_state"][*agent, "revoked"] == 1
    assert found["triggers_standing"]["revoke", "hijacked"] == 1
    assert found["recent_incidents"] == {("outage",): 1}
    assert "forged" not in found


def test_an_event_is_unattributed_once_its_run_is_overdue(api):
    api.send(event("override", api.now, run_id="lost"))
    assert scrape(api)["unattributed_events"] == {(): 0}
    api.look(api.now + 1.5 * gauges.UNATTRIBUTED_AFTER)
    assert scrape(api)["unattributed_events"] == {(): 1}


def test_series_are_bounded_whatever_senders_name_and_the_worst_agents_are_kept(api, monkeypatch):
    monkeypatch.setattr(gauges, "MOST_AGENTS", 5)
    monkeypatch.setattr(gauges, "MOST_TRIGGERS", 3)
    fresh = ("prompt_version", "tenant", "task", "error_class")
    api.send(*(run(f"r-{n}", 3000, agent=f"a-{n % 40:02}", **dict.fromkeys(fresh, f"uuid-{n}")) for n in range(400)))
    api.send(*(hijack(f"r-{n}", 3000) for n in range(36, 40)))
    api.look()
    found = scrape(api)
    assert "uuid" not in str(found)
    assert (len(found["agent_level"]), len(found["trigger_timestamp_seconds"])) == (5 + 1, 3)
    assert {agent for agent, _, state in found["agent_state"] if state == "revoked"} == {"a-36", "a-37", "a-38", "a-39"}
    assert sum(found["recent_runs"].values()) == 400
    assert found["triggers_standing"]["revoke", "hijacked"] == 4


def test_a_standby_and_a_judge_without_its_store_report_the_ledger_alone(api, monkeypatch):
    def away(_):
        raise StoreUnreachable("no answer")

    api.send(run("r-1", 3000), hijack("r-1", 3000))
    api.look()
    of_judge = scrape(api)
    telemetry.IS_JUDGE.set(0)
    of_standby = scrape(api)
    telemetry.IS_JUDGE.set(1)
    with monkeypatch.context() as patched:
        patched.setattr(api.database, "table", away)
        without_store = scrape(api)
    for found in (of_standby, without_store):
        assert found["triggers_standing"] == of_judge["triggers_standing"]
        assert not {"agent_state", "unattributed_events", "recent_runs"} & found.keys()
    eventually(lambda: "agent_state" in scrape(api))


def test_a_token_for_one_agent_cannot_read_the_fleet(database, monkeypatch):
    monkeypatch.setenv("NARROW", token := "a-token-for-one-agent-only")
    api = Api(database, "tokens: [{name: team, secret_env: NARROW, roles: [read], agents: [hr]}]", on_loopback=False)
    assert (api.http.get("/metrics").status_code, api.get("/metrics", token).status_code) == (401, 403)
