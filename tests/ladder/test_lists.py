from tests.ladder.support import HIJACKED, RESTORE, REVOKE, policy
from tests.support.events import hijack, run

MANY = 1_001


def pages(api, name, **query):
    found = [api.read(f"/v1/{name}", **query)]
    while cursor := found[-1]["next_cursor"]:
        found.append(api.read(f"/v1/{name}", **query, cursor=cursor))
    return [page[name] for page in found]


def test_lists_are_paged_past_a_thousand_and_lose_nothing(new_api):
    api = new_api(policy(HIJACKED), now=100)
    api.send(*(e for i in range(MANY) for e in (run(f"r{i}", 1, agent=f"agent-{i}"), hijack(f"r{i}", 2))))
    api.look()
    for name, key, query in [
        ("configurations", "agent", {}),
        ("triggers", "id", {"limit": 5_000}),
        ("ledger", "sequence", {"type": "autonomy.revoked"}),
    ]:
        first, second = pages(api, name, **query)
        assert (len(first), len({item[key] for item in first + second})) == (1_000, MANY), name

    overview = api.read("/v1/overview")
    assert (overview["states"]["revoked"], sum(overview["states"].values()), len(overview["worst"])) == (MANY, MANY, 60)

    ids = [trigger.id for trigger in api.triggers]
    assert (
        api.read(f"/v1/triggers/{ids[-1]}")
        == api.read("/v1/triggers", agent=api.triggers[-1].scope["agent"])["triggers"][0]
    )
    assert api.get("/v1/triggers/trg_0").status_code == 404
    assert api.post(RESTORE, trigger_ids=ids, resolution="accepted").status_code == 422
    api.decide(RESTORE, trigger_ids=ids[:-1], resolution="accepted")
    assert [len(page) for page in pages(api, "reviews", limit=600)] == [600, 400]
    assert [trigger["id"] for trigger in api.read("/v1/triggers", status="firing")["triggers"]] == ids[-1:]
    for query in ({"cursor": "not ours"}, {"limit": 0}, {"agnet": "hr"}):
        assert api.get("/v1/triggers", **query).status_code == 422


def test_runs_in_flight_at_a_revocation_drain_and_turn_uncertain(new_api):
    api = new_api(policy(), now=100)
    api.send(*(run(name, 90, "running") for name in ("slow", "lost")), run("done", 80))
    api.send(run("elsewhere", 90, "running", agent="pay"))
    api.look()
    drain = f"/v1/triggers/{api.decide(REVOKE, scope={'agent': 'hr'}, revoke_to='offline')['id']}/drain"

    def states():
        return {listed["run_id"]: listed["state"] for listed in api.read(drain)["runs"]}

    assert states() == {"slow": "draining", "lost": "draining"}
    api.send(run("slow", 110), run("unannounced", 110, duration_ms=20_000), run("afterwards", 110, duration_ms=1_000))
    api.look(111)
    assert states() == {"slow": "finished", "unannounced": "finished", "lost": "draining"}
    api.look(4_000)
    assert (states()["lost"], api.read(drain)["uncertain"]) == ("uncertain", 1)
