import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.engine import Engine, replayed
from tests.support.events import at, event, hijack, run, traffic
from tygel.store.registry import OVERFLOW
from tygel.store.sql import literal

NO_RULES = "default_rules: false\nrun_timeout: 30d\n"
OUTCOMES = ["running", "success", "abstained", "escalated", "unknown", "failure"]


def random_events(chance, runs):
    for number in range(runs):
        run_id = f"r{number}"
        for second in chance.sample(range(900), chance.choice([0, 1, 1, 2, 3])):
            optional = {
                "prompt_version": chance.choice(["p-1", "p-2"]),
                "verified": chance.random() < 0.5,
                "duration_ms": chance.randrange(400_000),
            }
            fields = {name: value for name, value in optional.items() if chance.random() < 0.5}
            yield run(run_id, 1000 + second, chance.choice(OUTCOMES), **fields)
        for _ in range(chance.choice([0, 0, 1, 3])):
            yield chance.choice(
                [
                    event("override", 1500, run_id=run_id),
                    event("refusal", 1500, run_id=run_id, kind=chance.choice(["policy", "autonomy"])),
                    event("injection", 1500, run_id=run_id, result=chance.choice(["no_match", "blocked", "succeeded"])),
                ]
            )


def recount(events):
    """The documented definitions in plain Python."""
    by_run, counts = defaultdict(list), defaultdict(Counter)
    for item in events:
        by_run[item["run_id"]].append(item)
    for items in by_run.values():
        reports = [item for item in items if item["type"] == "agent_run"]
        reports.sort(
            key=lambda r: (r["outcome"] != "running", r["outcome"] != "running" and r.get("verified", False), r["time"])
        )
        if not reports:
            continue
        best, results = reports[-1], {item.get("result") for item in items} - {None}
        prompt = next((r["prompt_version"] for r in reversed(reports) if "prompt_version" in r), "unknown")
        counts[prompt].update(
            runs=1,
            failure=best["outcome"] == "failure",
            abstention=best["outcome"] == "abstained",
            escalation=best["outcome"] == "escalated",
            unknown_outcome=best["outcome"] == "unknown",
            override=any(item["type"] == "override" for item in items),
            refusal=any(item.get("kind") == "policy" for item in items),
            injection=bool(results - {"no_match"}),
            attack_success="succeeded" in results,
            unverified=best["outcome"] == "running" or not best.get("verified"),
            unscanned=not results,
        )
    return {prompt: +count for prompt, count in counts.items()}


def counted(configurations):
    return {
        c.prompt_version: +Counter(
            runs=c.runs, **{name: count.k for name, count in c.metrics.items() if name != "latency"}
        )
        for c in configurations
    }


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_a_recount_in_any_order_with_repeats_and_restarts(database, seed):
    chance = random.Random(seed)
    events = list(random_events(chance, 400))
    sent = events + chance.sample(events, 200)
    chance.shuffle(sent)
    engine = Engine(database, NO_RULES, now=3000)
    for start in range(0, len(sent), 250):
        engine.send(*sent[start : start + 250])
        if chance.random() < 0.4:
            engine.restart()
        engine.look()
    assert counted(engine.configurations) == recount(events)


def test_of_two_reports_at_one_time_the_worse_wins_and_erases_nothing(database):
    events = [run("r", 5, "failure"), run("r", 5, "success", model_version="m-2"), run("r", 9, "running", tokens=7)]
    [configuration] = replayed(database, events + [event("override", t, run_id="r") for t in (6, 7)]).configurations
    assert (configuration.model_version, configuration.prompt_version, configuration.runs) == ("m-2", "unknown", 1)
    assert (
        configuration.metrics["failure"].k
        == configuration.metrics["override"].k
        == configuration.metrics["tokens"].n
        == 1
    )


def test_labels_count_for_the_label_window_and_blockers_at_any_age(database):
    late = 49 * 3600
    events = [run("r", 0), event("override", late - 7200, run_id="r"), event("refusal", late, run_id="r")]
    result = replayed(database, [*events, run("r", late, "failure", verified=True), hijack("r", late)])
    [configuration] = result.configurations
    assert [configuration.metrics[name].k for name in ("override", "refusal", "failure", "attack_success")] == [
        1,
        0,
        0,
        0,
    ]
    assert [trigger.rule for trigger in result.triggers] == ["hijacked"]


def test_an_event_whose_run_never_arrives_is_unattributed(database):
    result = replayed(
        database, [run("r", 0), event("override", 1, run_id="r"), *[event("override", 1, run_id="lost")] * 2]
    )
    assert result.unattributed == 1


def test_agents_that_use_one_run_id_cannot_touch_each_others_runs(database):
    engine = Engine(database, now=100)
    engine.send(run("r", 0, "failure"), run("q", 0), event("refusal", 1, run_id="r"))
    engine.look()
    engine.send(run("r", 5, agent="thief", verified=True), event("override", 6, run_id="r", agent="thief"))
    engine.send(hijack("q", 6, agent="thief"))
    engine.look()
    seen = {
        c.agent: [c.runs, *(c.metrics[name].k for name in ("failure", "override", "refusal", "attack_success"))]
        for c in engine.configurations
    }
    assert seen == {"hr": [2, 1, 0, 1, 0], "thief": [1, 0, 1, 1, 0]}
    assert [trigger.scope["agent"] for trigger in engine.triggers if trigger.caps] == ["thief"]


def test_a_measure_is_counted_against_the_threshold_of_the_rule_that_covers_it(database):
    slow = "rules: [{name: slow, kind: limit, metric: latency, threshold: 100, max_rate: 0.9, match: {agent: hr}}]"
    events = [run(f"{agent}{i}", i, agent=agent, duration_ms=25 * i) for agent in ("hr", "mail") for i in range(10)]
    counts = {c.agent: c.metrics["latency"].k for c in replayed(database, events, slow).configurations}
    assert counts == {"hr": 5, "mail": 0}


def test_times_spread_over_a_century_are_all_stored(database):
    events = [run(f"r{day}", day * 86_400 * 100) for day in range(-200, 400)] + [run("huge", 0, duration_ms=1e15)]
    assert replayed(database, events).configurations[0].runs == 601


def test_a_fresh_version_on_every_run_is_bounded_and_others_are_judged_as_usual(database):
    failing = "rules: [{name: failing, kind: limit, metric: failure, max_rate: 0.05, revoke_to: shadow}]"
    engine = Engine(database, "bounds: {configurations_per_agent: 20, strata_per_agent: 10}\n" + failing)
    noisy = [run(f"n{i}", i, agent="noisy", prompt_version=f"v{i}", tenant=f"t{i}") for i in range(300)]
    engine.play([*noisy, *traffic(0, 300, 2, 0.8), hijack("n299", 299)], step=100)

    runs = {c.prompt_version: c.runs for c in engine.configurations if c.agent == "noisy"}
    assert (len(runs), runs[OVERFLOW]) == (21, 280)
    assert database.value("SELECT uniqExact(tenant) FROM counts") <= 12
    fired = {(trigger.rule, trigger.scope.get("agent")) for trigger in engine.triggers}
    assert {("too-many-series", "noisy"), ("failing", "hr"), ("hijacked", "noisy")} <= fired


def test_any_text_stays_text_in_sql(database):
    database.create_if_missing()

    @settings(max_examples=60)
    @given(
        st.text() | st.sampled_from(["'; DROP TABLE events --", "\\", "\\x27", "{a:String}", "%s", "/*", " FORMAT CSV"])
    )
    def check(text):
        assert database.rows(f"SELECT {literal(text)} AS text, {literal(at(1.5))} AS time") == [
            {"text": text, "time": at(1.5)}
        ]

    check()


def test_a_new_judge_judges_what_the_outgoing_one_registered_after_it_started(database):
    failing = "rules: [{name: failing, kind: limit, metric: failure, max_rate: 0.05, revoke_to: shadow}]"
    new, outgoing = Engine(database, failing, now=400), Engine(database, NO_RULES, now=400)
    outgoing.send(*traffic(0, 300, 2, 0.8))
    outgoing.look()
    new.look()
    assert [trigger.rule for trigger in new.triggers] == ["failing"]
