from tests.support.api import Api
from tests.support.engine import only
from tests.support.events import at, hijack, run, traffic, write_lines
from tests.support.server import tygel

POLICY = only("{name: failing, kind: limit, metric: failure, max_rate: 0.05, revoke_to: shadow}")
RELEASE = [*traffic(0, 1200, 2, 0, prompt_version="p-7"), *traffic(1200, 1800, 2, 0.6, prompt_version="p-8")]


def test_a_story_from_files(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(POLICY)
    told = tygel("explain", write_lines(tmp_path / "events.jsonl", RELEASE), "--policy", policy).stdout
    for part in ("REVOKED hr", "█", "▲ trigger", "p-7 -> p-8", "prompt_version=p-7", "tygel restore trg_"):
        assert part in told


def test_a_story_has_the_runs_around_it_and_what_people_decided(database):
    api = Api(database, POLICY, now=1800)
    api.send(*RELEASE)
    api.look(1900)
    [trigger] = api.triggers
    api.decide("/v1/restorations", trigger_ids=[trigger.id], resolution="false_alarm")
    story = api.read(f"/v1/triggers/{trigger.id}/story")
    points = story["chart"]["points"]
    assert points[0]["n"] > points[0]["inside_n"] == points[0]["k"] == 0
    assert sum(point["inside_k"] for point in points) >= trigger.evidence["k"]
    assert {step["kind"] for step in story["history"]} == {"release", "onset", "trigger", "closed"}
    assert story["restore_command"] is None


def test_a_tenants_reader_sees_only_that_tenants_runs(database, monkeypatch):
    monkeypatch.setenv("NORDIC", "the-nordic-readers-token")
    tokens = "tokens: [{name: nordic, secret_env: NORDIC, roles: [read], tenants: [nordic]}]"
    api = Api(database, tokens, now=100)
    api.send(run("earlier", 10, tenant="baltic"), hijack("earlier", 10))
    api.look()
    api.decide("/v1/restorations", trigger_ids=[api.triggers[0].id], resolution="false_alarm", reason="baltic's secret")
    api.now = at(110)
    api.send(*traffic(0, 100, 2, 0, tenant="baltic"), run("ours", 50, tenant="nordic"), hijack("ours", 50))
    api.send(run("theirs", 60, agent="other", tenant="baltic"), hijack("theirs", 60))
    api.look()
    ours, theirs = (api.get(f"/v1/triggers/{t.id}/story", "the-nordic-readers-token") for t in api.triggers[1:])
    assert sum(point["n"] for point in ours.json()["chart"]["points"]) == 1
    assert "secret" not in ours.text
    assert theirs.status_code == 404
    assert api.get("/v1/policy/proposal", "the-nordic-readers-token").status_code == 403
