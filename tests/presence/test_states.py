import pytest

from tests.support.api import Api
from tests.support.engine import Engine, only, replayed
from tests.support.events import event, hijack, run, traffic
from tygel.judge.presence.blindness import BlindnessWatch
from tygel.reports.configurations import configurations

POLICY = "run_timeout: 30m\n" + only(
    "{name: hijacked, kind: blocker, when: {type: injection, result: succeeded}, revoke_to: shadow}",
    "{name: failing, kind: limit, metric: failure, max_rate: 0.05}",
    "{name: blind, kind: blindness, after: 5m, revoke_to: approval_every_action}",
)


def beats(agent, start, end, total=lambda when: None, **fields):
    return [event("heartbeat", t, agent=agent, runs_total=total(t), **fields) for t in range(start, end + 1, 60)]


def listed(engine):
    rows = configurations(engine.database, engine.ledger.book, policy=engine.policy, now=engine.now)
    return {row.agent: row for row in rows}


def test_the_states_are_kept_apart(database):
    events = {
        ("steady", "healthy"): traffic(0, 1200, 2, 0.01, agent="steady"),
        ("failing", "drifting"): traffic(0, 1200, 2, 0.5, agent="failing"),
        ("borderline", "insufficient_evidence"): [
            run(f"b-{n}", 1100 + n, "success" if n % 25 else "failure", "borderline") for n in range(100)
        ],
        ("three-runs", "insufficient_evidence"): [
            run(f"t-{n}", n, outcome, "three-runs") for n, outcome in enumerate(["failure", "success", "success"])
        ],
        ("unfinished", "insufficient_evidence"): [run(f"u-{n}", 1000 + n, "running", "unfinished") for n in range(200)],
        ("resting", "idle"): [*traffic(0, 400, 2, 0, agent="resting"), *beats("resting", 0, 1200)],
        ("only-beats", "idle"): beats("only-beats", 0, 1200),
        ("gone", "blind"): [*traffic(0, 400, 2, 0, agent="gone"), *beats("gone", 0, 400)],
        ("back", "revoked"): [*beats("back", 0, 60), *beats("back", 900, 1200)],
        ("breached", "revoked"): [run("h", 5, agent="breached"), hijack("h", 4), *beats("breached", 0, 60)],
        ("lossy", "insufficient_evidence"): [*traffic(0, 1200, 2, 0, agent="lossy"), *beats("lossy", 0, 1200, float)],
        ("all-lost", "insufficient_evidence"): beats("all-lost", 0, 1200, float),
    }
    result = replayed(database, [one for some in events.values() for one in some], POLICY)
    assert {(row.agent, row.state) for row in result.configurations} == set(events)
    assert [row.runs for row in result.configurations if row.agent == "only-beats"] == [0]


def test_an_agent_is_blind_without_a_rule_too(database):
    engine = Engine(database, "default_rules: false")
    engine.send(*beats("hr", 0, 0))
    engine.look(299)
    assert listed(engine)["hr"].state == "idle"
    engine.look(301)
    engine.restart()
    engine.look(302)
    assert (listed(engine)["hr"].state, engine.triggers) == ("blind", [])


def test_drift_rules_need_a_baseline(database):
    events = [*traffic(0, 600, 5, 0, agent="young"), *traffic(0, 600, 2, 0, agent="old")]
    rows = replayed(database, events, only("{name: worse, kind: drift, metric: failure}")).configurations
    assert {row.agent: row.state for row in rows} == {"young": "insufficient_evidence", "old": "healthy"}


@pytest.mark.parametrize("live", [False, True])
def test_coverage_adds_up_instances_whose_counters_restart(database, live):
    events = [
        *beats("hr", 0, 600, lambda when: 5000 + when / 6, instance="a"),
        *beats("hr", 0, 600, lambda when: 70 + when / 6 if when <= 240 else (when - 240) / 6, instance="b"),
        *traffic(1, 601, 4, 0),
    ]
    if live:
        engine = Engine(database, POLICY, now=600)
        engine.send(*events[::-1], *events)
        engine.look()
    [row] = listed(engine).values() if live else replayed(database, events, POLICY).configurations
    assert (row.coverage.k, row.coverage.n) == (150, 200)


def test_a_run_left_running_becomes_unknown_until_its_outcome_comes(database):
    engine = Engine(database, POLICY)
    engine.send(run("stuck", 0, "running"), run("slow", 0, "running"))

    def unknown_at(now):
        engine.look(now)
        return listed(engine)["hr"].metrics["unknown_outcome"].k

    assert (unknown_at(1790), unknown_at(1810)) == (0, 2)
    engine.send(run("slow", 1810))
    engine.restart()
    assert unknown_at(1830) == 1
    assert listed(engine)["hr"].runs == 2


def test_runs_that_time_out_count_against_the_budget(new_database):
    policy = "run_timeout: 1m\n" + only(
        "{name: lost, kind: limit, metric: unknown_outcome, max_rate: 0.1, revoke_to: shadow}"
    )
    events = [run(f"r-{n}", 2 * n, "running") for n in range(100)]
    engine = Engine(new_database(), policy)
    engine.play(events, 20)
    [live], [again] = engine.triggers, replayed(new_database(), events, policy).triggers
    assert (live.id, live.time) == (again.id, again.time)


def test_a_run_with_no_versions_is_a_visible_unknown_configuration(database):
    rows = replayed(database, [run("bare", 0), run("named", 1, prompt_version="p-7")]).configurations
    assert [(row.model_version, row.prompt_version, row.runs) for row in rows] == [
        ("unknown", "unknown", 1),
        ("unknown", "p-7", 1),
    ]


def test_a_stray_date_does_not_keep_a_silent_agent_healthy(database):
    engine, year = Engine(database, POLICY, now=600), 365 * 86_400
    for agent, stray in (("ahead", year), ("behind", -year)):
        engine.send(*traffic(0, 600, 2, 0, agent=agent), run(agent, stray, agent=agent))
    engine.look()
    assert {row.state for row in listed(engine).values()} == {"healthy"}
    engine.look(4300)
    assert {row.state for row in listed(engine).values()} == {"idle"}


def test_an_alert_on_the_agent_flags_only_the_versions_that_still_run(database):
    events = [*traffic(0, 600, 2, 0, prompt_version="old"), *traffic(600, 1500, 2, 0.5, prompt_version="new")]
    policy = only("{name: failing, kind: limit, metric: failure, max_rate: 0.05, by: [agent]}")
    rows = replayed(database, events, policy).configurations
    assert {row.prompt_version: row.state for row in rows} == {"old": "idle", "new": "drifting"}


def test_paging_by_groups_of_agents_leaves_nobody_out(database, monkeypatch):
    monkeypatch.setattr("tygel.web.lists.PAGE", 2)
    api = Api(database, POLICY, now=60)
    expected = [(agent, f"p-{n}") for agent in ("a", "a b", "c", "é") for n in range(3)]
    api.send(*(run(agent + prompt, 1, agent=agent, prompt_version=prompt) for agent, prompt in expected))
    api.send(*beats("b", 0, 60), *beats("c", 0, 60))
    api.look()
    pages = [api.read("/v1/configurations", limit=5)]
    while pages[-1]["next_cursor"]:
        pages.append(api.read("/v1/configurations", limit=5, cursor=pages[-1]["next_cursor"]))
    found = [(row["agent"], row["prompt_version"]) for page in pages for row in page["configurations"]]
    assert found == sorted([*expected, ("b", "unknown")])


def test_nothing_is_healthy_while_a_rule_raises_on_every_look(database, monkeypatch):
    engine = Engine(database, POLICY)
    with monkeypatch.context() as patch:
        patch.setattr(BlindnessWatch, "look", lambda *_: 1 / 0)
        engine.play([*traffic(0, 600, 2, 0), *traffic(0, 600, 2, 0.9, agent="failing")], 200)
    rows = listed(engine)
    assert (rows["hr"].state, rows["hr"].state_reason) == (
        "insufficient_evidence",
        "the rule blind is not being judged",
    )
    assert rows["failing"].state == "drifting"
    engine.play(traffic(900, 1000, 2, 0), 1000)
    assert listed(engine)["hr"].state == "healthy"
