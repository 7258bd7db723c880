"""A run's story keeps what is unknown in sight, and stays bounded."""

from urllib.parse import quote

from tests.support.chains import approval, mandate, write
from tests.support.events import event, run, stamp
from tygel.reports.control.family import MOST_EVENTS, MOST_RUNS


def story_after(api, run_id, *events):
    api.send(*events)
    api.look(api.now.replace(hour=api.now.hour + 1))
    return api.read(f"/v1/runs/{quote(run_id, safe='')}")


def gaps(story):
    return {(gap["run_id"], gap["what"]) for gap in story["gaps"]}


def test_a_fleet_with_no_mandates_or_approvals_is_not_measured_and_not_revoked(new_api):
    api = new_api()

    story = story_after(api, "r", run("r", 10, parent_run_id="lost"), write("r", 5, risk="high"))

    assert api.triggers == []
    assert {control["status"] for control in story["controls"]} == {"not_measured"}
    assert (story["run"]["mandate"]["source"], story["run"]["mandate"]["effective"]) == ("not_measured", None)
    [action] = [step for step in story["timeline"] if step["kind"] == "action"]
    assert [(failure["check"], failure["outcome"]) for failure in action["failures"]] == [
        ("unapproved_write", "not_measured")
    ]
    assert [(member["run_id"], member["agent"]) for member in story["chain"]] == [("lost", None), ("r", "hr")]
    assert gaps(story) == {
        ("lost", "it is named as a parent, but has not been reported"),
        ("r", "who started it is unknown"),
        ("r", "none of its versions was reported"),
        ("r", "it was not scanned for injections"),
        ("r", "who executed its write with update is unknown"),
        ("r", "its write with update was not read back"),
    }
    assert "Not measured: neither this run nor an ancestor" in api.get("/run", id="r").text


def test_events_are_shown_once_and_before_they_are_judged_or_their_run_arrives(new_api):
    api = new_api()
    api.send(write("r", 5), write("r", 5), write("r", 6))

    story = api.read("/v1/runs/r")

    assert [step["kind"] for step in story["timeline"]] == ["action", "action"]
    assert gaps(story) == {("r", "its run has not been reported"), ("r", "some of its events have not been judged")}
    assert api.get("/run", id="r").status_code == 200
    assert api.get("/v1/runs/other").status_code == api.get("/run", id="other").status_code == 404


def test_a_run_with_no_terms_is_held_to_its_ancestors_and_a_cycle_ends(new_api):
    story = story_after(
        new_api(),
        "c",
        run("a", 9, parent_run_id="c"),
        run("b", 9, parent_run_id="a"),
        run("c", 9, parent_run_id="b"),
        mandate("a", 0, tools=["*"], budget_usd=5, term="session"),
        mandate("a", 0, tools=["read"], tenants=["*"], zones=["hr"], budget_usd=0, until=50),
    )

    held = story["run"]["mandate"]
    assert (held["source"], held["delegation"]) == ("inherited", ["a", "b", "c"])
    limits = {"tools": ["read"], "tenants": ["nordic"], "zones": ["hr"], "max_risk": None, "budget_usd": 0}
    assert held["effective"] == {**limits, "expires_at": "2026-12-01T00:00:50Z"}
    assert ("c", "it is its own ancestor") in gaps(story)


def test_a_denial_is_explained_and_an_approval_is_not_offered_for_a_missing_mandate(new_api):
    story = story_after(
        new_api(),
        "r",
        run("r", 90, tenant="nordic"),
        mandate("r", 0, term="task"),
        approval("r", 1, until=5),
        write("r", 10, result="denied"),
        write("r", 20, result="denied", target_tenant="baltic"),
        event("refusal", 30, run_id="r", kind="tenant", remedy="Ask Baltic's owner, not nordic's"),
        event("refusal", 40, run_id="r"),
    )

    expired, abroad, refused, bare = (step["explanation"] for step in story["timeline"] if step["explanation"])
    assert (expired["rule"], expired["missing"]) == ("approval_expired", ["an approval that has not expired"])
    assert abroad["missing"] == ["the term task does not cover its tenant"]
    assert abroad["remedies"] == ["Stay within the run's tenant; no approval can widen that"]
    assert refused["remedies"] == ["Ask (another tenant)'s owner, not nordic's"]
    assert bare == {"rule": None, "enforcement_point": None, "missing": [], "remedies": []}


def test_an_incident_leads_to_its_run_and_brings_its_other_reports(new_api):
    api, harm = new_api(), {"agent": "hr", "kind": "harm"}

    story = story_after(
        api,
        "inc-1",
        run("r", 0),
        event("injection", 1, run_id="r", result="detected", incident_id="inc-1"),
        event("incident", 60, incident_id="inc-1", consequence="wrong salary", recovered_at=stamp(90), **harm),
        event("incident", 70, incident_id="inc-2", **harm),
    )

    assert [member["run_id"] for member in story["chain"]] == ["r"]
    assert [step["what"] for step in story["timeline"] if not step["run_id"]] == [
        "harm incident inc-1: wrong salary",
        "recovered from the harm incident inc-1",
    ]
    assert "wrong salary" in api.get("/run", id="inc-1").text


def test_a_huge_chain_is_cut_short_but_keeps_the_run_its_ancestors_and_its_violation(new_api):
    siblings = [run(f"s{n}", 1, parent_run_id="root") for n in range(2 * MOST_RUNS)]
    actions = [write("r", 2 + n / 1000, tool="update") for n in range(MOST_EVENTS + 50)]

    story = story_after(
        new_api(),
        "r",
        *(run("root", 0), run("r", 99, parent_run_id="root"), mandate("r", 1), write("r", 50, tool="mail")),
        *siblings,
        *actions,
    )

    assert len(story["chain"]) <= MOST_RUNS
    assert len(story["timeline"]) <= MOST_EVENTS + MOST_RUNS + 1
    assert (story["chain"][0]["run_id"], story["chain"][0]["agent"]) == ("root", "hr")
    assert "mail" in [step["fields"].get("tool") for step in story["timeline"] if step["tone"] == "bad"]
    assert "are shown" in story["gaps"][0]["what"]


def test_names_stay_text(new_api):
    api, odd = new_api(), "../<script>'\\{x}/?#%s"
    events = (
        run(odd, 9, agent=odd, tenant=odd, initiator=odd, parent_run_id=odd * 2, data_class=odd, endpoint=odd),
        mandate(odd, 0, tools=[odd], tenants=[odd], term=odd, principal=odd),
        approval(odd, 1, odd, odd),
        write(odd, 2, odd, tool=odd, target_tenant="(", executor=odd, read_back=odd),
        event("refusal", 3, run_id=odd, remedy=odd, missing_evidence=[odd], policy_rule=odd),
    )

    assert story_after(api, odd, *events)["run"]["initiator"] == odd
    for page in (api.get("/run", id=odd), api.get("/control", agent=odd), api.get("/control")):
        assert page.status_code == 200
        assert "&lt;script&gt;" in page.text
        assert "<script>" not in page.text
