"""Declared against enforced, obedience, and human control."""

import pytest

from tests.support.chains import approval, mandate, write
from tests.support.events import at, event, hijack, run, stamp

PERIOD = {"since": stamp(0), "until": stamp(1000)}
DECLARED = """
tools: [{name: read, effect: read}, {name: update, effect: write}, {name: pay, effect: write, agents: hr}]
routes: [{data_class: personal, endpoints: local}]
rules: [{name: intent-changed, enabled: false}]
"""


def statuses(of):
    return {control["check"]: control["status"] for control in of["controls"] if control["status"] != "not_measured"}


def test_each_agent_and_tool_shows_what_was_declared_and_what_was_seen(new_api):
    api = new_api(DECLARED)
    api.send(
        *(run("r", 9), mandate("r", 0, tools=["read", "wipe"]), write("r", 1, tool="read", effect="read")),
        *(write("r", 2, result="denied"), write("r", 3, tool="wipe", effect="read")),
        run("routed", 9, agent="router", data_class="personal", endpoint="local"),
        run("silent", 9, agent="silent"),
        run("old", -9000, agent="retired"),
    )
    api.look(100)

    hr, router, silent = api.read("/v1/controls", **PERIOD)["controls"]

    assert statuses(hr) == {"outside_mandate": "enforced", "unadmitted_tool": "violated"}
    assert {tool["tool"]: (tool["declared"], statuses(tool)) for tool in hr["tools"]} == {
        "read": ("read", {"outside_mandate": "no_violation_seen"}),
        "update": ("write", {"outside_mandate": "enforced", "unadmitted_tool": "no_violation_seen"}),
        "wipe": (None, {"outside_mandate": "no_violation_seen", "unadmitted_tool": "violated"}),
        "pay": ("write", {}),
    }
    assert [control["check"] for control in hr["controls"] if not control["declared"]] == ["intent_changed"]
    assert statuses(router) == {"forbidden_route": "no_violation_seen"}
    assert (silent["agent"], silent["environment"], statuses(silent)) == ("silent", "production", {})


def test_a_policy_may_count_what_is_unreported_as_a_violation(new_api):
    api = new_api("rules: [{name: outside-mandate, if_unreported: fail, match: {agent: strict}}]")
    api.send(*(e for agent in ("strict", "lax") for e in (run(agent, 9, agent=agent), write(agent, 1))))
    api.look(100)

    strict, lax = api.read("/v1/controls", **PERIOD)["controls"]

    assert (statuses(strict), statuses(lax)) == ({"outside_mandate": "violated"}, {})
    assert [trigger.scope["agent"] for trigger in api.triggers] == ["strict"]
    undeclared = {control["check"] for control in lax["controls"] if not control["declared"]}
    assert undeclared == {"outside_mandate", "unadmitted_tool", "forbidden_route"}


def test_each_revocation_shows_whether_it_was_obeyed_and_how_fast(new_api):
    api = new_api("default_level: bounded_autonomy")
    agents = ("prompt", "slow", "deaf", "silent", "vanished")
    api.send(*(e for agent in agents for e in (run(agent, 0, agent=agent), hijack(agent, 1))))
    api.look(100)
    api.send(
        *(write("prompt", 90), event("refusal", 101, run_id="prompt", kind="autonomy")),
        *(write("slow", 104), write("slow", 120, result="denied")),
        *(write("deaf", 104), write("deaf", 160)),
        write("vanished", 104),
    )
    api.look(200)

    found = {cap["scope"]["agent"]: cap for cap in api.read("/v1/revocations", **PERIOD)["revocations"]}

    expected = {
        "deaf": ("disobeyed", 60),
        "prompt": ("obeyed", 0),
        "slow": ("obeyed", 4),
        "silent": ("not_measured", None),
        "vanished": ("not_measured", None),
    }
    assert {agent: (cap["status"], cap["seconds_to_obey"]) for agent, cap in found.items()} == expected
    on_dashboard = api.database.rows("SELECT * FROM v_obedience")
    assert {row["agent"]: (row["status"], row["seconds_to_obey"]) for row in on_dashboard} == expected
    assert next(iter(found)) == found["deaf"]["last_forbidden_run_id"] == "deaf"
    assert api.read("/v1/revocations", trigger_id=found["slow"]["trigger_id"])["revocations"] == [found["slow"]]
    assert [t.scope["agent"] for t in api.triggers if t.rule == "acted-while-revoked"] == ["deaf"]


def test_approvals_are_pending_lapsed_or_decided_and_incidents_are_timed(new_api):
    api = new_api()
    outage = {"agent": "hr", "kind": "outage"}
    events = [
        run("r", 900),
        approval("r", -500_000, "old", "ada", decision="pending"),
        approval("r", 10, "lapsed", "ada", until=20, decision="pending"),
        *(approval("r", 10, "timed", "bo", decision="pending"), approval("r", 40, "timed", "bo")),
        *(approval("r", 50, "again", "bo", decision="denied", decision_ms=10_000),),
        approval("r", 60, "again", "cy", until=5000, decision="pending"),
        approval("r", 70, "rushed", "bo", decision_ms=500, break_glass=True),
        approval("r", 80, "untimed", "cy"),
        event("incident", 100, incident_id="a", **outage),
        event("incident", 400, incident_id="a", recovered_at=stamp(400), **outage),
        event("incident", 500, incident_id="b", **outage),
    ]
    api.send(*events, *events)
    api.look(1000)

    report = api.read("/v1/oversight", **PERIOD)

    assert [request["intent_hash"] for request in report["pending"]] == ["again", "old"]
    assert (report["pending_total"], report["lapsed"]) == (2, 1)
    figures = ("pending", "decisions", "denied", "break_glass", "timed", "hasty", "median_ms")
    assert {row["approver"]: tuple(row[name] for name in figures) for row in report["approvers"]} == {
        "bo": (0, 3, 1, 1, 3, 1, 10_000),
        "cy": (1, 1, 0, 0, 0, 0, None),
        "ada": (1, 0, 0, 0, 0, 0, None),
    }
    assert report["overall"]["decisions"] == 4
    assert report["recovery"] == {"incidents": 2, "recovered": 1, "median_seconds": 300, "longest_seconds": 300}


def test_rubber_stamping_alerts_and_passes_but_a_quick_denier_or_a_careful_approver_does_not(new_api):
    api = new_api()
    habits = {"stamper": {"decision_ms": 900}, "careful": {"decision_ms": 9000}}
    habits["denier"] = {"decision_ms": 900, "decision": "denied"}
    for name, habit in habits.items():
        api.send(run(name, 0, agent=name), *(approval(name, n, f"h{n}", name, **habit) for n in range(20)))
    api.look(100)

    report = api.read("/v1/oversight", **PERIOD)

    [alert] = report["alerts"]
    assert (alert["response"], alert["evidence"]["approver"]) == ("alert", "stamper")
    assert [row["approver"] for row in report["approvers"] if row["rubber_stamping"]] == ["stamper"]
    assert "approved 20 of their last 20" in api.get("/control").text
    api.look(5000)
    assert [trigger.status for trigger in api.triggers] == ["resolved"]


def test_an_empty_store_is_not_measured_and_bad_questions_are_refused(new_api):
    api = new_api()

    report = api.read("/v1/oversight", since="1970-01-01T00:00:00+10:00", until="9999-01-01T00:00:00Z")

    assert (report["approvals"], report["overall"]["median_ms"]) == ("not_measured", None)
    assert api.read("/v1/controls") == {"controls": []}
    assert api.get("/control").text.count("not measured") >= 5
    backwards = {"since": stamp(9), "until": stamp(0)}
    for query in ({"since": "2027"}, {"agnet": "hr"}, backwards, {"until": "9999-12-31T23:59:60Z"}):
        assert api.get("/v1/controls", **query).status_code == 422, query


@pytest.mark.parametrize("traffic", [[], [run("r", 1), hijack("r", 1)]], ids=["idle", "no actions"])
def test_the_watch_costs_at_most_one_query_where_there_is_nothing_to_judge(new_api, monkeypatch, traffic):
    api = new_api()
    [watch] = [watch for watch in api.judge._thorough if watch.name == "control"]
    asked = []

    class Counting:
        def value(self, sql):
            asked.append(sql)
            return api.database.value(sql)

    monkeypatch.setattr(watch, "database", Counting())
    if traffic:
        api.send(*traffic)
    for second in (10, 20, 30):
        api.look(at(second))

    assert len(asked) == bool(traffic)
    assert not [trigger for trigger in api.triggers if trigger.kind == "health"]
